import { BaseMethods } from './base.js';

/** Arithmetic and functions, element by element. */
export abstract class ElementwiseMethods extends BaseMethods {}

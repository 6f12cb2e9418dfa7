import { StructureMethods } from './structure.js';

/** Products. */
export abstract class ProductMethods extends StructureMethods {}

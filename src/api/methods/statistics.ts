import { ElementwiseMethods } from './elementwise.js';

/** Reductions and norms. */
export abstract class StatisticsMethods extends ElementwiseMethods {}

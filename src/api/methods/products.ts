import type { AnyArray, DenseArray } from '../arrays.js';
import type { ApplyOptions } from '../plan.js';
import { matmul } from '../products.js';
import { StructureMethods } from './structure.js';

/** Products. */
export abstract class ProductMethods extends StructureMethods {
  /** alpha·this·other + beta·out. */
  matmul(other: DenseArray, options?: ApplyOptions): DenseArray {
    return matmul(this as unknown as AnyArray, other, options);
  }
}

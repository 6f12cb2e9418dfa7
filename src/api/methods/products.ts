import type { AnyArray, DenseArray, SparseArray } from '../arrays.js';
import { matmul, type MatmulOptions, type SparseMatmulOptions } from '../products.js';
import { StructureMethods } from './structure.js';

/** Products. */
export abstract class ProductMethods extends StructureMethods {
  /** alpha·this·other + beta·out. */
  matmul(other: DenseArray, options?: MatmulOptions): DenseArray;
  /** alpha·this·other. The product of two sparse arrays is sparse. */
  matmul(this: SparseArray, other: SparseArray, options?: SparseMatmulOptions): SparseArray;
  /** alpha·this·other + beta·out. */
  matmul(this: DenseArray, other: AnyArray, options?: MatmulOptions): DenseArray;
  /** alpha·this·other + beta·out: sparse if both operands are, and otherwise dense. */
  matmul(other: AnyArray, options?: MatmulOptions): AnyArray;
  matmul(other: AnyArray, options?: MatmulOptions): AnyArray {
    return matmul(this as unknown as AnyArray, other, options);
  }
}

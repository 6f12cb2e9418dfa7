import { matmul as multiply } from '../ops/products/matmul.js';
import { sddmm as sample } from '../ops/products/sddmm.js';
import type { CustomSemiring, SemiringName } from '../ops/products/semiring.js';
import type { AnyArray, DenseArray, MatmulOptions, SparseArray, SparseMatmulOptions } from './arrays.js';
import { call, takes } from './call.js';
import { openProduct } from './operands.js';
import { PRODUCT } from './option-names.js';

export type { CustomSemiring, SemiringName };

/** alpha·a·b. The product of two sparse arrays is sparse. */
export function matmul(a: SparseArray, b: SparseArray, options?: SparseMatmulOptions): SparseArray;
/** alpha·a·b + beta·out. A vector is a row on the left and a column on the right, and dense batches broadcast. */
export function matmul(a: AnyArray, b: DenseArray, options?: MatmulOptions): DenseArray;
/** alpha·a·b + beta·out. */
export function matmul(a: DenseArray, b: AnyArray, options?: MatmulOptions): DenseArray;
/** alpha·a·b + beta·out: sparse if both operands are, and otherwise dense. */
export function matmul(a: AnyArray, b: AnyArray, options?: MatmulOptions): AnyArray;
export function matmul(a: AnyArray, b: AnyArray, options: MatmulOptions = {}): AnyArray {
  return call('matmul', arguments, takes(2, PRODUCT), (open) =>
    multiply(open.array(a), open.array(b), openProduct(open, options)),
  );
}

export type SddmmOptions = Pick<MatmulOptions, 'alpha' | 'semiring' | 'stream'>;

/**
 * alpha·S ∘ (X·Y), computed only where `S` stores an entry. The result shares S's pattern and format. It is quickest if
 * `Y` is the transpose of a row-major array, as in `sddmm(S, Q, K.T)`.
 */
export function sddmm(S: SparseArray, X: DenseArray, Y: DenseArray, options: SddmmOptions = {}): SparseArray {
  return call('sddmm', arguments, takes(3, ['alpha', 'semiring', 'stream']), (open) =>
    sample(open.sparse(S, 'S'), open.dense(X, 'X'), open.dense(Y, 'Y'), options),
  );
}

/** Sparse × sparse with its pattern kept, and products that keep only each row's best. */
import type { Sparse } from '../arrays/array.js';
import { promote } from '../core/dtype.js';
import type { Shape } from '../core/shape.js';
import { checkMatrix, checkZeroFill, commonDevice } from '../ops/checks.js';
import { asPattern, checkMask } from '../ops/products/mask.js';
import { operandFor } from '../ops/products/matmul.js';
import { checkUnscaled, resolveSemiring } from '../ops/products/semiring.js';
import { productShape } from '../ops/products/shape.js';
import { applyProduct, type PlannedProduct, planProduct } from '../ops/products/sparse.js';
import { matmulTopK as bestOfProduct } from '../ops/products/top-k.js';
import type { TopKOptions } from '../ops/structure/top-k.js';
import type { AnyArray, DenseArray, MatmulOptions, SparseArray } from './arrays.js';
import { call, type Opener, takes } from './call.js';
import { checkNotDisposed, Handle } from './handle.js';

function openMatrices(open: Opener, a: unknown, b: unknown): Sparse[] {
  const matrices = [open.sparse(a, 'the left operand'), open.sparse(b, 'the right operand')];
  for (const matrix of matrices) {
    checkMatrix(open.operation, matrix);
    checkZeroFill(open.operation, matrix);
  }
  return matrices;
}

/** The pattern of a product of two sparse matrices, kept so that new values cost only their arithmetic. */
export class MatmulPlan extends Handle {
  readonly #planned: PlannedProduct;

  /** @internal */
  constructor(planned: PlannedProduct) {
    super(planned.device, planned.data);
    this.#planned = planned;
  }

  /** The product's shape. */
  get shape(): Shape {
    return this.#planned.shapes.map((shape, axis) => shape[axis]);
  }

  /** alpha·a·b, for operands with the patterns that were planned for. All the results share one pattern. */
  apply(
    a: SparseArray,
    b: SparseArray,
    options: Pick<MatmulOptions, 'alpha' | 'semiring' | 'stream'> = {},
  ): SparseArray {
    return call('apply', arguments, takes(2, ['alpha', 'semiring', 'stream']), (open) => {
      checkNotDisposed('apply', this, 'the plan');
      const { alpha, semiring, stream } = options;
      const [left, right] = openMatrices(open, a, b).map((matrix) => operandFor('apply', matrix, { semiring, stream }));
      const ring = resolveSemiring('apply', semiring, promote(left.dtype, right.dtype), left.device);
      checkUnscaled('apply', ring, alpha);
      return applyProduct('apply', this.#planned, left, right, { alpha, ring, stream });
    });
  }
}

/** Works out the pattern of a·b once, for many products of matrices with these patterns. */
export function planMatmul(
  a: SparseArray,
  b: SparseArray,
  options: Pick<MatmulOptions, 'mask' | 'complement' | 'stream'> = {},
): MatmulPlan {
  return call('planMatmul', arguments, takes(2, ['mask', 'complement', 'stream']), (open) => {
    const { operation } = open;
    const [left, right] = openMatrices(open, a, b);
    const result = {
      device: commonDevice(operation, left, right),
      dtype: left.dtype,
      shape: productShape(operation, left.shape, right.shape),
    };
    const mask = checkMask(
      operation,
      result,
      options.mask === undefined ? undefined : open.array(options.mask, 'mask'),
      options.complement,
    );
    return new MatmulPlan(
      planProduct(operation, left, right, {
        mask: mask && asPattern(operation, mask, options),
        stream: options.stream,
      }),
    );
  });
}

export interface MatmulTopKOptions extends Omit<TopKOptions, 'axis'>, Pick<MatmulOptions, 'mask' | 'complement'> {
  /** Whether the result is a sparse matrix of the product's shape, with each row's best stored scores. */
  readonly sparse?: boolean;
}

/** Each row's best k stored scores of a·b, as a matrix, without ever holding the whole product. */
export function matmulTopK(
  a: AnyArray,
  b: AnyArray,
  k: number,
  options: MatmulTopKOptions & { readonly sparse: true },
): SparseArray;
/**
 * `topK(a.matmul(b), k)` along each row, without ever holding the whole product: both results have shape [rows, k].
 * What a mask leaves out is never chosen, and where it allows fewer than k, the last indices are −1.
 */
export function matmulTopK(
  a: AnyArray,
  b: AnyArray,
  k: number,
  options?: MatmulTopKOptions & { readonly sparse?: false },
): { indices: DenseArray; values: DenseArray };
/** Each row's best k of a·b: a matrix with `sparse`, and otherwise their indices and values. */
export function matmulTopK(
  a: AnyArray,
  b: AnyArray,
  k: number,
  options?: MatmulTopKOptions,
): SparseArray | { indices: DenseArray; values: DenseArray };
export function matmulTopK(a: AnyArray, b: AnyArray, k: number, options: MatmulTopKOptions = {}): unknown {
  return call('matmulTopK', arguments, takes(3, ['largest', 'mask', 'complement', 'sparse', 'stream']), (open) => {
    const mask = options.mask === undefined ? undefined : open.array(options.mask, 'mask');
    return bestOfProduct(open.array(a), open.array(b), k, { ...options, mask });
  });
}

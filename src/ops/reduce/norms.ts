/** Norms, and the operations that rescale an array along an axis. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { isAffordable } from '../../arrays/convert.js';
import { computeOf, isComplex, isFloat } from '../../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { checkAxis, sameList, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { StreamOptions } from '../../runtime/device.js';
import { checkMatrix, checkZeroFill } from '../checks.js';
import { astype, map, mapStored } from '../elementwise/map.js';
import { axesOf, reduce, type ReduceOptions } from './reduce.js';
import { euclidean, extreme, ofSizes, type Statistic, sum } from './statistics.js';

export interface NormOptions extends ReduceOptions {
  /**
   * Along one axis: 1, 2 or `Infinity`. Over two, as in NumPy: 1 is the greatest column sum, and `Infinity` the
   * greatest row sum. The default, and `'fro'`, is the root of the sum of squares over any axes.
   */
  readonly ord?: number | 'fro';
}

export interface NormalizeOptions extends StreamOptions {
  /** The axis along which each norm is taken: by default the last, so that rows come to a norm of 1. */
  readonly axis?: number;
  /** 1, 2 or `Infinity`: by default 2. */
  readonly ord?: number;
}

export interface AxisOptions extends StreamOptions {
  readonly axis?: number | readonly number[];
}

function vectorNorm(ord: number | 'fro'): Statistic {
  return ord === 1 ? ofSizes('sum') : ord === Infinity ? ofSizes('max') : euclidean;
}

/** A statistic along some axes, which stay with length 1. That of a sparse array is dense only if that is no great cost. */
function statisticAlong(operation: string, array: Tensor, statistic: Statistic, axes: readonly number[]): Tensor {
  const others = array.shape.filter((_, other) => !axes.includes(other));
  const hasPointers = array.kind === 'sparse' && array.levels[0] === 'dense' && !axes.includes(array.order[0]);
  const staysSparse = !hasPointers && !isAffordable(sizeOf(others), 0);
  return reduce(operation, array, statistic, { axis: axes, keepDims: true }, staysSparse);
}

export function norm(operation: string, array: Tensor, options?: NormOptions): Tensor {
  const axes = axesOf(operation, array.shape.length, options);
  const ord = checkChoice<number | 'fro'>(operation, 'ord', options?.ord ?? 'fro', [1, 2, Infinity, 'fro']);
  if (ord === 'fro' || axes.length <= 1) return reduce(operation, array, vectorNorm(ord), options);
  if (axes.length > 2) {
    throw new ShapeError(
      `${operation}: ord ${ord} is for one or two axes, not ${axes.length}. Give an axis, or use 'fro'.`,
    );
  }
  if (ord === 2) {
    throw new ArgumentError(
      `${operation}: a matrix's 2-norm is its largest singular value: use svds(A, { k: 1 }) from lacuna/linalg. For the root of the sum of squares, use ord 'fro'.`,
    );
  }
  return reduce(
    operation,
    statisticAlong(operation, array, vectorNorm(1), [axes[ord === 1 ? 0 : 1]]),
    ofSizes('max'),
    options,
  );
}

export function normalize<T extends Tensor>(operation: string, array: T, options?: NormalizeOptions): T {
  const along = checkAxis(operation, options?.axis ?? -1, array.shape.length);
  const ord = checkChoice<number>(operation, 'ord', options?.ord ?? 2, [1, 2, Infinity]);
  if (array.kind === 'sparse') checkZeroFill(operation, array);
  // A norm may be past the largest f16.
  const wide = array.dtype === 'f16' ? astype(operation, array, 'f32', options) : array;
  const norms = statisticAlong(operation, wide, vectorNorm(ord), [along]);
  const divide = (value: Term, size: Term): Term => {
    const quotient = (isComplex(value.dtype) ? value : value.astype(size.dtype)).div(where(size.eq(0), 1, size));
    return value.dtype === 'f16' ? quotient.astype('f16') : quotient;
  };
  return mapStored(operation, [array, norms], divide, { stream: options?.stream });
}

/** diag(rows)·A·diag(cols), on the stored entries. */
export function scale<T extends Tensor>(
  operation: string,
  array: T,
  factors: readonly [rows: Dense | undefined, cols: Dense | undefined],
  options?: StreamOptions,
): T {
  const shape = checkMatrix(operation, array);
  if (!factors[0] && !factors[1])
    throw new ArgumentError(`${operation}: expected { rows, cols }. To multiply by a number, use mul.`);
  const vectors = factors.flatMap((vector, axis): Dense[] => {
    if (!vector) return [];
    if (sameList(vector.shape, [shape[axis]]))
      return [{ ...vector, shape: shape.map((size, k) => (k === axis ? size : 1)), order: [0, 1] }];
    const name = axis === 0 ? 'rows' : 'cols';
    throw new ShapeError(
      `${operation}: ${name} must be a vector of ${shape[axis]} for a matrix of shape ${show(shape)}, not ${show(vector.shape)}.`,
    );
  });
  return mapStored(operation, [array, ...vectors], (...terms: Term[]) => terms.reduce((a, b) => a.mul(b)), {
    stream: options?.stream,
  });
}

/** exp(x − max) / Σ exp(x − max), which cannot overflow. Of a sparse array only the stored entries count, and the rest are 0. */
export function softmax<T extends Tensor>(operation: string, array: T, options?: AxisOptions): T {
  const axes = axesOf(operation, array.shape.length, options);
  if (isComplex(array.dtype))
    throw new DTypeError(`${operation}: has no meaning for ${array.dtype}. Take the real part first.`);
  const dtype = isFloat(array.dtype) ? array.dtype : array.device.defaultDType;
  const filledWith = (fill: number, values: T): T => (values.kind === 'sparse' ? { ...values, fill } : values);
  const working = computeOf(dtype);
  if (sizeOf(array.shape) === 0) return filledWith(0, astype(operation, array, dtype));
  const scores = filledWith(-Infinity, dtype === array.dtype ? array : astype(operation, array, dtype));
  const greatest = statisticAlong(operation, scores, extreme('max'), axes);
  const weigh = (x: Term, most: Term): Term => x.astype(working).sub(most.astype(working)).exp();
  const weights = filledWith(0, mapStored(operation, [scores, greatest], weigh));
  const totals = statisticAlong(operation, weights, sum, axes);
  const share = (weight: Term, total: Term): Term => weight.div(total).astype(dtype);
  if (weights.kind === 'sparse' || dtype !== working) return mapStored(operation, [weights, totals], share);
  return map(operation, [weights, totals], share, { out: weights }) as T;
}

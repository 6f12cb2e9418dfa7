/**
 * Products of a dense operand and a sparse one with a fill f: A = S + f·1·1ᵀ, where S stores each entry less f. Both
 * terms are summed in the compute type.
 */
import { type Dense, makeDense, type Sparse } from '../../arrays/array.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { imaginaryPart, realPart, showScalar, toScalar } from '../../core/scalar.js';
import { filled } from '../../kernels/dense/fill.js';
import type { Term } from '../../kernels/map/term.js';
import type { StreamOptions } from '../../runtime/device.js';
import { map, mapStored } from '../elementwise/map.js';
import { multiplyDense } from './dense.js';
import { deliver, type MaskedOptions } from './deliver.js';
import type { Result } from './output.js';

/** S, for a product whose result has `dtype`. */
export function lessFill(operation: string, sparse: Sparse, dtype: DType, options: StreamOptions): Sparse {
  if (!Number.isFinite(realPart(sparse.fill)) || !Number.isFinite(imaginaryPart(sparse.fill))) {
    throw new ArgumentError(
      `${operation}: needs a finite fill, and this array's fill is ${showScalar(sparse.fill)}. Use toDense().`,
    );
  }
  const working = dtype === 'bool' ? 'i32' : computeOf(dtype);
  const fill = toScalar(operation, sparse.fill, working);
  const shift = (value: Term): Term => value.astype(working).sub(fill);
  return { ...mapStored(operation, [sparse], shift, { stream: options.stream }), fill: 0 };
}

/** Adds the rank-one term to `stored`, which is the product with S. */
export function plusFill(
  operation: string,
  stored: Dense,
  { sparse, dense, sparseFirst }: { sparse: Pick<Sparse, 'shape' | 'fill'>; dense: Dense; sparseFirst: boolean },
  result: Result,
  options: MaskedOptions,
): Dense {
  const { device, dtype } = stored;
  const inner = { stream: options.stream, ring: options.ring };
  const fill = toScalar(operation, sparse.fill, dtype);
  const length = sparse.shape[sparseFirst ? sparse.shape.length - 1 : 0];
  const shape = sparse.shape.length === 1 ? [length] : sparseFirst ? [1, length] : [length, 1];
  const fills = makeDense(operation, { device, dtype, shape }, (job) => filled(job, dtype, length, fill), inner);
  const [left, right] = sparseFirst ? [fills, dense] : [dense, fills];
  const rankOne = multiplyDense(operation, left, right, inner);
  const total = map(operation, [stored, rankOne], (s: Term, r: Term) => s.add(r), inner);
  return deliver(operation, total as Dense, result, options);
}

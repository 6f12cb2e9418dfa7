/** The best few along an axis: of all the elements, or of a sparse array's stored entries. */
import {
  type Dense,
  makeDense,
  makeSparse,
  rowMajor,
  type Sparse,
  type Tensor,
  transposed,
} from '../../arrays/array.js';
import { cooOf, reordered } from '../../arrays/convert.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { DTypeError } from '../../core/errors.js';
import { checkEntries } from '../../core/limits.js';
import { checkInteger } from '../../core/options.js';
import { checkAxis, sequence, sizeOf } from '../../core/shape.js';
import type { LevelKind } from '../../kernels/levels/level.js';
import { gather, iota, scatter } from '../../kernels/primitives/move.js';
import { selectNonzero } from '../../kernels/primitives/select.js';
import { bestOfFibres, type Fibres, markBest } from '../../kernels/structure/top-k.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Body, perform } from '../../runtime/perform.js';
import { runsOf } from '../reduce/sparse-groups.js';
import { asFormat, prune, selectedEntries } from './convert.js';

export interface TopKOptions extends StreamOptions {
  /** By default the last. */
  readonly axis?: number;
  /** With `false`, the smallest values are the best. */
  readonly largest?: boolean;
}

export interface Best {
  readonly indices: Dense;
  readonly values: Dense;
}

export function checkOrdered(operation: string, dtype: DType): void {
  if (isComplex(dtype)) throw new DTypeError(`${operation}: ${dtype} has no order. Use abs() first.`);
}

/** The axes in order, but with `axis` last. */
export function endingWith(axis: number, rank: number): number[] {
  return [...sequence(rank).filter((other) => other !== axis), axis];
}

/** Every element of an array, as fibres along `axis`. */
export function fibresOf(operation: string, array: Tensor, axis: number): (job: Job) => Fibres {
  const [size, order] = [array.shape[axis], endingWith(axis, array.shape.length)];
  if (array.kind === 'dense') {
    const count = sizeOf(array.shape.with(axis, 1));
    return (job) => ({ size, ptr: iota(job, count + 1, 0, size), values: rowMajor(job, transposed(array, order)) });
  }
  const levels = order.map((_, level): LevelKind => (level < order.length - 1 ? 'dense' : 'compressed'));
  const { data, fill } = prune(asFormat(array, { levels, order }, operation), operation);
  return () => {
    const { pattern, values } = data.value;
    const { ptr, idx } = pattern.levels.at(-1) as Required<Pick<Fibres, 'ptr' | 'idx'>>;
    return { size, ptr, idx, values, fill };
  };
}

/** The best k of each fibre along an axis of `array`. `prepare` is called only if there are any. */
export function bestAlong(
  operation: string,
  array: Tensor,
  { axis, k, largest }: { axis: number; k: number; largest: boolean },
  prepare = () => fibresOf(operation, array, axis),
): Best {
  const { device, dtype } = array;
  const [shape, order] = [array.shape.with(axis, k), endingWith(axis, array.shape.length)];
  const fibres = checkEntries(operation, sizeOf(shape), 'elements') > 0 ? prepare() : undefined;
  return makeBest(operation, { device, dtype, shape, order }, (job) =>
    fibres ? bestOfFibres(job, fibres(job), k, largest) : { indices: job.alloc('i32', 0), best: job.alloc(dtype, 0) },
  );
}

/** Both arrays of a result, from one job. */
export function makeBest(
  operation: string,
  described: Pick<Dense, 'device' | 'dtype' | 'shape' | 'order'>,
  body: Body<{ indices: Indices; best: DeviceBuffer<DType> }>,
): Best {
  const found = perform(operation, described.device, body);
  return {
    indices: makeDense(operation, { ...described, dtype: 'i32' }, () => found.value.indices),
    values: makeDense(operation, described, () => found.value.best),
  };
}

export function topK(array: Tensor, count: unknown, options?: TopKOptions): Best {
  const operation = 'topK';
  checkOrdered(operation, array.dtype);
  const axis = checkAxis(operation, options?.axis ?? -1, array.shape.length);
  const k = checkInteger(operation, 'k', count, 0, array.shape[axis]);
  return bestAlong(operation, array, { axis, k, largest: options?.largest ?? true });
}

/** For each entry as it is stored, whether it is among the best k of its fibre along `axis`. */
function* markStored(job: Job, array: Sparse, axis: number, k: number, largest: boolean): Steps<DeviceBuffer<'bool'>> {
  const { pattern, values } = array.data.value;
  const last = pattern.levels.at(-1);
  if (last?.kind === 'compressed' && array.order.at(-1) === axis)
    return yield* markBest(job, { ptr: last.ptr, values }, k, largest);
  const order = endingWith(axis, array.shape.length);
  const numbered = { coords: cooOf(job, array).coords, values: iota(job, pattern.nnz) };
  const sorted = reordered(job, numbered, array.shape, array.order, order);
  const [keys, sources] = [order.slice(0, -1).map((other) => sorted.coords[other]), sorted.values as Indices];
  const ptr = keys.length > 0 ? (yield* runsOf(job, keys)).ptr : iota(job, 2, 0, pattern.nnz);
  const marks = yield* markBest(job, { ptr, values: gather(job, values, sources) }, k, largest);
  return scatter(job, marks, sources, job.alloc('bool', pattern.nnz));
}

/** The array with only the best k stored entries of each fibre. */
export function keepTop(operation: string, array: Sparse, count: unknown, options?: TopKOptions): Sparse {
  checkOrdered(operation, array.dtype);
  const axis = checkAxis(operation, options?.axis ?? -1, array.shape.length);
  const k = checkInteger(operation, 'k', count);
  if (k >= array.shape[axis]) return array;
  return makeSparse(operation, array, function* (job) {
    const marks = yield* markStored(job, array, axis, k, options?.largest ?? true);
    return yield* selectedEntries(job, array, yield* selectNonzero(job, marks));
  });
}

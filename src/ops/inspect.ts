/** Looking at an array's values from the host. */
import { type Dense, rowMajor, type Sparse, type Tensor } from '../arrays/array.js';
import { showFormat } from '../arrays/format.js';
import { download, type HostSparse } from '../arrays/host.js';
import type { HostArray } from '../core/dtype.js';
import { IndexError, LimitError, ShapeError } from '../core/errors.js';
import { MAX_NESTED } from '../core/limits.js';
import { isZero, type Scalar, scalarAt, showScalar } from '../core/scalar.js';
import { sequence, type Shape, sizeOf, stridesOf } from '../core/shape.js';
import { show } from '../core/show.js';
import type { Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { fetchNow } from '../runtime/perform.js';

export type NestedList = Scalar | NestedList[];

/** Entries that a summary shows at each end. */
const SHOWN_AT_EACH_END = 3;

/** The fill, as the caller's own to change. */
export function fillOf({ fill }: Sparse): Scalar {
  return typeof fill === 'object' ? { ...fill } : fill;
}

export function toTypedArray(array: Dense): HostArray {
  return fetchNow('toTypedArray', array.device, (job) =>
    job.read(rowMajor(job, array, array.dtype === 'f16' ? 'f32' : array.dtype)),
  );
}

/** Calls `visit` with each stored entry's row-major index and its position among the values. */
function forEachStored({ levels, shape, order }: HostSparse, visit: (index: number, position: number) => void): void {
  const strides = stridesOf(shape);
  const descend = (depth: number, parent: number, index: number): void => {
    if (depth === levels.length) return visit(index, parent);
    const level = levels[depth];
    const stride = strides[order[depth]];
    if (level.kind === 'singleton') return descend(depth + 1, parent, index + level.idx[parent] * stride);
    if (level.kind === 'dense')
      for (let i = 0; i < level.size; i++) descend(depth + 1, parent * level.size + i, index + i * stride);
    else
      for (let at = level.ptr[parent]; at < level.ptr[parent + 1]; at++)
        descend(depth + 1, at, index + level.idx[at] * stride);
  };
  descend(0, 0, 0);
}

/** Every element, row-major. */
function* flatValues(job: Job, array: Tensor): Steps<Scalar[]> {
  const { dtype } = array;
  const values: Scalar[] = [];
  const size = sizeOf(array.shape);
  if (array.kind === 'dense') {
    const data = yield* job.read(rowMajor(job, array));
    for (let k = 0; k < size; k++) values.push(scalarAt(data, dtype, k));
  } else {
    const host = yield* download(job, array, 'borrow');
    for (let k = 0; k < size; k++) values.push(fillOf(array));
    forEachStored(host, (index, position) => (values[index] = scalarAt(host.values, dtype, position)));
  }
  return values;
}

export function toArray(array: Tensor): NestedList {
  const { shape } = array;
  if (shape.reduce((items, _, axis) => items + sizeOf(shape.slice(0, axis + 1)), 0) > MAX_NESTED) {
    const remedy = array.kind === 'dense' ? 'toTypedArray()' : 'toCoords() or toCsr()';
    throw new LimitError(
      `toArray: shape ${show(shape)} is too large for nested lists, which hold at most 2²⁵ items. Use ${remedy}.`,
    );
  }
  const flat = fetchNow('toArray', array.device, (job) => flatValues(job, array));
  const nest = (axis: number, start: number): NestedList => {
    if (axis === shape.length - 1) return flat.slice(start, start + shape[axis]);
    const step = sizeOf(shape.slice(axis + 1));
    return sequence(shape[axis]).map((k) => nest(axis + 1, start + k * step));
  };
  return shape.length === 0 ? flat[0] : nest(0, 0);
}

/** The first position in [begin, end) of a sorted list that holds `value` or more. */
function* lowerBound(job: Job, list: Indices, value: number, begin: number, end: number): Steps<number> {
  while (begin < end) {
    const middle = Math.floor((begin + end) / 2);
    if ((yield* job.readInt(list, middle)) < value) begin = middle + 1;
    else end = middle;
  }
  return begin;
}

function* valueAt(job: Job, array: Tensor, coordinates: readonly number[]): Steps<Scalar> {
  if (array.kind === 'dense') {
    const index = stridesOf(array.shape, array.order).reduce(
      (sum, stride, axis) => sum + stride * coordinates[axis],
      0,
    );
    return scalarAt(yield* job.read(array.data.value, index, 1), array.dtype, 0);
  }
  const { pattern, values } = array.data.value;
  let [begin, end] = [0, 1];
  for (const [depth, level] of pattern.levels.entries()) {
    const coordinate = coordinates[array.order[depth]];
    if (level.kind === 'dense') {
      begin = begin * level.size + coordinate;
      end = begin + 1;
      continue;
    }
    if (level.kind === 'compressed') [begin, end] = yield* job.read(level.ptr, begin, 2);
    begin = yield* lowerBound(job, level.idx, coordinate, begin, end);
    end = yield* lowerBound(job, level.idx, coordinate + 1, begin, end);
    if (begin === end) return fillOf(array);
  }
  return scalarAt(yield* job.read(values, begin, 1), array.dtype, 0);
}

export function get(array: Tensor, indices: readonly unknown[]): Scalar {
  const { shape } = array;
  const fits = (index: unknown, axis: number): index is number =>
    typeof index === 'number' && Number.isInteger(index) && index >= -shape[axis] && index < shape[axis];
  if (indices.length !== shape.length || !indices.every(fits)) {
    throw new IndexError(`get: ${show(indices)} is not a position in an array of shape ${show(shape)}.`);
  }
  const coordinates = indices.map((index, axis) => (index + shape[axis]) % shape[axis]);
  return fetchNow('get', array.device, (job) => valueAt(job, array, coordinates));
}

export function item(array: Tensor): Scalar {
  const { shape } = array;
  if (sizeOf(shape) !== 1)
    throw new ShapeError(`item: expected one value, not shape ${show(shape)}. Use get() or toArray().`);
  return fetchNow('item', array.device, (job) =>
    valueAt(
      job,
      array,
      shape.map(() => 0),
    ),
  );
}

/** The coordinates of the entry at `position` among a sparse array's values. */
function* storedCoordinates(job: Job, array: Sparse, position: number): Steps<number[]> {
  const coordinates = array.shape.map(() => 0);
  for (const [depth, level] of [...array.data.value.pattern.levels.entries()].reverse()) {
    coordinates[array.order[depth]] =
      level.kind === 'dense' ? position % level.size : yield* job.readInt(level.idx, position);
    if (level.kind === 'dense') position = Math.floor(position / level.size);
    if (level.kind === 'compressed')
      position = (yield* lowerBound(job, level.ptr, position + 1, 0, level.ptr.length)) - 1;
  }
  return coordinates;
}

function unravel(shape: Shape, index: number): number[] {
  return stridesOf(shape).map((stride, axis) => Math.floor(index / stride) % shape[axis]);
}

/** What `console.log` prints: a line about the array, then its first and last entries. */
export function summarize(array: Tensor): string {
  const name = array.kind === 'dense' ? 'DenseArray' : 'SparseArray';
  // Until then, even its shape may be unknown.
  if (!array.data.ready) return `${name} ${array.dtype} on ${array.device.name} (await ready() to see more)`;
  const { shape, dtype, device } = array;
  const title = `${name} ${show(shape)} ${dtype} on ${device.name}`;
  const storage =
    array.kind === 'dense'
      ? ''
      : `, ${showFormat(array)}${isZero(array.fill) ? '' : `, fill ${showScalar(array.fill)}`}`;
  if (device.capabilities.isAsync) return `${title}${storage} (await read() to see its values)`;
  return fetchNow('inspect', device, function* (job) {
    const count = array.kind === 'dense' ? sizeOf(shape) : array.data.value.pattern.nnz;
    const lines = [`${title}${storage}${array.kind === 'dense' ? '' : `, ${count} stored`}`];
    const skipped = Math.max(count - 2 * SHOWN_AT_EACH_END, 0);
    for (const k of sequence(count - skipped)) {
      if (k === SHOWN_AT_EACH_END && skipped > 0) lines.push(`… ${skipped} more`);
      const position = k < SHOWN_AT_EACH_END ? k : k + skipped;
      const coordinates =
        array.kind === 'dense' ? unravel(shape, position) : yield* storedCoordinates(job, array, position);
      lines.push(`(${coordinates.join(', ')})  ${showScalar(yield* valueAt(job, array, coordinates))}`);
    }
    return lines.join('\n  ');
  });
}

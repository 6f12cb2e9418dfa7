/** Between formats, coordinate lists and dense buffers. All of it is for a job's body, and runs on the device. */
import type { DType } from '../core/dtype.js';
import { type Scalar, showScalar } from '../core/scalar.js';
import { sameList, sequence, type Shape, sizeOf } from '../core/shape.js';
import { filled } from '../kernels/dense/fill.js';
import { buildLevels } from '../kernels/levels/build.js';
import { canonical, type Coo, type Duplicates, sortEntries } from '../kernels/levels/canonical.js';
import { levelCoordinates, ravel, unravel } from '../kernels/levels/coordinates.js';
import { selectUnlike } from '../kernels/levels/stored.js';
import { transposeDirectly } from '../kernels/levels/transpose.js';
import { gather, iota, scatter } from '../kernels/primitives/move.js';
import { compact, positionsOf } from '../kernels/primitives/select.js';
import type { KeySortOptions } from '../kernels/primitives/sort.js';
import type { DeviceBuffer, Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { type Dense, rowMajor, type Sparse, transposed } from './array.js';
import { Entries, Pattern } from './entries.js';
import { checkFormat, CSR, type LevelFormat, sameFormat } from './format.js';

export type { Coo };

/** All that decides how a list of entries is stored. A `Sparse` is one. */
export interface StorageScheme extends LevelFormat {
  readonly shape: Shape;
  readonly fill: Scalar;
}

/** A dense level is used up to this size, or this many positions an entry. Past both, its pointers dwarf the entries. */
const AFFORDABLE_POSITIONS = 2 ** 22;
const AFFORDABLE_PER_ENTRY = 16;

export function isAffordable(positions: number, entries: number): boolean {
  return positions <= Math.max(AFFORDABLE_POSITIONS, AFFORDABLE_PER_ENTRY * entries);
}

/** The format of a new array with up to about `entries` entries: csr, or where that will not do, csf (dcsr). */
export function defaultFormat(shape: Shape, entries: number): LevelFormat {
  return shape.length === 2 && isAffordable(shape[0], entries) ? CSR : checkFormat('format', 'csf', shape.length);
}

/** How many positions an array's dense levels make it pay for, at the least: a stand-in for `nnz`, known at once. */
export function densePositions({ shape, levels, order }: Omit<StorageScheme, 'fill'>): number {
  return sizeOf(order.filter((_, level) => levels[level] === 'dense').map((axis) => shape[axis]));
}

/** The stored entries in storage order, with one list an axis. The buffers may be the array's own: only read them. */
export function cooOf(job: Job, array: Sparse): Coo {
  const { pattern, values } = array.data.value;
  const lists = levelCoordinates(job, pattern.levels);
  return { coords: array.shape.map((_, axis) => lists[array.order.indexOf(axis)]), values };
}

/** The fewest leading axes of `wanted` that a stable sort needs, for entries that are sorted by the axes in `present`. */
function axesToSort(present: readonly number[], wanted: readonly number[]): number[] {
  for (let count = 0; ; count++) {
    const rest = wanted.slice(count);
    if (
      sameList(
        rest,
        present.filter((axis) => rest.includes(axis)),
      )
    )
      return wanted.slice(0, count);
  }
}

/** Distinct entries that are sorted by the axes in `present`, sorted by those in `wanted`. */
export function reordered(
  job: Job,
  coo: Coo,
  shape: Shape,
  present: readonly number[],
  wanted: readonly number[],
): Coo {
  return sortEntries(job, coo, shape, axesToSort(present, wanted));
}

/** Stores distinct entries that are sorted by the axes in `sortedBy`. The result may share their buffers. */
export function* entriesOfSorted(job: Job, coo: Coo, layout: StorageScheme, sortedBy = layout.order): Steps<Entries> {
  const { shape, order, fill } = layout;
  const { coords, values } = reordered(job, coo, shape, sortedBy, order);
  const [sizes, lists] = [order.map((axis) => shape[axis]), order.map((axis) => coords[axis])];
  const { levels, places } = yield* buildLevels(job, layout.levels, sizes, lists, values.length);
  const pattern = Pattern.of(job, levels);
  return Entries.of(
    job,
    pattern,
    places ? scatter(job, values, places, filled(job, values.type, pattern.nnz, fill)) : values,
  );
}

/** Stores entries that are in any order, and within the shape. The result may share their buffers. */
export function* entriesOfCoo(
  job: Job,
  coo: Coo,
  layout: StorageScheme,
  duplicates: Duplicates,
  options?: KeySortOptions,
): Steps<Entries> {
  return yield* entriesOfSorted(
    job,
    yield* canonical(job, coo, layout.shape, layout.order, duplicates, options),
    layout,
  );
}

/** As `entriesIn`, but nothing is cached: the memory goes when the result does. */
export function* convertedEntries(job: Job, array: Sparse, format: LevelFormat): Steps<Entries> {
  if (sameFormat(array, format)) return array.data.value;
  if ([array, format].every(({ levels }) => sameList(levels, CSR.levels))) {
    const turned = yield* transposeDirectly(job, array.data.value.csr);
    if (turned) return Entries.ofCsr(job, turned);
  }
  const layout = { shape: array.shape, fill: array.fill, levels: format.levels, order: format.order };
  return yield* entriesOfSorted(job, cooOf(job, array), layout, array.order);
}

/** The first array's values travel with the sort. Only a second one on the same pattern pays for the permutation. */
function* onSharedPattern(job: Job, array: Sparse, format: LevelFormat, key: string): Steps<Entries> {
  const own = array.data.value;
  const numbered = (): Coo => ({ coords: cooOf(job, array).coords, values: iota(job, own.pattern.nnz) });
  // In a recording, the values may not be there yet.
  const hasValues = !job.recording;
  let first: Entries | undefined;
  const pattern = yield* own.pattern.derive(job, key, function* () {
    if (hasValues) return (first = yield* convertedEntries(job, array, format)).pattern;
    return (yield* entriesOfSorted(job, numbered(), { ...format, shape: array.shape, fill: 0 }, array.order)).pattern;
  });
  if (first) return first;
  if (sameList(array.order, format.order)) return Entries.of(job, pattern, own.values);
  const sources = yield* own.pattern.derive(
    job,
    `${key} sources`,
    () => reordered(job, numbered(), array.shape, array.order, format.order).values as Indices,
  );
  return Entries.of(job, pattern, gather(job, own.values, sources));
}

/**
 * The array's entries in `format`: its own, or a conversion that is kept for as long as they are. Arrays with one
 * pattern share the converted pattern too. `(yield* entriesIn(job, A, CSR)).csr` is a matrix by rows.
 */
export function* entriesIn(job: Job, array: Sparse, format: LevelFormat): Steps<Entries> {
  const own = array.data.value;
  if (sameFormat(array, format)) return own;
  // A pattern knows levels, not axes: the key says which of its levels each new one holds.
  const key = format.levels.map((kind, level) => `${kind} ${array.order.indexOf(format.order[level])}`).join();
  // A dense last level stores the fill, so its values are more than a permutation.
  return yield* format.levels.at(-1) === 'dense'
    ? own.derive(job, `${key} ${showScalar(array.fill)}`, () => convertedEntries(job, array, format))
    : own.derive(job, key, () => onSharedPattern(job, array, format, key));
}

/** The elements of a dense array that are not `fill`, sorted by the axes in `order`. The values are a copy. */
export function* cooOfDense(job: Job, array: Dense, fill: Scalar, order = sequence(array.shape.length)): Steps<Coo> {
  const view = transposed(array, order);
  const elements = rowMajor(job, view);
  const kept = yield* selectUnlike(job, elements, fill);
  const lists = unravel(job, positionsOf(job, kept), view.shape);
  const values = compact(job, kept, elements);
  return {
    coords: array.shape.map((_, axis) => lists[order.indexOf(axis)]),
    values: values === array.data.value ? job.clone(values) : values,
  };
}

/** The elements of a dense array that are not `fill`, in `format`. With `CSR`, its `.csr` is the matrix by rows. */
export function* entriesOfDense(job: Job, array: Dense, format: LevelFormat, fill: Scalar = 0): Steps<Entries> {
  const layout = { shape: array.shape, fill, levels: format.levels, order: format.order };
  return yield* entriesOfSorted(job, yield* cooOfDense(job, array, fill, [...format.order]), layout);
}

/** Every element of a sparse array, row-major, in a new buffer. */
export function elementsOf(job: Job, array: Sparse): DeviceBuffer<DType> {
  const out = filled(job, array.dtype, sizeOf(array.shape), array.fill);
  const { coords, values } = cooOf(job, array);
  return scatter(job, values, ravel(job, coords, array.shape, values.length), out);
}

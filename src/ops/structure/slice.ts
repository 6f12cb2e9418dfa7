/** Ranges of axes, diagonals and triangles. */
import {
  type Dense,
  makeDense,
  makeSparse,
  rowMajor,
  type Sparse,
  stridedOf,
  type Tensor,
} from '../../arrays/array.js';
import { cooOf, entriesOfCoo, entriesOfSorted } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { ArgumentError, IndexError, ShapeError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sameList, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { filled } from '../../kernels/dense/fill.js';
import { packStrided } from '../../kernels/dense/strided.js';
import { ravel } from '../../kernels/levels/coordinates.js';
import { iota, scatter } from '../../kernels/primitives/move.js';
import {
  type Band,
  compactEntries,
  diagonalOf,
  entriesInRange,
  keepBand,
  type AxisRange,
  selectBand,
} from '../../kernels/structure/ranges.js';
import { adjacentColumns } from '../../kernels/structure/rows-cpu.js';
import { checkZeroFill } from '../checks.js';
import { selectedEntries } from './convert.js';
import { formatAfter } from './reshape.js';
import { entriesAt } from './take.js';

type Bound = number | null | undefined;

/** Part of an axis: `[start, stop, step]` as in Python, one index (which drops the axis), or `null` for all of it. */
export type Slice = number | readonly Bound[] | null | undefined;

const whole = (size: number): AxisRange => ({ start: 0, step: 1, count: size });

const isWhole = ({ start, step, count }: AxisRange, size: number): boolean =>
  start === 0 && step === 1 && count === size;

function rangeOf(slice: unknown, axis: number, size: number): AxisRange {
  if (slice === null || slice === undefined) return whole(size);
  if (typeof slice === 'number') {
    if (Number.isInteger(slice) && slice >= -size && slice < size)
      return { start: (slice + size) % size, step: 1, count: 1 };
    throw new IndexError(`slice: ${show(slice)} is not an index into axis ${axis}, which has ${size}.`);
  }
  const isBound = (bound: unknown): boolean =>
    Number.isInteger(bound ?? 0) || bound === Infinity || bound === -Infinity;
  if (!Array.isArray(slice) || slice.length > 3 || !slice.every(isBound) || slice[2] === 0) {
    throw new ArgumentError(
      `slice: axis ${axis} takes null, an index, or [start, stop, step] in whole numbers with a step that is not 0, not ${show(slice)}. For a list of indices, use take().`,
    );
  }
  const step = Math.min(Math.max(slice[2] ?? 1, -MAX_AXIS), MAX_AXIS);
  const [least, most] = step > 0 ? [0, size] : [-1, size - 1];
  const clamp = (bound: number): number => Math.min(Math.max(bound < 0 ? bound + size : bound, least), most);
  const [start, stop] = [clamp(slice[0] ?? -step * Infinity), clamp(slice[1] ?? step * Infinity)];
  const count = Math.max(Math.ceil((stop - start) / step), 0);
  return { start: count > 0 ? start : 0, step: count > 1 ? step : 1, count };
}

function sliceDense(array: Dense, ranges: readonly AxisRange[], shape: Shape): Dense {
  const { device, dtype } = array;
  return makeDense('slice', { device, dtype, shape }, (job) => {
    const { buffer, strides } = stridedOf(array);
    return packStrided(job, {
      buffer,
      shape: ranges.map(({ count }) => count),
      strides: ranges.map(({ step }, axis) => step * strides[axis]),
      offset: ranges.reduce((offset, { start }, axis) => offset + start * strides[axis], 0),
    });
  });
}

function sliceSparse(array: Sparse, ranges: readonly AxisRange[], kept: readonly number[]): Sparse {
  const [root] = array.order;
  const cut = sequence(ranges.length).filter((axis) => !isWhole(ranges[axis], array.shape[axis]));
  if (cut.length === 0 && kept.length === ranges.length) return array;
  if (array.levels[0] === 'dense' && cut.includes(root)) {
    // Whole subtrees come first, so that a few rows cost only their entries.
    const { start, step, count } = ranges[root];
    const shape = array.shape.map((size, axis) => (axis === root ? count : size));
    const rows = makeSparse('slice', { ...array, shape }, (job) =>
      entriesAt(job, array, root, iota(job, count, start, step)),
    );
    return sliceSparse(
      rows,
      ranges.map((range, axis) => (axis === root ? whole(count) : range)),
      kept,
    );
  }
  const shape = kept.map((axis) => ranges[axis].count);
  const layout = { ...array, shape, ...(kept.length < ranges.length && formatAfter(array, shape)) };
  return makeSparse('slice', layout, function* (job) {
    const inner = ranges[array.order[1]];
    if (!job.onGpu && sameList(array.levels, CSR.levels) && kept.length === 2 && inner.step === 1)
      return Entries.ofCsr(job, yield* adjacentColumns(job, array.data.value.csr, inner));
    let coo = cooOf(job, array);
    for (const axis of cut) coo = yield* entriesInRange(job, coo, axis, ranges[axis]);
    const result = { coords: kept.map((axis) => coo.coords[axis]), values: coo.values };
    if (ranges.some(({ step }) => step < 0)) return yield* entriesOfCoo(job, result, layout, 'none');
    const sortedBy = array.order.filter((axis) => kept.includes(axis)).map((axis) => kept.indexOf(axis));
    return yield* entriesOfSorted(job, result, layout, sortedBy);
  });
}

export function slice(array: Tensor, slices: readonly unknown[]): Tensor {
  const { shape } = array;
  if (slices.length > shape.length) {
    throw new ShapeError(`slice: ${slices.length} ranges are given for an array of shape ${show(shape)}.`);
  }
  const ranges = shape.map((size, axis) => rangeOf(slices[axis], axis, size));
  const kept = sequence(shape.length).filter((axis) => typeof slices[axis] !== 'number');
  if (array.kind === 'sparse') return sliceSparse(array, ranges, kept);
  return sliceDense(
    array,
    ranges,
    kept.map((axis) => ranges[axis].count),
  );
}

/** A diagonal's number. One past every matrix is as good as any further out. */
export function checkOffset(operation: string, offset: unknown): number {
  if (Number.isInteger(offset)) return Math.min(Math.max(offset as number, -MAX_AXIS), MAX_AXIS);
  throw new ArgumentError(`${operation}: a diagonal's offset must be a whole number, not ${show(offset)}.`);
}

/** Where diagonal `offset` of a matrix begins, and how long it is. */
export function diagonalSpan([rows, cols]: Shape, offset: number): { row: number; col: number; length: number } {
  const [row, col] = [Math.max(-offset, 0), Math.max(offset, 0)];
  return { row, col, length: Math.max(Math.min(rows - row, cols - col), 0) };
}

function checkPlane(operation: string, { shape }: Tensor): void {
  if (shape.length < 2) throw new ShapeError(`${operation}: expected two axes or more, not shape ${show(shape)}.`);
}

/** As in NumPy, it is the diagonal of the first two axes, and becomes the last axis. */
export function diagonal(array: Tensor, k: unknown = 0): Dense {
  checkPlane('diagonal', array);
  const { device, dtype } = array;
  const offset = checkOffset('diagonal', k);
  const { row, col, length } = diagonalSpan(array.shape, offset);
  const shape = [...array.shape.slice(2), length];
  if (array.kind === 'sparse' && sameList(array.levels, CSR.levels)) {
    const span = array.order[0] === 0 ? { row, col, length } : { row: col, col: row, length };
    return makeDense('diagonal', { device, dtype, shape }, (job) =>
      diagonalOf(job, array.data.value.csr, span, array.fill),
    );
  }
  return makeDense('diagonal', { device, dtype, shape }, function* (job) {
    if (array.kind === 'dense') {
      const { buffer, strides } = stridedOf(array);
      const [down, across, ...rest] = strides;
      return packStrided(job, { buffer, shape, strides: [...rest, down + across], offset: row * down + col * across });
    }
    const coo = cooOf(job, array);
    const kept = yield* selectBand(job, coo.coords[0], coo.coords[1], { lowest: offset, highest: offset });
    const { coords, values } = compactEntries(job, kept, coo);
    const places = ravel(job, [...coords.slice(2), coords[offset >= 0 ? 0 : 1]], shape, kept.count);
    return scatter(job, values, places, filled(job, dtype, sizeOf(shape), array.fill));
  });
}

/** Zeroes what is below (`triu`) or above (`tril`) diagonal k of the last two axes. */
export function triangle(operation: 'triu' | 'tril', array: Tensor, k: unknown = 0): Tensor {
  checkPlane(operation, array);
  const { device, dtype, shape } = array;
  const offset = checkOffset(operation, k);
  const band: Band =
    operation === 'triu' ? { lowest: offset, highest: MAX_AXIS } : { lowest: -MAX_AXIS, highest: offset };
  if (array.kind === 'dense') {
    const [rows, cols] = shape.slice(-2);
    return makeDense(operation, { device, dtype, shape }, (job) =>
      keepBand(job, rowMajor(job, array), rows, cols, band),
    );
  }
  checkZeroFill(operation, array);
  return makeSparse(operation, array, function* (job) {
    const [rows, cols] = cooOf(job, array).coords.slice(-2);
    return yield* selectedEntries(job, array, yield* selectBand(job, rows, cols, band));
  });
}

/** Lists of positions in the shape that arrays broadcast to, and the arrays' values there. All for a job's body. */
import type { Dense, Sparse, Tensor } from '../../arrays/array.js';
import { cooOf, entriesOfCoo, type StorageScheme } from '../../arrays/convert.js';
import type { Pattern } from '../../arrays/entries.js';
import { checkEntries } from '../../core/limits.js';
import { sameList, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { canonical } from '../../kernels/levels/canonical.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { locate } from '../../kernels/map/locate.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import { LAST } from '../../kernels/primitives/runs.js';
import { compact, type Selection } from '../../kernels/primitives/select.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { broadcastStrides } from './dense.js';

/** Positions in an array of `shape`, as one list an axis. */
export interface Points {
  readonly shape: Shape;
  readonly coords: readonly Indices[];
  readonly count: number;
}

export function pointsOf(job: Job, array: Sparse): Points {
  const { coords, values } = cooOf(job, array);
  return { shape: array.shape, coords, count: values.length };
}

function pointsOfPattern(job: Job, { levels, nnz }: Pattern, { shape, order }: Omit<StorageScheme, 'fill'>): Points {
  const lists = levelCoordinates(job, levels);
  return { shape, coords: shape.map((_, axis) => lists[order.indexOf(axis)]), count: nnz };
}

export function selectPoints(job: Job, { shape, coords }: Points, kept: Selection): Points {
  return { shape, coords: coords.map((list) => compact(job, kept, list)), count: kept.count };
}

/** The axes of `shape` along which an array of `own` shape is repeated. */
export function stretchedAxes(own: Shape, shape: Shape): number[] {
  return sequence(shape.length).filter((axis) => (own[axis - shape.length + own.length] ?? 1) !== shape[axis]);
}

/** Each point at every place that broadcasting to `shape` gives it; along an axis in `only`, just at those listed. */
export function spread(job: Job, points: Points, shape: Shape, only = new Map<number, Indices>()): Points {
  const stretched = stretchedAxes(points.shape, shape);
  const grid = [points.count, ...stretched.map((axis) => only.get(axis)?.length ?? shape[axis])];
  const count = checkEntries(job.operation, sizeOf(grid));
  const coords = shape.map((_, axis) => {
    const own = points.coords[axis - shape.length + points.shape.length] as Indices | undefined;
    const along = stretched.indexOf(axis) + 1;
    if (count === 0 || (along === 0 && !own)) return job.zeros('i32', count);
    if (own && stretched.length === 0) return own;
    const operand = { buffer: along > 0 ? only.get(axis) : own, strides: grid.map((_, k) => Number(k === along)) };
    return compute<'i32'>(job, grid, [operand], (coordinate) => coordinate);
  });
  return { shape, coords, count };
}

/** The coordinates that occur in a list, each once. */
export function* distinct(job: Job, list: Indices, size: number): Steps<Indices> {
  const marked = { coords: [list], values: job.zeros('bool', list.length) };
  return (yield* canonical(job, marked, [size], [0], LAST)).coords[0];
}

/** The pattern that has every point of every list. */
export function* patternOf(job: Job, lists: readonly Points[], layout: Omit<StorageScheme, 'fill'>): Steps<Pattern> {
  const total = checkEntries(
    job.operation,
    lists.reduce((sum, { count }) => sum + count, 0),
  );
  const coords = layout.shape.map((_, axis) => {
    const joined = job.alloc('i32', total);
    let to = 0;
    for (const points of lists) {
      job.copy(points.coords[axis], joined, { to });
      to += points.count;
    }
    return joined;
  });
  const marked = { coords, values: job.zeros('bool', total) };
  return (yield* entriesOfCoo(job, marked, { ...layout, fill: false }, LAST, { overwrite: true })).pattern;
}

/** Where a sparse array stores each point, or −1. */
export function placesIn(job: Job, array: Sparse, { coords, count }: Points): Indices {
  const lists = array.order.map((axis) => coords[axis + coords.length - array.shape.length]);
  return locate(job, array.data.value.pattern.levels, lists, count);
}

function denseAt(job: Job, array: Dense, { shape, coords, count }: Points): WalkOperand {
  const strides = broadcastStrides(array, shape.length);
  const [first, ...others] = sequence(shape.length).filter((axis) => strides[axis] !== 0);
  const buffer = array.data.value;
  if (count === 0) return inOrder(buffer);
  if (others.length === 0) return { buffer, through: coords[first], strides: [1] };
  const axes = [first, ...others];
  const through = compute<'i32'>(
    job,
    [count],
    axes.map((axis) => inOrder(coords[axis])),
    (...terms) => terms.map((term, k) => term.mul(strides[axes[k]])).reduce((sum, term) => sum.add(term)),
  );
  return { buffer, through, strides: [1] };
}

/** Each array's values at the positions of a pattern, as operands along its entries. */
export function operandsOn(
  job: Job,
  arrays: readonly Tensor[],
  pattern: Pattern,
  layout: Omit<StorageScheme, 'fill'>,
): WalkOperand[] {
  let points: Points | undefined;
  const located: { array: Sparse; through: Indices }[] = [];
  const operands = arrays.map((array) => {
    if (array.kind === 'dense' && sizeOf(array.shape) === 1) return { buffer: array.data.value, strides: [0] };
    if (array.kind === 'sparse' && isStoredAs(array, pattern, layout)) return inOrder(array.data.value.values);
    points ??= pointsOfPattern(job, pattern, layout);
    if (array.kind === 'dense') return denseAt(job, array, points);
    const alike = located.find((other) => isStoredAs(other.array, array.data.value.pattern, array));
    const through = alike?.through ?? placesIn(job, array, points);
    if (!alike) located.push({ array, through });
    const found = { buffer: array.data.value.values, through, missing: array.fill, strides: [1] };
    return inOrder(compute(job, [pattern.nnz], [found], (value) => value));
  });
  for (const { through } of located) job.free(through);
  return operands;
}

/** Whether an array's entries are at just these positions, in this order. */
export function isStoredAs(array: Sparse, pattern: Pattern, { shape, order }: Omit<StorageScheme, 'fill'>): boolean {
  return array.data.value.pattern === pattern && sameList(array.order, order) && sameList(array.shape, shape);
}

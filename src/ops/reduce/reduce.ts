/** Reductions of any array over any axes. */
import { makeDense, makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { defaultFormat, entriesOfSorted } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { computeOnHost } from '../../arrays/host.js';
import type { DType } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { type Scalar, scalarAt } from '../../core/scalar.js';
import { checkAxis, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job } from '../../runtime/job.js';
import { andThen, type Body } from '../../runtime/perform.js';
import { denseGroups, splitOf } from './groups.js';
import { type Grouped, groupEntries, SparseGroups } from './sparse-groups.js';
import { follow, type Recipe, type Statistic } from './statistics.js';

export interface ReduceOptions extends StreamOptions {
  /** The axis or axes to remove: by default all. A negative one counts from the end. */
  readonly axis?: number | readonly number[];
  /** Whether those axes stay, with length 1, so that the result broadcasts against the array. */
  readonly keepDims?: boolean;
}

/** The axes that the options name, in the order given. */
export function axesOf(operation: string, rank: number, options: ReduceOptions | undefined): number[] {
  const axis = options?.axis;
  if (axis === undefined || axis === null) return sequence(rank);
  if (!Array.isArray(axis)) return [checkAxis(operation, axis, rank)];
  const axes = Array.from(axis, (one) => checkAxis(operation, one, rank));
  if (new Set(axes).size === axes.length) return axes;
  throw new ShapeError(`${operation}: ${show(axis)} names an axis twice.`);
}

/** The statistic of a group with no entries, by the same code, on the CPU. */
function fillOf(operation: string, { dtype, fill }: Sparse, recipe: Recipe, sizes: Shape): Scalar {
  return computeOnHost(operation, (job) => {
    const groups = new SparseGroups(job, { values: job.alloc(dtype, 0), count: 1 }, fill, sizes);
    return andThen(job.read(follow(job, recipe, groups)), (data) => scalarAt(data, recipe.dtype, 0));
  });
}

/** The result is sparse if the array is and two or more axes are left; with `staysSparse`, if one is. */
export function reduce(
  operation: string,
  array: Tensor,
  statistic: Statistic,
  options?: ReduceOptions,
  staysSparse = false,
): Tensor {
  const { device } = array;
  const rank = array.shape.length;
  const named = axesOf(operation, rank, options);
  const split = splitOf(
    rank,
    named.reduce((mask, axis) => mask | (1 << axis), 0),
  );
  const axes = options?.keepDims ? sequence(rank) : split.kept;
  const shape = axes.map((axis) => (named.includes(axis) ? 1 : array.shape[axis]));
  const sizes = split.reduced.map((axis) => array.shape[axis]);
  const fill = array.kind === 'sparse' ? array.fill : undefined;
  const recipe = statistic({ operation, dtype: array.dtype, fill, size: sizeOf(sizes), wide: device.capabilities.f64 });
  const result = { device, dtype: recipe.dtype, shape };
  if (array.kind === 'dense') {
    return makeDense(operation, result, (job) => follow(job, recipe, denseGroups(job, array, split)), options);
  }

  const onlyStored = split.kept.length >= (staysSparse ? 1 : 2);
  const arrangement = { kept: split.kept, reduced: split.reduced, ordered: recipe.ordered ?? false, onlyStored };
  const valuesOf = (job: Job, grouped: Grouped): DeviceBuffer<DType> =>
    follow(job, recipe, new SparseGroups(job, grouped, array.fill, sizes));
  if (!onlyStored) {
    const body: Body<DeviceBuffer<DType>> = (job) =>
      andThen(groupEntries(job, array, arrangement), (grouped) => valuesOf(job, grouped));
    return makeDense(operation, result, body, options);
  }
  const layout = { ...result, ...defaultFormat(shape, 0), fill: fillOf(operation, array, recipe, sizes) };
  const entries: Body<Entries> = (job) =>
    andThen(groupEntries(job, array, arrangement), (grouped) => {
      const values = valuesOf(job, grouped);
      const coords = axes.map((axis) => grouped.coords?.[split.kept.indexOf(axis)] ?? job.zeros('i32', values.length));
      return entriesOfSorted(job, { coords, values }, layout);
    });
  return makeSparse(operation, layout, entries, options);
}

/** Reductions of any array over any axes. */
import { makeDense, makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { type Coo, defaultFormat, entriesOfSorted } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { deviceOf } from '../../arrays/input.js';
import { ShapeError } from '../../core/errors.js';
import { type Scalar, scalarAt } from '../../core/scalar.js';
import { checkAxis, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchNow } from '../../runtime/perform.js';
import { denseGroups, type Split } from './groups.js';
import { groupEntries, SparseGroups } from './sparse-groups.js';
import { follow, type Recipe, type Statistic } from './statistics.js';

export interface ReduceOptions extends StreamOptions {
  /** The axis or axes to remove: by default all. A negative one counts from the end. */
  readonly axis?: number | readonly number[];
  /** Whether those axes stay, with length 1, so that the result broadcasts against the array. */
  readonly keepDims?: boolean;
}

/** The axes that the options name, in the order given. */
export function axesOf(operation: string, rank: number, options: ReduceOptions | undefined): number[] {
  const axis = options?.axis ?? sequence(rank);
  const axes = Array.from(Array.isArray(axis) ? axis : [axis], (one) => checkAxis(operation, one, rank));
  if (new Set(axes).size === axes.length) return axes;
  throw new ShapeError(`${operation}: ${show(axis)} names an axis twice.`);
}

/** The statistic of a group with no entries, by the same code, on the CPU. */
function fillOf(operation: string, { dtype, fill }: Sparse, recipe: Recipe, sizes: Shape): Scalar {
  return fetchNow(operation, deviceOf(operation, undefined), function* (job) {
    const groups = new SparseGroups(job, { values: job.alloc(dtype, 0), count: 1 }, fill, sizes);
    return scalarAt(yield* job.read(follow(job, recipe, groups)), recipe.dtype, 0);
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
  const all = sequence(array.shape.length);
  const named = axesOf(operation, all.length, options);
  const split: Split = {
    kept: all.filter((axis) => !named.includes(axis)),
    reduced: all.filter((axis) => named.includes(axis)),
  };
  const axes = options?.keepDims ? all : split.kept;
  const shape = axes.map((axis) => (named.includes(axis) ? 1 : array.shape[axis]));
  const sizes = split.reduced.map((axis) => array.shape[axis]);
  const fill = array.kind === 'sparse' ? array.fill : undefined;
  const recipe = statistic({ operation, dtype: array.dtype, fill, size: sizeOf(sizes), wide: device.capabilities.f64 });
  const result = { device, dtype: recipe.dtype, shape };
  if (array.kind === 'dense') {
    return makeDense(operation, result, (job) => follow(job, recipe, denseGroups(job, array, split)), options);
  }

  const onlyStored = split.kept.length >= (staysSparse ? 1 : 2);
  const arrangement = { ...split, ordered: recipe.ordered ?? false, onlyStored };
  function* reduced(job: Job, sparse: Sparse): Steps<Coo> {
    const grouped = yield* groupEntries(job, sparse, arrangement);
    return {
      coords: grouped.coords ?? [],
      values: follow(job, recipe, new SparseGroups(job, grouped, sparse.fill, sizes)),
    };
  }
  if (!onlyStored) {
    return makeDense(
      operation,
      result,
      function* (job) {
        return (yield* reduced(job, array)).values;
      },
      options,
    );
  }
  const layout = { ...result, ...defaultFormat(shape, 0), fill: fillOf(operation, array, recipe, sizes) };
  function* entries(job: Job): Steps<Entries> {
    const { coords, values } = yield* reduced(job, array as Sparse);
    const lists = axes.map((axis) => coords[split.kept.indexOf(axis)] ?? job.zeros('i32', values.length));
    return yield* entriesOfSorted(job, { coords: lists, values }, layout);
  }
  return makeSparse(operation, layout, entries, options);
}

/** Putting a list of entries in order, and combining those at one position. */
import type { DType } from '../../core/dtype.js';
import { IndexError } from '../../core/errors.js';
import type { Shape } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Fold, foldHeads, isSorted, selectHeads } from '../primitives/runs.js';
import { compact, type Selection } from '../primitives/select.js';
import { sort, type KeySortOptions } from '../primitives/sort.js';

/** Entries as lists: entry k is at (coords[0][k], coords[1][k], …), and has values[k]. */
export interface Coo {
  readonly coords: readonly Indices[];
  readonly values: DeviceBuffer<DType>;
}

/** What becomes of entries at one position: they are folded in input order, refused, or known not to occur. */
export type Duplicates = Fold | 'error' | 'none';

/** Stably sorts entries by `axes`, the most significant first. */
export function sortEntries(job: Job, coo: Coo, shape: Shape, axes: readonly number[], options?: KeySortOptions): Coo {
  const others = coo.coords.filter((_, axis) => !axes.includes(axis));
  const { keys, payload } = sort(
    job,
    axes.map((axis) => ({ words: coo.coords[axis], size: shape[axis] })),
    [...others, coo.values],
    options,
  );
  let next = 0;
  return {
    coords: coo.coords.map((_, axis) =>
      axes.includes(axis) ? keys[axes.indexOf(axis)] : (payload[next++] as Indices),
    ),
    values: payload[others.length] as DeviceBuffer<DType>,
  };
}

function* refuseDuplicate(job: Job, { coords }: Coo, heads: Selection): Steps<never> {
  const masks = yield* job.read(heads.masks);
  const word = masks.findIndex((mask) => ~mask !== 0);
  const repeat = 32 * word + 31 - Math.clz32(~masks[word] & (masks[word] + 1));
  const position: number[] = [];
  for (const list of coords) position.push(yield* job.readInt(list, repeat));
  throw new IndexError(
    `${job.operation}: position (${position.join(', ')}) is given more than once. Use duplicates: 'sum' or 'last' to combine them.`,
  );
}

/** The entries sorted by the axes in `order`, each position once. The result may share the input's buffers. */
export function* canonical(
  job: Job,
  input: Coo,
  shape: Shape,
  order: readonly number[],
  duplicates: Duplicates,
  options?: KeySortOptions,
): Steps<Coo> {
  const count = input.values.length;
  const inOrder = yield* isSorted(
    job,
    order.map((axis) => input.coords[axis]),
    count,
  );
  const sorted = inOrder ? input : sortEntries(job, input, shape, order, options);
  if (duplicates === 'none' || count <= 1) return sorted;
  const heads = yield* selectHeads(job, sorted.coords, count);
  if (heads.count === count) return sorted;
  if (duplicates === 'error') return yield* refuseDuplicate(job, sorted, heads);
  const values = foldHeads(job, heads, sorted.values, duplicates);
  if (sorted.values !== input.values) job.free(sorted.values);
  const coords = sorted.coords.map((list, axis) => {
    const distinct = compact(job, heads, list);
    if (list !== input.coords[axis]) job.free(list);
    return distinct;
  });
  return { coords, values };
}

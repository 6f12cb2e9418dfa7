/** Tuples of coordinates as single numbers that keep their order, so that a tensor can be multiplied as a matrix. */
import { type Shape, sizeOf } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { ravel, unravel } from '../levels/coordinates.js';
import { joined } from '../primitives/chain.js';
import { gather, iota, scatter } from '../primitives/move.js';
import { runNumbers, selectHeads } from '../primitives/runs.js';
import { compact } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';

/** `count` tuples, as one list an axis. */
export interface Tuples {
  readonly lists: readonly Indices[];
  readonly count: number;
}

export interface Numbering {
  /** Numbers are below this. */
  readonly size: number;
  /** The number of each tuple, for each set of them. */
  readonly numbers: readonly Indices[];
  /** The tuples that some numbers stand for, as one list an axis. */
  tuplesOf(numbers: Indices): Indices[];
}

/** Row-major indices serve while there are at most so many for each tuple. Past that, their pointers cost more than a sort. */
const MOST_UNUSED = 4;

/** One numbering for all the sets of tuples within `shape`. */
export function* numberTuples(job: Job, sets: readonly Tuples[], shape: Shape): Steps<Numbering> {
  const total = sets.reduce((sum, { count }) => sum + count, 0);
  if (sizeOf(shape) <= Math.min(MOST_UNUSED * total + 1, 2 ** 30)) {
    const numbers = sets.map(({ lists, count }) => ravel(job, lists, shape, count));
    return { size: sizeOf(shape), numbers, tuplesOf: (some) => unravel(job, some, shape) };
  }
  const keys = shape.map((size, axis) => {
    const parts = sets.map(({ lists }) => lists[axis]);
    return { words: joined(job, 'i32', parts), size };
  });
  const sorted = sort(job, keys, [iota(job, total)], { overwrite: true });
  const heads = yield* selectHeads(job, sorted.keys, total);
  const all = scatter(job, runNumbers(job, heads), sorted.payload[0], job.alloc('i32', total));
  const distinct = sorted.keys.map((list) => compact(job, heads, list));
  let from = 0;
  const numbers = sets.map(({ count }) => {
    const own = job.alloc('i32', count);
    job.copy(all, own, { from, length: count });
    from += count;
    return own;
  });
  return { size: heads.count, numbers, tuplesOf: (some) => distinct.map((list) => gather(job, list, some)) };
}

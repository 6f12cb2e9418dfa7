/** One step of a worst-case optimal join (Ngo, Ré and Rudra, 2013): each tuple is extended by the shorter of two lists. */
import { input, int, kernel, output, struct } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { scanToTotal } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';

/** Tuple t may be extended by the candidates from ptr[keys[t]] up to ptr[keys[t] + 1]. */
export interface Offers {
  readonly keys: Indices;
  readonly ptr: Indices;
}

const offers = struct({ keys: input('i32'), ptr: input('i32') });

const shorterKernel = kernel(
  'chooseShorterLists',
  { first: offers, second: offers, shift: int, starts: output('i32'), counts: output('i32') },
  ({ first, second, shift, starts, counts }, tuple) => {
    const [one, other] = [first, second].map(({ keys, ptr }) => {
      const start = ptr.at(keys.at(tuple));
      return { start, count: ptr.at(keys.at(tuple).add(1)).sub(start) };
    });
    starts.store(tuple, one.count.le(other.count).select(one.start, other.start.add(shift)));
    counts.store(tuple, one.count.min(other.count));
  },
);

const candidatesKernel = kernel(
  'listCandidates',
  { tuples: input('i32'), starts: input('i32'), ptr: input('i32'), candidates: output('i32') },
  ({ tuples, starts, ptr, candidates }, at) =>
    candidates.store(at, starts.at(tuples.at(at)).add(at.sub(ptr.at(tuples.at(at))))),
);

/** Pairs of a tuple and a candidate, in order. The candidates of `second` are numbered from `shift`. */
export function* extensions(
  job: Job,
  first: Offers,
  second: Offers,
  shift: number,
): Steps<{ tuples: Indices; candidates: Indices }> {
  const count = first.keys.length;
  const [starts, ptr] = [job.alloc('i32', count), job.alloc('i32', count + 1)];
  job.run(shorterKernel, count, { first, second, shift, starts, counts: ptr });
  const total = yield* scanToTotal(job, ptr);
  const [tuples, candidates] = [parentsOf(job, ptr, total), job.alloc('i32', total)];
  job.run(candidatesKernel, total, { tuples, starts, ptr, candidates });
  return { tuples, candidates };
}

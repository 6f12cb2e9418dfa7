/** The two steps of graph algorithms that write where an edge points, and so are not products. Both use integer atomics. */
import { forRange, input, int, kernel, output, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';

/** The level of a vertex that no search has reached. */
export const UNREACHED = -1;

const pushKernel = kernel(
  'pushFrontier',
  {
    ptr: input('i32'),
    idx: input('i32'),
    frontier: input('i32'),
    level: int,
    levels: output('i32'),
    next: output('i32'),
    count: output('i32'),
  },
  ({ ptr, idx, frontier, level, levels, next, count }, item) => {
    const vertex = frontier.at(item);
    forRange(ptr.at(vertex), ptr.at(vertex.add(1)), (edge) => {
      const isNew = levels.atomic('compareExchange', idx.at(edge), UNREACHED, level).eq(UNREACHED);
      when(isNew, () => next.store(count.atomic('add', 0, 1), idx.at(edge)));
    });
  },
);

/** Gives `level` to the unreached neighbours of a frontier, and lists them in `next`, in any order. Returns how many. */
export function* pushFrontier(
  job: Job,
  { rows, nnz, ptr, idx }: CsrIndex,
  frontier: Indices,
  level: number,
  levels: Indices,
  next: Indices,
): Steps<number> {
  const count = job.zeros('i32', 1);
  job.run(
    pushKernel,
    frontier.length,
    { ptr, idx, frontier, level, levels, next, count },
    frontier.length * (1 + nnz / rows),
  );
  const found = yield* job.readInt(count, 0);
  job.free(count);
  return found;
}

const hookKernel = kernel(
  'hookTrees',
  { parents: input('i32'), least: input('i32'), out: output('i32') },
  ({ parents, least, out }, vertex) => {
    const target = least.at(vertex);
    when(target.lt(parents.at(vertex)), () => {
      out.atomic('min', parents.at(vertex), target);
      out.atomic('min', vertex, target);
    });
  },
);

/** The parents after each vertex, and its parent too, is hung under `least` of that vertex where that is lower. */
export function hookTrees(job: Job, parents: Indices, least: Indices): Indices {
  const out = job.clone(parents);
  job.run(hookKernel, parents.length, { parents, least, out });
  return out;
}

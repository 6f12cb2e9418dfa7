/** The two ways between pointers and a sorted list of parents. Work is split by output, whatever the segments' lengths. */
import {
  bisect,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  output,
  struct,
  SUBGROUP,
  variable,
  view,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Outputs that share one bisection of the whole list. On a GPU each then bisects the tile's range. */
const GPU_TILE = 128;
/** A CPU walks the range instead. Its tile is this many outputs and elements together, on average. */
const CPU_TILE = 4096;

const params = { sorted: input('i32'), length: int, shift: int, out: output('i32'), count: int };

const boundsKernel = kernel('searchBounds', params, ({ sorted, length, shift, out, count }, tile) => {
  const limit = tile.mul(GPU_TILE).min(count).add(shift);
  out.store(
    tile,
    bisect(0, length, (at) => sorted.at(at).ge(limit)),
  );
});

/** The results for some outputs of one tile. Their bisections go in step, so that the loads overlap. */
const searcher = view(
  struct({ sorted: input('i32'), shift: int, bounds: input('i32') }),
  ({ sorted, shift, bounds }) =>
    (tile: Expr, items: readonly Expr[]): Expr[] => {
      const first = bounds.at(tile);
      const [found, left] = [items.map(() => variable(first)), variable(bounds.at(tile.add(1)).sub(first))];
      whileLoop(
        () => left.gt(0),
        () => {
          const step = left.add(1).shr(1);
          found.forEach((at, k) =>
            at.set(
              sorted
                .at(at.add(step.sub(1)))
                .lt(items[k].add(shift))
                .select(at.add(step), at),
            ),
          );
          left.set(left.sub(step));
        },
      );
      return found.map((at) => at.sub(shift));
    },
);

interface Searcher {
  readonly sorted: Indices;
  readonly shift: number;
  readonly bounds: Indices;
}

function searcherOf(job: Job, sorted: Indices, count: number, shift: number): Searcher {
  const bounds = job.alloc('i32', Math.ceil(count / GPU_TILE) + 1);
  job.run(boundsKernel, bounds.length, { sorted, length: sorted.length, shift, out: bounds, count });
  return { sorted, shift, bounds };
}

const gpuKernel = kernel(
  'search',
  { search: searcher, count: int, out: output('i32') },
  ({ search, count, out }, item) => {
    const [tile, lane] = [item.shr(Math.log2(SUBGROUP)), item.and(SUBGROUP - 1)];
    const places = sequence(GPU_TILE / SUBGROUP).map((k) => tile.mul(GPU_TILE).add(lane.add(k * SUBGROUP)));
    const found = search(tile, places);
    places.forEach((at, k) => when(at.lt(count), () => out.store(at, found[k])));
  },
);

const cpuKernel = kernel(
  'search',
  { ...params, tileLength: int },
  ({ sorted, length, shift, out, count, tileLength }, tile) => {
    const begin = tile.mul(tileLength);
    const end = begin.add(tileLength.min(count.sub(begin)));
    const [first, last] = [begin, end.sub(1)].map((item) =>
      bisect(0, length, (at) => sorted.at(at).ge(item.add(shift))),
    );
    // Each element marks the first output that counts it, and the marks are carried on: no branch depends on the data.
    forRange(begin, end, (item) => out.store(item, 0));
    forRange(first, last, (at) => out.store(sorted.at(at).add(1).sub(shift).max(begin).min(end.sub(1)), at.add(1)));
    const below = variable(first);
    forRange(begin, end, (item) => {
      below.set(below.max(out.at(item)));
      out.store(item, below.sub(shift));
    });
  },
);

/** out[k] = (how many elements of `sorted` are below k + shift) − shift. */
function countBelow(job: Job, sorted: Indices, count: number, shift: number): Indices {
  const out = job.alloc('i32', count);
  const args = { sorted, length: sorted.length, shift, out, count };
  if (!job.onGpu) {
    const tileLength = Math.max(Math.floor((CPU_TILE * count) / (count + sorted.length)), 1);
    job.run(cpuKernel, Math.ceil(count / tileLength), { ...args, tileLength }, count + sorted.length);
    return out;
  }
  const search = searcherOf(job, sorted, count, shift);
  job.run(gpuKernel, Math.ceil(count / GPU_TILE) * SUBGROUP, { search, count, out });
  job.free(search.bounds);
  return out;
}

/** Load-balanced search: for each of the `count` positions q that `ptr` spans, the p with ptr[p] ≤ q < ptr[p + 1]. */
export function parentsOf(job: Job, ptr: Indices, count: number): Indices {
  return countBelow(job, ptr, count, 1);
}

/** `parentsOf` as a GPU kernel's parameter, which finds one position's parent when it is asked. It takes two buffers. */
export const parentFinder = view(searcher, (search) => (at: Expr) => search(at.shr(Math.log2(GPU_TILE)), [at])[0]);
export const parentFinderOf = (job: Job, ptr: Indices, count: number): Searcher => searcherOf(job, ptr, count, 1);

/** The inverse: the `ptr` of `parentCount` segments, from each position's parent, in rising order. */
export function pointersOf(job: Job, parents: Indices, parentCount: number): Indices {
  return countBelow(job, parents, parentCount + 1, 0);
}

/** The two ways between pointers and a sorted list of parents. Work is split by output, whatever the segments' lengths. */
import { bisect, breakIf, forRange, input, int, kernel, loop, output, variable } from '../../compiler/language.js';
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

const gpuKernel = kernel('search', { ...params, bounds: input('i32') }, ({ sorted, shift, out, bounds }, item) => {
  const [tile, limit] = [item.shr(Math.log2(GPU_TILE)), item.add(shift)];
  out.store(item, bisect(bounds.at(tile), bounds.at(tile.add(1)), (at) => sorted.at(at).ge(limit)).sub(shift));
});

const cpuKernel = kernel(
  'search',
  { ...params, tileLength: int },
  ({ sorted, length, shift, out, count, tileLength }, tile) => {
    const begin = tile.mul(tileLength);
    const below = variable(bisect(0, length, (at) => sorted.at(at).ge(begin.add(shift))));
    forRange(begin, begin.add(tileLength).min(count), (item) => {
      loop(() => {
        breakIf(below.eq(length));
        breakIf(sorted.at(below).ge(item.add(shift)));
        below.set(below.add(1));
      });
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
  const bounds = job.alloc('i32', Math.ceil(count / GPU_TILE) + 1);
  job.run(boundsKernel, bounds.length, { ...args, out: bounds });
  job.run(gpuKernel, count, { ...args, bounds });
  job.free(bounds);
  return out;
}

/** Load-balanced search: for each of the `count` positions q that `ptr` spans, the p with ptr[p] ≤ q < ptr[p + 1]. */
export function parentsOf(job: Job, ptr: Indices, count: number): Indices {
  return countBelow(job, ptr, count, 1);
}

/** The inverse: the `ptr` of `parentCount` segments, from each position's parent, in rising order. */
export function pointersOf(job: Job, parents: Indices, parentCount: number): Indices {
  return countBelow(job, parents, parentCount + 1, 0);
}

/**
 * Where a pattern is dense enough, a GPU takes its entries by square tiles instead of by rows. A workgroup's entries
 * then share few lines of either factor, and find them in its own cache.
 */
import { input, int, kernel, output } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { gather, iota } from '../primitives/move.js';
import { sort } from '../primitives/sort.js';
import { sddmmTuning } from './gpu.js';
import type { Samples } from './problem.js';

/** A tile must use each of its lines this often, and lines be this long, to repay the scattered stores. */
const LEAST_REUSE = 3;
const LEAST_DEPTH = 64;

/** The side of a tile that holds about a workgroup's entries, if tiles are worth having. */
export function tileSide(job: Job, [rows, cols]: readonly number[], count: number, depth: number): number | undefined {
  const density = count / (rows * cols);
  const side = Math.ceil(Math.sqrt(sddmmTuning.tile / density));
  return job.onGpu && depth >= LEAST_DEPTH && side * density >= LEAST_REUSE ? side : undefined;
}

const keyKernel = kernel(
  'tileKeys',
  { outer: input('i32'), inner: input('i32'), height: int, width: int, across: int, keys: output('i32') },
  ({ outer, inner, height, width, across, keys }, entry) =>
    keys.store(entry, outer.at(entry).div(height).mul(across).add(inner.at(entry).div(width))),
);

export function inTiles(job: Job, { outer, inner }: Samples, [rows, cols]: readonly number[], side: number): Samples {
  const [height, width] = [Math.ceil(side / sddmmTuning.aspect), Math.ceil(side * sddmmTuning.aspect)];
  const [keys, across] = [job.alloc('i32', outer.length), Math.ceil(cols / width)];
  job.run(keyKernel, keys.length, { outer, inner, height, width, across, keys });
  const size = Math.ceil(rows / height) * across;
  const [places] = sort(job, [{ words: keys, size }], [iota(job, keys.length)], { overwrite: true }).payload;
  return { outer: gather(job, outer, places), inner: gather(job, inner, places), places };
}

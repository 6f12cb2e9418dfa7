/** Aᵀ without a sort, for the kinds of matrix where that is quicker. */
import { forRange, input, int, variable } from '../../compiler/language.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import type { Job, Steps } from '../../runtime/job.js';
import { selector } from '../primitives/select.js';
import type { Csr } from './csr.js';
import { transposeByCounting } from './transpose-cpu.js';
import { transposeByRanking } from './transpose-gpu.js';

/** Entries that fit the caches, wherever they are written. */
const CACHED = 2 ** 15;
/** Locality is judged from a few entries: is each written near one of the last few hundred? */
const [SAMPLES, RECENT, NEAR] = [64, 256, 64];

const selectFar = selector('selectFar', { idx: input('i32'), gap: int, reach: int }, ({ idx, gap, reach }, sample) => {
  const [at, nearest] = [sample.mul(gap).add(RECENT), variable(MAX_ENTRIES)];
  forRange(at.sub(RECENT), at, (other) => nearest.set(nearest.min(idx.at(at).sub(idx.at(other)).abs())));
  return nearest.gt(reach);
});

function* writesAreScattered(job: Job, { cols, nnz, idx }: Csr): Steps<boolean> {
  if (nnz < CACHED) return false;
  const reach = Math.floor((NEAR * cols) / nnz);
  const far = yield* selectFar(job, SAMPLES, { idx, gap: Math.floor(nnz / SAMPLES), reach });
  return 4 * far.count > SAMPLES;
}

/** The transpose, or undefined if it is better to sort the entries by column. */
export function* transposeDirectly(job: Job, csr: Csr): Steps<Omit<Csr, 'nnz'> | undefined> {
  // These methods look at the data before they choose, which a recording cannot do.
  if (job.device.recording) return undefined;
  const isScattered = yield* writesAreScattered(job, csr);
  if (!job.onGpu) return yield* transposeByCounting(job, csr, isScattered);
  return isScattered ? undefined : yield* transposeByRanking(job, csr);
}

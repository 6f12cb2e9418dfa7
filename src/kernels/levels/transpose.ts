/** Aᵀ without a sort, for the kinds of matrix where that is quicker. */
import { bisect, forRange, input, int, kernel, output, variable, when } from '../../compiler/language.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from './csr.js';
import { mirrorsOf } from './mirror.js';
import { transposeByCounting } from './transpose-cpu.js';
import { transposeByRanking } from './transpose-gpu.js';
import { transposeByMirroring } from './transpose-mirror.js';

/** Entries that fit the caches, wherever they are written. */
const CACHED = 2 ** 15;
/** Locality is judged from a few entries: is each written near one of the last few hundred? */
const [SAMPLES, RECENT, NEAR] = [64, 256, 64];
/** Entries whose mirror images are sought. A CPU needs few, since it can give up part way through a pass. */
const MIRRORS = { cpu: 64, gpu: 8192 };
/** Rows on either side of the diagonal that stay in a GPU's cache. */
const BAND = 2 ** 17;

const params = { rows: int, nnz: int, ptr: input('i32'), idx: input('i32'), mirrors: int, reach: int };

/** It counts the samples that are written far from the last few, that have no mirror image, and that are off the band. */
const sampleKernel = kernel('sampleEntries', { ...params, counts: output('i32') }, (args, item) => {
  const { rows, nnz, ptr, idx, mirrors, reach, counts } = args;
  function judgeLocality(): void {
    const [at, nearest] = [item.sub(mirrors).mul(nnz.div(SAMPLES)).add(RECENT), variable(MAX_ENTRIES)];
    forRange(at.sub(RECENT), at, (other) => nearest.set(nearest.min(idx.at(at).sub(idx.at(other)).abs())));
    when(nearest.gt(reach), () => counts.atomic('add', 0, 1));
  }
  function seekImage(): void {
    const at = item.mul(nnz.div(mirrors));
    const [row, column] = [bisect(0, rows, (k) => ptr.at(k.add(1)).gt(at)), idx.at(at)];
    const [image] = mirrorsOf(args, [{ at, row, column, wanted: row.ne(column) }]);
    when(image.lt(0).and(row.ne(column)), () => counts.atomic('add', 1, 1));
    when(row.sub(column).abs().gt(BAND), () => counts.atomic('add', 2, 1));
  }
  when(item.lt(mirrors), seekImage, judgeLocality);
});

function* sampled(job: Job, csr: Csr): Steps<{ isScattered: boolean; shouldMirror: boolean }> {
  const { rows, cols, nnz } = csr;
  const isLarge = nnz >= CACHED;
  const mirrors = rows === cols && (isLarge || job.onGpu) ? Math.min(MIRRORS[job.capabilities.schedule], nnz) : 0;
  if (!isLarge && mirrors === 0) return { isScattered: false, shouldMirror: false };
  const [counts, reach] = [job.zeros('i32', 3), Math.floor((NEAR * cols) / Math.max(nnz, CACHED))];
  job.run(sampleKernel, mirrors + (isLarge ? SAMPLES : 0), { ...csr, mirrors, reach, counts });
  const [far, lone, offBand] = yield* job.read(counts);
  const isScattered = 4 * far > SAMPLES;
  const staysInCache = !isScattered || (job.onGpu && 4 * offBand <= mirrors);
  return { isScattered, shouldMirror: mirrors > 0 && lone === 0 && staysInCache };
}

/** The transpose, which may share the matrix's pattern; or undefined if it is better to sort the entries by column. */
export function* transposeDirectly(job: Job, csr: Csr): Steps<Omit<Csr, 'nnz'> | undefined> {
  // These methods look at the data before they choose, which a recording cannot do.
  if (job.recording) return undefined;
  const traits = yield* sampled(job, csr);
  if (!job.onGpu) return yield* transposeByCounting(job, csr, traits);
  const mirrored = traits.shouldMirror ? yield* transposeByMirroring(job, csr) : undefined;
  return mirrored ?? (traits.isScattered ? undefined : yield* transposeByRanking(job, csr));
}

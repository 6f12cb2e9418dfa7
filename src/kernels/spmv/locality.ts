/** How well a GPU's cache can serve a pattern's gathers from x, judged from samples. */
import { type Expr, forRange, groupKernel, input, int, output } from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';

/** Threads that a multiprocessor holds. */
export const RESIDENT_THREADS = 2048;

const GROUP = 256;
/** Elements of x that count as one cache line. */
const LINE = 16;
const SAMPLES = 32;
/** Several times as many entries as a multiprocessor's cache has lines. */
const PAST_CACHE = 16384;
/** Columns are scattered if such a stretch of entries has at least this many lines an entry. */
const SCATTERED = 0.4;
/** Lines of x are hashed to so many bits: enough that few of a sample's collide. */
const HASH = { bits: 17, multiplier: 0x9e3779b1 };

const sampleKernel = groupKernel(
  'sampleLines',
  GROUP,
  { idx: input('i32'), stride: int, entries: int, lines: output('i32') },
  ({ idx, stride, entries, lines }, group) => {
    const words = 2 ** HASH.bits / 32;
    const seen = group.shared('u32', words);
    forRange(group.thread, words, (word) => seen.store(word, 0), GROUP);
    group.barrier();
    const see = (entry: Expr): void => {
      const line = idx.at(group.index.mul(stride).add(entry)).div(LINE);
      const hash = line
        .to('u32')
        .mul(HASH.multiplier)
        .shr(32 - HASH.bits);
      seen.atomic('or', hash.shr(5), hash.like(1).shl(hash.and(31)));
    };
    forRange(group.thread, entries, see, GROUP);
    group.barrier();
    forRange(group.thread, words, (word) => void lines.atomic('add', 0, seen.at(word).popcount().to('i32')), GROUP);
  },
);

/** The lines of x that a stretch of so many consecutive entries reads, for each entry. The matrix has at least so many. */
export function* linesAnEntry(job: Job, { nnz, idx }: CsrIndex, entries: number): Steps<number> {
  const [count, lines] = [Math.min(SAMPLES, Math.floor(nnz / entries)), job.zeros('i32', 1)];
  job.run(sampleKernel, count, { idx, stride: Math.floor(nnz / count), entries, lines });
  return (yield* job.readInt(lines, 0)) / (count * entries);
}

/** Whether most gathers would miss a multiprocessor's cache, however the rows were shared out. */
export function* isScattered(job: Job, matrix: CsrIndex): Steps<boolean> {
  return matrix.nnz >= PAST_CACHE && (yield* linesAnEntry(job, matrix, PAST_CACHE)) >= SCATTERED;
}

/** Whether a GPU has subgroups, and as much workgroup memory and cache as a CUDA card. */
export function isLargeGpu({ subgroups, groupBytes, buffers }: Capabilities): boolean {
  return subgroups && groupBytes >= 64 * 1024 && buffers >= 16;
}

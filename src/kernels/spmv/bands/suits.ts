/** Whether a matrix suits bands, from a model of a core's cache. The model is the same on every machine, and so is the answer. */
import { type Expr, forRange, input, int, kernel, localArray, output, variable } from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import { MAX_ENTRIES } from '../../../core/limits.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { Csr } from '../../levels/csr.js';
import { CACHE_LINE } from '../../prefetch.js';
import { MEAN_HEIGHT, STRETCH } from './pack.js';

/** Half a megabyte, mapped directly. */
const LINES = 2 ** 13;

/** Each sample warms the cache with so many consecutive entries, and then counts the misses of as many more. */
const SAMPLES = 8;
const SAMPLE = 2 * LINES;

/** Past this share of misses, sweeping x is worth adding into y entry by entry. */
const MOST_MISSES = 0.3;

/** A row is never split among bands, so none may have more than this share of the entries. */
const LONGEST_ROW = 1 / 128;

/** With fewer entries than this in each of a band's stretches, starting them would cost more than the sweep saves. */
const LEAST_IN_A_STRETCH = 64;

const sampleKernel = kernel(
  'sampleMisses',
  { ptr: input('i32'), idx: input('i32'), rows: int, stride: int, lineBits: int, found: output('i32') },
  ({ ptr, idx, rows, stride, lineBits, found }, sample) => {
    const [tags, misses, longest] = [localArray('i32', LINES), variable(0), variable(0)];
    forRange(0, LINES, (slot) => tags.store(slot, -1));
    const lineAt = (k: Expr): Expr => idx.at(sample.mul(stride).add(k)).shr(lineBits);
    forRange(1, 2 * SAMPLE, (k) => {
      const line = lineAt(k);
      // The hardware foresees a step to the next line.
      const isMiss = tags
        .at(line.and(LINES - 1))
        .ne(line)
        .and(line.ne(lineAt(k.sub(1)).add(1)));
      misses.set(misses.add(isMiss.and(k.ge(SAMPLE)).to('i32')));
      tags.store(line.and(LINES - 1), line);
    });
    const rowsEach = rows.div(SAMPLES);
    forRange(sample.mul(rowsEach), sample.eq(SAMPLES - 1).select(rows, sample.add(1).mul(rowsEach)), (row) =>
      longest.set(longest.max(ptr.at(row.add(1)).sub(ptr.at(row)))),
    );
    found.store(sample, misses);
    found.store(sample.add(SAMPLES), longest);
  },
);

export function* suitsBands(job: Job, { rows, cols, nnz, ptr, idx, values }: Csr): Steps<boolean> {
  const perLine = CACHE_LINE / bytesOf(values.type);
  const stretches = Math.ceil(rows / MEAN_HEIGHT) * Math.ceil(cols / STRETCH);
  const fewest = Math.max(SAMPLES * 2 * SAMPLE, LEAST_IN_A_STRETCH * stretches);
  if (job.onGpu || cols <= LINES * perLine || nnz < fewest || 2 * nnz > MAX_ENTRIES) return false;
  const found = job.alloc('i32', 2 * SAMPLES);
  const args = { ptr, idx, rows, stride: Math.floor(nnz / SAMPLES), lineBits: Math.log2(perLine), found };
  job.run(sampleKernel, SAMPLES, args, rows + SAMPLES * 2 * SAMPLE);
  const counts = Array.from(yield* job.read(found));
  const misses = counts.slice(0, SAMPLES).reduce((sum, count) => sum + count);
  return misses > MOST_MISSES * SAMPLES * SAMPLE && Math.max(...counts.slice(SAMPLES)) <= LONGEST_ROW * nnz;
}

/**
 * Sparse × dense on a CPU. An item takes a run of segments and a slab of columns, whose sums stay in registers while
 * it walks a row. Each sum takes its terms in the row's order.
 */
import { forRange, int, kernel, memo, variable } from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { accumulate } from '../semiring.js';
import type { Product } from '../spmv/product.js';
import { powerBelow, type Problem, workOn } from './problem.js';

/** A cache line, which is also the widest machine vector. */
const VECTOR_BYTES = 64;
const MOST_LANES = 16;
/** Vectors a slab. More would spill from the 16 registers of AVX2. */
const MOST_VECTORS = 4;
/** About how many entries an item has: enough to hide handing it out. */
const ITEM_ENTRIES = 2048;
export const cpuTuning = { lookahead: 12, vectors: MOST_VECTORS, prefetchFrom: 2 ** 22 };

const cpuKernel = memo((product: Product, masked: boolean, width: number, vectors: number, lookahead: number) => {
  const params = { work: workOn({ product, masked, width, aligned: false }), runs: int, runLength: int };
  return kernel('spmm', params, ({ work, runs, runLength }, item) => {
    const { matrix, segments, columns, x } = work.args;
    const [slab, first] = [item.div(runs), item.rem(runs).mul(runLength)];
    // Where the width does not divide the columns, the second vector overlaps the first, which is in the same slab.
    const overlap = columns.ceilDiv(width).mul(width).sub(columns);
    const starts = sequence(vectors).map((k) =>
      slab.mul(vectors).add(k).mul(width).sub(overlap).max(0).min(columns.sub(width)),
    );

    forRange(first, first.add(runLength).min(segments.count), (number) => {
      const segment = work.segment(number, starts);
      const sums = starts.map(() => variable(work.zeros));
      forRange(segment.begin, segment.end, (entry) => {
        if (lookahead > 0) {
          const later = matrix.idx.at(entry.add(lookahead).min(matrix.nnz.sub(1)));
          for (const start of starts) x.prefetch(work.placeOf(later, start));
        }
        const [value, line] = [work.valueAt(entry), matrix.idx.at(entry).mul(columns)];
        sums.forEach((sum, k) =>
          sum.set(accumulate(product.ring, sum, value, work.elementsAt(line.add(starts[k])), false)),
        );
      });
      work.emit(segment, starts, sums);
    });
  });
});

export function cpuSpmm(job: Job, product: Product, problem: Problem): void {
  const { matrix, segments, columns, allowed, x } = problem;
  const width = powerBelow(Math.min(columns, MOST_LANES, VECTOR_BYTES / bytesOf(product.sum)));
  const inAll = Math.ceil(columns / width);
  const slabs = Math.ceil(inAll / cpuTuning.vectors);
  const cost = matrix.nnz + segments.count;
  const runLength = Math.ceil((ITEM_ENTRIES * segments.count) / cost);
  const runs = Math.ceil(segments.count / runLength);
  const lookahead = x.bytes >= cpuTuning.prefetchFrom ? cpuTuning.lookahead : 0;
  const chosen = cpuKernel(product, allowed !== undefined, width, Math.ceil(inAll / slabs), lookahead);
  job.run(chosen, runs * slabs, { work: problem, runs, runLength }, cost * columns);
}

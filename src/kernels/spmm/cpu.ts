/**
 * Sparse × dense on a CPU. An item takes a run of segments and a slab of columns, whose sums stay in registers while
 * it walks a row. Each sum takes its terms in the row's order.
 */
import { forRange, int, kernel, memo, variable } from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { packStrided } from '../dense/strided.js';
import { accumulate } from '../semiring.js';
import type { Product } from '../spmv/product.js';
import { type Problem, workOn } from './problem.js';
import { cpuWidth } from './widths.js';

/** Vectors a slab. More would spill from the 16 registers of AVX2. */
const MOST_VECTORS = 4;
/** About how many entries an item has: enough to hide handing it out. */
const ITEM_ENTRIES = 2048;
/** Scattered lines of an X of this many bytes are asked for so many entries early. Elsewhere it only costs loads. */
const PREFETCH = { bytes: 2 ** 23, entries: 32 };
/**
 * When X's rows are a multiple of this many bytes apart, a slab falls in a few of a cache's sets. It is then copied to be
 * contiguous, if each of its lines is used often enough.
 */
const PACKING = { pitch: 1024, uses: 12 };

const cpuKernel = memo((product: Product, masked: boolean, width: number, vectors: number, prefetches: boolean) => {
  const form = { product, masked, width, aligned: false };
  const params = { work: workOn(form), runs: int, runLength: int, pitch: int, slabStep: int };
  return kernel('spmm', params, ({ work, runs, runLength, pitch, slabStep }, item) => {
    const { matrix, segments, columns, x } = work.args;
    const [slab, first] = [item.div(runs), item.rem(runs).mul(runLength)];
    // Where the width does not divide the columns, the second vector overlaps the first, which is in the same slab.
    const overlap = columns.ceilDiv(width).mul(width).sub(columns);
    const starts = sequence(vectors).map((k) =>
      slab.mul(vectors).add(k).mul(width).sub(overlap).max(0).min(columns.sub(width)),
    );
    const offsets = starts.map((start) => start.add(slab.mul(slabStep)));

    forRange(first, first.add(runLength).min(segments.count), (number) => {
      const segment = work.segment(number, starts);
      const sums = starts.map(() => variable(work.zeros));
      forRange(segment.begin, segment.end, (entry) => {
        if (prefetches) {
          const later = matrix.idx.at(entry.add(PREFETCH.entries).min(matrix.nnz.sub(1))).mul(pitch);
          for (const offset of offsets) x.prefetch(later.add(offset));
        }
        const [value, line] = [work.valueAt(entry), matrix.idx.at(entry).mul(pitch)];
        sums.forEach((sum, k) =>
          sum.set(accumulate(product.ring, sum, value, work.elementsAt(line.add(offsets[k])), false)),
        );
      });
      work.emit(segment, starts, sums);
    });
  });
});

export function cpuSpmm(job: Job, product: Product, problem: Problem): void {
  const { matrix, segments, columns, allowed } = problem;
  const width = cpuWidth(product, columns);
  const inAll = Math.ceil(columns / width);
  const slabs = Math.ceil(inAll / MOST_VECTORS);
  const vectors = Math.ceil(inAll / slabs);

  let [{ x }, pitch] = [problem, columns];
  const aliases = slabs > 1 && (columns * bytesOf(x.type)) % PACKING.pitch === 0;
  if (aliases && segments.scattered && matrix.nnz >= PACKING.uses * matrix.cols) {
    pitch = vectors * width;
    x = packStrided(job, { buffer: x, shape: [slabs, matrix.cols, pitch], strides: [pitch, columns, 1] });
  }
  const slabStep = pitch < columns ? (matrix.cols - 1) * pitch : 0;
  const prefetches = segments.scattered && matrix.cols * pitch * bytesOf(x.type) >= PREFETCH.bytes;

  const cost = matrix.nnz + segments.count;
  const runLength = Math.ceil((ITEM_ENTRIES * segments.count) / cost);
  const runs = Math.ceil(segments.count / runLength);
  const chosen = cpuKernel(product, allowed !== undefined, width, vectors, prefetches);
  job.run(chosen, runs * slabs, { work: { ...problem, x }, runs, runLength, pitch, slabStep }, cost * columns);
}

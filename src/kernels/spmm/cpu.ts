/**
 * Sparse × dense on a CPU. An item takes a run of segments and a slab of columns, whose sums stay in registers while
 * it walks a row. Each sum takes its terms in the row's order.
 */
import { type Expr, forRange, input, int, kernel, memo, output, variable } from '../../compiler/language.js';
import { bytesOf, type DType } from '../../core/dtype.js';
import type { Job } from '../../runtime/job.js';
import { accumulate, forTermsIn } from '../semiring.js';
import type { ProductKind } from '../spmv/product.js';
import { type Problem, workOn } from './problem.js';
import { cpuWidth, slabStarts } from './widths.js';

/** Vectors a slab. More would spill from the 16 registers of AVX2. */
const MOST_VECTORS = 4;
/** About how many entries an item has: enough to hide handing it out. */
const ITEM_ENTRIES = 2048;
/** Scattered lines are asked for so many entries early, if X and they are this large. Elsewhere it only costs loads. */
const PREFETCH = { bytes: 2 ** 23, lineBytes: 64, entries: 32 };
/**
 * When X's rows are a multiple of this many bytes apart, a slab falls in a few of a cache's sets. It is then copied to be
 * contiguous, if each of its lines is used often enough.
 */
const PACKING = { pitch: 1024, uses: 12 };

const cpuKernel = memo((product: ProductKind, masked: boolean, width: number, vectors: number, prefetches: boolean) => {
  const form = { product, masked, width, aligned: false };
  const params = { work: workOn(form), runs: int, runLength: int, pitch: int, slabStep: int };
  return kernel('spmm', params, ({ work, runs, runLength, pitch, slabStep }, item) => {
    const { matrix, segments, columns, x } = work.args;
    const [slab, first] = [item.div(runs), item.rem(runs).mul(runLength)];
    const starts = slabStarts(slab, vectors, width, columns);
    const offsets = starts.map((start) => start.add(slab.mul(slabStep)));

    forRange(first, first.add(runLength).min(segments.count), (number) => {
      const segment = work.segment(number, starts);
      const sums = starts.map(() => variable(work.zeros));
      forTermsIn(product.ring, sums, segment.begin, segment.end, (entry) => {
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

/** Rows of X that an item copies. */
const PACKED_RUN = 16;

const packKernel = memo((type: DType, width: number) => {
  const params = { x: input(type), slabs: output(type), rows: int, columns: int, pitch: int };
  return kernel('packSlabs', params, ({ x, slabs, rows, columns, pitch }, item) => {
    const top = item.mul(PACKED_RUN);
    const copySlab = (left: Expr): void =>
      forRange(top, top.add(PACKED_RUN).min(rows), (row) => {
        const [from, to] = [row.mul(columns).add(left), left.mul(rows).add(row.mul(pitch))];
        forRange(0, pitch, (k) => slabs.store(to.add(k), x.vectorAt(from.add(k), width)), width);
      });
    forRange(0, columns, copySlab, pitch);
  });
});

export function cpuSpmm(job: Job, product: ProductKind, problem: Problem): void {
  const { matrix, segments, columns, allowed, x } = problem;
  const width = cpuWidth(product, columns);
  const aliases = (columns * bytesOf(x.type)) % PACKING.pitch === 0;
  const packs = aliases && segments.scattered && matrix.nnz >= PACKING.uses * matrix.cols;
  const inAll = Math.ceil(columns / width);
  const slabs = Math.ceil(inAll / MOST_VECTORS);
  const vectors = Math.ceil(inAll / slabs);

  const pitch = packs ? vectors * width : columns;
  const slabStep = packs ? (matrix.cols - 1) * pitch : 0;
  let work = problem;
  if (packs) {
    work = { ...problem, x: job.alloc(x.type, x.length) };
    const args = { x, slabs: work.x, rows: matrix.cols, columns, pitch };
    job.run(packKernel(x.type, width), Math.ceil(matrix.cols / PACKED_RUN), args, x.length);
  }
  const lineBytes = pitch * bytesOf(x.type);
  const prefetches = segments.scattered && lineBytes >= PREFETCH.lineBytes && matrix.cols * lineBytes >= PREFETCH.bytes;

  const cost = matrix.nnz + segments.count;
  const runLength = Math.ceil((ITEM_ENTRIES * segments.count) / cost);
  const runs = Math.ceil(segments.count / runLength);
  const chosen = cpuKernel(product, allowed !== undefined, width, vectors, prefetches);
  job.run(chosen, runs * slabs, { work, runs, runLength, pitch, slabStep }, cost * columns);
}

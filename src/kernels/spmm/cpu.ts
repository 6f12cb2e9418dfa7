/**
 * Sparse × dense on a CPU. An item takes a run of segments and a slab of columns, whose sums stay in registers while
 * it walks a row. Nothing is fused, so every tier gives the same bits.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  reduceTree,
  type Value,
  variable,
  workerIndex,
} from '../../compiler/language.js';
import { bytesOf, type DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { AHEAD } from '../prefetch.js';
import { forTermsIn, PLUS_TIMES } from '../semiring.js';
import type { ProductKind } from '../spmv/product.js';
import { type SpmmProblem, workOn } from './problem.js';
import { cpuWidth, slabStarts } from './widths.js';

/** Vectors a slab. More would spill from the 16 registers of AVX2. */
const MOST_VECTORS = 4;
/** Terms of an ordinary real sum that are added in pairs first, so that the sum waits once for them all. */
const STEP = 4;
/** About how many entries an item has: enough to hide handing it out. */
const ITEM_ENTRIES = 2048;
/** Scattered lines are asked for so many entries early, if X and they are this large. Elsewhere it only costs loads. */
const PREFETCH = { bytes: 2 ** 23, lineBytes: 64, entries: 20 };
/**
 * When X's rows are a multiple of this many bytes apart, a slab falls in a few of a cache's sets. It is then copied to be
 * contiguous, if each of its lines is used often enough.
 */
const PACKING = { pitch: 1024, uses: 12 };

/**
 * A slab of up to `mostBytes` stays in a core's cache, so each item copies its own, which never goes back to memory. It is
 * made narrower, down to `leastVectors`, to leave room beside it. Its lines are asked for so many `ahead`.
 */
const OWN_SLAB = { bytes: 2 ** 19, mostBytes: 2 ** 20, leastVectors: 2, ahead: 16 };
/** A larger Y would leave the caches anyway, so it is written past them, which saves reading it first. */
const STREAMED_BYTES = 2 ** 24;

interface Slabs {
  /** Elements a vector, and vectors a slab. */
  readonly width: number;
  readonly vectors: number;
  readonly prefetches: boolean;
  /** Whether an item begins by copying its slab. */
  readonly copies: boolean;
  /** Whether Y is written past the caches. */
  readonly streams: boolean;
}

/** Equal slabs are one object, so they can key a `memo`. */
const slabsOf = memo(
  (width: number, vectors: number, prefetches: boolean, copies: boolean, streams: boolean): Slabs => ({
    width,
    vectors,
    prefetches,
    copies,
    streams,
  }),
);

const cpuKernel = memo((product: ProductKind, masked: boolean, slabs: Slabs) => {
  const { width, vectors, prefetches, copies, streams } = slabs;
  const { ring } = product;
  const step = ring === PLUS_TIMES && (product.sum === 'f32' || product.sum === 'f64') ? STEP : 1;
  const sizes = { runs: int, runLength: int, pitch: int, slabStep: int, lines: int };
  const params = { work: workOn({ product, masked, width, aligned: streams }), ...sizes, own: output(product.sum) };
  return kernel('spmm', params, ({ work, runs, runLength, pitch, slabStep, lines, own }, item) => {
    const { matrix, segments, columns, x } = work.args;
    const [slab, first] = [item.div(runs), item.rem(runs).mul(runLength)];
    const starts = slabStarts(slab, vectors, width, columns);
    const offsets = starts.map((start) => start.add(slab.mul(slabStep)));
    const prefetch = (line: Expr): void => offsets.forEach((offset) => x.prefetch(line.mul(pitch).add(offset)));
    let vectorAt = (line: Expr, k: number): Value => work.elementsAt(line.mul(pitch).add(offsets[k]));
    if (copies) {
      const origin = workerIndex().mul(lines);
      const placeOf = (line: Expr, k: number): Expr =>
        origin
          .add(line)
          .mul(vectors * width)
          .add(k * width);
      forRange(0, lines, (line) => {
        prefetch(line.add(OWN_SLAB.ahead).min(lines.sub(1)));
        starts.forEach((_, k) => own.store(placeOf(line, k), vectorAt(line, k)));
      });
      vectorAt = (line, k) => own.vectorAt(placeOf(line, k), width);
    }

    forRange(first, first.add(runLength).min(segments.count), (number) => {
      const segment = work.segment(number, starts);
      const sums = starts.map(() => variable(work.zeros));
      const addTerms = (from: Expr, count: number): void => {
        const entries = sequence(count).map((k) => from.add(k));
        if (count > 1) for (const list of [matrix.idx, matrix.values]) list.prefetch(from.add(AHEAD));
        if (prefetches)
          for (const entry of entries) prefetch(matrix.idx.at(entry.add(PREFETCH.entries).min(matrix.nnz.sub(1))));
        const factors = entries.map((entry) => ({ value: work.valueAt(entry), line: matrix.idx.at(entry) }));
        sums.forEach((sum, k) => {
          const terms = factors.map(({ value, line }) => ring.mul(value, vectorAt(line, k)));
          sum.set(ring.add(sum, reduceTree(terms, ring.add)));
        });
      };
      const rest = segment.end.sub(segment.end.sub(segment.begin).and(step - 1));
      forTermsIn(ring, sums, segment.begin, rest, (entry) => addTerms(entry, step), step);
      if (step > 1) forRange(rest, segment.end, (entry) => addTerms(entry, 1));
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

export function cpuSpmm(job: Job, product: ProductKind, problem: SpmmProblem): void {
  const { matrix, segments, columns, allowed, x, y } = problem;
  const { workers } = job.capabilities;
  const width = cpuWidth(product, columns);
  const inAll = Math.ceil(columns / width);
  const lines = matrix.cols;
  const isWorthCopying = (copies: number): boolean => segments.scattered && matrix.nnz >= PACKING.uses * lines * copies;

  const stripBytes = lines * width * bytesOf(product.sum);
  const ownVectors = Math.min(Math.max(Math.floor(OWN_SLAB.bytes / stripBytes), OWN_SLAB.leastVectors), MOST_VECTORS);
  // A sum is the same however the rows and columns are shared out, so this may depend on the threads.
  const parts = Math.ceil(workers / Math.ceil(inAll / ownVectors));
  const copies = inAll > MOST_VECTORS && ownVectors * stripBytes <= OWN_SLAB.mostBytes && isWorthCopying(parts);
  const packs = !copies && (columns * bytesOf(x.type)) % PACKING.pitch === 0 && isWorthCopying(1);
  const slabs = Math.ceil(inAll / (copies ? ownVectors : MOST_VECTORS));
  const vectors = Math.ceil(inAll / slabs);

  const pitch = packs ? vectors * width : columns;
  const slabStep = packs ? (lines - 1) * pitch : 0;
  let work = problem;
  if (packs) {
    work = { ...problem, x: job.alloc(x.type, x.length) };
    const args = { x, slabs: work.x, rows: lines, columns, pitch };
    job.run(packKernel(x.type, width), Math.ceil(lines / PACKED_RUN), args, x.length);
  }
  const lineBytes = pitch * bytesOf(x.type);
  const prefetches =
    !copies && segments.scattered && lineBytes >= PREFETCH.lineBytes && lines * lineBytes >= PREFETCH.bytes;
  const streams = columns % width === 0 && y.bytes >= STREAMED_BYTES;

  const cost = matrix.nnz + segments.count;
  const runLength = Math.ceil(segments.count / (copies ? parts : cost / ITEM_ENTRIES));
  const runs = Math.ceil(segments.count / runLength);
  const own = copies ? job.alloc(product.sum, workers * lines * vectors * width) : undefined;
  const chosen = cpuKernel(product, allowed !== undefined, slabsOf(width, vectors, prefetches, copies, streams));
  job.run(chosen, runs * slabs, { work, runs, runLength, pitch, slabStep, lines, own }, cost * columns);
}

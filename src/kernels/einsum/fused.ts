/**
 * A sparse tensor times several dense matrices at once. Each entry e picks one row of each matrix, and the rows are
 * multiplied element by element, so the Khatri-Rao product of the matrices is never formed.
 */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  memo,
  type Memory,
  output,
  type Source,
  splat,
  struct,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { markingAdd as add, markingMul as mul } from '../../compiler/math/integer.js';
import { forTerms } from '../../compiler/math/sum.js';
import { bytesOf, type DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { powerBelow } from '../powers.js';
import { SEGMENT_WORDS, type Segments, WHOLE } from '../spmm/segments.js';
import { slabStarts } from '../spmm/widths.js';

/** A row-major matrix, and the row that each entry takes. */
export interface DenseFactor {
  readonly elements: DeviceBuffer<DType>;
  readonly rows: Indices;
}

/** The entries' values, and matrices of one dtype with them, each of so many columns. */
export interface Terms {
  readonly values: DeviceBuffer<DType>;
  readonly factors: readonly DenseFactor[];
  readonly columns: number;
}

/** Each factor takes two of a kernel's buffers, and it has four others. Past 7, its loads no longer fit in registers. */
export const mostFactors = ({ buffers }: Capabilities): number => Math.min(Math.floor((buffers - 4) / 2), 7);

/** Bytes a vector: a cache line, or a GPU thread's widest load. */
const VECTOR_BYTES = { cpu: 64, gpu: 16 };
/** Vectors of sums that a CPU keeps in registers, and about how many entries its item has. */
const CPU = { vectors: 4, entries: 2048 };

/** Entries that a GPU thread loads at once. Loading them singly would cost more than their rows of the matrices do. */
const GPU_BATCH = 4;

const termsParam = memo((type: DType, count: number) => {
  const factor = struct({ elements: input(type), rows: input('i32') });
  return struct({ values: input(type), factors: list(sequence(count).map(() => factor)), columns: int });
});

const sumsKernel = memo((type: DType, count: number, width: number, vectors: number, onGpu: boolean) => {
  const work = { words: input('i32'), segments: int, runLength: int, slabs: int };
  const params = { terms: termsParam(type, count), ...work, out: output(type), pieceSums: output(type) };
  return kernel('mttkrp', params, ({ terms, words, segments, runLength, slabs, out, pieceSums }, item) => {
    const { values, factors, columns } = terms;
    const [slab, first] = [item.rem(slabs), item.div(slabs).mul(runLength)];
    const starts = slabStarts(slab, vectors, width, columns);
    forRange(first, first.add(runLength).min(segments), (segment) => {
      const [begin, end, row, piece] = unpack(
        words.vectorAt(segment.mul(SEGMENT_WORDS), SEGMENT_WORDS, { aligned: true }),
      );
      const sums = starts.map(() => variable(splat<Value>(constant(type, 0), width)));
      function addEntries(entry: Expr, batch: number): void {
        const load = <V extends Value>(list: Source<V>): V[] => unpack(list.vectorAt(entry, batch, { aligned: true }));
        const rows = factors.map((factor) => load(factor.rows));
        load<Value>(values).forEach((value, e) =>
          starts.forEach((start, k) => {
            const picked = factors.map(({ elements }, m) =>
              elements.vectorAt(rows[m][e].mul(columns).add(start), width, { aligned: onGpu }),
            );
            sums[k].set(add(sums[k], picked.reduce<Value>(mul, splat(value, width))));
          }),
        );
      }
      const oneByOne = (from: Expr, to: Expr): void => forRange(from, to, (entry) => addEntries(entry, 1));
      if (onGpu) {
        const from = begin.add(
          begin
            .neg()
            .and(GPU_BATCH - 1)
            .min(end.sub(begin)),
        );
        const to = end.and(-GPU_BATCH).max(from);
        oneByOne(begin, from);
        forRange(from, to, (entry) => addEntries(entry, GPU_BATCH), GPU_BATCH);
        oneByOne(to, end);
      } else forTerms(sums, begin, end, (entry) => addEntries(entry, 1));
      const write = (target: Memory<Value>, line: Expr): void =>
        starts.forEach((start, k) => target.store(line.mul(columns).add(start), sums[k], { aligned: onGpu }));
      when(piece.eq(WHOLE), () => write(out, row));
      when(piece.ge(0), () => write(pieceSums, piece));
    });
  });
});

const joinKernel = memo((type: DType) => {
  const params = { ptr: input('i32'), rows: input('i32'), columns: int, pieceSums: input(type), out: output(type) };
  return kernel('joinPieceSums', params, ({ ptr, rows, columns, pieceSums, out }, item) => {
    const [first, column] = [item.div(columns), item.rem(columns)];
    const row = rows.at(first);
    when(ptr.at(row).eq(first), () => {
      const total = variable<Value>(pieceSums.at(item));
      const addPiece = (piece: Expr): void => total.set(add(total, pieceSums.at(piece.mul(columns).add(column))));
      forTerms([total], first.add(1), ptr.at(row.add(1)), addPiece);
      out.store(row.mul(columns).add(column), total);
    });
  });
});

/** out[g, r] = Σ values[e]·∏ₘ factorₘ[rowₘ(e), r], over the entries e of each of the groups that `segments` cuts up. */
export function sumRowProducts(job: Job, terms: Terms, groups: number, segments: Segments): DeviceBuffer<DType> {
  const [{ values, factors, columns }, { words, count, pieces }] = [terms, segments];
  const { type } = values;
  const widest = VECTOR_BYTES[job.capabilities.schedule] / bytesOf(type);
  const width = Math.min(job.onGpu ? columns & -columns : powerBelow(columns), widest);
  const inAll = Math.ceil(columns / width);
  const slabs = job.onGpu ? inAll : Math.ceil(inAll / CPU.vectors);
  const cost = values.length + count;
  const runLength = job.onGpu ? 1 : Math.ceil((CPU.entries * count) / Math.max(cost, 1));

  const [out, pieceSums] = [groups, pieces?.rows.length ?? 0].map((lines) => job.alloc(type, lines * columns));
  job.run(
    sumsKernel(type, factors.length, width, Math.ceil(inAll / slabs), job.onGpu),
    count && Math.ceil(count / runLength) * slabs,
    { terms, words, segments: count, runLength, slabs, out, pieceSums },
    cost * columns,
  );
  if (pieces) job.run(joinKernel(type), pieceSums.length, { ...pieces, columns, pieceSums, out });
  return out;
}

const dotsKernel = memo((type: DType, count: number) =>
  kernel('sampledDots', { terms: termsParam(type, count), out: output(type) }, ({ terms, out }, entry) => {
    const { values, factors, columns } = terms;
    const lines = factors.map(({ rows }) => rows.at(entry).mul(columns));
    const sum = variable<Value>(constant(type, 0));
    forTerms([sum], 0, columns, (column) => {
      const picked = factors.map(({ elements }, m): Value => elements.at(lines[m].add(column)));
      sum.set(add(sum, picked.reduce(mul)));
    });
    out.store(entry, mul(sum, values.at(entry)));
  }),
);

/** out[e] = values[e]·Σᵣ ∏ₘ factorₘ[rowₘ(e), r]. */
export function sampledDots(job: Job, terms: Terms): DeviceBuffer<DType> {
  const { values, factors, columns } = terms;
  const out = job.alloc(values.type, values.length);
  job.run(dotsKernel(values.type, factors.length), out.length, { terms, out }, out.length * columns * factors.length);
  return out;
}

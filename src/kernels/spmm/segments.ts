/**
 * A CSR matrix as a list of segments: whole rows, and pieces of the rows that are too long for one worker. The list
 * depends on the pattern alone, and serves every number of columns.
 */
import {
  bisect,
  type BoundOf,
  choose,
  type Expr,
  input,
  int,
  kernel,
  memo,
  output,
  pack,
  variable,
  when,
} from '../../compiler/language.js';
import { checkEntries } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { iota } from '../primitives/move.js';
import { scanToTotal } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';

export interface Segments {
  readonly count: number;
  /** Four words a segment: its first entry, its end, its row, and its piece's number, or `WHOLE`, or `SPLIT`. */
  readonly words: Indices;
  /** If any row is split: row r has the pieces ptr[r] to ptr[r + 1] − 1, and piece p belongs to rows[p]. */
  readonly pieces: { readonly ptr: Indices; readonly rows: Indices } | undefined;
  /** Whether neighbouring rows have little in common, as in a graph and not in a mesh. Only a CPU asks. */
  readonly scattered: boolean;
}

export const SEGMENT_WORDS = 4;
export const WHOLE = -1;
/** The empty segment that stands for a split row. */
const SPLIT = -2;

/** A row is split past nnz / `shares` entries, within these bounds: short pieces balance well, but each has a sum to store. */
const LONGEST_WHOLE = { gpu: { least: 64, most: 512, shares: 2048 }, cpu: { least: 1024, most: 8192, shares: 256 } };

/**
 * On a GPU, neighbouring segments run in step, so they are sorted by length. Doing so within windows of this many keeps
 * rows that share columns close in time.
 */
const WINDOW = 2048;
/** Pieces go by where their columns lie, in so many bands, so that those that run together share lines of X in the cache. */
const BANDS = 256;
/** Lengths that differ by less than an eighth or so count as equal, so regular matrices keep their order. */
const LENGTH_CLASSES = 256;

const countKernel = kernel(
  'countPieces',
  { ptr: input('i32'), longest: int, counts: output('i32') },
  ({ ptr, longest, counts }, row) => {
    const length = ptr.at(row.add(1)).sub(ptr.at(row));
    // Past longest², more pieces would make adding them up the longer job.
    const pieces = length.ceilDiv(longest).min(length.to('f32').sqrt().to('i32'));
    counts.store(row, length.gt(longest).select(pieces, 0));
  },
);

const layout = { ptr: input('i32'), piecePtr: input('i32'), pieceRows: input('i32'), pieceCount: int };

/** The words of a segment before sorting. The pieces come first, since they take longest. */
function segmentAt({ ptr, piecePtr, pieceRows, pieceCount }: BoundOf<typeof layout>, number: Expr): Expr[] {
  const isPiece = number.lt(pieceCount);
  const row = variable(number.sub(pieceCount));
  when(isPiece, () => row.set(pieceRows.at(number)));
  const [begin, end, first] = [ptr.at(row), ptr.at(row.add(1)), piecePtr.at(row)];
  const pieces = piecePtr.at(row.add(1)).sub(first);
  const length = end.sub(begin).ceilDiv(pieces.max(1));
  const start = begin.add(isPiece.select(number.sub(first), 0).mul(length)).min(end);
  const isSplit = pieces.gt(0).and(isPiece.not());
  const stop = isSplit.select(start, start.add(length.min(end.sub(start))));
  return [start, stop, row, isPiece.select(number, isSplit.select(SPLIT, WHOLE))];
}

const keyKernel = kernel(
  'segmentKeys',
  { ...layout, idx: input('i32'), band: int, keys: output('i32') },
  (args, number) => {
    const [begin, end] = segmentAt(args, number);
    // A float's exponent and first two bits of fraction: a logarithm in quarter steps.
    const lengthClass = end
      .sub(begin)
      .add(1)
      .to('f32')
      .bitcast('i32')
      .shr(21)
      .sub(127 * 4);
    const isBanded = number.lt(args.pieceCount).and(begin.lt(end));
    const bandOf = (): Expr => args.idx.at(begin.add(end.sub(begin).shr(1))).div(args.band);
    const window = choose(isBanded, bandOf, number.div(WINDOW).add(BANDS));
    args.keys.store(number, window.add(1).mul(LENGTH_CLASSES).sub(1).sub(lengthClass));
  },
);

const describeKernel = memo((sorted: boolean) =>
  kernel('describeSegments', { ...layout, order: input('i32'), words: output('i32') }, (args, place) => {
    const words = segmentAt(args, sorted ? args.order.at(place) : place);
    args.words.store(place.mul(SEGMENT_WORDS), pack(words), { aligned: true });
  }),
);

/** Entries that are sampled, and how near in columns the row before must have one for a sample to count as shared. */
const SAMPLING = { count: 128, near: 2 };

const sampleKernel = kernel(
  'sampleNeighbours',
  { ptr: input('i32'), idx: input('i32'), rows: int, step: int, shared: output('i32') },
  ({ ptr, idx, rows, step, shared }, sample) => {
    const entry = sample.mul(step);
    const row = bisect(0, rows, (candidate) => ptr.at(candidate.add(1)).gt(entry));
    const [column, begin, end] = [idx.at(entry), ptr.at(row.sub(1).max(0)), ptr.at(row)];
    const found = bisect(begin, end, (at) => idx.at(at).ge(column.sub(SAMPLING.near)));
    shared.store(
      sample,
      choose(found.lt(end), () => idx.at(found).sub(column).le(SAMPLING.near).to('i32'), 0),
    );
  },
);

function* isScattered(job: Job, { rows, nnz, ptr, idx }: CsrIndex): Steps<boolean> {
  const shared = job.alloc('i32', Math.min(SAMPLING.count, nnz));
  job.run(sampleKernel, shared.length, { ptr, idx, rows, step: Math.floor(nnz / shared.length), shared });
  return (yield* job.read(shared)).reduce((sum, flag) => sum + flag, 0) < shared.length / 2;
}

/** The words that describe so many segments. It throws if no buffer can hold them. */
export function wordsFor(operation: string, segments: number): number {
  return checkEntries(operation, segments * SEGMENT_WORDS, 'words to describe its rows');
}

export function* cutIntoSegments(job: Job, csr: CsrIndex): Steps<Segments> {
  const { rows, nnz, ptr } = csr;
  const { least, most, shares } = LONGEST_WHOLE[job.capabilities.schedule];
  const longest = Math.min(Math.max(Math.ceil(nnz / shares), least), most);
  const piecePtr = job.alloc('i32', rows + 1);
  job.run(countKernel, rows, { ptr, longest, counts: piecePtr });
  const pieceCount = yield* scanToTotal(job, piecePtr);
  const args = { ptr, piecePtr, pieceRows: parentsOf(job, piecePtr, pieceCount), pieceCount };

  const count = rows + pieceCount;
  const words = job.alloc('i32', wordsFor(job.operation, count));
  let order: Indices | undefined;
  if (job.onGpu) {
    const keys = job.alloc('i32', count);
    job.run(keyKernel, count, { ...args, idx: csr.idx, band: Math.ceil(csr.cols / BANDS), keys });
    const size = (BANDS + Math.ceil(count / WINDOW)) * LENGTH_CLASSES;
    [order] = sort(job, [{ words: keys, size }], [iota(job, count)], { overwrite: true }).payload;
  }
  job.run(describeKernel(job.onGpu), count, { ...args, order, words });
  const pieces = pieceCount > 0 ? { ptr: piecePtr, rows: args.pieceRows } : undefined;
  return { count, words, pieces, scattered: !job.onGpu && (yield* isScattered(job, csr)) };
}

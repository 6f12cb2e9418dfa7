/** The first step to sliced ELL: which rows go in which slices. An item is a window of rows. */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  output,
  type Source,
  variable,
  when,
} from '../../../compiler/language.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { scanToTotal } from '../../primitives/scan.js';
import { FLAG_BITS, FLAGS, HEADER, HEADER_WORDS, HOLE, RUN_STEPS, type SliceOutline, WINDOW } from './slices.js';

/** No row longer than this gets a lane to itself. */
export const MAX_SHORT = 256;

/** A row is long, too, past this many times its window's mean: it would pad a whole slice to its own length. */
const LONG_OVER_MEAN = 3;

/** How slices suit a device. */
export interface SliceStyle {
  readonly lanes: number;
  /** Whether the kernel can add a slice's lanes together. If not, every run is a piece, with a sum for each lane. */
  readonly sumsLanes: boolean;
  /** Rows up to the first length are always short, and rows past the second never. */
  readonly short: readonly [number, number];
}

interface Window {
  readonly first: Expr;
  readonly count: Expr;
  lengthOf(offset: Expr): Expr;
}

function windowAt(ptr: Source, rows: Expr, index: Expr): Window {
  const first = index.mul(WINDOW);
  const lengthOf = (offset: Expr): Expr => ptr.at(first.add(offset).add(1)).sub(ptr.at(first.add(offset)));
  return { first, count: rows.sub(first).min(WINDOW), lengthOf };
}

/** `limits` gets the longest short row of each window, negated if the window is sorted. */
const arrangeKernel = memo((lanes: number, sumsLanes: boolean) => {
  const counts = { limits: output('i32'), sliceCounts: output('i32'), pieceCounts: output('i32') };
  const params = { ptr: input('i32'), rows: int, least: int, most: int, order: output('u16'), ...counts };
  return kernel(
    'arrangeWindows',
    params,
    ({ ptr, rows, least, most, order, limits, sliceCounts, pieceCounts }, index) => {
      const { first, count, lengthOf } = windowAt(ptr, rows, index);
      const total = variable(0);
      forRange(0, count, (row) => total.set(total.add(lengthOf(row).min(most))));
      const limit = total.mul(LONG_OVER_MEAN).div(count).max(least).min(most);

      // A counting sort, longest first. Long rows take the bin after the empty ones.
      const bins = localArray('i32', MAX_SHORT + 2);
      const binOf = (length: Expr): Expr => length.gt(limit).select(limit.add(1), limit.sub(length));
      forRange(0, limit.add(2), (bin) => bins.store(bin, 0));
      const [slices, pieces] = [variable(count.ceilDiv(lanes)), variable(0)];
      const [widest, plainSteps] = [variable(0), variable(0)];
      forRange(0, count, (row) => {
        const length = lengthOf(row);
        bins.update(binOf(length), (rowsInBin) => rowsInBin.add(1));
        const runs = length.gt(limit).select(length.ceilDiv(RUN_STEPS * lanes), 0);
        slices.set(slices.add(runs));
        pieces.set(pieces.add(sumsLanes ? runs.gt(1).select(runs, 0) : runs));
        const before = row.rem(lanes).eq(0).select(0, widest);
        widest.set(before.max(length.gt(limit).select(0, length)));
        plainSteps.set(plainSteps.add(widest).sub(before));
      });
      const [placed, sortedSteps] = [variable(0), variable(0)];
      forRange(0, limit.add(2), (bin) => {
        const next = placed.add(bins.at(bin));
        sortedSteps.set(sortedSteps.add(next.ceilDiv(lanes).sub(placed.ceilDiv(lanes)).mul(limit.sub(bin).max(0))));
        bins.store(bin, placed);
        placed.set(next);
      });

      // Sorting costs a half for each row, and the chance to share indices: it must save clearly more.
      const sorted = plainSteps
        .sub(sortedSteps)
        .mul(lanes)
        .gt(count.div(2).add(total.div(32)));
      forRange(0, count, (row) => {
        const length = lengthOf(row);
        const rank = bins.at(binOf(length));
        bins.store(binOf(length), rank.add(1));
        order.store(first.add(sorted.select(rank, row)), length.gt(limit).select(HOLE, row));
      });
      forRange(count, count.ceilDiv(lanes).mul(lanes), (lane) => order.store(first.add(lane), HOLE));
      limits.store(index, sorted.select(limit.neg(), limit));
      sliceCounts.store(index, slices);
      pieceCounts.store(index, pieces);
    },
  );
});

const listKernel = memo((lanes: number, sumsLanes: boolean) => {
  const starts = { limits: input('i32'), sliceStarts: input('i32'), pieceStarts: input('i32') };
  const params = {
    ptr: input('i32'),
    rows: int,
    ...starts,
    headers: output('i32'),
    sources: output('i32'),
    pieceRows: output('i32'),
  };
  return kernel(
    'listSlices',
    params,
    ({ ptr, rows, limits, sliceStarts, pieceStarts, headers, sources, pieceRows }, index) => {
      const { first, count, lengthOf } = windowAt(ptr, rows, index);
      const [limit, sorted] = [limits.at(index).abs(), limits.at(index).lt(0)];
      const [slice, piece] = [variable(sliceStarts.at(index)), variable(pieceStarts.at(index))];
      const append = (shape: Expr, row: Expr, source: Expr): void => {
        headers.store(slice.mul(HEADER_WORDS).add(HEADER.shape), shape);
        headers.store(slice.mul(HEADER_WORDS).add(HEADER.row), row);
        sources.store(slice, source);
        slice.set(slice.add(1));
      };
      forRange(
        0,
        count,
        (lane) => append(sorted.select(FLAGS.SORTED, 0), sorted.select(first, first.add(lane)), first.add(lane)),
        lanes,
      );

      const longest = RUN_STEPS * lanes;
      const appendRuns = (offset: Expr): void => {
        const [row, length] = [first.add(offset), lengthOf(offset)];
        const isPiece = length.gt(sumsLanes ? longest : 0);
        const appendRun = (done: Expr): void => {
          const shape = length
            .sub(done)
            .min(longest)
            .shl(FLAG_BITS)
            .or(isPiece.select(FLAGS.RUN | FLAGS.PIECE, FLAGS.RUN));
          append(shape, isPiece.select(piece, row), ptr.at(row).add(done));
          when(isPiece, () => {
            pieceRows.store(piece, row);
            piece.set(piece.add(1));
          });
        };
        when(length.gt(limit), () => forRange(0, length, appendRun, longest));
      };
      when(slice.lt(sliceStarts.at(index.add(1))), () => forRange(0, count, appendRuns));
    },
  );
});

/** Lists the slices. Their headers have a row and the first flags; the rest is for `outlineSlices` to fill in. */
export function* listSlices(
  job: Job,
  { rows, ptr }: CsrIndex,
  { lanes, sumsLanes, short }: SliceStyle,
): Steps<Omit<SliceOutline, 'slots' | 'halves' | 'reach'>> {
  const windows = Math.ceil(rows / WINDOW);
  const order = job.alloc('u16', Math.ceil(rows / lanes) * lanes);
  const [limits, sliceStarts, pieceStarts] = [
    job.alloc('i32', windows),
    job.alloc('i32', windows + 1),
    job.alloc('i32', windows + 1),
  ];
  const counts = { limits, sliceCounts: sliceStarts, pieceCounts: pieceStarts };
  job.run(
    arrangeKernel(lanes, sumsLanes),
    windows,
    { ptr, rows, least: short[0], most: short[1], order, ...counts },
    4 * rows,
  );
  const count = yield* scanToTotal(job, sliceStarts);
  const pieceRows = job.alloc('i32', yield* scanToTotal(job, pieceStarts));
  const [headers, sources] = [job.zeros('i32', (count + 1) * HEADER_WORDS), job.alloc('i32', count)];
  job.run(
    listKernel(lanes, sumsLanes),
    windows,
    { ptr, rows, limits, sliceStarts, pieceStarts, headers, sources, pieceRows },
    rows,
  );
  return { lanes, count, headers, sources, order, pieceRows };
}

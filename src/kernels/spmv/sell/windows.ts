/** The first step to sliced ELL: which rows go in which slices. An item is a window of rows. */
import { type Expr, forRange, input, int, kernel, memo, output, variable, when } from '../../../compiler/language.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { scanToTotal } from '../../primitives/scan.js';
import { cpuArrange, gpuArrange, type SliceStyle, windowAt } from './arrange.js';
import { FLAG_BITS, FLAGS, HEADER, HEADER_WORDS, RUN_STEPS, type SliceOutline, WINDOW } from './slices.js';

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
): Steps<Omit<SliceOutline, 'slots' | 'halves' | 'reach' | 'rare'>> {
  const windows = Math.ceil(rows / WINDOW);
  const order = job.alloc('u16', Math.ceil(rows / lanes) * lanes);
  const [limits, sliceStarts, pieceStarts] = [
    job.alloc('i32', windows),
    job.alloc('i32', windows + 1),
    job.alloc('i32', windows + 1),
  ];
  const counts = { limits, sliceCounts: sliceStarts, pieceCounts: pieceStarts };
  job.run(
    (job.onGpu ? gpuArrange : cpuArrange)(lanes, sumsLanes),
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

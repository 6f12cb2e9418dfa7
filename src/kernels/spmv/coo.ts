/** Row sums of a list of entries in row order: a segmented reduction, balanced exactly whatever the rows. */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupScan } from '../primitives/collective.js';
import { filledWithZero } from '../semiring.js';
import { joinPieces, NO_ROW } from './pieces.js';
import { type ProductKind, productOf, vectors } from './product.js';

export interface CooLayout {
  readonly rows: Indices;
  readonly cols: Indices;
  readonly values: DeviceBuffer<DType>;
}

const CPU_TILE = 8192;
const GROUP = 256;
/** Entries a GPU thread: a 16-byte load of each index. */
const PER_THREAD = 4;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const paramsOf = (product: ProductKind) => ({
  rows: input('i32'),
  cols: input('i32'),
  values: input(product.matrix),
  count: int,
  terms: vectors(product),
  pieceRows: output('i32'),
  pieces: output(product.sum),
});

/** What takes the sum of a run of one row. A tile's first and last rows may go on in its neighbours, so they are pieces. */
function emitter(
  { rows, count, terms, pieceRows, pieces }: BoundOf<ReturnType<typeof paramsOf>>,
  tile: Expr,
  size: number,
): (row: Expr, sum: Value) => void {
  const [first, last] = [rows.at(tile.mul(size)), rows.at(tile.add(1).mul(size).min(count).sub(1))];
  const storePiece = (side: number, row: Expr, sum: Value): void => {
    pieceRows.store(tile.mul(2).add(side), row);
    pieces.store(tile.mul(2).add(side), sum);
  };
  return (row, sum) => {
    when(row.eq(first), () => storePiece(0, row, sum));
    when(row.eq(last), () => storePiece(1, row, row.eq(first).select(terms.zero, sum)));
    when(row.ne(first).and(row.ne(last)), () => terms.finish(row, sum));
  };
}

const cpuKernel = memo((product: ProductKind) =>
  kernel('cooSpmv', paramsOf(product), (args, tile) => {
    const { rows, cols, values, count, terms } = args;
    const emit = emitter(args, tile, CPU_TILE);
    const begin = tile.mul(CPU_TILE);
    const [row, sum] = [variable(rows.at(begin)), variable(terms.zero)];
    forRange(begin, begin.add(CPU_TILE).min(count), (at) => {
      when(rows.at(at).ne(row), () => {
        emit(row, sum);
        row.set(rows.at(at));
        sum.set(terms.zero);
      });
      sum.set(terms.add(sum, terms.times(values.at(at), terms.x.at(cols.at(at)))));
    });
    emit(row, sum);
  }),
);

/** Each thread sums a few consecutive entries, and a scan by row carries open sums from thread to thread. */
const gpuKernel = memo((product: ProductKind, capabilities: Capabilities) =>
  groupKernel('cooSpmv', GROUP, paramsOf(product), (args, group) => {
    const { rows, cols, values, count, terms } = args;
    const emit = emitter(args, group.index, GROUP * PER_THREAD);
    const begin = group.index.mul(GROUP).add(group.thread).mul(PER_THREAD);
    const own = Array.from({ length: PER_THREAD }, () => ({ row: variable(NO_ROW), term: variable(terms.zero) }));
    const take = (k: number, row: Expr, column: Expr, value: Value): void => {
      own[k].row.set(row);
      own[k].term.set(terms.times(value, terms.x.at(column)));
    };
    when(
      begin.add(PER_THREAD).le(count),
      () => {
        const access = { aligned: true, streaming: true };
        const [ownRows, columns] = [rows, cols].map((list) => unpack(list.vectorAt(begin, PER_THREAD, access)));
        unpack(values.vectorAt(begin, PER_THREAD, access)).forEach((value, k) =>
          take(k, ownRows[k], columns[k], value),
        );
      },
      () =>
        own.forEach((_, k) =>
          when(begin.add(k).lt(count), () =>
            take(k, rows.at(begin.add(k)), cols.at(begin.add(k)), values.at(begin.add(k))),
          ),
        ),
    );

    type Run = readonly [row: Expr, sum: Value];
    const extend = ([earlierRow, earlier]: Run, [row, sum]: Run): Run => [
      row.eq(NO_ROW).select(earlierRow, row),
      row.eq(earlierRow).or(row.eq(NO_ROW)).select(terms.add(earlier, sum), sum),
    ];
    const runs = own.map(({ row, term }): Run => [row, term]);
    let open = groupScan<Run>(
      group,
      capabilities,
      runs.reduce(extend),
      [constant('i32', NO_ROW), terms.zero],
      extend,
    ).before;
    const isLast = group.thread.eq(GROUP - 1).or(begin.add(PER_THREAD).ge(count));
    const following = isLast.select(NO_ROW, rows.at(begin.add(PER_THREAD).min(count.sub(1))));
    runs.forEach((run, k) => {
      const [row, sum] = (open = extend(open, run));
      when(run[0].ne(NO_ROW).and(row.ne(runs[k + 1]?.[0] ?? following)), () => emit(row, sum));
    });
  }),
);

/** The sum of each of `rowCount` rows, unscaled and not yet rounded to y's dtype. */
export function cooRowSums(
  job: Job,
  { matrix, sum, ring }: ProductKind,
  { rows, cols, values }: CooLayout,
  rowCount: number,
  x: DeviceBuffer<DType>,
): DeviceBuffer<DType> {
  const product = productOf(matrix, x.type, sum, ring);
  const terms = { x, y: filledWithZero(job, ring, sum, rowCount), alpha: 1, beta: 0 };
  const count = values.length;
  const tiles = Math.ceil(count / (job.onGpu ? GROUP * PER_THREAD : CPU_TILE));
  const [pieceRows, pieces] = [job.alloc('i32', 2 * tiles), job.alloc(sum, 2 * tiles)];
  const chosen = job.onGpu ? gpuKernel(product, job.capabilities) : cpuKernel(product);
  job.run(chosen, tiles, { rows, cols, values, count, terms, pieceRows, pieces }, count);
  joinPieces(job, product, pieceRows, pieces, terms);
  return terms.y;
}

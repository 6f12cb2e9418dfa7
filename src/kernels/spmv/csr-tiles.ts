/**
 * Equal shares of a CSR matrix, by merge path (Merrill and Garland, 2016): a row costs as much as an entry, so that
 * neither long rows nor runs of empty ones unbalance a tile. A cut that falls near the start of a row moves back to
 * it, so only long rows are split, and most matrices need no second launch.
 */
import {
  type BoundOf,
  type Expr,
  input,
  int,
  kernel,
  output,
  unpack,
  type Value,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { cutRows } from '../primitives/merge-path.js';
import { NO_ROW } from './pieces.js';
import { type ProductKind, vectors } from './product.js';

export interface TileSize {
  /** The most rows and entries, together, in a tile. */
  readonly capacity: number;
  /** How far a cut may move back. Rows of up to so many entries are never split. */
  readonly slack: number;
}

export interface CsrTiles {
  readonly count: number;
  /** Tile t starts at row cuts[2t] and entry cuts[2t + 1], and ends where the next starts. */
  readonly cuts: Indices;
  /** If any row is split: the row that tile t finishes for earlier tiles, at 2t, and the one it leaves open, at 2t + 1. */
  readonly pieceRows: Indices | undefined;
}

const cutKernel = kernel(
  'cutCsr',
  {
    ptr: input('i32'),
    rows: int,
    count: int,
    stride: int,
    slack: int,
    cuts: output('i32'),
    pieceRows: output('i32'),
    anySplit: output('i32'),
  },
  ({ ptr, rows, count, stride, slack, cuts, pieceRows, anySplit }, cut) => {
    // Rows and entries together can pass 2³¹.
    const diagonal = cut.to('u32').mul(stride.to('u32'));
    const found = cutRows((row) => ptr.at(row), 0, rows, diagonal);
    const row = cut.eq(count).select(rows, found);
    const inside = diagonal.sub(row.to('u32')).to('i32').sub(ptr.at(row));
    const splits = row.lt(rows).and(inside.gt(slack));
    cuts.store(cut.mul(2), row);
    cuts.store(cut.mul(2).add(1), ptr.at(row).add(splits.select(inside, 0)));
    when(cut.gt(0), () => pieceRows.store(cut.mul(2).sub(1), splits.select(row, NO_ROW)));
    when(cut.lt(count), () => pieceRows.store(cut.mul(2), splits.select(row, NO_ROW)));
    when(splits, () => anySplit.store(0, 1));
  },
);

export function* cutIntoTiles(
  job: Job,
  { rows, nnz, ptr }: Pick<CsrIndex, 'rows' | 'nnz' | 'ptr'>,
  { capacity, slack }: TileSize,
): Steps<CsrTiles> {
  const stride = capacity - slack;
  const count = Math.ceil((rows + nnz) / stride);
  const [cuts, pieceRows, anySplit] = [
    job.alloc('i32', 2 * count + 2),
    job.alloc('i32', 2 * count),
    job.zeros('i32', 1),
  ];
  job.run(
    cutKernel,
    count + 1,
    { ptr, rows, count, stride, slack, cuts, pieceRows, anySplit },
    count * Math.log2(rows + 2),
  );
  return { count, cuts, pieceRows: count > 1 && (yield* job.readInt(anySplit, 0)) ? pieceRows : undefined };
}

/** What both schedules' kernels take. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
export const tileParams = (product: ProductKind) => ({
  ptr: input('i32'),
  idx: input('i32'),
  values: input(product.matrix),
  rows: int,
  cuts: input('i32'),
  terms: vectors(product),
  pieces: output(product.sum),
});

export interface Tile {
  readonly firstRow: Expr;
  /** The row that the next tile starts in. This tile may hold the start of it. */
  readonly lastRow: Expr;
  /** The rows from the first that may have a sum to emit. */
  readonly rowCount: Expr;
  readonly begin: Expr;
  readonly end: Expr;
  /** The entries of a row that lie in this tile. */
  entriesOf(row: Expr): [begin: Expr, end: Expr];
  /** Takes the sum of those entries. */
  emit(row: Expr, sum: Value): void;
}

export function tileAt(
  { ptr, rows, cuts, terms, pieces }: BoundOf<ReturnType<typeof tileParams>>,
  tile: Expr,
  splits: boolean,
): Tile {
  const [firstRow, begin] = unpack(cuts.vectorAt(tile.mul(2), 2, { aligned: true }));
  const [lastRow, end] = unpack(cuts.vectorAt(tile.mul(2).add(2), 2, { aligned: true }));
  const beganEarlier = splits && begin.gt(ptr.at(firstRow));
  return {
    firstRow,
    lastRow,
    rowCount: lastRow.sub(firstRow).add(splits ? 1 : 0),
    begin,
    end,
    entriesOf: (row) => [ptr.at(row).max(begin), ptr.at(row.min(rows.sub(1)).add(1)).min(end)],
    emit(row, sum) {
      if (!beganEarlier) return when(row.lt(lastRow), () => terms.finish(row, sum));
      const [isHead, isTail] = [beganEarlier.and(row.eq(firstRow)), row.eq(lastRow)];
      when(isHead, () => pieces.store(tile.mul(2), isTail.select(terms.zero, sum)));
      when(isTail, () => pieces.store(tile.mul(2).add(1), sum));
      when(isHead.or(isTail).not(), () => terms.finish(row, sum));
    },
  };
}

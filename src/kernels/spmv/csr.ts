/** y = alpha·A·x + beta·y straight from CSR, a balanced tile to each CPU item or GPU workgroup. */
import {
  type BoundOf,
  choose,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  reduceTree,
  splat,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import type { CsrTiles, TileSize } from './csr-tiles.js';
import { joinPieces } from './pieces.js';
import { type Product, type Vectors, vectors } from './product.js';

/** Long enough to hide handing a tile out, and short enough that a mid-sized matrix still feeds every core. */
const CPU_TILE: TileSize = { capacity: 12288, slack: 4096 };
/** Rows from twice this length are summed in so many lanes, to hide the latency of addition. */
const CPU_LANES = 8;

const GROUP = 128;
/** Eight entries a thread: enough loads in flight to hide memory's latency, in few enough registers to fill the card. */
const GPU_TILE: TileSize = { capacity: 8 * GROUP, slack: 64 };

/** The most threads that share a row of a tile. */
const MAX_SHARERS = 32;

export function tileSizeFor(job: Job): TileSize {
  return job.onGpu ? GPU_TILE : CPU_TILE;
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const paramsOf = (product: Product) => ({
  ptr: input('i32'),
  idx: input('i32'),
  values: input(product.matrix),
  rows: int,
  cuts: input('i32'),
  terms: vectors(product),
  pieces: output(product.sum),
});

interface Tile {
  readonly firstRow: Expr;
  /** The row that the next tile starts in. This tile may hold the start of it. */
  readonly lastRow: Expr;
  readonly begin: Expr;
  readonly end: Expr;
  /** The entries of a row that lie in this tile. */
  entriesOf(row: Expr): [begin: Expr, end: Expr];
  /** Takes the sum of those entries. */
  emit(row: Expr, sum: Value): void;
}

function tileAt(
  { ptr, rows, cuts, terms, pieces }: BoundOf<ReturnType<typeof paramsOf>>,
  tile: Expr,
  splits: boolean,
): Tile {
  const [firstRow, begin] = unpack(cuts.vectorAt(tile.mul(2), 2, { aligned: true }));
  const [lastRow, end] = unpack(cuts.vectorAt(tile.mul(2).add(2), 2, { aligned: true }));
  const beganEarlier = splits && begin.gt(ptr.at(firstRow));
  return {
    firstRow,
    lastRow,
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

const cpuKernel = memo((product: Product, splits: boolean) =>
  kernel('csrSpmv', paramsOf(product), (args, item) => {
    const { ptr, idx, values, terms } = args;
    const tile = tileAt(args, item, splits);
    const next = variable(tile.begin);
    const sumUpTo = (end: Expr): Value => {
      const sum = variable(terms.zero);
      when(end.sub(next).ge(2 * CPU_LANES), () => {
        const sums = variable(splat(terms.zero, CPU_LANES));
        const stop = end.sub(end.sub(next).and(CPU_LANES - 1));
        const addLanes = (at: Expr): void => {
          const elements = terms.x.gather(sequence(CPU_LANES).map((lane) => idx.at(at.add(lane))));
          sums.set(terms.add(sums, terms.times(values.vectorAt(at, CPU_LANES), elements)));
        };
        forRange(next, stop, addLanes, CPU_LANES);
        sum.set(reduceTree(unpack(sums.get()), terms.add));
        next.set(stop);
      });
      forRange(next, end, (at) => sum.set(terms.add(sum, terms.times(values.at(at), terms.x.at(idx.at(at))))));
      next.set(end);
      return sum;
    };
    if (!splits) return forRange(tile.firstRow, tile.lastRow, (row) => terms.finish(row, sumUpTo(ptr.at(row.add(1)))));
    const sumRow = (offset: Expr): void => {
      const row = tile.firstRow.add(offset);
      tile.emit(row, sumUpTo(tile.entriesOf(row)[1]));
    };
    forRange(0, tile.lastRow.sub(tile.firstRow).add(1), sumRow);
  }),
);

/**
 * The workgroup first multiplies the tile's entries side by side, so that its loads are contiguous whatever the rows,
 * and then sums the rows from workgroup memory: a thread to a row, or several where the tile has few rows.
 */
const gpuKernel = memo((product: Product, splits: boolean) =>
  groupKernel('csrSpmv', GROUP, paramsOf(product), (args, group) => {
    const { idx, values, terms } = args;
    const { thread } = group;
    const tile = tileAt(args, group.index, splits);
    const [products, shares] = [group.shared(product.sum, GPU_TILE.capacity), group.shared(product.sum, GROUP)];

    const rowCount = tile.lastRow.sub(tile.firstRow).add(splits ? 1 : 0);
    const sharersLog = rowCount
      .sub(1)
      .max(0)
      .clz()
      .sub(32 - Math.log2(GROUP))
      .max(0)
      .min(Math.log2(MAX_SHARERS));
    const sharers = sharersLog.like(1).shl(sharersLog);
    const [ownRow, share] = [thread.shr(sharersLog), thread.and(sharers.sub(1))];
    // Asked for now, these arrive while the entries do.
    const ownEntries = tile.entriesOf(tile.firstRow.add(ownRow.min(tile.lastRow.sub(tile.firstRow))));

    when(tile.end.gt(tile.begin), () => {
      // Threads past the end repeat the last entry: with no branch between them, all the loads are in flight at once.
      const slots = sequence(GPU_TILE.capacity / GROUP).map((k) => thread.add(k * GROUP));
      const entries = slots.map((slot) => tile.begin.add(slot).min(tile.end.sub(1)));
      const columns = entries.map((at) => idx.at(at, { streaming: true }));
      const stored = entries.map((at) => values.at(at, { streaming: true }));
      const elements = columns.map((column) => terms.x.at(column));
      slots.forEach((slot, k) => products.store(slot, terms.times(stored[k], elements[k])));
    });
    group.barrier();

    const sumOf = ([begin, end]: readonly Expr[], skip: Expr | number, step: Expr | number): Value => {
      const sum = variable(terms.zero);
      forRange(
        begin.sub(tile.begin).add(skip),
        end.sub(tile.begin),
        (at) => sum.set(terms.add(sum, products.at(at))),
        step,
      );
      return sum;
    };
    const total = variable(choose(ownRow.lt(rowCount), () => sumOf(ownEntries, share, sharers), terms.zero));
    when(sharers.gt(1), () => {
      shares.store(thread, total);
      group.barrier();
      when(share.eq(0), () =>
        forRange(1, sharers, (other) => total.set(terms.add(total, shares.at(thread.add(other))))),
      );
    });
    when(share.eq(0).and(ownRow.lt(rowCount)), () => tile.emit(tile.firstRow.add(ownRow), total));
    const sumLaterRow = (offset: Expr): void => {
      const row = tile.firstRow.add(offset);
      tile.emit(row, sumOf(tile.entriesOf(row), 0, 1));
    };
    forRange(thread.add(GROUP), rowCount, sumLaterRow, GROUP);
  }),
);

export function csrSpmv(
  job: Job,
  product: Product,
  { rows, nnz, ptr, idx, values }: Csr,
  tiles: CsrTiles,
  terms: Vectors,
): void {
  const { count, cuts, pieceRows } = tiles;
  const pieces = pieceRows && job.alloc(product.sum, pieceRows.length);
  const splits = pieces !== undefined;
  const chosen = job.onGpu ? gpuKernel(product, splits) : cpuKernel(product, splits);
  job.run(chosen, count, { ptr, idx, values, rows, cuts, terms, pieces }, rows + nnz);
  if (pieceRows && pieces) joinPieces(job, product, pieceRows, pieces, terms);
}

/** y = alpha·A·x + beta·y straight from CSR, a balanced tile to each CPU item or GPU workgroup. */
import { choose, type Expr, forRange, groupKernel, memo, type Value, variable, when } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { CPU_TILE, cpuKernel } from './csr-cpu.js';
import { type CsrTiles, tileAt, tileParams, type TileSize } from './csr-tiles.js';
import { joinPieces } from './pieces.js';
import type { Product, Vectors } from './product.js';

const GROUP = 128;
/** Eight entries a thread: enough loads in flight to hide memory's latency, in few enough registers to fill the card. */
const GPU_TILE: TileSize = { capacity: 8 * GROUP, slack: 64 };

/** The most threads that share a row of a tile. */
const MAX_SHARERS = 32;

export function tileSizeFor(job: Job): TileSize {
  return job.onGpu ? GPU_TILE : CPU_TILE;
}

/**
 * The workgroup first multiplies the tile's entries side by side, so that its loads are contiguous whatever the rows,
 * and then sums the rows from workgroup memory: a thread to a row, or several where the tile has few rows.
 */
const gpuKernel = memo((product: Product, splits: boolean) =>
  groupKernel('csrSpmv', GROUP, tileParams(product), (args, group) => {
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

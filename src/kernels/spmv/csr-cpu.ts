/** y = alpha·A·x + beta·y straight from CSR, on the CPU: an item is a tile. */
import {
  type Expr,
  forRange,
  kernel,
  memo,
  reduceTree,
  splat,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { tileAt, tileParams, type TileSize } from './csr-tiles.js';
import type { Product } from './product.js';

/** Long enough to hide handing a tile out, and short enough that a mid-sized matrix still feeds every core. */
export const CPU_TILE: TileSize = { capacity: 12288, slack: 4096 };
/** Rows from twice this length are summed in so many lanes, to hide the latency of addition. */
const CPU_LANES = 8;

export const cpuKernel = memo((product: Product, splits: boolean) =>
  kernel('csrSpmv', tileParams(product), (args, item) => {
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

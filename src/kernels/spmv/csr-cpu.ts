/** y = alpha·A·x + beta·y straight from CSR, on the CPU: an item is a tile. */
import {
  breakIf,
  type Expr,
  foldLanes,
  kernel,
  loop,
  memo,
  splat,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { AHEAD } from '../prefetch.js';
import { tileAt, tileParams, type TileSize } from './csr-tiles.js';
import type { ProductKind } from './product.js';

/** Long enough to hide handing a tile out, and short enough that a mid-sized matrix still feeds every core. */
export const CPU_TILE: TileSize = { capacity: 12288, slack: 4096 };

/** Rows from twice this length are summed in so many lanes, to hide the latency of addition. */
const LANES = 8;

/** Entries to a turn of a short row's loop. Jumping back costs about as much as an entry. */
const UNROLL = 4;

export const cpuKernel = memo((product: ProductKind, splits: boolean) =>
  kernel('csrSpmv', tileParams(product), (args, item) => {
    const { ptr, idx, values, terms } = args;
    const tile = tileAt(args, item, splits);
    const [row, next] = [variable(tile.firstRow), variable(tile.begin)];
    const lookAhead = (at: Expr): void => [idx, values].forEach((list) => list.prefetch(at.add(AHEAD)));

    function sumUpTo(end: Expr): Value {
      const sum = variable(terms.zero);
      lookAhead(next);
      when(end.sub(next).ge(2 * LANES), () => {
        const sums = variable(splat(terms.zero, LANES));
        const stop = end.sub(end.sub(next).and(LANES - 1));
        const addLanes = (at: Expr): void => {
          lookAhead(at);
          const elements = terms.x.gather(sequence(LANES).map((lane) => idx.at(at.add(lane))));
          sums.set(terms.add(sums, terms.times(values.vectorAt(at, LANES), elements)));
        };
        terms.forTerms([sums], next, stop, addLanes, LANES);
        sum.set(foldLanes(sums.get(), terms.add));
        next.set(stop);
      });
      loop(() => {
        const first = next.get();
        const left = end.sub(first);
        for (const k of sequence(UNROLL)) {
          breakIf(left.le(k));
          sum.set(terms.add(sum, terms.times(values.at(first.add(k)), terms.x.at(idx.at(first.add(k))))));
        }
        next.set(first.add(UNROLL));
      });
      next.set(end);
      return sum;
    }

    // Only the first row and the last can be pieces, so the rows between them are spared the tests.
    if (splits) {
      when(row.lt(tile.lastRow), () => {
        tile.emit(row, sumUpTo(ptr.at(row.add(1))));
        row.set(row.add(1));
      });
    }
    terms.finishRange(row, tile.lastRow, (whole) => sumUpTo(ptr.at(whole.add(1))));
    if (splits) tile.emit(tile.lastRow, sumUpTo(tile.end));
  }),
);

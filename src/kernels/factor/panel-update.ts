/** target −= left·rightᵀ between two panels, by tiles held in registers: nearly all of a factorisation's arithmetic. */
import {
  choose,
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  type Source,
  splat,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { type FactorType, type Panel, PANEL_WIDTH } from './panels.js';

/** A tile's column is one cache line, and the whole tile takes half of sixteen 256-bit registers. */
const TILE_ROWS = { f64: 8, c128: 4 };
const TILE_COLUMNS = 4;

/** How far ahead operands are fetched, in tiles. */
const PREFETCH_TILES = 2;

export interface PanelUpdate {
  readonly values: Memory<Value>;
  readonly target: Panel;
  /** The place in `target` of a row of the matrix. */
  readonly placeOf: (row: Expr) => Expr;
  readonly left: Panel;
  /** The places in `left` of the rows to update, and of the rows that are columns of `target`. */
  readonly rows: readonly [Expr, Expr];
  readonly columns: readonly [Expr, Expr];
  /** Whether tiles above the diagonal may be skipped. */
  readonly lowerOnly: boolean;
  /** The right operand's column `k`, from place `j` on. */
  readonly right: (j: Expr, k: Expr, lanes: number) => Value;
}

/**
 * Each entry loses one sum, taken in the order of `left`'s columns, so it does not matter how rows are shared among
 * threads. A tile at an edge computes lanes from whatever is stored next, and drops them.
 */
export function updatePanel(type: FactorType, update: PanelUpdate): void {
  const { values, target, placeOf, left, right } = update;
  const [[rowBegin, rowEnd], [from, to]] = [update.rows, update.columns];
  const tileRows = TILE_ROWS[type];
  const tile = localArray(type, tileRows * TILE_COLUMNS) as Memory<Value>;
  const packed = localArray(type, PANEL_WIDTH * PANEL_WIDTH) as Memory<Value>;
  const places = localArray('i32', tileRows);
  const stripOf = (j: Expr): Expr => j.sub(from).mul(left.width);
  const forColumnTiles = (end: Expr, body: (j: Expr) => void): void => forRange(from, end, body, TILE_COLUMNS);

  forRange(0, left.width, (k) =>
    forColumnTiles(to, (j) => packed.store(stripOf(j).add(k.mul(TILE_COLUMNS)), right(j, k, TILE_COLUMNS))),
  );

  const updateRows = (i: Expr): void => {
    const count = rowEnd.sub(i).min(tileRows);
    forRange(0, count, (r) => places.store(r, placeOf(left.row(i.add(r)))));
    const span = choose(count.eq(tileRows), () => places.at(tileRows - 1).sub(places.at(0)), 0);

    // A panel's columns are more streams than the hardware follows.
    forRange(0, left.width, (k) => values.prefetch(left.at(i.add(PREFETCH_TILES * tileRows), k)));
    forColumnTiles(update.lowerOnly ? to.min(i.add(tileRows)) : to, (j) => {
      multiplyTile(type, { values, left, i, packed, strip: stripOf(j) }, tile);
      forRange(0, to.sub(j).min(TILE_COLUMNS), (c) => {
        const column = target.at(0, left.row(j.add(c)).sub(target.first));
        values.prefetch(column.add(places.at(0)).add(PREFETCH_TILES * tileRows));
        const subtract = (r: Expr | number, lanes: number): void => {
          const at = column.add(places.at(r));
          values.store(at, values.vectorAt(at, lanes).sub(tile.vectorAt(c.mul(tileRows).add(r), lanes)));
        };
        when(
          span.eq(tileRows - 1),
          () => subtract(0, tileRows),
          () => forRange(0, count, (r) => subtract(r, 1)),
        );
      });
    });
  };
  forRange(rowBegin, rowEnd, updateRows, tileRows);
}

interface TileOperands {
  readonly values: Source<Value>;
  readonly left: Panel;
  readonly i: Expr;
  readonly packed: Source<Value>;
  readonly strip: Expr;
}

/** tile = the rows of `left` from place `i`, times one packed strip of the right operand. */
function multiplyTile(type: FactorType, operands: TileOperands, tile: Memory<Value>): void {
  const { values, left, i, packed, strip } = operands;
  const rows = TILE_ROWS[type];
  const sums = sequence(TILE_COLUMNS).map(() => variable(splat<Value>(constant(type, 0), rows)));
  forRange(0, left.width, (k) => {
    const column = values.vectorAt(left.at(i, k), rows);
    const weights = strip.add(k.mul(TILE_COLUMNS));
    sums.forEach((sum, c) => sum.set(sum.add(column.mul(packed.at(weights.add(c))))));
  });
  sums.forEach((sum, c) => tile.store(c * rows, sum));
}

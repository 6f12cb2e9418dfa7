/** target −= left·rightᵀ, between two panels. */
import { type Expr, forRange, localArray, type Memory, type Value, when } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { FactorType, Panel } from './panels.js';
import { type Rows, TILE_COLUMNS, Tiles } from './tiles.js';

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
  readonly right: Rows;
}

/** Each entry loses one sum, taken in the order of `left`'s columns, so it does not matter how threads share the rows. */
export function updatePanel(type: FactorType, update: PanelUpdate): void {
  const { values, target, placeOf, left } = update;
  const [[rowBegin, rowEnd], [from, to]] = [update.rows, update.columns];
  const tiles = new Tiles(type, left.width);
  const [ahead, columns] = [PREFETCH_TILES * tiles.rows, to.sub(from)];
  const spilled = localArray(type, tiles.rows * TILE_COLUMNS) as Memory<Value>;
  const places = localArray('i32', tiles.rows);
  const columnAt = (j: Expr): Expr => target.at(0, left.row(from.add(j)).sub(target.first));
  tiles.packRight(from, columns, update.right);

  const updateRows = (i: Expr): void => {
    const count = rowEnd.sub(i).min(tiles.rows);
    for (let r = 0; r < tiles.rows; r++) places.store(r, placeOf(left.row(i.add(count.sub(1).min(r)))));
    const first = places.at(0);
    const isRun = places
      .at(tiles.rows - 1)
      .sub(first)
      .eq(tiles.rows - 1)
      .and(count.eq(tiles.rows));
    forRange(0, left.width, (k) => {
      // A panel's columns are more streams than the hardware follows.
      values.prefetch(left.at(i.add(ahead), k));
      tiles.setLeft(k, values.vectorAt(left.at(i, k), tiles.rows));
    });

    const subtractRuns = (j: Expr, tile: readonly Value[]): void =>
      tile.forEach((sums, c) => {
        const at = columnAt(j.add(c)).add(first);
        values.prefetch(at.add(ahead));
        values.store(at, values.vectorAt(at, tiles.rows).sub(sums));
      });
    const scatter = (j: Expr, tile: readonly Value[]): void => {
      tile.forEach((sums, c) => spilled.store(c * tiles.rows, sums));
      forRange(0, columns.sub(j).min(TILE_COLUMNS), (c) => {
        const column = columnAt(j.add(c));
        const subtract = (r: Expr | number): void =>
          values.update(column.add(places.at(r)), (old) => old.sub(spilled.at(c.mul(tiles.rows).add(r))));
        when(
          count.eq(tiles.rows),
          () => sequence(tiles.rows).forEach((r) => subtract(r)),
          () => forRange(0, count, subtract),
        );
      });
    };
    const updateTile = (j: Expr): void => {
      const tile = tiles.multiply(j);
      when(
        isRun.and(j.add(TILE_COLUMNS).le(columns)),
        () => subtractRuns(j, tile),
        () => scatter(j, tile),
      );
    };
    forRange(0, update.lowerOnly ? columns.min(i.add(tiles.rows).sub(from)) : columns, updateTile, TILE_COLUMNS);
  };
  forRange(rowBegin, rowEnd, updateRows, tiles.rows);
}

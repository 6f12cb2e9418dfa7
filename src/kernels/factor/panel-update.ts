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
import { type FactorType, LANES, type Panel, PANEL_WIDTH } from './panels.js';

const TILE_COLUMNS = 4;

export interface PanelUpdate {
  readonly values: Memory<Value>;
  readonly target: Panel;
  /** The place in `target` of a row of the matrix. */
  readonly placeOf: (row: Expr) => Expr;
  readonly left: Panel;
  /** The places in `left` of the rows to update, and of the rows that are columns of `target`. */
  readonly rows: readonly [Expr, Expr];
  readonly columns: readonly [Expr, Expr];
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
  const vectors = type === 'f64' ? 2 : 1;
  const tileRows = vectors * LANES;
  const tile = localArray(type, tileRows * TILE_COLUMNS) as Memory<Value>;
  const packed = localArray(type, PANEL_WIDTH * PANEL_WIDTH) as Memory<Value>;
  const places = localArray('i32', tileRows);
  const stripOf = (j: Expr): Expr => j.sub(from).mul(left.width);
  const forColumnTiles = (body: (j: Expr) => void): void => forRange(from, to, body, TILE_COLUMNS);

  forRange(0, left.width, (k) =>
    forColumnTiles((j) => packed.store(stripOf(j).add(k.mul(TILE_COLUMNS)), right(j, k, TILE_COLUMNS))),
  );

  const updateRows = (i: Expr): void => {
    const count = rowEnd.sub(i).min(tileRows);
    forRange(0, count, (r) => places.store(r, placeOf(left.row(i.add(r)))));
    const span = choose(count.eq(tileRows), () => places.at(tileRows - 1).sub(places.at(0)), 0);

    forColumnTiles((j) => {
      multiplyTile(type, { values, left, i, packed, strip: stripOf(j), vectors }, tile);
      forRange(0, to.sub(j).min(TILE_COLUMNS), (c) => {
        const column = target.at(0, left.row(j.add(c)).sub(target.first));
        const subtract = (r: Expr | number, lanes: number): void => {
          const at = column.add(places.at(r));
          values.store(at, values.vectorAt(at, lanes).sub(tile.vectorAt(c.mul(tileRows).add(r), lanes)));
        };
        when(
          span.eq(tileRows - 1),
          () => sequence(vectors).forEach((v) => subtract(v * LANES, LANES)),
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
  readonly vectors: number;
}

/** tile = the rows of `left` from place `i`, times one packed strip of the right operand. */
function multiplyTile(type: FactorType, operands: TileOperands, tile: Memory<Value>): void {
  const { values, left, i, packed, strip, vectors } = operands;
  const sums = sequence(TILE_COLUMNS * vectors).map(() => variable(splat<Value>(constant(type, 0), LANES)));
  forRange(0, left.width, (k) => {
    const [start, weights] = [left.at(i, k), strip.add(k.mul(TILE_COLUMNS))];
    const column = sequence(vectors).map((v) => values.vectorAt(start.add(v * LANES), LANES));
    for (const c of sequence(TILE_COLUMNS)) {
      const weight = packed.at(weights.add(c));
      column.forEach((part, v) => sums[c * vectors + v].set(sums[c * vectors + v].add(part.mul(weight))));
    }
  });
  sums.forEach((sum, at) => tile.store(at * LANES, sum));
}

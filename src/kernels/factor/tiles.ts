/** Products of two panels' parts, by tiles held in registers: nearly all of a factorisation's arithmetic. */
import {
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  splat,
  type Value,
  variable,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { type FactorType, PANEL_WIDTH } from './panels.js';

/** A tile's column is one cache line, and the whole tile takes half of sixteen 256-bit registers. */
const TILE_ROWS = { f64: 8, c128: 4 };
export const TILE_COLUMNS = 4;

/** Some rows of a panel's column `k`, from place `j` on. */
export type Rows = (j: Expr, k: Expr, lanes: number) => Value;

/**
 * Copies of the two operands of left·rightᵀ, in the order in which a tile reads them: all of the right one, and one
 * tile's rows of the left. A tile at an edge computes lanes from whatever is stored next, and they must be dropped.
 */
export class Tiles {
  readonly rows: number;
  private readonly left: Memory<Value>;
  private readonly right: Memory<Value>;

  /** Both operands have `depth` columns. */
  constructor(
    private readonly type: FactorType,
    private readonly depth: Expr,
  ) {
    this.rows = TILE_ROWS[type];
    this.left = localArray(type, this.rows * PANEL_WIDTH) as Memory<Value>;
    this.right = localArray(type, PANEL_WIDTH * PANEL_WIDTH) as Memory<Value>;
  }

  /** Copies `count` rows of the right operand, from place `first` on. They are then counted from 0. */
  packRight(first: Expr | number, count: Expr, rows: Rows): void {
    forRange(0, this.depth, (k) =>
      forRange(
        0,
        count,
        (j) => this.right.store(this.rightPlace(j, k), rows(j.add(first), k, TILE_COLUMNS)),
        TILE_COLUMNS,
      ),
    );
  }

  /** Row j + c of the right operand's column `k`, where `j` starts a tile. */
  rightAt(j: Expr, c: number, k: Expr): Value {
    return this.right.at(this.rightPlace(j, k).add(c));
  }

  setLeft(k: Expr, column: Value): void {
    this.left.store(k.mul(this.rows), column);
  }

  leftAt(k: Expr, row: Expr | number = 0, lanes = this.rows): Value {
    return this.left.vectorAt(k.mul(this.rows).add(row), lanes);
  }

  /** The columns of the tile for the right operand's rows from `j` on. Each sum is in the order of k, up to `depth`. */
  multiply(j: Expr, depth = this.depth): Value[] {
    const sums = sequence(TILE_COLUMNS).map(() => variable(splat<Value>(constant(this.type, 0), this.rows)));
    forRange(0, depth, (k) => {
      const column = this.leftAt(k);
      sums.forEach((sum, c) => sum.set(sum.add(column.mul(this.rightAt(j, c, k)))));
    });
    return sums;
  }

  private rightPlace(j: Expr, k: Expr): Expr {
    return j.mul(this.depth).add(k.mul(TILE_COLUMNS));
  }
}

/** A triangular factor as dense panels: runs of columns that share a list of rows. What the kernels on it have in common. */
import {
  type Expr,
  forRange,
  input,
  type Memory,
  type Source,
  splat,
  struct,
  type Value,
  variable,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';

/** Factors are always in double precision. */
export type FactorType = 'f64' | 'c128';

/** The most columns of a panel. Wider ones make longer inner products, and leave more work that threads cannot share. */
export const PANEL_WIDTH = 64;

/** Spare values after the last panel, so that a vector may be loaded across its end. */
export const PANEL_PADDING = 16;

export const LANES = 4;

export const indices = input('i32');

export const panelLayout = struct({
  first: indices,
  height: indices,
  rowStart: indices,
  rows: indices,
  offset: indices,
});

export type PanelLayout = Readonly<Record<'first' | 'height' | 'rowStart' | 'rows' | 'offset', Source>>;

export interface Panel {
  readonly first: Expr;
  readonly width: Expr;
  readonly height: Expr;
  readonly rowStart: Expr;
  /** The row of the matrix at place `i`. */
  row(i: Expr): Expr;
  /** Where the value at place `i` of the panel's column `k` is stored. */
  at(i: Expr | number, k: Expr | number): Expr;
}

/** Panel `p`, of a factor whose values start at `base`. */
export function panelAt(layout: PanelLayout, p: Expr, base: Expr | number = 0): Panel {
  const [first, height, rowStart] = [layout.first.at(p), layout.height.at(p), layout.rowStart.at(p)];
  const offset = layout.offset.at(p).add(base);
  return {
    first,
    width: layout.first.at(p.add(1)).sub(first),
    height,
    rowStart,
    row: (i) => layout.rows.at(rowStart.add(i)),
    at: (i, k) => offset.add(height.mul(k)).add(i),
  };
}

/** Covers [begin, end) with strips of each size in turn, largest first. The last size must be 1. */
export function forStrips(
  begin: Expr | number,
  end: Expr,
  sizes: readonly number[],
  body: (start: Expr, size: number) => void,
): void {
  const done = variable(begin);
  for (const size of sizes) {
    const stop = end.sub(end.sub(done).rem(size));
    forRange(done, stop, (start) => body(start, size), size);
    done.set(stop);
  }
}

export function exchange<V extends Value>(memory: Memory<V>, i: Expr, j: Expr, lanes = 1): void {
  const [first, second] = [memory.vectorAt(i, lanes), memory.vectorAt(j, lanes)];
  memory.store(i, second);
  memory.store(j, first);
}

/** |re| + |im|: within √2 of the magnitude, and quicker. */
export function roughSize(value: Value): Expr {
  return value.parts.map((part) => part.abs()).reduce((sum, part) => sum.add(part));
}

export interface Combination {
  readonly values: Source<Value>;
  readonly panel: Panel;
  readonly rows: readonly [Expr, Expr];
  readonly columns: readonly [Expr | number, Expr];
  readonly weights: Source<Value>;
}

/** Passes `use` each vector of Σₖ panel[i, k]·weights[k], with the place `i` where it starts. */
export function combineColumns(
  { values, panel, rows, columns, weights }: Combination,
  zero: Value,
  use: (i: Expr, sum: Value) => void,
): void {
  forStrips(rows[0], rows[1], [(4 * LANES) / zero.parts.length, LANES, 1], (i, size) => {
    const lanes = Math.min(size, LANES);
    const sums = sequence(size / lanes).map(() => variable(splat(zero, lanes)));
    forRange(columns[0], columns[1], (k) => {
      const [weight, start] = [weights.at(k), panel.at(i, k)];
      sums.forEach((sum, v) => sum.set(sum.add(values.vectorAt(start.add(v * lanes), lanes).mul(weight))));
    });
    sums.forEach((sum, v) => use(i.add(v * lanes), sum.get()));
  });
}

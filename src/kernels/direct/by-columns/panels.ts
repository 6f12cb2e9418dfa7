/**
 * L as dense panels: runs of columns that share a list of rows. Panel `p` has the columns from `first[p]` up to
 * `first[p + 1]`, and the `height[p]` rows listed from `rows[rowStart[p]]`, its own pivots first. Its values are stored by
 * columns from `offset[p]`.
 */
import { type Expr, forRange, type Source, splat, struct, type Value, variable } from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import { forStrips } from '../../dense/crew.js';
import { indices } from '../fronts.js';

/** The most columns of a panel. */
export const PANEL_WIDTH = 64;

const LANES = 4;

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

export function panelAt(layout: PanelLayout, p: Expr): Panel {
  const [first, height, rowStart] = [layout.first.at(p), layout.height.at(p), layout.rowStart.at(p)];
  const offset = layout.offset.at(p);
  return {
    first,
    width: layout.first.at(p.add(1)).sub(first),
    height,
    rowStart,
    row: (i) => layout.rows.at(rowStart.add(i)),
    at: (i, k) => offset.add(height.mul(k)).add(i),
  };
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

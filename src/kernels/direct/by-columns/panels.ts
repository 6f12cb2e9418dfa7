/**
 * L as dense panels: runs of columns that share a list of rows. Panel `p` has the columns from `first[p]` up to
 * `first[p + 1]`, and the `height[p]` rows listed from `rows[rowStart[p]]`, its own pivots first. Its values are stored by
 * columns from `offset[p]`.
 */
import {
  constant,
  type Expr,
  forRange,
  type Memory,
  type Source,
  splat,
  struct,
  unpack,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import { forStrips } from '../../dense/crew.js';
import type { FactorType, IndexRange } from '../../dense/trapezoid.js';
import { records } from '../../ordering/records.js';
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

/** Below its diagonal, a column has the rows listed from `begin` up to `end`. Each value's place is `shift` past its row's. */
export const SPANS = records('begin', 'end', 'shift');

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

export type Span = Readonly<Record<'begin' | 'end' | 'shift', Expr>>;

/** A column of L with fewer entries than this is applied alone, which spares looking up its panel. */
const SHORT_COLUMN = 12;

export function isShort({ begin, end }: Span): Expr {
  return end.sub(begin).lt(SHORT_COLUMN);
}

/** target −= solved × a column of L. */
export function applyColumn(
  { rows }: PanelLayout,
  values: Source<Value>,
  { begin, end, shift }: Span,
  solved: Value,
  target: { at(row: Expr): Value; store(row: Expr, value: Value): void },
): void {
  forRange(begin, end, (i) => target.store(rows.at(i), target.at(rows.at(i)).sub(solved.mul(values.at(i.add(shift))))));
}

/** Some columns of a panel, and room for a weight for each. */
export interface PanelColumns {
  readonly type: FactorType;
  readonly values: Source<Value>;
  readonly panel: Panel;
  readonly columns: IndexRange;
  readonly weights: Memory<Value>;
}

/** Takes Σₖ panel[i, k]·weights[k] from each row i of `column` that is below the columns' own. */
function subtractBelow({ type, values, panel, columns, weights }: PanelColumns, column: Memory<Value>): void {
  const zero: Value = constant(type, 0);
  forStrips(columns[1], panel.height, [(4 * LANES) / zero.parts.length, LANES, 1], (i, size) => {
    const lanes = Math.min(size, LANES);
    const sums = sequence(size / lanes).map(() => variable(splat(zero, lanes)));
    forRange(columns[0], columns[1], (k) => {
      const [weight, start] = [weights.at(k), panel.at(i, k)];
      sums.forEach((sum, v) => sum.set(sum.add(values.vectorAt(start.add(v * lanes), lanes).mul(weight))));
    });
    sums
      .flatMap((sum) => unpack(sum.get()))
      .forEach((term, lane) => column.update(panel.row(i.add(lane)), (old) => old.sub(term)));
  });
}

/** Fewer columns than this are quicker to apply one by one. */
const FEWEST_COMBINED = 3;

/** Solves a scattered column with some columns of L. Their own unknowns leave it, and go to `take`. */
export function applyPanel(part: PanelColumns, column: Memory<Value>, take: (k: Expr, solved: Value) => void): void {
  const { values, panel, columns, weights } = part;
  const isCombined = columns[1].sub(columns[0]).ge(FEWEST_COMBINED);
  const end = isCombined.select(columns[1], panel.height);
  forRange(columns[0], columns[1], (k) => {
    const [solved, start] = [column.at(panel.row(k)), panel.at(0, k)];
    column.store(panel.row(k), 0);
    weights.store(k, solved);
    take(k, solved);
    forRange(k.add(1), end, (i) => column.update(panel.row(i), (old) => old.sub(values.at(start.add(i)).mul(solved))));
  });
  when(isCombined, () => subtractBelow(part, column));
}

/** Eliminates a panel that has had all its updates: first its diagonal block, and then any of the rows below that. */
import {
  cast,
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import {
  combineColumns,
  exchange,
  type FactorType,
  forStrips,
  LANES,
  type Panel,
  PANEL_WIDTH,
  roughSize,
} from './panels.js';
import { type Rows, TILE_COLUMNS, Tiles } from './tiles.js';

/** The diagonal is kept as the pivot unless an entry is this much larger: an exchange spoils the ordering's work. */
const DIAGONAL_PREFERENCE = 2;

/** How many times its size a candidate for pivot counts for. */
export function diagonalPreference(isDiagonal: Expr): Expr {
  return isDiagonal.select(constant('f64', DIAGONAL_PREFERENCE), 1);
}

/** The place in [begin, end) whose size, times its preference, is greatest. */
export function choosePivot(begin: Expr, end: Expr, valueAt: (i: Expr) => Value, preference: (i: Expr) => Expr): Expr {
  const best = variable(begin);
  const largest = variable(constant('f64', 0));
  forRange(begin, end, (i) => {
    const size = roughSize(valueAt(i)).mul(preference(i));
    when(size.gt(largest), () => {
      largest.set(size);
      best.set(i);
    });
  });
  return best.get();
}

/** Multiplies what lies below the diagonal of column `j`, up to place `end`. */
export function scaleBelow(values: Memory<Value>, panel: Panel, j: Expr, end: Expr, factor: Value): void {
  forStrips(panel.at(j.add(1), j), panel.at(end, j), [LANES, 1], (at, lanes) =>
    values.store(at, values.vectorAt(at, lanes).mul(factor)),
  );
}

/** Column j −= Σₖ weight(k)·column k over k < j, from the diagonal to the end of the block. */
function subtractEarlier(
  type: FactorType,
  values: Memory<Value>,
  panel: Panel,
  j: Expr,
  weight: (k: Expr) => Value,
): void {
  const weights = localArray(type, PANEL_WIDTH) as Memory<Value>;
  forRange(0, j, (k) => weights.store(k, weight(k)));
  when(j.gt(0), () =>
    combineColumns({ values, panel, rows: [j, panel.width], columns: [0, j], weights }, constant(type, 0), (i, sum) =>
      values.store(panel.at(i, j), values.vectorAt(panel.at(i, j), sum.lanes).sub(sum)),
    ),
  );
}

/** L·D·Lᴴ, with no exchanges. A bad pivot is stored like any other, for the caller to find. */
export function pivotHermitian(type: FactorType, values: Memory<Value>, pivots: Memory<Value>, panel: Panel): void {
  forRange(0, panel.width, (j) => {
    const weight = (k: Expr): Value =>
      values
        .at(panel.at(j, k))
        .conj()
        .mul(pivots.at(panel.first.add(k)).parts[0]);
    subtractEarlier(type, values, panel, j, weight);
    const pivot = values.at(panel.at(j, j)).parts[0];
    pivots.store(panel.first.add(j), cast(pivot, type));
    scaleBelow(values, panel, j, panel.width, pivot.like(1).div(pivot));
  });
}

export interface PanelPair {
  readonly lower: Panel;
  /** The rows of U, stored as columns. */
  readonly upper: Panel;
  /** The row that each row was exchanged with, when its turn came. */
  readonly exchanges: Memory;
}

/** L·U, with partial pivoting among the panel's own rows. The diagonal block arrives whole in `lower`. */
export function pivotGeneral(
  type: FactorType,
  values: Memory<Value>,
  pivots: Memory<Value>,
  { lower, upper, exchanges }: PanelPair,
): void {
  const { first, width } = lower;
  forRange(0, width, (j) => {
    forRange(0, j, (k) => {
      const solved = values.at(lower.at(k, j));
      values.store(upper.at(j, k), solved);
      forRange(k.add(1), j, (i) =>
        values.update(lower.at(i, j), (old) => old.sub(values.at(lower.at(i, k)).mul(solved))),
      );
    });
    subtractEarlier(type, values, lower, j, (k) => values.at(lower.at(k, j)));

    const chosen = choosePivot(
      j,
      width,
      (i) => values.at(lower.at(i, j)),
      (i) => diagonalPreference(i.eq(j)),
    );
    exchanges.store(first.add(j), first.add(chosen));
    when(chosen.ne(j), () => forRange(0, width, (k) => exchange(values, lower.at(j, k), lower.at(chosen, k))));

    const pivot = values.at(lower.at(j, j));
    pivots.store(first.add(j), pivot);
    scaleBelow(values, lower, j, width, pivot.like(1).div(pivot));
  });
}

/** Makes the exchanges of `pivotGeneral` in U's rows, at the places from `begin` up to `end`. */
export function exchangeBeyond(
  values: Memory<Value>,
  { upper, exchanges }: PanelPair,
  [begin, end]: readonly Expr[],
): void {
  forRange(0, upper.width, (j) => {
    const chosen = exchanges.at(upper.first.add(j)).sub(upper.first);
    when(chosen.ne(j), () => forRange(begin, end, (i) => exchange(values, upper.at(i, j), upper.at(i, chosen))));
  });
}

export interface Substitution {
  readonly values: Memory<Value>;
  readonly panel: Panel;
  /** Places below the diagonal block. */
  readonly rows: readonly Expr[];
  /** The lower triangle W, and what column j is multiplied by. */
  readonly weights: Rows;
  readonly scale: (j: Expr) => Value;
}

/** Column j = (column j − Σₖ W[j, k]·column k over k < j)·scale(j), in each row apart. */
export function solveRows(type: FactorType, { values, panel, rows: [begin, end], weights, scale }: Substitution): void {
  const { width } = panel;
  const tiles = new Tiles(type, width);
  const scales = localArray(type, PANEL_WIDTH) as Memory<Value>;
  tiles.packRight(0, width, weights);
  forRange(0, width, (j) => scales.store(j, cast(scale(j), type)));

  const solveTile = (i: Expr, first: Expr): void =>
    tiles.multiply(first, first).forEach((sums, c) =>
      when(first.add(c).lt(width), () => {
        const j = first.add(c);
        const at = panel.at(i, j);
        values.prefetch(at.add(2 * tiles.rows));
        let rest = values.vectorAt(at, tiles.rows).sub(sums);
        for (let k = 0; k < c; k++)
          rest = rest.sub(tiles.leftAt(first.add(k)).mul(tiles.rightAt(first, c, first.add(k))));
        const solved = rest.mul(scales.at(j));
        tiles.setLeft(j, solved);
        when(
          end.sub(i).ge(tiles.rows),
          () => values.store(at, solved),
          () => forRange(0, end.sub(i), (r) => values.store(at.add(r), tiles.leftAt(j, r, 1))),
        );
      }),
    );
  forRange(begin, end, (i) => forRange(0, width, (first) => solveTile(i, first), TILE_COLUMNS), tiles.rows);
}

/**
 * New values on the pivots and the pattern of an LU by columns, as in KLU (Davis and Palamadai Natarajan, 2010). There is
 * no search, and small factors take one launch. The error in L·U is about ε·|L|·|U|, so the size of that is measured.
 */
import {
  type BoundOf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  type Memory,
  output,
  struct,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { epsilonOf } from '../../../core/dtype.js';
import type { Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { type FactorType, roughSize } from '../../dense/trapezoid.js';
import { advance, recordAt } from '../../ordering/records.js';
import { indices } from '../fronts.js';
import { exponentOf, mostExponent, scaleOf, type Scales } from '../scaling.js';
import { forLine, reals, realTypeOf, type TwoWayMatrix, twoWayMatrix } from '../system.js';
import { suspectExponent, THRESHOLDS, verdict } from '../verdict.js';
import type { ColumnFactors } from './factors.js';
import { applyColumn, applyPanel, isShort, panelAt, panelLayout, PANEL_WIDTH, type Span, SPANS } from './panels.js';

/** Up to this ratio of a column of |L|·|U| to that of A, in the 1-norm, a solution needs no refinement. */
const HARMLESS_GROWTH = 8;

/** A pivot may be suspect if it is within this many halvings of its first size. The caller must then try it for digits. */
export const TRUSTED_HALVINGS = 3;

const parameters = memo((type: FactorType) => ({
  A: twoWayMatrix(type),
  n: int,
  from: int,
  to: int,
  isMatched: int,
  refinements: int,
  old: struct({
    panels: panelLayout,
    panelOf: indices,
    spans: SPANS,
    stepOf: indices,
    columnOrder: indices,
    upper: struct({ ptr: indices, idx: indices }),
    first: struct({ pivots: input(type), columnScales: reals(type) }),
  }),
  scales: struct({ rows: output(realTypeOf(type)), columns: output(realTypeOf(type)) }),
  values: output(type),
  upper: output(type),
  pivots: output(type),
  isRough: output('i32'),
  /** Scratch: the column in hand, by steps, and the 1-norm of each column of L. */
  column: output(type),
  norms: output(realTypeOf(type)),
  found: verdict,
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

/**
 * Rows are scaled by their largest entries, after the columns by the first scales if those came of a matching. Growth that
 * is harmless under a matching's scales need not be so in the matrix's own units, so solutions are then always refined.
 */
function start(type: FactorType, { A, n, isMatched, old, scales, column, isRough }: Bound): void {
  isRough.store(0, isMatched);
  forRange(0, n, (row) => {
    const largest = variable(constant(realTypeOf(type), 0));
    forLine(A.rows, row, (q) => {
      const unit = choose(isMatched.ne(0), () => old.first.columnScales.at(A.rows.idx.at(q)), largest.like(1));
      const size = roughSize(A.values.at(q)).mul(unit);
      largest.set(size.gt(largest).select(size, largest));
    });
    scales.rows.store(row, scaleOf(type, exponentOf(largest).neg()));
    column.store(row, 0);
  });
}

/** Scatters a column of A with its rows scaled, and returns its 1-norm. */
function scatterColumn(type: FactorType, { A, old, scales, column }: Bound, line: Expr): Expr {
  const norm = variable(constant(realTypeOf(type), 0));
  forLine(A.columns, line, (q) => {
    const row = A.columns.idx.at(q);
    const entry: Value = A.values.at(A.columns.source.at(q)).mul(scales.rows.at(row));
    column.store(old.stepOf.at(row), entry);
    norm.set(norm.add(roughSize(entry)));
  });
  return norm.get();
}

function refactorColumn(type: FactorType, args: Bound, j: Expr, weights: Memory<Value>): void {
  const { old, norms, found } = args;
  const [values, column] = [args.values, args.column] as Memory<Value>[];
  const line = old.columnOrder.at(j);
  const norm = scatterColumn(type, args, line);
  const scale = scaleOf(type, exponentOf(norm).neg());
  args.scales.columns.store(line, scale);

  const [next, end, growth] = [variable(old.upper.ptr.at(j)), old.upper.ptr.at(j.add(1)), variable(norm.like(0))];
  const take = (step: Expr, solved: Value): void => {
    args.upper.store(advance(next), solved.mul(scale));
    advance(growth, roughSize(solved).mul(norms.at(step)));
  };
  const applyOne = (step: Expr, span: Span): void => {
    const solved = column.at(step);
    column.store(step, 0);
    take(step, solved);
    applyColumn(old.panels, values, span, solved, column);
  };
  const applyRun = (step: Expr): void => {
    const panel = panelAt(old.panels, old.panelOf.at(step));
    const columns = [step.sub(panel.first), panel.width.min(j.sub(panel.first))] as const;
    applyPanel({ type, values, panel, columns, weights }, column, (k, solved) => take(panel.first.add(k), solved));
  };
  whileLoop(
    () => next.lt(end),
    () => {
      const step = old.upper.idx.at(next);
      const span = recordAt(old.spans, step);
      when(
        isShort(span),
        () => applyOne(step, span),
        () => applyRun(step),
      );
    },
  );

  const [pivot, { begin, end: last, shift }] = [column.at(j), recordAt(old.spans, j)];
  const [inverse, below] = [pivot.like(1).div(pivot), variable(roughSize(pivot))];
  column.store(j, 0);
  forRange(begin, last, (i) => {
    const row = old.panels.rows.at(i);
    const entry = column.at(row);
    column.store(row, 0);
    values.store(i.add(shift), entry.mul(inverse));
    advance(below, roughSize(entry));
  });
  norms.store(j, below.mul(roughSize(inverse)));
  args.pivots.store(j, pivot.mul(scale));

  const isWithin = (ratio: number): Expr => growth.add(below).le(norm.mul(ratio));
  const exponent = exponentOf(pivot.mul(scale));
  when(
    isWithin(HARMLESS_GROWTH)
      .not()
      .or(exponent.lt(suspectExponent(type)))
      .or(exponent.gt(mostExponent(type))),
    () => {
      const least = exponentOf(old.first.pivots.at(j)).sub(TRUSTED_HALVINGS).min(suspectExponent(type));
      when(isWithin(HARMLESS_GROWTH).not(), () => args.isRough.store(0, 1));
      found.raise('unstable', isWithin(epsilonOf(type) ** (THRESHOLDS.unstable - 1)).not());
      found.raise('pivot', exponent.lt(least).or(pivot.eq(0)), line);
      found.raise('notFinite', exponentOf(norm).gt(mostExponent(type)));
    },
  );
}

/** New values may spread a matching's scales, until they hide more doublings of error than refinement makes up for. */
function checkSpread(type: FactorType, { A, n, refinements, scales, found }: Bound): void {
  const most = mostExponent(type);
  const [leastRow, leastColumn, largest] = [variable(most), variable(most), variable(-most)];
  forRange(0, n, (i) => {
    leastRow.set(leastRow.min(exponentOf(scales.rows.at(i))));
    leastColumn.set(leastColumn.min(exponentOf(scales.columns.at(i))));
    forLine(A.rows, i, (q) => largest.set(largest.max(exponentOf(A.values.at(q)))));
  });
  const hidden = leastRow.add(leastColumn).add(largest).neg();
  found.raise('unstable', hidden.gt(refinements.mul(-Math.round(Math.log2(epsilonOf(type))))));
}

const refactorKernel = memo((type: FactorType) =>
  kernel('refactorColumns', parameters(type), (args) => {
    const weights = localArray(type, PANEL_WIDTH) as Memory<Value>;
    when(args.from.eq(0), () => start(type, args));
    forRange(args.from, args.to, (j) => refactorColumn(type, args, j, weights));
    when(args.to.eq(args.n).and(args.isMatched.ne(0)), () => checkSpread(type, args));
  }),
);

/** About the multiplications for each entry of the factors, which only guides the choice of a CPU tier. */
const EXPECTED_WORK = 32;

interface Target {
  readonly factors: ColumnFactors;
  readonly scales: Scales;
  /** Whether the first scales came of a matching, and the steps of refinement that rough factors will get. */
  readonly isMatched: boolean;
  readonly refinements: number;
}

/** Fills the values of `factors`, and `scales`, from A. They are of use only if the verdict in `found` has no fault. */
export function* refactorColumns(
  job: Job,
  A: TwoWayMatrix,
  { factors, scales, isMatched, refinements }: Target,
  found: Indices,
): Steps<void> {
  const { values, pivots, isRough, upper, stops, entries } = factors;
  const { type, length: n } = pivots;
  const [column, norms] = [job.alloc(type, n), job.alloc(realTypeOf(type), n)];
  let from = 0;
  for (const to of stops) {
    const args = {
      A,
      n,
      from,
      to,
      isMatched: Number(isMatched),
      refinements,
      old: factors,
      scales,
      values,
      upper: upper.values,
      pivots,
      isRough,
      column,
      norms,
      found,
    };
    job.run(refactorKernel(type), 1, args, EXPECTED_WORK * entries);
    if (to < n) yield* job.pause();
    from = to;
  }
}

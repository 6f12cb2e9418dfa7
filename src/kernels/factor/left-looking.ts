/**
 * Supernodal left-looking factorisation (Ng and Peyton, 1993): a panel starts as its part of A, takes the updates of
 * the finished panels that reach it, and is then eliminated. It gives L·D·Lᴴ, or L·U where Uᵀ has the pattern of L.
 */
import {
  bisect,
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  type Source,
  splat,
  struct,
  type Value,
  when,
  workerIndex,
} from '../../compiler/language.js';
import { prefetchList } from '../ordering/records.js';
import { exchangeBeyond, pivotGeneral, pivotHermitian, solveRows } from './panel-elimination.js';
import { updatePanel } from './panel-update.js';
import { type FactorType, forStrips, indices, LANES, panelAt, type Panel, panelLayout } from './panels.js';
import type { Rows } from './tiles.js';

/** What a task does to each of its panels: takes updates, factors the diagonal block, and solves for the rows below. */
export const GATHER = 1;
export const PIVOT = 2;
export const SOLVE = 4;

/** A task is five integers: a range of `sequence`, which lists panels; a range of places in each; and its steps. */
export const TASK_SIZE = 5;

/** The entries of A by rows and by columns. Entry `q` of the columns is `values[source[q]]`. */
export const bothWays = memo((type: FactorType) =>
  struct({
    rows: struct({ ptr: indices, idx: indices }),
    columns: struct({ ptr: indices, idx: indices, source: indices }),
    values: input(type),
  }),
);

const parameters = memo((type: FactorType) => ({
  A: bothWays(type),
  order: indices,
  position: indices,
  panels: panelLayout,
  updates: struct({ ptr: indices, source: indices, from: indices, to: indices }),
  schedule: struct({ tasks: indices, sequence: indices }),
  firstTask: int,
  n: int,
  /** Where Uᵀ starts in `values`. */
  upperBase: int,
  values: output(type),
  pivots: output(type),
  exchanges: output('i32'),
  /** Scratch: n integers for each thread. */
  places: output('i32'),
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

function plainRows({ values }: Bound, panel: Panel): Rows {
  return (j, k, lanes) => values.vectorAt(panel.at(j, k), lanes);
}

/** The columns of D·Lᴴ, as rows. */
function adjointRows({ values, pivots }: Bound, panel: Panel): Rows {
  return (j, k, lanes) =>
    values
      .vectorAt(panel.at(j, k), lanes)
      .conj()
      .mul(pivots.at(panel.first.add(k)).parts[0]);
}

/** Brings the places from `begin` up to `end` of panel `p` to their values before elimination. */
function gather(type: FactorType, hermitian: boolean, args: Bound, p: Expr, [begin, end]: readonly Expr[]): void {
  const { A, panels, updates, places, upperBase } = args;
  const [values, entries] = [args.values as Memory<Value>, A.values as Source<Value>];
  const lower = panelAt(panels, p);
  const scratch = workerIndex().mul(args.n);
  const placeOf = (row: Expr): Expr => places.at(scratch.add(row));
  forRange(begin, end, (i) => places.store(scratch.add(lower.row(i)), i));
  const [firstRow, lastRow] = [lower.row(begin), lower.row(end.sub(1))];

  const assemble = (base: Expr | number, { ptr, idx }: Bound['A']['rows'], entry: (q: Expr) => Value): void => {
    const panel = panelAt(panels, p, base);
    forRange(0, panel.width, (j) => {
      forStrips(panel.at(begin, j), panel.at(end, j), [LANES, 1], (at, lanes) =>
        values.store(at, splat<Value>(constant(type, 0), lanes)),
      );
      entries.prefetch(prefetchList({ ptr, idx }, args.order, panel.first.add(j), args.n));
      const line = args.order.at(panel.first.add(j));
      forRange(ptr.at(line), ptr.at(line.add(1)), (q) => {
        const row = args.position.at(idx.at(q));
        when(row.ge(firstRow).and(row.le(lastRow)), () => values.store(panel.at(placeOf(row), j), entry(q)));
      });
    });
  };
  if (hermitian) assemble(0, A.rows, (q) => entries.at(q).conj());
  else {
    assemble(0, A.columns, (q) => entries.at(A.columns.source.at(q)));
    assemble(upperBase, A.rows, (q) => entries.at(q));
  }

  forRange(updates.ptr.at(p), updates.ptr.at(p.add(1)), (u) => {
    const [from, to, s] = [updates.from.at(u), updates.to.at(u), updates.source.at(u)];
    const source = panelAt(panels, s);
    const rowBegin = bisect(from, begin.eq(0).select(from, source.height), (i) => source.row(i).ge(firstRow));
    const rowEnd = bisect(end.eq(lower.height).select(source.height, from), source.height, (i) =>
      source.row(i).gt(lastRow),
    );
    const updateHalf = (base: Expr | number, first: Expr, right: Rows): void => {
      const [target, left] = [panelAt(panels, p, base), panelAt(panels, s, base)];
      when(first.lt(rowEnd), () =>
        updatePanel(type, {
          values,
          target,
          placeOf,
          left,
          rows: [first, rowEnd],
          columns: [from, to],
          lowerOnly: hermitian,
          right,
        }),
      );
    };
    if (hermitian) {
      updateHalf(0, rowBegin, adjointRows(args, source));
      return;
    }
    // L's rows meet U's columns, and then the other way round, below the diagonal block.
    forRange(0, 2, (half) => {
      const other = panelAt(panels, s, upperBase.sub(upperBase.mul(half)));
      const first = half.eq(0).select(rowBegin, rowBegin.max(to));
      updateHalf(upperBase.mul(half), first, plainRows(args, other));
    });
  });
}

/** Finishes these places of panel `p`, which are below its diagonal block. */
function solveBelow(type: FactorType, hermitian: boolean, args: Bound, p: Expr, rows: readonly Expr[]): void {
  const { panels, upperBase, exchanges } = args;
  const values = args.values as Memory<Value>;
  const lower = panelAt(panels, p);
  const inverse = (j: Expr): Value => {
    const stored: Value = args.pivots.at(lower.first.add(j));
    const pivot = hermitian ? stored.parts[0] : stored;
    return pivot.like(1).div(pivot);
  };
  if (hermitian)
    return solveRows(type, { values, panel: lower, rows, weights: adjointRows(args, lower), scale: inverse });
  exchangeBeyond(values, { lower, upper: panelAt(panels, p, upperBase), exchanges }, rows);
  forRange(0, 2, (half) => {
    const [panel, other] = [half, half.xor(1)].map((which) => panelAt(panels, p, upperBase.mul(which)));
    const scale = (j: Expr): Value => half.eq(0).select(inverse(j), 1);
    solveRows(type, { values, panel, rows, weights: plainRows(args, other), scale });
  });
}

/** One item a task. The tasks of one launch must not depend on each other. */
export const factorPanels = memo((type: FactorType, hermitian: boolean) =>
  kernel(hermitian ? 'ldlPanels' : 'luPanels', parameters(type), (args, item) => {
    const { panels, schedule, exchanges } = args;
    const [values, pivots] = [args.values, args.pivots] as Memory<Value>[];
    const task = item.add(args.firstTask).mul(TASK_SIZE);
    const [from, to, begin, end, steps] = [0, 1, 2, 3, 4].map((field) => schedule.tasks.at(task.add(field)));
    forRange(from, to, (k) => {
      const p = schedule.sequence.at(k);
      const lower = panelAt(panels, p);
      const [below, last] = [begin.max(lower.width), end.min(lower.height)];
      when(steps.and(GATHER).ne(0), () => gather(type, hermitian, args, p, [begin, last]));
      when(steps.and(PIVOT).ne(0), () => {
        if (hermitian) pivotHermitian(type, values, pivots, lower);
        else pivotGeneral(type, values, pivots, { lower, upper: panelAt(panels, p, args.upperBase), exchanges });
      });
      when(steps.and(SOLVE).ne(0).and(below.lt(last)), () => solveBelow(type, hermitian, args, p, [below, last]));
    });
  }),
);

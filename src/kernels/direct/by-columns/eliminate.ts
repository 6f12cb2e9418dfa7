/**
 * LU with partial pivoting over whole columns, where the pattern is found on the way. Column j is a sparse triangular
 * solve with the columns before it (Gilbert and Peierls, 1988), by supernodes and on a pruned graph (Demmel,
 * Eisenstat, Gilbert, Li and Liu, 1999). L grows as panels, whose rows keep A's numbering, and U by columns.
 */
import {
  type BoundOf,
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  int,
  kernel,
  localArray,
  loop,
  memo,
  type Memory,
  output,
  scalar,
  struct,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { exchange, meritOf } from '../../dense/pivoting.js';
import { forStrips } from '../../dense/crew.js';
import { largestAlone } from '../../dense/team.js';
import type { FactorType } from '../../dense/trapezoid.js';
import { optional, storeRecord } from '../../ordering/records.js';
import { indices } from '../fronts.js';
import { reals, twoWayMatrix } from '../system.js';
import { applyPanel, type Panel, panelAt, PANEL_WIDTH, SPANS } from './panels.js';

/** The places in `progress`: how many columns and panels are finished, and whether a column had no pivot. */
export const PROGRESS = { columns: 0, panels: 1, singular: 2 } as const;

const integers = output('i32');

const parameters = memo((type: FactorType) => ({
  A: twoWayMatrix(type),
  scales: struct({ rows: reals(type), columns: reals(type) }),
  order: indices,
  /** The pivots' rows for the first so many columns of the order. */
  singletons: struct({ count: int, rows: indices }),
  n: int,
  /** The row that stands for each column's diagonal, and how many times its merit it counts for. */
  diagonal: optional,
  favour: scalar('f64'),
  progress: integers,
  /** The lengths of the buffers that grow. */
  room: struct({ rows: int, values: int, upper: int }),
  panels: struct({ first: integers, height: integers, rowStart: integers, rows: integers, offset: integers }),
  values: output(type),
  upper: struct({ ptr: integers, idx: integers, values: output(type) }),
  pivots: output(type),
  spans: SPANS,
  /** For each row, 1 + the column whose pivot it is, or 0. */
  pivotOf: integers,
  /** A panel's rows again, where those up to `edgeEnd` are enough to search. */
  edges: integers,
  /** Scratch of length n that starts as zeros and is kept between launches. */
  scratch: struct({
    column: output(type),
    edgeEnd: integers,
    panelOf: integers,
    rowSeen: integers,
    panelSeen: integers,
    firstHit: integers,
    cursor: integers,
    stack: integers,
    reached: integers,
    candidates: integers,
  }),
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

/** How many panels column j depends on, listed in `reached` last first, and how many rows could be its pivot. */
interface Reach {
  readonly panels: Expr;
  readonly candidates: Expr;
}

/** Scatters column j of A, and searches depth first from its entries. */
function search({ A, scales, order, panels, pivotOf, edges, scratch }: Bound, j: Expr): Reach {
  const { rowSeen, panelSeen, firstHit, cursor, stack } = scratch;
  const [depth, reached, candidates] = [variable(0), variable(0), variable(0)];
  const mark = j.add(1);
  const append = (list: Memory, size: typeof depth, value: Expr): void => {
    list.store(size, value);
    size.set(size.add(1));
  };
  const meetPivot = (k: Expr): void => {
    const p = scratch.panelOf.at(k);
    when(
      panelSeen.at(p).eq(mark),
      () => firstHit.update(p, (old) => old.min(k)),
      () => {
        const panel = panelAt(panels, p);
        panelSeen.store(p, mark);
        firstHit.store(p, k);
        cursor.store(p, panel.rowStart.add(panel.width));
        append(stack, depth, p);
      },
    );
  };
  const meet = (row: Expr): void =>
    when(rowSeen.at(row).ne(mark), () => {
      rowSeen.store(row, mark);
      const k = pivotOf.at(row).sub(1);
      when(
        k.lt(0),
        () => append(scratch.candidates, candidates, row),
        () => meetPivot(k),
      );
    });

  const line = order.at(j);
  forRange(A.columns.ptr.at(line), A.columns.ptr.at(line.add(1)), (q) => {
    const [row, entry]: [Expr, Value] = [A.columns.idx.at(q), A.values.at(A.columns.source.at(q))];
    scratch.column.store(row, entry.mul(scales.rows.at(row)).mul(scales.columns.at(line)));
    meet(row);
    loop(() => {
      breakIf(depth.eq(0));
      const [level, p] = [depth.get(), stack.at(depth.sub(1))];
      const [next, end] = [variable(cursor.at(p)), scratch.edgeEnd.at(p)];
      whileLoop(
        () => next.lt(end).and(depth.eq(level)),
        () => {
          meet(edges.at(next));
          next.set(next.add(1));
        },
      );
      cursor.store(p, next);
      when(depth.eq(level), () => {
        depth.set(level.sub(1));
        append(scratch.reached, reached, p);
      });
    });
  });
  return { panels: reached.get(), candidates: candidates.get() };
}

/** Solves with each reached panel in turn, which moves column j of U out of the scattered column. Returns its work. */
function solveColumn(type: FactorType, args: Bound, j: Expr, reach: Reach): Expr {
  const { upper, scratch } = args;
  const [values, column] = [args.values, scratch.column] as Memory<Value>[];
  const weights = localArray(type, PANEL_WIDTH) as Memory<Value>;
  const [size, work] = [variable(upper.ptr.at(j)), variable(reach.candidates)];
  forRange(0, reach.panels, (turn) => {
    const p = scratch.reached.at(reach.panels.sub(turn).sub(1));
    const panel = panelAt(args.panels, p);
    const { first, width, height } = panel;
    const hit = scratch.firstHit.at(p).sub(first);
    work.set(work.add(width.sub(hit).mul(height)));
    applyPanel({ type, values, panel, columns: [hit, width], weights }, column, (k, solved) => {
      upper.idx.store(size, first.add(k));
      upper.values.store(size, solved);
      size.set(size.add(1));
    });
  });
  upper.ptr.store(j.add(1), size);
  return work.get();
}

/** The panel that column j goes in: the last if their rows are the same, and otherwise a new one. */
function placeColumn({ panels, progress, edges, scratch }: Bound, j: Expr, reach: Reach): Expr {
  const count = progress.at(PROGRESS.panels);
  const continues = (): Expr => {
    const { width, height } = panelAt(panels, count.sub(1));
    const covers = scratch.panelSeen.at(count.sub(1)).eq(j.add(1));
    return covers.and(reach.candidates.eq(height.sub(width))).and(width.lt(PANEL_WIDTH));
  };
  when(choose(count.gt(0), continues, constant('bool', false)).not(), () => {
    const start = panels.rowStart.at(count);
    forRange(0, reach.candidates, (i) => {
      for (const list of [panels.rows, edges]) list.store(start.add(i), scratch.candidates.at(i));
    });
    panels.height.store(count, reach.candidates);
    panels.rowStart.store(count.add(1), start.add(reach.candidates));
    scratch.edgeEnd.store(count, start.add(reach.candidates));
    progress.store(PROGRESS.panels, count.add(1));
  });
  const p = progress.at(PROGRESS.panels).sub(1);
  panels.first.store(p.add(1), j.add(1));
  scratch.panelOf.store(j, p);
  return p;
}

/** A short row of A spreads little fill, so it counts for more: up to this many times its size. */
const SHORT_ROW_PREFERENCE = 5;

/** The place of the best pivot in a panel's last column, `k`. */
function bestPivot(args: Bound, panel: Panel, k: Expr): Expr {
  const { A, values, favour } = args;
  const line = args.order.at(panel.first.add(k));
  const diagonal = args.diagonal(line, line);
  return largestAlone(k, panel.height, (i) => {
    const row = panel.row(i);
    const length = A.rows.ptr.at(row.add(1)).sub(A.rows.ptr.at(row)).to('f64');
    const preference = length
      .like(2 * (SHORT_ROW_PREFERENCE - 1))
      .div(length.add(1))
      .add(1);
    return meritOf(values.at(panel.at(i, k)), row.eq(diagonal)).mul(
      row.eq(diagonal).select(preference.mul(favour), preference),
    );
  });
}

function choosePivot(args: Bound, panel: Panel, k: Expr): Expr {
  const [{ singletons }, step, chosen] = [args, panel.first.add(k), variable(k)];
  when(
    step.lt(singletons.count),
    () => forRange(k, panel.height, (i) => when(panel.row(i).eq(singletons.rows.at(step)), () => chosen.set(i))),
    () => chosen.set(bestPivot(args, panel, k)),
  );
  return chosen.get();
}

/** Moves the rest of the scattered column into panel `p`, and pivots. Returns the pivot's row. */
function pivotColumn(args: Bound, j: Expr, p: Expr): Expr {
  const { panels, edges } = args;
  const [values, column] = [args.values, args.scratch.column] as Memory<Value>[];
  const panel = panelAt(panels, p);
  const k = j.sub(panel.first);
  panels.offset.store(p.add(1), panel.at(0, panel.width));
  const [begin, end] = [k.add(1), panel.height].map((i) => panel.rowStart.add(i));
  storeRecord(args.spans, j, { begin, end, shift: panel.at(0, k).sub(panel.rowStart) });
  forRange(k, panel.height, (i) => {
    values.store(panel.at(i, k), column.at(panel.row(i)));
    column.store(panel.row(i), 0);
  });

  const chosen = choosePivot(args, panel, k);
  for (const list of [panels.rows, edges]) exchange(list, panel.rowStart.add(k), panel.rowStart.add(chosen));
  forRange(0, panel.width, (c) => exchange(values, panel.at(k, c), panel.at(chosen, c)));
  const pivot = values.at(panel.at(k, k));
  args.pivots.store(j, pivot);
  args.pivotOf.store(panel.row(k), j.add(1));
  when(pivot.eq(0), () => args.progress.store(PROGRESS.singular, 1));
  const inverse = pivot.like(1).div(pivot);
  forStrips(panel.at(k.add(1), k), panel.at(panel.height, k), [4, 1], (at, lanes) =>
    values.store(at, values.vectorAt(at, lanes).mul(inverse)),
  );
  return panel.row(k);
}

/**
 * A reached panel that holds the new pivot's row leads to the new column, which has all its rows that are not yet
 * pivots. So later searches can skip those (Eisenstat and Liu, 1992).
 */
function prune({ panels, pivotOf, edges, scratch }: Bound, reach: Reach, newest: Expr, pivotRow: Expr): void {
  forRange(0, reach.panels, (turn) => {
    const p = scratch.reached.at(turn);
    const panel = panelAt(panels, p);
    const [begin, end] = [panel.rowStart.add(panel.width), panel.rowStart.add(panel.height)];
    when(p.ne(newest).and(scratch.edgeEnd.at(p).eq(end)), () => {
      const holdsPivot = variable(constant('bool', false));
      forRange(begin, end, (e) => holdsPivot.set(holdsPivot.or(edges.at(e).eq(pivotRow))));
      when(holdsPivot, () => {
        const kept = variable(begin);
        forRange(begin, end, (e) => {
          edges.store(kept, edges.at(e));
          kept.set(kept.add(pivotOf.at(edges.at(e)).min(1)));
        });
        scratch.edgeEnd.store(p, kept);
      });
    });
  });
}

/** Multiplications in one launch, a few hundredths of a second: it can be cancelled between two. */
const WORK_A_LAUNCH = 2 ** 27;

/**
 * One item, which carries on from `progress` until it ends, finds no pivot, has done a launch's work, or has less than
 * n room in some buffer.
 */
export const pivotingLu = memo((type: FactorType) =>
  kernel('pivotingLu', parameters(type), (args) => {
    const { n, progress, panels, room } = args;
    const budget = variable(WORK_A_LAUNCH);
    loop(() => {
      const [j, count] = [progress.at(PROGRESS.columns), progress.at(PROGRESS.panels)];
      const spare = room.rows
        .sub(panels.rowStart.at(count))
        .min(room.values.sub(panels.offset.at(count)))
        .min(room.upper.sub(args.upper.ptr.at(j)));
      breakIf(j.eq(n).or(spare.lt(n)).or(budget.lt(0)));

      const reach = search(args, j);
      when(reach.candidates.eq(0), () => progress.store(PROGRESS.singular, 1));
      breakIf(reach.candidates.eq(0));
      budget.set(budget.sub(solveColumn(type, args, j, reach)));
      const p = placeColumn(args, j, reach);
      const pivotRow = pivotColumn(args, j, p);
      breakIf(progress.at(PROGRESS.singular).ne(0));
      prune(args, reach, p, pivotRow);
      progress.store(PROGRESS.columns, j.add(1));
    });
  }),
);

/** Solving with factors that were found by columns. An item is one group of right-hand sides. */
import {
  type BoundOf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  struct,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Job } from '../../../runtime/job.js';
import { Unknowns } from '../../dense/substitution.js';
import { forStrips } from '../../dense/crew.js';
import type { FactorType } from '../../dense/trapezoid.js';
import { advance, forBackwards, recordAt } from '../../ordering/records.js';
import { indices } from '../fronts.js';
import type { SweepScratch } from '../sweeps.js';
import { forLine } from '../system.js';
import type { ColumnFactors } from './factors.js';
import { applyColumn, isShort, type Panel, panelAt, panelLayout, SPANS } from './panels.js';

export const factorsParam = memo((type: FactorType) =>
  struct({
    panels: panelLayout,
    panelCount: int,
    panelOf: indices,
    spans: SPANS,
    values: input(type),
    pivots: input(type),
    upper: struct({ ptr: indices, idx: indices, values: input(type) }),
  }),
);

type Bound = BoundOf<{ factors: ReturnType<typeof factorsParam> }>['factors'];

/** Columns of a panel taken at once, which saves loads of the unknowns. */
const COLUMN_STRIPS = [4, 1];

export function solvePlain({ panels, panelOf, spans, values, pivots, upper }: Bound, n: Expr, y: Unknowns): void {
  const step = variable(0);
  const applyRest = (panel: Panel): void => {
    forStrips(step.sub(panel.first), panel.width, COLUMN_STRIPS, (k, size) => {
      const solved: Value[] = [];
      const reduce = (i: Expr): Value => {
        const row = panel.row(i);
        const rest = solved.reduce((sum, known, c) => sum.sub(known.mul(values.at(panel.at(i, k.add(c))))), y.at(row));
        y.store(row, rest);
        return rest;
      };
      for (const c of sequence(size)) solved.push(reduce(k.add(c)));
      forRange(k.add(size), panel.height, reduce);
    });
    step.set(panel.first.add(panel.width));
  };
  whileLoop(
    () => step.lt(n),
    () => {
      const span = recordAt(spans, step);
      when(
        isShort(span),
        () => applyColumn(panels, values, span, y.at(advance(step)), y),
        () => applyRest(panelAt(panels, panelOf.at(step))),
      );
    },
  );
  forBackwards(n, (j) => {
    const solved = y.at(j).div(pivots.at(j));
    y.store(j, solved);
    forLine(upper, j, (q) => y.store(upper.idx.at(q), y.at(upper.idx.at(q)).sub(solved.mul(upper.values.at(q)))));
  });
}

function solveTransposed({ panels, panelCount, values, pivots, upper }: Bound, n: Expr, y: Unknowns): void {
  forRange(0, n, (j) => {
    const rest = variable(y.at(j));
    forLine(upper, j, (q) => rest.set(rest.sub(y.at(upper.idx.at(q)).mul(upper.values.at(q)))));
    y.store(j, rest.div(pivots.at(j)));
  });
  forBackwards(panelCount, (p) => {
    const panel = panelAt(panels, p);
    forBackwards(panel.width, (k) => {
      const rest = variable(y.at(panel.row(k)));
      forRange(k.add(1), panel.height, (i) => rest.set(rest.sub(y.at(panel.row(i)).mul(values.at(panel.at(i, k))))));
      y.store(panel.row(k), rest);
    });
  });
}

const sweepKernel = memo((type: FactorType, lanes: number, transposed: boolean) =>
  kernel(
    'sweepColumns',
    { factors: factorsParam(type), n: int, unknowns: output(type) },
    ({ factors, n, unknowns }, group) =>
      (transposed ? solveTransposed : solvePlain)(
        factors,
        n,
        new Unknowns(unknowns as Memory<Value>, group.mul(n), lanes),
      ),
  ),
);

/** unknowns = (L·U)⁻¹·unknowns, or with `transposed` (L·U)⁻ᵀ·unknowns. */
export function sweepColumns(job: Job, factors: ColumnFactors, workspace: SweepScratch, transposed: boolean): void {
  const { unknowns, groups, lanes, rows: n } = workspace;
  job.run(
    sweepKernel(unknowns.type, lanes, transposed),
    groups,
    { factors, n, unknowns },
    2 * factors.entries * groups * lanes,
  );
}

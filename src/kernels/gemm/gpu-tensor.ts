/**
 * C = A·B in f16 on tensor cores, summed in f32. Slices of A and B, 64 deep, pass through a ring of stages in shared
 * memory: some are on their way in while an earlier one is multiplied.
 */
import {
  constant,
  type Expr,
  forRange,
  groupKernel,
  memo,
  pack,
  PANEL,
  PANEL_RUN,
  PANEL_SIDE,
  PanelStore,
  TEAM,
  TeamSums,
  variable,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { countTiles, type Form, formOf, hasAlignedResult, occupies, type Problem } from './problem.js';
import { type FactorView, products } from './product.js';
import type { Method } from './split.js';

interface TensorTiling {
  /** A workgroup's tile of C. Its teams share the rows. */
  readonly rows: number;
  readonly columns: number;
  readonly teams: number;
  readonly stages: number;
  /** Products that may still be running when the next starts. Each holds a stage. */
  readonly overlap: number;
}

/** The large tile reads least for its arithmetic. The small one fits any card, and spreads a small product wider. */
const LARGE: TensorTiling = { rows: 128, columns: 256, teams: 2, stages: 4, overlap: 1 };
const SMALL: TensorTiling = { rows: 128, columns: 128, teams: 1, stages: 3, overlap: 0 };

/** Rows of tiles that are scheduled together. */
const BAND = 8;

const RUNS_A_LINE = PANEL_SIDE / PANEL_RUN;

const panelsOf = ({ rows, columns, stages }: TensorTiling): number => (stages * (rows + columns)) / PANEL_SIDE;

const tensorProduct = memo((form: Form, tiling: TensorTiling, aligned: boolean) => {
  const { rows, columns, teams, stages, overlap } = tiling;
  return groupKernel('tensorProduct', teams * TEAM, { problem: products(form) }, ({ problem }, group) => {
    const { product, top, left } = problem.tile(group.index, rows, columns, BAND);
    const { thread } = group;
    const store = new PanelStore(panelsOf(tiling));
    const sums = new TeamSums(rows / teams, columns);
    const teamTop = thread.div(TEAM).mul(rows / teams);
    const panelsIn = (stage: Expr): Expr[] =>
      [0, rows / PANEL_SIDE].map((k) => stage.mul(panelsOf(tiling) / stages).add(k));

    function copyFactor(factor: FactorView, corner: Expr, extent: number, from: Expr, firstPanel: Expr): void {
      const [ownLine, run] = [thread.shr(Math.log2(RUNS_A_LINE)), thread.and(RUNS_A_LINE - 1)];
      const [outer, p] = factor.orient([ownLine, run.mul(PANEL_RUN)]);
      for (let line = 0; line < extent; line += group.size / RUNS_A_LINE) {
        const [down, deeper] = factor.orient([line % PANEL_SIDE, 0]);
        const place = [corner.add(outer).add(line - (line % PANEL_SIDE) + down), from.add(p).add(deeper)] as const;
        const target = firstPanel.mul(PANEL_SIDE).add(ownLine).add(line);
        store.startCopy(target, run, factor.source, factor.indexOf(...place), factor.contains(...place));
      }
    }

    function copySlice(from: Expr, stage: Expr): void {
      const [a, b] = panelsIn(stage);
      copyFactor(product.a, top, rows, from, a);
      copyFactor(product.b, left, columns, from, b);
      store.commitCopies();
    }

    const ahead = stages - 1 - overlap;
    for (const slice of sequence(ahead)) copySlice(constant('i32', slice * PANEL_SIDE), constant('i32', slice));
    const [current, incoming] = [variable(0), variable(ahead)];
    const multiplySlice = (from: Expr): void => {
      store.awaitCopies(ahead - 1);
      group.barrier();
      const [a, b] = panelsIn(current);
      sums.startProduct(
        store,
        { first: a.add(teamTop.div(PANEL_SIDE)), linesAlongDepth: product.a.linesAlongDepth },
        { first: b, linesAlongDepth: product.b.linesAlongDepth },
      );
      copySlice(from.add(ahead * PANEL_SIDE), incoming);
      sums.awaitProducts(overlap);
      for (const stage of [current, incoming]) stage.set(stage.eq(stages - 1).select(0, stage.add(1)));
    };
    forRange(0, product.depth, multiplySlice, PANEL_SIDE);
    sums.awaitProducts(0);
    store.awaitCopies(0);

    sums.forEachPair(thread, (row, column, pair) =>
      product.store(top.add(teamTop).add(row), left.add(column), pack(pair), aligned),
    );
  });
});

/** For a problem with aligned lines. */
export function gpuTensorMethod(problem: Problem, { groupBytes, workers }: Capabilities): Method {
  const suitsLarge = problem.n > SMALL.columns && occupies(problem, LARGE.rows, LARGE.columns, workers);
  const tiling = suitsLarge && 2 * PANEL * panelsOf(LARGE) <= groupBytes ? LARGE : SMALL;
  const groups = (whole: Problem): number => countTiles(whole, tiling.rows, tiling.columns);
  return {
    tasks: groups(problem),
    enoughTasks: workers,
    shortestSpan: 1024,
    run: (job, whole) =>
      job.run(tensorProduct(formOf(whole), tiling, hasAlignedResult(whole, 2)), groups(whole), { problem: whole }),
  };
}

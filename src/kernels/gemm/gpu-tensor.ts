/** C = A·B in f16 on tensor cores, summed in f32. */
import {
  type Expr,
  groupKernel,
  memo,
  pack,
  PANEL,
  PANEL_RUN,
  PANEL_SIDE,
  PanelStore,
  TEAM,
  TeamSums,
  unpack,
  type Workgroup,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { countTiles, type GemmForm, formOf, hasAlignedResult, occupies, type GemmProblem } from './problem.js';
import { type FactorView, products, type GemmRun } from './product.js';
import { forSlices, type Ring } from './ring.js';
import type { GemmMethod } from './split.js';

interface TensorTiling extends Required<Ring> {
  /** A workgroup's tile of C. Its teams share the rows. */
  readonly rows: number;
  readonly columns: number;
  readonly teams: number;
  readonly residents: number;
}

/** The large tile reads least for its arithmetic. The small one fits any card, and spreads a small product wider. */
const LARGE: TensorTiling = {
  rows: 128,
  columns: 256,
  teams: 2,
  residents: 1,
  depth: PANEL_SIDE,
  stages: 4,
  overlap: 1,
};
const SMALL: TensorTiling = {
  rows: 128,
  columns: 128,
  teams: 1,
  residents: 2,
  depth: PANEL_SIDE,
  stages: 3,
  overlap: 0,
};

/** Rows of tiles that are scheduled together. */
const BAND = 8;

const RUNS_A_LINE = PANEL_SIDE / PANEL_RUN;

const panelsOf = ({ rows, columns, stages }: TensorTiling): number => (stages * (rows + columns)) / PANEL_SIDE;

/** C's rows are aligned for runs of `width`. */
const tensorProduct = memo((form: GemmForm, tiling: TensorTiling, width: number) => {
  const { rows, columns, teams, stages, overlap, residents } = tiling;
  return groupKernel(
    'tensorProduct',
    { size: teams * TEAM, residents },
    { problem: products(form) },
    ({ problem }, group) => {
      // The assembler learns from a shuffle that a subgroup shares a value, and keeps it where products can name it at once.
      const uniform = (value: Expr): Expr => group.shuffle('index', value, 0);
      const { product, top, left } = problem.tile(group.index, rows, columns, BAND);
      const { thread } = group;
      const store = new PanelStore(panelsOf(tiling));
      const sums = new TeamSums(rows / teams, columns);
      const teamTop = uniform(thread.div(TEAM)).mul(rows / teams);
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

      function copy(from: Expr, stage: Expr): void {
        const [a, b] = panelsIn(stage);
        copyFactor(product.a, top, rows, from, a);
        copyFactor(product.b, left, columns, from, b);
      }

      forSlices(group, product.depth, tiling, copy, (stage, refill) => {
        const [a, b] = panelsIn(stage);
        sums.startProduct(
          store,
          { first: a.add(teamTop.div(PANEL_SIDE)), linesAlongDepth: product.a.linesAlongDepth },
          { first: b, linesAlongDepth: product.b.linesAlongDepth },
        );
        refill();
        sums.awaitProducts(overlap);
      });
      sums.awaitProducts(0);

      product.storeRuns(runsOf(group, sums, [top.add(teamTop), left], width), width > 1);
    },
  );
});

/** A thread's share of its team's sums, which start at `top` and `left`, in runs of `width` or at least two. */
export function runsOf(group: Workgroup, sums: TeamSums, [top, left]: readonly Expr[], width: number): GemmRun[] {
  let runs: GemmRun[] = sums.mapPairs(group.thread, (i, j, pair) => ({
    row: top.add(i),
    column: left.add(j),
    sums: pack(pair),
  }));
  for (let length = 2; length < width; length *= 2) runs = joinRuns(group, runs, length / 2);
  return runs;
}

/**
 * Half as many runs, twice as long, so that stores fill whole sectors of memory. Threads `distance` apart hold
 * neighbouring runs, and a thread's runs lie in two rows by turns. Of each two in a row, it completes one, and gives the
 * other away.
 */
function joinRuns(group: Workgroup, runs: readonly GemmRun[], distance: number): GemmRun[] {
  const isRight = group.thread.and(distance).ne(0);
  return sequence(runs.length / 2).map((k) => {
    const [first, second] = [0, 2].map((step) => runs[2 * k - (k % 2) + step]);
    const given = unpack(isRight.select(first.sums, second.sums));
    const taken = pack(given.map((sum) => group.shuffle('xor', sum, distance)));
    return {
      row: first.row,
      column: isRight.select(second.column.sub(taken.lanes), first.column),
      sums: pack([isRight.select(taken, first.sums), isRight.select(second.sums, taken)].flatMap(unpack)),
    };
  });
}

/** For a problem with aligned lines. */
export function gpuTensorMethod(problem: GemmProblem, { groupBytes, workers }: Capabilities): GemmMethod {
  const suitsLarge = problem.n > SMALL.columns && occupies(problem, LARGE.rows, LARGE.columns, workers);
  const tiling = suitsLarge && 2 * PANEL * panelsOf(LARGE) <= groupBytes ? LARGE : SMALL;
  const groups = (whole: GemmProblem): number => countTiles(whole, tiling.rows, tiling.columns);
  return {
    tasks: groups(problem),
    enoughTasks: workers,
    shortestSpan: 1024,
    run(job, whole) {
      const width = [PANEL_RUN, 2].find((length) => hasAlignedResult(whole, length)) ?? 1;
      job.run(tensorProduct(formOf(whole), tiling, width), groups(whole), { problem: whole });
    },
  };
}

/**
 * C = A·B in f16 on tensor cores, summed in f32. Slices of A and B, 64 deep, pass through a ring of stages in shared
 * memory: some are on their way in while an earlier one is multiplied.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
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
import type { Job } from '../../runtime/job.js';
import { countTiles, type Factor, type Form, formOf, hasAlignedResult, occupies, type Problem } from './problem.js';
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

const padLines = kernel(
  'padLines',
  { source: input('f16'), out: output('f16'), length: int, runs: int },
  ({ source, out, length, runs }, item) => {
    const [start, along] = [item.div(runs).mul(length), item.rem(runs).mul(PANEL_RUN)];
    const run = sequence(PANEL_RUN).map((k) =>
      choose(along.add(k).lt(length), () => source.at(start.add(along).add(k)), constant('f16', 0)),
    );
    out.store(item.mul(PANEL_RUN), pack(run), { aligned: true });
  },
);

/** The same problem, with every line of its factors starting on a whole run and ending in zeros. */
export function withAlignedLines(job: Job, problem: Problem): Problem {
  function aligned(factor: Factor, extent: number): [Factor, (step: number) => number] {
    const length = factor.linesAlongDepth ? problem.k : extent;
    if (length % PANEL_RUN === 0) return [factor, (step) => step];
    const runs = Math.ceil(length / PANEL_RUN);
    const stretch = (step: number): number => (step / length) * runs * PANEL_RUN;
    const out = job.alloc('f16', stretch(factor.buffer.length));
    job.run(padLines, out.length / PANEL_RUN, { source: factor.buffer, out, length, runs });
    return [{ ...factor, buffer: out, stride: stretch(factor.stride) }, stretch];
  }
  const [[a, inA], [b, inB]] = [aligned(problem.a, problem.m), aligned(problem.b as Factor, problem.n)];
  return { ...problem, a, b, batch: problem.batch.map((axis) => ({ ...axis, a: inA(axis.a), b: inB(axis.b) })) };
}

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

/** C = A·B in f64 on tensor cores. Each subgroup keeps a block of the workgroup's tile of C in its registers. */
import {
  type Expr,
  groupKernel,
  type Memory,
  memo,
  startCopy,
  SUBGROUP,
  type Workgroup,
} from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';
import { fragmentSums, type TileSlice } from './gpu-tile.js';
import {
  countTiles,
  type GemmForm,
  formOf,
  hasAlignedFactors,
  hasAlignedResult,
  occupies,
  type GemmProblem,
} from './problem.js';
import { type FactorView, products } from './product.js';
import { forSlices, type Ring } from './ring.js';
import type { GemmMethod } from './split.js';

interface Tiling extends Ring {
  /** A workgroup's tile of C, and the subgroups down it and across it. */
  readonly rows: number;
  readonly columns: number;
  readonly down: number;
  readonly across: number;
}

/** Larger tiles read less for their arithmetic, and smaller ones spread wider. All fit in 99 KiB, as any such card has. */
const TILINGS: readonly Tiling[] = [
  { rows: 128, columns: 64, down: 4, across: 2, depth: 16, stages: 3 },
  { rows: 64, columns: 64, down: 2, across: 4, depth: 16, stages: 4 },
  { rows: 64, columns: 32, down: 2, across: 2, depth: 16, stages: 4 },
  { rows: 32, columns: 32, down: 2, across: 2, depth: 32, stages: 3 },
];

/** Workgroups a multiprocessor: one multiplies while the other starts, stores, or waits at a barrier. */
const RESIDENTS = 2;

/** The shortest part of a sum that is worth a workgroup, and one so long that splitting costs less than a smaller tile. */
const [SHORTEST_SPAN, LONG_SPAN] = [256, 2048];

/** Spare elements after each line, which put the 4 × 4 that half a subgroup reads of a fragment on different banks. */
const PADDING = 4;

/** Rows of tiles that are scheduled together. */
const BAND = 8;

/** One factor's slices in shared memory. Their lines lie as they do in its buffer. */
class Stages {
  private readonly memory: Memory;
  private readonly lines: number;
  private readonly pitch: number;

  constructor(
    private readonly group: Workgroup,
    private readonly factor: FactorView,
    private readonly corner: Expr,
    extent: number,
    { depth, stages }: Ring,
  ) {
    const [lines, length] = factor.orient([extent, depth]);
    [this.lines, this.pitch] = [lines, length + PADDING];
    this.memory = group.shared('f64', stages * lines * this.pitch);
  }

  /** Starts to copy the slice at depth `from`, `width` elements at a time. */
  copy(from: Expr, stage: Expr, width: number): void {
    const { group, factor, lines, pitch } = this;
    const runs = (pitch - PADDING) / width;
    const own = factor.orient([group.thread.shr(Math.log2(runs)), group.thread.and(runs - 1).mul(width)]);
    const [outer, p] = [this.corner.add(own[0]), from.add(own[1])];
    const first = this.placeOf(stage, own);
    for (let line = 0; line < lines; line += group.size / runs) {
      const [further, deeper] = factor.orient([line, 0]);
      const place = [outer.add(further), p.add(deeper)] as const;
      const [source, target] = [factor.indexOf(...place), first.add(line * pitch)];
      startCopy(factor.source, source, this.memory, target, width, factor.contains(...place));
    }
  }

  slice(stage: Expr): TileSlice {
    return (place) => {
      const first = this.placeOf(stage, place);
      return (outer, depth) => {
        const [line, along] = this.factor.orient([outer, depth]);
        return this.memory.at(first.add(line * this.pitch + along));
      };
    };
  }

  private placeOf(stage: Expr, place: readonly [Expr, Expr]): Expr {
    const [line, along] = this.factor.orient(place);
    return stage.mul(this.lines).add(line).mul(this.pitch).add(along);
  }
}

const fragmentProduct = memo((form: GemmForm, tiling: Tiling, aligned: boolean) => {
  const { rows, columns, down, across, depth } = tiling;
  const shape = { size: down * across * SUBGROUP, residents: RESIDENTS };
  return groupKernel('fragmentProduct', shape, { problem: products(form) }, ({ problem }, group) => {
    const { product, top, left } = problem.tile(group.index, rows, columns, BAND);
    const a = new Stages(group, product.a, top, rows, tiling);
    const b = new Stages(group, product.b, left, columns, tiling);
    const sums = fragmentSums(group, rows, columns, down);
    const copy = (from: Expr, stage: Expr): void => [a, b].forEach((each) => each.copy(from, stage, aligned ? 2 : 1));
    forSlices(group, product.depth, tiling, copy, (stage, refill) => {
      const add = sums.over(a.slice(stage), b.slice(stage));
      add(0);
      refill();
      for (let p = sums.step; p < depth; p += sums.step) add(p);
    });
    product.storeRuns(sums.runs(top, left), aligned);
  });
});

export function gpuFragmentMethod(problem: GemmProblem, { workers }: Capabilities): GemmMethod {
  const parts = Math.max(1, Math.floor(problem.k / LONG_SPAN));
  const suits = ({ rows, columns }: Tiling): boolean =>
    2 * problem.m > rows && 2 * problem.n > columns && occupies(problem, rows, columns, (RESIDENTS * workers) / parts);
  const tiling = TILINGS.find(suits) ?? TILINGS[TILINGS.length - 1];
  const groups = (whole: GemmProblem): number => countTiles(whole, tiling.rows, tiling.columns);
  return {
    tasks: groups(problem),
    enoughTasks: Math.max(RESIDENTS, 128 / tiling.rows) * workers,
    shortestSpan: SHORTEST_SPAN,
    run(job, whole) {
      const aligned = hasAlignedFactors(whole, 2) && hasAlignedResult(whole, 2);
      job.run(fragmentProduct(formOf(whole), tiling, aligned), groups(whole), { problem: whole });
    },
  };
}

/**
 * C = A·B on any GPU. A workgroup of 16 × 16 threads keeps a square tile of C in registers, and walks down the depth a
 * slice at a time. While it multiplies one slice out of shared memory, the next is on its way from the buffers.
 */
import {
  type Expr,
  forRange,
  groupKernel,
  type Memory,
  memo,
  pack,
  unpack,
  type Value,
  variable,
  type Workgroup,
} from '../../compiler/language.js';
import { bytesOf, isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import {
  countTiles,
  type Form,
  formOf,
  hasAlignedFactors,
  hasAlignedResult,
  occupies,
  type Problem,
} from './problem.js';
import { type FactorView, paddedAt, type Product, products } from './product.js';
import type { Method } from './split.js';

const GRID = 16;
const THREADS = GRID * GRID;

/** Elements that a thread moves at once, where alignment allows. */
const WIDTH = 4;

/** Rows of tiles that are scheduled together. */
const BAND = 8;

/**
 * A slice's depth, and the spare elements that keep a transposing store off one bank. The first is used that fits in
 * shared memory and takes one fetch a thread.
 */
const SLICES = [
  { depth: 16, padding: 4 },
  { depth: 8, padding: 4 },
  { depth: 8, padding: 0 },
] as const;

interface Tiling {
  readonly side: number;
  readonly depth: number;
  readonly padding: number;
  readonly aligned: boolean;
}

/** Two slices of one factor in shared memory, each stored with its outer axis contiguous. */
class Slices {
  private readonly memory: Memory<Value>;
  private readonly pitch: number;
  private readonly width: number;
  /** The (outer, depth) places in a slice of the runs that this thread fetches. */
  private readonly runs: (readonly [Expr, Expr])[];

  constructor(
    group: Workgroup,
    private readonly product: Product,
    private readonly factor: FactorView,
    private readonly corner: Expr,
    private readonly tiling: Tiling,
  ) {
    const { side, depth, padding } = tiling;
    this.pitch = side + padding;
    this.memory = group.shared(product.form.sumType, 2 * depth * this.pitch);
    this.width = Math.min(WIDTH, (side * depth) / THREADS);
    const runsALine = factor.orient([side, depth])[1] / this.width;
    const [line, run] = [group.thread.shr(Math.log2(runsALine)), group.thread.and(runsALine - 1)];
    this.runs = sequence((side * depth) / THREADS / this.width).map((turn) =>
      factor.orient([line.add((turn * THREADS) / runsALine), run.mul(this.width)]),
    );
  }

  /** Starts to read the slice at depth `from`. The function returned puts it in one of the two halves. */
  fetch(from: Expr): (half: Expr) => void {
    const { factor, memory, pitch } = this;
    const zero = this.product.zero(this.width);
    const values = this.runs.map(([outer, p]) =>
      paddedAt(factor, zero, [this.corner.add(outer), from.add(p)], this.tiling.aligned),
    );
    return (half) =>
      this.runs.forEach(([outer, p], turn) => {
        const place = this.startOf(half).add(p.mul(pitch)).add(outer);
        if (!factor.linesAlongDepth) memory.store(place, values[turn], { aligned: true });
        else unpack(values[turn]).forEach((value, lane) => memory.store(place.add(lane * pitch), value));
      });
  }

  read(half: Expr, outer: Expr, p: number, lanes: number): Value[] {
    const place = this.startOf(half)
      .add(outer)
      .add(p * this.pitch);
    return unpack(this.memory.vectorAt(place, lanes, { aligned: true }));
  }

  private startOf(half: Expr): Expr {
    return half.mul(this.tiling.depth * this.pitch);
  }
}

/** The largest tile of 32-bit sums just fits twice in a multiprocessor's registers, if the assembler is told to try. */
function shapeOf({ sumType }: Form, side: number): number | { size: number; residents: number } {
  return side === 128 && bytesOf(sumType) === 4 ? { size: THREADS, residents: 2 } : THREADS;
}

const tiledProduct = memo((form: Form, side: number, slice: (typeof SLICES)[number], aligned: boolean) =>
  groupKernel('tiledProduct', shapeOf(form, side), { problem: products(form) }, ({ problem }, group) => {
    const { product, top, left } = problem.tile(group.index, side, side, BAND);
    const tiling = { side, aligned, ...slice };
    const a = new Slices(group, product, product.a, top, tiling);
    const b = new Slices(group, product, product.b, left, tiling);

    // A warp covers 4 × 8 of the grid, and a thread's elements come in runs of 16 bytes, a grid's width apart. So a
    // warp's read of either factor is one pass over the banks.
    const { thread } = group;
    const [down, across] = [thread.shr(3).and(3).add(thread.shr(6).shl(2)), thread.and(7).add(thread.and(32).shr(2))];
    const owned = side / GRID;
    const lanes = Math.min(owned, 16 / bytesOf(form.sumType));
    const runsOf = (seat: Expr): Expr[] => sequence(owned / lanes).map((run) => seat.add(run * GRID).mul(lanes));
    const [rowRuns, columnRuns] = [runsOf(down), runsOf(across)];
    const sums = sequence(owned).map(() => sequence(owned).map(() => variable(product.zero())));

    const half = variable(0);
    for (const put of [a.fetch(half), b.fetch(half)]) put(half);
    const multiplySlice = (from: Expr): void => {
      group.barrier();
      const puts = [a, b].map((slices) => slices.fetch(from.add(slice.depth)));
      for (const p of sequence(slice.depth)) {
        const column = rowRuns.flatMap((run) => a.read(half, run, p, lanes));
        const row = columnRuns.flatMap((run) => b.read(half, run, p, lanes));
        // Down one column and up the next, so that each step shares an operand with the last, and needs one fetch less.
        for (const j of sequence(owned)) {
          for (const i of j % 2 ? sequence(owned).reverse() : sequence(owned))
            sums[i][j].set(column[i].mulAdd(row[j], sums[i][j]));
        }
      }
      half.set(half.xor(1));
      for (const put of puts) put(half);
    };
    forRange(0, product.depth, multiplySlice, slice.depth);

    sums.forEach((line, i) => {
      const row = top.add(rowRuns[Math.floor(i / lanes)]).add(i % lanes);
      const runs = columnRuns.map((run, j) => ({
        row,
        column: left.add(run),
        sums: pack<Value>(line.slice(j * lanes, (j + 1) * lanes)),
      }));
      product.storeRuns(runs, aligned);
    });
  }),
);

export function gpuTiledMethod(problem: Problem, { groupBytes, workers }: Capabilities): Method {
  const { sumType } = formOf(problem);
  const sliceFor = (side: number): (typeof SLICES)[number] | undefined =>
    SLICES.find(
      ({ depth, padding }) =>
        side * depth <= THREADS * WIDTH && 4 * depth * (side + padding) * bytesOf(sumType) <= groupBytes,
    );
  const narrowest = Math.min(problem.m, problem.n);
  const isLarge = narrowest > 64 && !isComplex(sumType) && occupies(problem, 128, 128, workers);
  const side = isLarge && sliceFor(128) ? 128 : narrowest > 32 ? 64 : 32;
  const slice = sliceFor(side) ?? SLICES[SLICES.length - 1];
  return {
    tasks: countTiles(problem, side, side),
    enoughTasks: (2 * workers * 128) / side,
    shortestSpan: 256,
    longestSpan: 1024,
    run(job, whole) {
      const aligned = hasAlignedFactors(whole, WIDTH) && hasAlignedResult(whole, WIDTH);
      job.run(tiledProduct(formOf(whole), side, slice, aligned), countTiles(whole, side, side), { problem: whole });
    },
  };
}

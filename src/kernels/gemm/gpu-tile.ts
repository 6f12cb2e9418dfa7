/** The heart of every blocked product on a GPU: a tile of sums in a workgroup's registers, fed through shared memory. */
import {
  constant,
  type Expr,
  forRange,
  FRAGMENT,
  type Memory,
  pack,
  SUBGROUP,
  SubgroupSums,
  unpack,
  type Value,
  variable,
  type Workgroup,
} from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { SumType } from './problem.js';
import type { GemmRun } from './product.js';

/** A slice of one factor in shared memory. Given an (outer, depth) place, it reads at constant distances from there. */
export type TileSlice = (place: readonly [Expr, Expr]) => (outer: number, depth: number, lanes?: number) => Value;

/** A tile of sums, which starts at zero, spread over a workgroup's threads. */
export interface TileSums {
  readonly type: SumType;
  readonly rows: number;
  readonly columns: number;
  /** The depth that `add` takes at once. */
  readonly step: number;
  /** Returns a function that adds the product of one step of two slices, from depth p on. */
  over(a: TileSlice, b: TileSlice): (p: number) => void;
  /** This thread's sums, for a tile whose corner is (top, left). */
  runs(top: Expr, left: Expr): GemmRun[];
}

/** For any type and GPU. The threads, 64 or 256, make a square grid. It reads vectors along a slice's outer axis. */
export function threadSums({ thread, size }: Workgroup, type: SumType, side: number): TileSums {
  // A subgroup covers 4 × 8 of the grid, and a thread's elements come in runs of 16 bytes, a grid's width apart. So a
  // subgroup's read of either factor is one pass over the banks.
  const grid = Math.sqrt(size);
  const owned = side / grid;
  const lanes = Math.min(owned, 16 / bytesOf(type));
  const down = thread
    .shr(3)
    .and(3)
    .add(thread.shr(Math.log2(4 * grid)).shl(2))
    .mul(lanes);
  const across = thread
    .and(7)
    .add(thread.shr(2).and(grid - 8))
    .mul(lanes);
  const starts = sequence(owned / lanes).map((run) => run * grid * lanes);
  const sums = sequence(owned).map(() => sequence(owned).map(() => variable<Value>(constant(type, 0))));
  return {
    type,
    rows: side,
    columns: side,
    step: 1,
    over(a, b) {
      const readers = [a([down, down.like(0)]), b([across, across.like(0)])];
      return (p) => {
        const [column, row] = readers.map((read) => starts.flatMap((start) => unpack(read(start, p, lanes))));
        // Down one column and up the next, so that each step shares an operand with the last, and needs one fetch less.
        for (const j of sequence(owned)) {
          for (const i of j % 2 ? sequence(owned).reverse() : sequence(owned))
            sums[i][j].set(column[i].mulAdd(row[j], sums[i][j]));
        }
      };
    },
    runs: (top, left) =>
      sums.flatMap((line, i) => {
        const row = top.add(down).add(starts[Math.floor(i / lanes)] + (i % lanes));
        return starts.map((start, j) => ({
          row,
          column: left.add(across).add(start),
          sums: pack<Value>(line.slice(j * lanes, (j + 1) * lanes)),
        }));
      }),
  };
}

/** For f64 on tensor cores. The subgroups lie `down` to a column, and each has a multiple of 16 × 8 sums. */
export function fragmentSums({ thread, size }: Workgroup, rows: number, columns: number, down: number): TileSums {
  const [height, width] = [rows / down, columns / (size / SUBGROUP / down)];
  const subgroup = thread.div(SUBGROUP);
  const [ownTop, ownLeft] = [subgroup.rem(down).mul(height), subgroup.div(down).mul(width)];
  const sums = new SubgroupSums(thread, height, width);
  const [outer, depth] = sums.seat;
  return {
    type: 'f64',
    rows,
    columns,
    step: FRAGMENT,
    over(a, b) {
      const [fromA, fromB] = [a([ownTop.add(outer), depth]), b([ownLeft.add(outer), depth])];
      return (p) =>
        sums.addProduct(
          (i, deeper) => fromA(i, p + deeper) as Expr,
          (j, deeper) => fromB(j, p + deeper) as Expr,
        );
    },
    runs(top, left) {
      const [row, column] = [top.add(ownTop), left.add(ownLeft)];
      return sums.mapPairs((i, j, pair) => ({ row: row.add(i), column: column.add(j), sums: pack(pair) }));
    },
  };
}

/** Where a tile's factor comes from. */
export interface TileFactor {
  /** Whether neighbours in memory differ in depth. Neighbouring threads fetch them. */
  readonly linesAlongDepth: boolean;
  /** `lanes` neighbours from an (outer, depth) place in the tile, with zeros for any that lie outside the factor. */
  at(outer: Expr, depth: Expr, lanes: number): Value;
}

/** A slice's depth, and the spare elements that keep a transposing store, or a fragment's read, off one bank. */
export interface Slicing {
  readonly depth: number;
  readonly padding: number;
}

/** The most elements that a thread fetches at once. */
export const FETCH_WIDTH = 4;

/** Two slices of one factor in shared memory, each stored with its outer axis contiguous. */
class Halves {
  private readonly memory: Memory<Value>;
  private readonly pitch: number;
  private readonly depth: number;
  private readonly width: number;
  /** The (outer, depth) places in a slice of the runs that this thread fetches. */
  private readonly runs: (readonly [Expr, Expr])[];

  constructor(
    group: Workgroup,
    type: SumType,
    private readonly factor: TileFactor,
    extent: number,
    { depth, padding }: Slicing,
  ) {
    [this.pitch, this.depth] = [extent + padding, depth];
    this.memory = group.shared(type, 2 * depth * this.pitch);
    this.width = Math.min(FETCH_WIDTH, (extent * depth) / group.size);
    const runsALine = (factor.linesAlongDepth ? depth : extent) / this.width;
    const [first, run] = [group.thread.shr(Math.log2(runsALine)), group.thread.and(runsALine - 1)];
    this.runs = sequence((extent * depth) / group.size / this.width).map((turn) => {
      const [line, along] = [first.add((turn * group.size) / runsALine), run.mul(this.width)];
      return factor.linesAlongDepth ? [line, along] : [along, line];
    });
  }

  /** Starts to read the slice at depth `from`. The function returned puts it in one of the two halves. */
  fetch(from: Expr): (half: Expr) => void {
    const { factor, memory, pitch } = this;
    const values = this.runs.map(([outer, p]) => factor.at(outer, from.add(p), this.width));
    return (half) =>
      this.runs.forEach((run, turn) => {
        const place = this.placeOf(half, run);
        if (!factor.linesAlongDepth) memory.store(place, values[turn], { aligned: true });
        else unpack(values[turn]).forEach((value, lane) => memory.store(place.add(lane * pitch), value));
      });
  }

  slice(half: Expr): TileSlice {
    return (place) => {
      const first = this.placeOf(half, place);
      return (outer, p, lanes = 1) => this.memory.vectorAt(first.add(p * this.pitch + outer), lanes, { aligned: true });
    };
  }

  private placeOf(half: Expr, [outer, p]: readonly [Expr, Expr]): Expr {
    return half.mul(this.depth).add(p).mul(this.pitch).add(outer);
  }
}

/**
 * sums += a·b, over `depth` terms. While one slice is multiplied, the next is on its way, so the factors are asked for
 * one slice past the end. It takes 2·slice·(rows + columns + 2·padding) elements of shared memory, which a workgroup
 * that comes back for another tile must pass a barrier to use again.
 */
export function multiplyGpuTile(
  group: Workgroup,
  sums: TileSums,
  [left, right]: readonly [TileFactor, TileFactor],
  depth: Expr,
  slicing: Slicing,
): void {
  const a = new Halves(group, sums.type, left, sums.rows, slicing);
  const b = new Halves(group, sums.type, right, sums.columns, slicing);
  const half = variable(0);
  for (const put of [a.fetch(half), b.fetch(half)]) put(half);
  const multiplySlice = (from: Expr): void => {
    group.barrier();
    const puts = [a, b].map((halves) => halves.fetch(from.add(slicing.depth)));
    const add = sums.over(a.slice(half), b.slice(half));
    for (let p = 0; p < slicing.depth; p += sums.step) add(p);
    half.set(half.xor(1));
    for (const put of puts) put(half);
  };
  forRange(0, depth, multiplySlice, slicing.depth);
}

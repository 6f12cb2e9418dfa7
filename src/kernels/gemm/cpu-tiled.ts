/**
 * C = A·B on a CPU, after Goto and van de Geijn. An item takes a block of C. For each slice of the depth it packs the
 * block's part of A and of B into scratch that fits the second-level cache, and multiplies them by tiles that fit the
 * registers. Each slice is summed by itself and then added to the earlier ones, which keeps rounding small, and the sizes
 * of blocks do not change the result.
 */
import {
  assemble,
  type Expr,
  forRange,
  int,
  kernel,
  type Memory,
  memo,
  output,
  type Value,
  variable,
  workerIndex,
} from '../../compiler/language.js';
import { bytesOf, partsOf, realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { inSteps } from './cpu-vector.js';
import { countTiles, type Form, formOf, multiplyAdds, type Problem, type SumType } from './problem.js';
import { type FactorView, type Product, products } from './product.js';
import type { Method } from './split.js';

/** A tile is six vectors of 64 bytes: twelve of AVX2's sixteen registers. */
const TILE_VECTORS = 6;
const VECTOR_BYTES = 64;

/** The most rows and vectors across a block, and vectors' worth of depth in a slice: about 200 KiB for each of three. */
const BLOCK = { rows: 192, vectors: 16, depth: 16 };

/** Blocks below which the depth is split, and the shortest part of it. */
const ENOUGH_TASKS = 16;
const SHORTEST_SPAN = 2048;

function tileOf(type: SumType): { rows: number; lanes: number; depth: number } {
  const lanes = VECTOR_BYTES / bytesOf(realOf(type));
  return { rows: TILE_VECTORS / partsOf(type), lanes, depth: (BLOCK.depth * lanes) / partsOf(type) };
}

/** An array in scratch. Real parts and imaginary parts are kept apart, so that vectors of either need no shuffle. */
class Packed {
  readonly end: Expr;

  constructor(
    private readonly type: SumType,
    private readonly scratch: Memory,
    private readonly start: Expr,
    private readonly length: Expr,
  ) {
    this.end = start.add(length.mul(partsOf(type)));
  }

  /** A constant `offset` is added last, where a compiler can fold it into the address. */
  at(index: Expr, lanes: number, offset = 0): Value {
    return assemble(this.type, (part) => this.scratch.vectorAt(this.place(index, part).add(offset), lanes));
  }

  store(index: Expr, value: Value): void {
    value.parts.forEach((numbers, part) => this.scratch.store(this.place(index, part), numbers));
  }

  private place(index: Expr, part: number): Expr {
    return this.start.add(this.length.mul(part)).add(index);
  }
}

interface Packing {
  readonly target: Packed;
  readonly placeOf: (outer: Expr, p: Expr) => Expr;
  /** The piece of the factor, as (outer, depth). Zeros fill its outer axis up to a whole number of tiles. */
  readonly corner: readonly [Expr, Expr];
  readonly size: readonly [Expr, Expr];
  readonly tile: number;
  /** How many neighbours on a line of the factor are neighbours in the target too. */
  readonly lanes: number;
}

function packPiece(
  product: Product,
  factor: FactorView,
  { target, placeOf, corner, size, tile, lanes }: Packing,
): void {
  const [lines, length] = factor.orient(size);
  forRange(0, lines, (line) =>
    inSteps(length, lanes, (along, width) => {
      const [outer, p] = factor.orient([line, along]);
      target.store(placeOf(outer, p), factor.at(corner[0].add(outer), corner[1].add(p), width));
    }),
  );
  forRange(size[0], size[0].ceilDiv(tile).mul(tile), (outer) =>
    forRange(0, size[1], (p) => target.store(placeOf(outer, p), product.zero())),
  );
}

const blockedProduct = memo((form: Form) => {
  const type = form.sumType;
  const { rows: tileRows, lanes, depth: sliceDepth } = tileOf(type);
  const params = { problem: products(form), scratch: output(realOf(type)), share: int, rows: int, columns: int };
  return kernel('blockedProduct', params, ({ problem, scratch, share, rows, columns }, item) => {
    const { product, top, left } = problem.tile(item, rows, columns);
    const [height, width] = [problem.m.sub(top).min(rows), problem.n.sub(left).min(columns)];
    const sums = new Packed(type, scratch, workerIndex().mul(share), rows.mul(columns));
    const b = new Packed(type, scratch, sums.end, columns.mul(sliceDepth));
    const a = new Packed(type, scratch, b.end, rows.mul(sliceDepth));
    // A is packed by rows; B and the sums by strips, one vector wide.
    const inA = (i: Expr, p: Expr): Expr => i.mul(sliceDepth).add(p);
    const inStrips = (length: Expr | number) => (j: Expr, along: Expr) =>
      j
        .and(-lanes)
        .mul(length)
        .add(along.mul(lanes))
        .add(j.and(lanes - 1));
    const [inB, inSums] = [inStrips(sliceDepth), inStrips(rows)];
    const forTiles = (body: (tileRows: Expr[], j: Expr) => void): void => {
      const rowsFrom = (i: Expr): Expr[] => sequence(tileRows).map((row) => i.add(row));
      forRange(0, width, (j) => forRange(0, height, (i) => body(rowsFrom(i), j), tileRows), lanes);
    };

    const multiplySlice = (from: Expr): void => {
      const depth = product.depth.sub(from).min(sliceDepth);
      const run = lanes / partsOf(type);
      packPiece(product, product.a, {
        target: a,
        placeOf: inA,
        corner: [top, from],
        size: [height, depth],
        tile: tileRows,
        lanes: form.aAlongDepth ? run : 1,
      });
      packPiece(product, product.b, {
        target: b,
        placeOf: inB,
        corner: [left, from],
        size: [width, depth],
        tile: lanes,
        lanes: form.bAlongDepth ? 1 : run,
      });
      forTiles((tile, j) => {
        const running = tile.map(() => variable(product.zero(lanes)));
        forRange(0, depth, (p) => {
          const [row, first] = [b.at(inB(j, p), lanes), inA(tile[0], p)];
          running.forEach((sum, i) => sum.set(row.mulAdd(a.at(first, 1, i * sliceDepth), sum)));
        });
        tile.forEach((i, row) => sums.store(inSums(j, i), sums.at(inSums(j, i), lanes).add(running[row])));
      });
    };

    forTiles((tile, j) => tile.forEach((i) => sums.store(inSums(j, i), product.zero(lanes))));
    forRange(0, product.depth, multiplySlice, sliceDepth);
    forRange(0, height, (i) =>
      forRange(0, width, (j) => product.store(top.add(i), left.add(j), sums.at(inSums(j, i), 1))),
    );
  });
});

/** The size of each of the fewest equal blocks that are at most `most`, as a multiple of `unit`. */
function blockSize(extent: number, most: number, unit: number): number {
  return Math.ceil(extent / Math.ceil(extent / most) / unit) * unit;
}

export function cpuTiledMethod(problem: Problem): Method {
  const { sumType } = formOf(problem);
  const tile = tileOf(sumType);
  const columns = blockSize(problem.n, (BLOCK.vectors * tile.lanes) / partsOf(sumType), tile.lanes);
  return {
    tasks: countTiles(problem, BLOCK.rows, columns),
    enoughTasks: ENOUGH_TASKS,
    shortestSpan: SHORTEST_SPAN,
    longestSpan: tile.depth ** 2,
    run(job, whole) {
      const { workers } = job.capabilities;
      const blocksDown = Math.ceil(workers / countTiles(whole, whole.m, columns));
      const rows = blockSize(whole.m, Math.min(BLOCK.rows, Math.ceil(whole.m / blocksDown)), tile.rows);
      const numbers = (rows * columns + (rows + columns) * tile.depth) * partsOf(sumType);
      const share = Math.ceil(numbers / tile.lanes) * tile.lanes;
      const scratch = job.alloc(realOf(sumType), workers * share);
      const args = { problem: whole, scratch, share, rows, columns };
      job.run(blockedProduct(formOf(whole)), countTiles(whole, rows, columns), args, multiplyAdds(whole));
      job.free(scratch);
    },
  };
}

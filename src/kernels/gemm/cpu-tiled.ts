/**
 * C = A·B on a CPU, after Goto and van de Geijn. An item takes a block of C. For each slice of the depth it packs the
 * block's part of A, and then B's a band of columns at a time. A band stays in the second-level cache while each few rows
 * of A, in the first, are multiplied by it in tiles that fit the registers. Each slice is summed by itself and then added
 * to the earlier ones, which keeps rounding small, and the sizes of blocks do not change the result.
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
  when,
  workerIndex,
} from '../../compiler/language.js';
import { bytesOf, partsOf, realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { inSteps, multiplyCpuTile, STRIDE, TILE_VECTORS, VECTOR_BYTES, WIDENING } from './cpu-tile.js';
import {
  batchSize,
  countTiles,
  type GemmForm,
  formOf,
  multiplyAdds,
  type GemmProblem,
  type SumType,
} from './problem.js';
import { type FactorView, type GemmProduct, products } from './product.js';
import type { GemmMethod } from './split.js';

const SLICE_DEPTH = 256;

/** Vectors across a band, which is then 192 KiB. */
const BAND_VECTORS = 12;

/** The longest side of a block, and one that is too short to cut. Each element packed is used about so many times. */
const [BLOCK_SIDE, SHORTEST_SIDE] = [768, 48];

/** Blocks are cut smaller while waiting for the last of them would stretch the time by more than this factor. */
const MOST_IDLE = 1.07;

/** How many lines ahead packing asks for memory. Lines are too short for the processor to foresee. */
const LINES_AHEAD = 4;

/** The side of a block that is worth a task, the tasks below which the depth is split, and the shortest part of it. */
const TASK_SIDE = 192;
const ENOUGH_TASKS = 16;
const SHORTEST_SPAN = 2048;

/** A product with fewer multiplications may run with no compiler, so it does not ask about registers. */
const LEAST_WIDENED = 2 ** 22;

interface Tile {
  readonly rows: number;
  readonly lanes: number;
  readonly columns: number;
  readonly depth: number;
  /** Columns in a band. */
  readonly band: number;
}

function tileOf(type: SumType, strips: number): Tile {
  const [lanes, parts] = [VECTOR_BYTES / bytesOf(realOf(type)), partsOf(type)];
  return {
    rows: TILE_VECTORS / parts,
    lanes,
    columns: strips * lanes,
    depth: SLICE_DEPTH / parts,
    band: BAND_VECTORS * lanes,
  };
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

  store(index: Expr, value: Value, offset = 0): void {
    value.parts.forEach((numbers, part) => this.scratch.store(this.place(index, part).add(offset), numbers));
  }

  prefetch(index: Expr): void {
    for (const part of sequence(partsOf(this.type))) this.scratch.prefetch(this.place(index, part));
  }

  private place(index: Expr, part: number): Expr {
    return this.start.add(this.length.mul(part)).add(index);
  }
}

interface Packing {
  readonly target: Packed;
  /** An element's place is the sum of these, for its two coordinates. */
  readonly placeOf: readonly [(outer: Expr) => Expr, (p: Expr) => Expr];
  /** The piece of the factor, as (outer, depth). Zeros fill its outer axis up to a whole number of tiles. */
  readonly corner: readonly [Expr, Expr];
  readonly size: readonly [Expr, Expr];
  readonly tile: number;
  /** How many neighbours on a line of the factor are neighbours in the target too. */
  readonly lanes: number;
}

function packPiece(
  product: GemmProduct,
  factor: FactorView,
  { target, placeOf, corner, size, tile, lanes }: Packing,
): void {
  const [lines, length] = factor.orient(size);
  const [placeOfLine, placeAlong] = factor.orient(placeOf);
  const inFactor = (line: Expr, along: Expr): [Expr, Expr] => {
    const [outer, p] = factor.orient([line, along]);
    return [corner[0].add(outer), corner[1].add(p)];
  };
  forRange(0, lines, (line) => {
    const ask = (along: Expr): void =>
      factor.source.prefetch(factor.indexOf(...inFactor(line.add(LINES_AHEAD), along)));
    forRange(0, length, ask, VECTOR_BYTES / bytesOf(product.form.factorType));
    const start = placeOfLine(line);
    inSteps(length, lanes, (along, width) =>
      target.store(start.add(placeAlong(along)), factor.at(...inFactor(line, along), width)),
    );
  });
  forRange(size[0], size[0].ceilDiv(tile).mul(tile), (outer) =>
    forRange(0, size[1], (p) => target.store(placeOf[0](outer).add(placeOf[1](p)), product.zero())),
  );
}

/** Where an axis puts `index`, if it is cut into pieces of `size` that lie `between` apart, with elements `within` apart. */
function inPieces(size: number, between: Expr | number, within = 1): (index: Expr) => Expr {
  return (index) => {
    const piece = index.to('u32').div(size).to('i32');
    return piece.mul(between).add(index.sub(piece.mul(size)).mul(within));
  };
}

const blockedProduct = memo((form: GemmForm, strips: number) => {
  const type = form.sumType;
  const { rows: tileRows, lanes, columns: tileColumns, depth: sliceDepth, band } = tileOf(type, strips);
  const run = lanes / partsOf(type);
  const sizes = { share: int, rows: int, columns: int, packedDepth: int };
  const params = { problem: products(form), scratch: output(realOf(type)), ...sizes };
  return kernel('blockedProduct', params, ({ problem, scratch, share, rows, columns, packedDepth }, item) => {
    const { product, top, left } = problem.tile(item, rows, columns);
    const [height, width] = [problem.m.sub(top).min(rows), problem.n.sub(left).min(columns)];
    // Each of the three is laid out in the order that it is read. With one slice, no sums wait for the next.
    const keepsSums = product.depth.gt(sliceDepth);
    const b = new Packed(type, scratch, workerIndex().mul(share), columns.min(band).mul(packedDepth));
    const a = new Packed(type, scratch, b.end, rows.mul(packedDepth));
    const sums = new Packed(type, scratch, a.end, keepsSums.select(rows.mul(columns), columns.mul(tileRows)));
    const inA = [inPieces(tileRows, packedDepth.mul(tileRows), STRIDE), inPieces(STRIDE, tileRows * STRIDE)] as const;
    const inB = [inPieces(lanes, packedDepth.mul(lanes)), (p: Expr) => p.mul(lanes)] as const;
    const inSums = inPieces(lanes, tileRows * lanes);

    /** One slice's sums for the tile at row i of the block and column j of the band. */
    function multiplyTile(i: Expr, j: Expr, depth: Expr): Value[] {
      const inRows = i.mul(packedDepth);
      const inStrips = sequence(strips).map((strip) => j.add(strip * lanes).mul(packedDepth));
      return multiplyCpuTile({ zero: product.zero(lanes), lines: tileRows, strips, depth, fused: true }, (p) => {
        const [fromA, fromB] = [inRows.add(inA[1](p)), inStrips.map((start) => start.add(inB[1](p)))];
        return {
          vector: (step, strip) => b.at(fromB[strip], lanes, step * lanes),
          scalar: (step, r) => a.at(fromA, 1, r * STRIDE + step),
        };
      }).flat();
    }

    function multiplyBand(from: Expr, depth: Expr, first: Expr): void {
      const count = width.sub(first).min(band);
      packPiece(product, product.b, {
        target: b,
        placeOf: inB,
        corner: [left.add(first), from],
        size: [count, depth],
        tile: tileColumns,
        lanes: form.bAlongDepth ? 1 : run,
      });
      const multiplyRows = (i: Expr): void => {
        const start = keepsSums.select(first.mul(rows).add(i.mul(columns.sub(first).min(band))), 0);
        const addTile = (j: Expr): void => {
          const place = start.add(j.mul(tileRows));
          for (const r of sequence(tileRows * strips)) sums.prefetch(place.add(r * lanes));
          const terms = multiplyTile(i, j, depth);
          when(
            from.eq(0),
            () => terms.forEach((term, r) => sums.store(place, term, r * lanes)),
            () => terms.forEach((term, r) => sums.store(place, sums.at(place, lanes, r * lanes).add(term), r * lanes)),
          );
        };
        forRange(0, count, addTile, tileColumns);
        const finishRow = (r: Expr): void =>
          inSteps(count, run, (j, length) =>
            product.storeInside({
              row: top.add(i).add(r),
              column: left.add(first).add(j),
              sums: sums.at(start.add(r.mul(lanes)).add(inSums(j)), length),
            }),
          );
        when(from.add(depth).eq(product.depth), () => forRange(0, height.sub(i).min(tileRows), finishRow));
      };
      forRange(0, height, multiplyRows, tileRows);
    }

    function multiplySlice(from: Expr): void {
      const depth = product.depth.sub(from).min(sliceDepth);
      packPiece(product, product.a, {
        target: a,
        placeOf: inA,
        corner: [top, from],
        size: [height, depth],
        tile: tileRows,
        lanes: form.aAlongDepth ? STRIDE : 1,
      });
      forRange(0, width, (first) => multiplyBand(from, depth, first), band);
    }

    // An empty sum has a result too.
    forRange(0, product.depth.max(1), multiplySlice, sliceDepth);
  });
});

const roundUp = (size: number, unit: number): number => Math.ceil(size / unit) * unit;

/** The rows and columns of equal blocks: as few as give each worker the same number, or else several. */
function blockOf(problem: GemmProblem, tile: Tile, workers: number): [rows: number, columns: number] {
  const { m, n } = problem;
  let [down, across] = [Math.ceil(m / BLOCK_SIDE), Math.ceil(n / BLOCK_SIDE)];
  const isUneven = (blocks: number): boolean => roundUp(blocks, workers) > MOST_IDLE * blocks;
  while (isUneven(batchSize(problem) * down * across) && Math.max(m / down, n / across) > SHORTEST_SIDE) {
    if (m / down >= n / across) down++;
    else across++;
  }
  return [roundUp(m / down, tile.rows), roundUp(n / across, tile.columns)];
}

export function cpuTiledMethod(problem: GemmProblem, device: Capabilities): GemmMethod {
  const { sumType } = formOf(problem);
  const isWide = problem.n >= 2 * tileOf(sumType, WIDENING).columns && multiplyAdds(problem) >= LEAST_WIDENED;
  const strips = isWide && device.hasWideRegisters ? WIDENING : 1;
  const tile = tileOf(sumType, strips);
  return {
    tasks: countTiles(problem, TASK_SIDE, TASK_SIDE),
    enoughTasks: ENOUGH_TASKS,
    shortestSpan: SHORTEST_SPAN,
    longestSpan: tile.depth ** 2,
    run(job, whole) {
      const { workers } = job.capabilities;
      const [rows, columns] = blockOf(whole, tile, workers);
      const packedDepth = Math.min(roundUp(whole.span, STRIDE), tile.depth);
      const sums = (whole.span > tile.depth ? rows : tile.rows) * columns;
      const share = roundUp(
        (sums + (rows + Math.min(columns, tile.band)) * packedDepth) * partsOf(sumType),
        tile.lanes,
      );
      const scratch = job.alloc(realOf(sumType), workers * share);
      const args = { problem: whole, scratch, share, rows, columns, packedDepth };
      job.run(blockedProduct(formOf(whole), strips), countTiles(whole, rows, columns), args, multiplyAdds(whole));
      job.free(scratch);
    },
  };
}

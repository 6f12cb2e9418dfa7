/** C = A·B on any GPU. A workgroup keeps a square tile of C in registers, and walks down the depth a slice at a time. */
import { type Expr, groupKernel, memo } from '../../compiler/language.js';
import { bytesOf, isComplex } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import { FETCH_WIDTH, multiplyGpuTile, type Slicing, threadSums, type TileFactor } from './gpu-tile.js';
import {
  countTiles,
  type GemmForm,
  formOf,
  hasAlignedFactors,
  hasAlignedResult,
  occupies,
  type GemmProblem,
} from './problem.js';
import { type FactorView, paddedAt, products } from './product.js';
import type { GemmMethod } from './split.js';

const THREADS = 256;

const SHORTEST_SPAN = 256;

/** Rows of tiles that are scheduled together. */
const BAND = 8;

/** The first is used that fits in shared memory and takes one fetch a thread. */
const SLICES: readonly Slicing[] = [
  { depth: 16, padding: 4 },
  { depth: 8, padding: 4 },
  { depth: 8, padding: 0 },
];

/** The largest tile of 32-bit sums just fits twice in a multiprocessor's registers, if the assembler is told to try. */
function shapeOf({ sumType }: GemmForm, side: number): number | { size: number; residents: number } {
  return side === 128 && bytesOf(sumType) === 4 ? { size: THREADS, residents: 2 } : THREADS;
}

const tiledProduct = memo((form: GemmForm, side: number, slice: Slicing, aligned: boolean) =>
  groupKernel('tiledProduct', shapeOf(form, side), { problem: products(form) }, ({ problem }, group) => {
    const { product, top, left } = problem.tile(group.index, side, side, BAND);
    const factorAt = (factor: FactorView, corner: Expr): TileFactor => ({
      linesAlongDepth: factor.linesAlongDepth,
      at: (outer, p, lanes) => paddedAt(factor, product.zero(lanes), [corner.add(outer), p], aligned),
    });
    const sums = threadSums(group, form.sumType, side);
    multiplyGpuTile(group, sums, [factorAt(product.a, top), factorAt(product.b, left)], product.depth, slice);
    product.storeRuns(sums.runs(top, left), aligned);
  }),
);

export function gpuTiledMethod(problem: GemmProblem, { groupBytes, workers }: Capabilities): GemmMethod {
  const { sumType } = formOf(problem);
  const sliceFor = (side: number): Slicing | undefined =>
    SLICES.find(
      ({ depth, padding }) =>
        side * depth <= THREADS * FETCH_WIDTH && 4 * depth * (side + padding) * bytesOf(sumType) <= groupBytes,
    );
  const narrowest = Math.min(problem.m, problem.n);
  // One large tile keeps a multiprocessor busy, and is so much quicker that it pays to split sums until each has one.
  const parts = Math.floor(Math.min(problem.k / SHORTEST_SPAN, workers / countTiles(problem, 128, 128)));
  const isLarge = narrowest > 64 && !isComplex(sumType) && occupies(problem, 128, 128, workers / Math.max(parts, 1));
  const side = isLarge && sliceFor(128) ? 128 : narrowest > 32 ? 64 : 32;
  const slice = sliceFor(side) ?? SLICES[SLICES.length - 1];
  return {
    tasks: countTiles(problem, side, side),
    enoughTasks: side === 128 ? workers : (2 * workers * 128) / side,
    shortestSpan: SHORTEST_SPAN,
    longestSpan: 1024,
    run(job, whole) {
      const aligned = hasAlignedFactors(whole, FETCH_WIDTH) && hasAlignedResult(whole, FETCH_WIDTH);
      job.run(tiledProduct(formOf(whole), side, slice, aligned), countTiles(whole, side, side), { problem: whole });
    },
  };
}

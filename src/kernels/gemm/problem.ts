/** A batch of products C = alpha·A·B + beta·C, where A is m × k and B is k × n, as the host describes it. */
import { computeOf, type DType } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import type { Scalar } from '../../core/scalar.js';
import { sizeOf } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';

/**
 * A or B. Either has a *depth* axis, which is summed over, and an *outer* axis: A's rows, B's columns. One of the two is
 * contiguous, and runs along it are *lines*.
 */
export interface GemmFactor {
  readonly buffer: DeviceBuffer<DType>;
  readonly linesAlongDepth: boolean;
  /** From one line to the next. */
  readonly stride: number;
  /** Where its first element is. */
  readonly offset: number;
}

/** C: element (i, j) is at offset + i·rowStride + j·columnStride. */
interface Result {
  readonly buffer: DeviceBuffer<DType>;
  readonly offset: number;
  readonly rowStride: number;
  readonly columnStride: number;
}

/** An axis of the batch, and the step that it takes in each buffer. */
export interface BatchAxis {
  readonly size: number;
  readonly a: number;
  readonly b: number;
  readonly c: number;
  /** Not 0 only where the axis runs over the parts of one long sum: the step that it takes in depth. */
  readonly depth: number;
}

export interface GemmProblem {
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** The most terms that one product of the batch sums: k, unless the sum is split. */
  readonly span: number;
  readonly a: GemmFactor;
  /** With no B, it is a column of ones. */
  readonly b: GemmFactor | undefined;
  readonly c: Result;
  /** Outermost first. There is at least one. */
  readonly batch: readonly BatchAxis[];
  readonly alpha: Scalar;
  readonly beta: Scalar;
}

export type SumType = Exclude<DType, 'f16' | 'bool'>;

/** All of a problem that its kernel is compiled for. Equal forms are one object, so a form can key a `memo`. */
export interface GemmForm {
  readonly factorType: DType;
  readonly resultType: DType;
  readonly sumType: SumType;
  readonly aAlongDepth: boolean;
  readonly bAlongDepth: boolean | undefined;
  readonly batchRank: number;
}

/** What sums are kept in. Bools are counted, so that every kernel has only numbers to deal with. */
export function sumTypeOf(dtype: DType): SumType {
  const computed = computeOf(dtype);
  return computed === 'bool' ? 'i32' : computed;
}

const forms = memo(
  (
    factorType: DType,
    resultType: DType,
    aAlongDepth: boolean,
    bAlongDepth: boolean | undefined,
    batchRank: number,
  ) => ({
    factorType,
    resultType,
    sumType: sumTypeOf(factorType),
    aAlongDepth,
    bAlongDepth,
    batchRank,
  }),
);

export function formOf({ a, b, c, batch }: GemmProblem): GemmForm {
  return forms(a.buffer.type, c.buffer.type, a.linesAlongDepth, b?.linesAlongDepth, batch.length);
}

export function batchSize({ batch }: GemmProblem): number {
  return sizeOf(batch.map((axis) => axis.size));
}

export function multiplyAdds(problem: GemmProblem): number {
  return batchSize(problem) * problem.m * problem.n * problem.span;
}

/** Tiles of C in the whole batch. */
export function countTiles(problem: GemmProblem, rows: number, columns: number): number {
  return batchSize(problem) * Math.ceil(problem.m / rows) * Math.ceil(problem.n / columns);
}

/** Whether tiles of this size give most of a GPU's multiprocessors one. If not, smaller ones win, though they reuse less. */
export function occupies(problem: GemmProblem, rows: number, columns: number, workers: number): boolean {
  return countTiles(problem, rows, columns) >= 0.75 * workers;
}

/** The same work as Cᵀ = Bᵀ·Aᵀ. */
export function transposeProblem(problem: GemmProblem): GemmProblem {
  const { m, n, a, b, c, batch } = problem;
  return {
    ...problem,
    m: n,
    n: m,
    a: b as GemmFactor,
    b: a,
    c: { ...c, rowStride: c.columnStride, columnStride: c.rowStride },
    batch: batch.map((axis) => ({ ...axis, a: axis.b, b: axis.a })),
  };
}

/** The step in a factor's buffer for one step in depth. */
export function depthStride(factor: GemmFactor | undefined): number {
  return !factor ? 0 : factor.linesAlongDepth ? 1 : factor.stride;
}

/** The step in a factor's buffer for one step along its outer axis. */
export function outerStride(factor: GemmFactor | undefined): number {
  return !factor ? 0 : factor.linesAlongDepth ? factor.stride : 1;
}

/** Whether the lines of A and B all start at a multiple of `width`, and are a multiple of it long. */
export function hasAlignedFactors({ m, n, k, a, b, batch }: GemmProblem, width: number): boolean {
  const fits = (...sizes: number[]): boolean => sizes.every((size) => size % width === 0);
  const hasAlignedLines = fits(a.linesAlongDepth ? k : m, b?.linesAlongDepth ? k : n, a.stride, b?.stride ?? 0);
  return hasAlignedLines && fits(a.offset, b?.offset ?? 0) && batch.every((axis) => fits(axis.a, axis.b, axis.depth));
}

/** Whether the same is true of C's rows. */
export function hasAlignedResult({ n, c, batch }: GemmProblem, width: number): boolean {
  const sizes = [n, c.offset, c.rowStride, ...batch.map((axis) => axis.c)];
  return c.columnStride === 1 && sizes.every((size) => size % width === 0);
}

/** Long sums with few results, such as Vᵀ·w, are cut into parts, so that the whole device has work, and f32 does not drift. */
import { drifts } from '../../compiler/math/sum.js';
import type { Job } from '../../runtime/job.js';
import { type BatchAxis, batchSize, depthStride, type GemmProblem, sumTypeOf } from './problem.js';

/** A way to run a problem, and what it needs to keep a device busy. Splitting changes the rounding, so a CPU's threads have no say in it. */
export interface GemmMethod {
  /** Independent tasks that the problem has as it stands, and the number that would be enough. */
  readonly tasks: number;
  readonly enoughTasks: number;
  /** The fewest terms that are worth a task of their own. */
  readonly shortestSpan: number;
  /** The most terms that it can sum in f32 and keep five digits, if there is such a limit. */
  readonly longestSpan?: number;
  run(job: Job, problem: GemmProblem): void;
}

/** Parts start at a multiple of this, so that every kernel's lines stay aligned. */
const SPAN_UNIT = 64;

/** The parts' sums may take this share of the room that the factors do, so that they never cost much time. */
const MOST_ROOM = 1 / 4;

function partsForDigits(problem: GemmProblem, { longestSpan = Infinity }: GemmMethod): number {
  const { m, n, k, a, b } = problem;
  if (!b || !drifts(sumTypeOf(a.buffer.type))) return 1;
  const room = MOST_ROOM * (a.buffer.length + b.buffer.length);
  return Math.floor(Math.min(k / longestSpan, room / (batchSize(problem) * m * n)));
}

/** Runs `problem` by `method`, and returns what is left to do, if anything: adding up its parts. */
export function runInParts(job: Job, problem: GemmProblem, method: GemmMethod): GemmProblem | undefined {
  const { m, n, k, a, b, c, batch } = problem;
  const forTasks = Math.min(Math.floor(method.enoughTasks / method.tasks), Math.floor(k / method.shortestSpan));
  const wanted = Math.max(forTasks, partsForDigits(problem, method));
  const span = Math.ceil(k / wanted / SPAN_UNIT) * SPAN_UNIT;
  if (wanted < 2 || span >= k) return void method.run(job, problem);

  const parts = Math.ceil(k / span);
  const results = batchSize(problem) * m * n;
  const sums = job.alloc(sumTypeOf(a.buffer.type), parts * results);
  const stepInSums = (level: number): number => batch.slice(level + 1).reduce((step, { size }) => step * size, m * n);
  const overParts = { size: parts, a: span * depthStride(a), b: span * depthStride(b), c: results, depth: span };
  method.run(job, {
    ...problem,
    span,
    alpha: 1,
    beta: 0,
    c: { buffer: sums, offset: 0, rowStride: n, columnStride: 1 },
    batch: [overParts, ...batch.map((axis, level) => ({ ...axis, c: stepInSums(level) }))],
  });

  // Each row of C, or its one column, is now a matrix of sums times a column of ones.
  const overBatch = batch.map((axis, level): BatchAxis => ({ ...axis, a: stepInSums(level), b: 0 }));
  const overRows = { size: m, a: n, b: 0, c: c.rowStride, depth: 0 };
  return {
    ...problem,
    m: n > 1 ? n : m,
    n: 1,
    k: parts,
    span: parts,
    a: { buffer: sums, linesAlongDepth: false, stride: results, offset: 0 },
    b: undefined,
    c: { ...c, rowStride: n > 1 ? c.columnStride : c.rowStride },
    batch: n > 1 ? [...overBatch, overRows] : overBatch,
  };
}

/** Dense × dense: lays the operands out as a `Problem`, and picks its kernel by its shape. */
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import { broadcastShapes, type Shape, stridesOf } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { packStrided, type Strided } from '../dense/strided.js';
import { PLUS_TIMES, type Semiring } from '../semiring.js';
import { withAlignedLines } from './align.js';
import { cpuTiledMethod } from './cpu-tiled.js';
import { cpuVectorMethod, isThin } from './cpu-vector.js';
import { gpuFragmentMethod } from './gpu-fragments.js';
import { gpuTensorMethod } from './gpu-tensor.js';
import { gpuTiledMethod } from './gpu-tiled.js';
import { gpuVectorMethod } from './gpu-vector.js';
import { type BatchAxis, type GemmFactor, outerStride, type GemmProblem, transposeProblem } from './problem.js';
import { multiplySmall } from './small.js';
import { type GemmMethod, runInParts } from './split.js';

/** Up to this many multiply-adds a product, a tile would be mostly padding. */
const LARGEST_SMALL = 2048;

/** The longest sum that one thread takes alone in a small product. */
const LONGEST_SMALL = 64;

/** Up to this many columns, reading A once for each is quicker than a tile that is mostly empty. */
const FEW_COLUMNS = { gpu: 4, cpu: 1 };

/** With fewer rows, columns or terms than this, padding costs tensor cores more than they save. */
const FEWEST_FOR_TENSOR_CORES = { wider: 32, terms: 16 };

/** Lays out [...batch, outer, depth], first copying it if neither of those axes is contiguous. */
function factorOf(job: Job, operand: Strided, outerAxis: -1 | -2): { factor: GemmFactor; steps: number[] } {
  const { buffer, shape, strides } = operand;
  const outer = shape.length + outerAxis;
  const depth = outerAxis === -1 ? outer - 1 : outer + 1;
  const isContiguous = (axis: number): boolean => strides[axis] === 1 && shape[axis] > 1;
  const linesAlongDepth = isContiguous(depth) || !isContiguous(outer);
  if (linesAlongDepth && !isContiguous(depth) && shape[outer] * shape[depth] > 1) {
    return factorOf(job, { buffer: packStrided(job, operand), shape, strides: stridesOf(shape) }, outerAxis);
  }
  const across = linesAlongDepth ? outer : depth;
  const stepOf = (axis: number): number => (shape[axis] > 1 && buffer.length > 0 ? strides[axis] : 0);
  return {
    factor: { buffer, linesAlongDepth, stride: stepOf(across), offset: 0 },
    steps: shape.slice(0, -2).map((_, axis) => stepOf(axis)),
  };
}

/** As few axes as describe the same products: each costs every thread a division. */
function mergeAxes(axes: readonly BatchAxis[]): BatchAxis[] {
  const merged: BatchAxis[] = [];
  for (const axis of axes.filter(({ size }) => size > 1)) {
    const last = merged.at(-1);
    const continues = last && (['a', 'b', 'c'] as const).every((name) => last[name] === axis[name] * axis.size);
    if (continues) merged[merged.length - 1] = { ...axis, size: last.size * axis.size };
    else merged.push(axis);
  }
  return merged.length > 0 ? merged : [{ size: 1, a: 0, b: 0, c: 0, depth: 0 }];
}

/** A stack of matrices times one matrix is one tall product, if the rows of the stack are evenly spaced. */
function stackRows(problem: GemmProblem): GemmProblem {
  const { m, a, batch } = problem;
  const last = batch[batch.length - 1];
  if (last.size === 1 || !a.linesAlongDepth || last.b !== 0 || last.a !== m * a.stride) return problem;
  return { ...problem, m: m * last.size, batch: mergeAxes(batch.slice(0, -1)) };
}

function multiplyBy(
  job: Job,
  problem: GemmProblem,
  method: (problem: GemmProblem, device: Capabilities) => GemmMethod,
): void {
  const rest = runInParts(job, problem, method(problem, job.capabilities));
  if (rest) multiplyByColumns(job, rest);
}

function multiplyByColumns(job: Job, problem: GemmProblem): void {
  const { n, b, c, batch } = problem;
  const overColumns = { size: n, a: 0, b: outerStride(b), c: c.columnStride, depth: 0 };
  const columns = n === 1 ? problem : { ...problem, n: 1, batch: mergeAxes([...batch, overColumns]) };
  multiplyBy(job, columns, job.onGpu ? gpuVectorMethod : cpuVectorMethod);
}

/** Runs a problem that is laid out already. C's buffer is neither A's nor B's. */
export function runProducts(job: Job, problem: GemmProblem, ring: Semiring = PLUS_TIMES): void {
  const { m, n, k, a } = problem;
  const { schedule, tensorCores } = job.capabilities;
  if (ring !== PLUS_TIMES || (k <= LONGEST_SMALL && m * n * k <= LARGEST_SMALL))
    return multiplySmall(job, problem, ring);
  const tall = n <= m ? problem : transposeProblem(problem);
  if (tall.n <= FEW_COLUMNS[schedule]) return multiplyByColumns(job, tall);
  if (!job.onGpu && isThin(tall)) return multiplyBy(job, tall, cpuVectorMethod);
  const isWorthPadding = Math.max(m, n) > FEWEST_FOR_TENSOR_CORES.wider && k >= FEWEST_FOR_TENSOR_CORES.terms;
  if (tensorCores && a.buffer.type === 'f16' && isWorthPadding) {
    return multiplyBy(job, withAlignedLines(job, problem), gpuTensorMethod);
  }
  if (tensorCores && a.buffer.type === 'f64') return multiplyBy(job, problem, gpuFragmentMethod);
  multiplyBy(job, problem, job.onGpu ? gpuTiledMethod : cpuTiledMethod);
}

/** What the axes before the last two broadcast to. */
function batchShape(operation: string, a: Shape, b: Shape): Shape {
  if (a.length <= 2 && b.length <= 2) return [];
  return broadcastShapes(operation, [a.slice(0, -2), b.slice(0, -2)]);
}

/**
 * c = alpha·a·b + beta·c, where a is [...batch, m, k], b is [...batch, k, n] and c is [...batch, m, n], row-major. A
 * batch axis of a or b may have size 1, or be missing, to broadcast. Both have one dtype, and fill their buffers, in any
 * order of axes. If beta is 0, c is not read.
 */
export function gemm(
  job: Job,
  a: Strided,
  b: Strided,
  c: DeviceBuffer<DType>,
  { alpha = 1, beta = 0, ring = PLUS_TIMES }: { alpha?: Scalar; beta?: Scalar; ring?: Semiring } = {},
): void {
  if (c.length === 0) return;
  const [[m, k], [, n]] = [a.shape.slice(-2), b.shape.slice(-2)];
  const [left, right] = [factorOf(job, a, -2), factorOf(job, b, -1)];
  const sizes = batchShape(job.operation, a.shape, b.shape);
  const batch = stridesOf(sizes).map((matrices, axis) => {
    const [stepInA, stepInB] = [left, right].map(({ steps }) => steps.at(axis - sizes.length) ?? 0);
    return { size: sizes[axis], a: stepInA, b: stepInB, c: matrices * m * n, depth: 0 };
  });
  const problem = {
    m,
    n,
    k,
    span: k,
    a: left.factor,
    b: right.factor,
    alpha,
    beta,
    c: { buffer: c, offset: 0, rowStride: n, columnStride: 1 },
    batch: mergeAxes(batch),
  };
  runProducts(job, stackRows(problem), ring);
}

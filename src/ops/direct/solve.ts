/** Solving with factors. Nothing is read back: a trial has settled beforehand how often a solution is refined. */
import { type Dense, rowMajor } from '../../arrays/array.js';
import { type DType, isComplex, promote, realOf } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { converted, packInto } from '../../kernels/dense/strided.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { solveByColumns } from '../../kernels/direct/by-columns/solve.js';
import { substitute } from '../../kernels/direct/substitute.js';
import { residualOf } from '../../kernels/direct/system.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { commonDevice } from '../checks.js';
import { denseProduct } from '../products/output.js';
import type { Factored, Factors } from './factor.js';
import { solutionTypeOf } from './system.js';

/** True stands for Aᵀ, and 'conjugate' for Aᴴ. */
export type Transpose = boolean | 'conjugate';

/**
 * For a job's body: x = A⁻¹·b, for any number of columns stored by rows. They may be one buffer. With `refine` false, the
 * result is only as good as the factors, which suits a preconditioner.
 */
export function solveInto(
  job: Job,
  factors: Factors,
  b: DeviceBuffer<DType>,
  x: DeviceBuffer<DType>,
  { transpose = false, refine = true }: { transpose?: Transpose; refine?: boolean } = {},
): void {
  const { method, pattern, values, refinements } = factors;
  if (b.length === 0) return;
  // Real factors take the two parts of a complex column as two columns.
  if (isComplex(x.type) && !isComplex(factors.triangles.pivots.type)) {
    const [given, wanted] = [converted(job, b, x.type), x].map((buffer) => buffer.as(realOf(x.type)));
    return solveInto(job, factors, given, wanted, { transpose, refine });
  }
  const { triangles, scales } = factors;
  const isPlain = !transpose && refine && b.length === triangles.pivots.length && b.type === x.type;
  if (triangles.kind === 'columns' && isPlain && values?.type === x.type) {
    const [given, wanted] = [b, x] as DeviceBuffer<FactorType>[];
    return solveByColumns(job, { values, ...pattern }, { factors: triangles, scales, refinements }, given, wanted);
  }
  const variant = {
    transposed: method === 'lu' && transpose !== false,
    conjugated: transpose === (method === 'lu' ? 'conjugate' : true),
  };
  if (!refine || !values || refinements === 0) return substitute(job, factors, { b, x }, variant);

  const given = converted(job, b, values.type) as DeviceBuffer<FactorType>;
  const isOwn = x.type === values.type && x.allocation !== given.allocation;
  const solution = isOwn ? (x as DeviceBuffer<FactorType>) : job.alloc(values.type, x.length);
  substitute(job, factors, { b: given, x: solution }, variant);
  for (let step = 0; step < refinements; step++) {
    const r = residualOf(job, { values, ...pattern }, { b: given, x: solution }, variant);
    substitute(job, factors, { b: r, x: solution, adds: true }, variant);
    job.free(r);
  }
  if (!isOwn) packInto(job, { buffer: solution, shape: [x.length], strides: [1] }, x);
}

export function checkRightSide(operation: string, n: number, { shape }: Dense): void {
  if (shape[0] === n && shape.length <= 2) return;
  throw new ShapeError(`${operation}: b must have shape [${n}] or [${n}, k], not ${show(shape)}.`);
}

/** The x of A·x = b, for b of shape [n] or [n, k]. */
export function solveFactored(
  operation: string,
  F: Factored,
  b: Dense,
  { out, transpose = false }: { out?: Dense; transpose?: Transpose } = {},
): Dense {
  const device = commonDevice(operation, F, b);
  checkRightSide(operation, F.n, b);
  if (typeof transpose !== 'boolean' && transpose !== 'conjugate') {
    throw new ArgumentError(`${operation}: transpose must be true, false or 'conjugate', not ${show(transpose)}.`);
  }
  const result = { device, dtype: promotedFor(F, b), shape: b.shape };
  return denseProduct(operation, result, [], { out }, (job, { y }) => {
    solveInto(job, F.data.value, rowMajor(job, b), y, { transpose });
    return undefined;
  });
}

/** The dtype that a matrix's solutions and a right-hand side promote to, on their device. */
export function promotedFor({ device, dtype }: Pick<Factored, 'device' | 'dtype'>, b: Dense): FactorType {
  return solutionTypeOf(device, promote(dtype, b.dtype));
}

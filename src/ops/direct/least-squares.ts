/**
 * Sparse least squares by the corrected seminormal equations (Björck, 1987): x += (AᴴA)⁻¹·Aᴴ·(b − A·x), a few times over.
 * Cholesky gives the factors of AᴴA if A is well conditioned, and rotations do otherwise, which is as accurate as QR.
 */
import {
  type Dense,
  makeDense,
  makeSparse,
  rowMajor,
  type Sparse,
  stridedOf,
  type Tensor,
} from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import { ArgumentError, LimitError, SingularError } from '../../core/errors.js';
import { sizeOf } from '../../core/shape.js';
import { filled } from '../../kernels/dense/fill.js';
import {
  adjointOf as adjointMatrix,
  blockOf,
  copyMatrix,
  multiply,
  newMatrix,
  rowMajorMatrix,
  type Submatrix,
} from '../../kernels/dense/matrix.js';
import { orthogonalFactors } from '../../kernels/dense/qr.js';
import { converted, packStrided } from '../../kernels/dense/strided.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { rotateFronts } from '../../kernels/direct/rotations.js';
import { unitColumns } from '../../kernels/direct/scaling.js';
import { type Decomposition, substitute } from '../../kernels/direct/substitute.js';
import { PLAIN, type Reals, realTypeOf, residualOf, type TwoWayMatrix } from '../../kernels/direct/system.js';
import { arbitraryValues } from '../../kernels/direct/trial.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { transposedPattern } from '../../kernels/ordering/graph.js';
import { gather, iota, scatter } from '../../kernels/primitives/move.js';
import { compact, selectNonzero } from '../../kernels/primitives/select.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { checkMatrix, checkZeroFill, commonDevice } from '../checks.js';
import { adjointOf } from '../krylov/operator.js';
import { multiplySparse } from '../products/sparse.js';
import { frontAnalysis } from './analysis.js';
import { factorIn } from './factor.js';
import { checkRightSide, promotedFor } from './solve.js';
import { factorTypeOf, solutionTypeOf, systemOf } from './system.js';

type Values = DeviceBuffer<FactorType>;

/** A tall matrix S whose columns have about unit length. It is the given one, or its adjoint, times diag(scales). */
interface Scaled {
  readonly matrix: TwoWayMatrix;
  readonly scales: Reals;
  readonly entries: Entries;
}

/** S, with the factors of SᴴS. */
interface Seminormal {
  readonly matrix: TwoWayMatrix;
  readonly factors: Decomposition;
  readonly steps: number;
  /** The columns that the factors leave out, as they depend on the others. */
  readonly dependent?: Indices;
}

/** Cholesky will do if one step leaves an error of ε to this power, so that `STEPS.cholesky` reach rounding level. */
const CHOLESKY_ERROR = 1 / 3;
const STEPS = { cholesky: 3, rotations: 6 };

/** A unit column depends on others if it is within this many roundings of them, times √(m + n). */
const DEPENDENT_ROUNDINGS = 20;

/** The most values in a dense basis of the null space. */
const LARGEST_BASIS = 2 ** 26;

/** Vectors of that basis that are found between two pauses. */
const NULL_VECTORS_AT_ONCE = 64;

const ADJOINT = { transposed: true, conjugated: true };

function* scaledOf(job: Job, tall: Sparse, type: FactorType): Steps<Scaled> {
  const { pattern, values: given } = yield* entriesIn(job, tall, CSR);
  const rows = pattern.csr;
  const columns = yield* pattern.derive(job, 'transposed pattern', () => transposedPattern(job, rows));
  const { scales, values, isFinite } = yield* unitColumns(job, {
    rows,
    columns,
    values: converted(job, given, type) as Values,
  });
  if (!isFinite) throw new ArgumentError(`${job.operation}: every entry of the matrix must be finite.`);
  return { matrix: { rows, columns, values }, scales, entries: Entries.of(job, pattern, values) };
}

/** −S·x, or −Sᴴ·x. */
function negatedProduct(job: Job, S: TwoWayMatrix, x: Values, variant = PLAIN): Values {
  const { rows, cols } = variant.transposed ? S.columns : S.rows;
  return residualOf(job, S, { b: job.zeros(x.type, (x.length / cols) * rows), x }, variant);
}

function difference(job: Job, a: Values, b: Values): Values {
  return compute(job, [a.length], [inOrder(a), inOrder(b)], (left, right) => left.sub(right)) as Values;
}

/** An x that makes ‖b − S·x‖ least, with zeros for the dependent columns. */
function closest(job: Job, { matrix, factors, steps }: Seminormal, b: Values): Values {
  let x = job.zeros(b.type, (b.length / matrix.rows.rows) * matrix.rows.cols);
  for (let step = 0; step < steps; step++) {
    const r = step > 0 ? residualOf(job, matrix, { b, x }) : undefined;
    const [gradient, last] = [negatedProduct(job, matrix, r ?? b, ADJOINT), x];
    substitute(job, factors, { b: gradient, x: gradient });
    x = difference(job, x, gradient);
    job.free(r, gradient, last);
  }
  return x;
}

/** The shortest x with Sᴴ·x = b. */
function shortest(job: Job, { matrix, factors, steps }: Seminormal, b: Values): Values {
  let x = job.zeros(b.type, (b.length / matrix.rows.cols) * matrix.rows.rows);
  for (let step = 0; step < steps; step++) {
    const r = residualOf(job, matrix, { b, x }, ADJOINT);
    substitute(job, factors, { b: r, x: r });
    const [change, last] = [negatedProduct(job, matrix, r), x];
    x = difference(job, x, change);
    job.free(r, change, last);
  }
  return x;
}

/** Cholesky's factors, if they recover a known x. */
function* byCholesky(job: Job, matrix: TwoWayMatrix, normal: Entries, ones: Reals): Steps<Seminormal | undefined> {
  let factors: Decomposition;
  try {
    factors = yield* factorIn(job, 'cholesky', normal);
  } catch (error) {
    if (error instanceof SingularError) return undefined;
    throw error;
  }
  const { type } = matrix.values;
  const x = arbitraryValues(job, type, ones, 1, false);
  const negated = closest(job, { matrix, factors, steps: 1 }, negatedProduct(job, matrix, x));
  const isWrong = compute(job, [x.length], [inOrder(x), inOrder(negated)], (known, found) =>
    known
      .add(found)
      .abs()
      .le(epsilonOf(type) ** CHOLESKY_ERROR)
      .not(),
  );
  if ((yield* selectNonzero(job, isWrong)).count === 0) return { matrix, factors, steps: STEPS.cholesky };
  job.free(factors.triangles.values);
  return undefined;
}

function* byRotations(job: Job, matrix: TwoWayMatrix, normal: Entries, ones: Reals): Steps<Seminormal> {
  const { rows, values } = matrix;
  const { fronts } = yield* frontAnalysis(job, yield* systemOf(job, 'cholesky', normal), 'auto', 0);
  const tolerance = DEPENDENT_ROUNDINGS * Math.sqrt(rows.rows + rows.cols) * epsilonOf(values.type);
  const { triangles, isDependent } = yield* rotateFronts(job, fronts, { ...rows, values }, tolerance);
  // The unknown of a column of zeros is 0 in the shortest solution too.
  const isUsed = gather(job, converted(job, diagonalOf(job, normal.csr), 'bool'), fronts.columnOrder);
  const flags = compute(job, [rows.cols], [inOrder(isDependent), inOrder(isUsed)], (flag, used) =>
    flag.ne(0).and(used),
  );
  const dependent = compact(job, yield* selectNonzero(job, flags), fronts.columnOrder);
  const factors = { method: 'cholesky', triangles, scales: { rows: ones, columns: ones } } as const;
  return { matrix, factors, steps: STEPS.rotations, dependent };
}

/** Each row of a matrix that is stored by rows, times its scale. */
function timesRows(job: Job, values: Values, scales: Reals): Values {
  const [shape, byRow] = [[scales.length, values.length / scales.length], { buffer: scales, strides: [1, 0] }];
  return compute(job, shape, [{ buffer: values, strides: [shape[1], 1] }, byRow], (value, scale) =>
    value.mul(scale),
  ) as Values;
}

/** For each of so many dependent columns from `first` on, the vector that it adds to the unscaled matrix's null space. */
function nullVectors(job: Job, problem: Seminormal, scales: Reals, first: number, count: number): Submatrix {
  const [{ dependent, matrix }, n] = [problem, scales.length];
  const { type } = matrix.values;
  const own = { buffer: dependent as Indices, strides: [1], offset: first };
  const places = compute(job, [count], [own, inOrder(iota(job, count))], (row, column) => row.mul(count).add(column));
  const picked = job.zeros(type, n * count);
  scatter(job, filled(job, type, count, 1), places as Indices, picked);
  const negated = closest(job, problem, negatedProduct(job, matrix, picked));
  const sum = compute(job, [picked.length], [inOrder(picked), inOrder(negated)], (one, rest) => one.add(rest));
  const vectors = timesRows(job, sum as Values, scales);
  job.free(picked, negated, sum);
  return rowMajorMatrix(vectors, n, count);
}

/** X −= Q·Qᴴ·X. */
function projectOut(job: Job, Q: Submatrix, X: Submatrix): void {
  const weights = newMatrix(job, Q.buffer.type, Q.cols, X.cols);
  multiply(job, adjointMatrix(Q), X, weights);
  multiply(job, Q, weights, X, { alpha: -1, beta: 1 });
  job.free(weights.buffer);
}

/** Takes from `vectors` their part in the null space. Its basis grows by block Gram–Schmidt, done twice. */
function* removeNullSpace(job: Job, problem: Seminormal, scales: Reals, vectors: Values): Steps<void> {
  const [nullity, n] = [problem.dependent?.length ?? 0, scales.length];
  if (nullity === 0) return;
  if (problem.matrix.rows.rows * nullity > LARGEST_BASIS) {
    throw new LimitError(`${job.operation}: the rank is short by ${nullity}, too much for a direct method. Use lsmr.`);
  }
  const basis = newMatrix(job, vectors.type, n, nullity);
  for (let first = 0; first < nullity; first += NULL_VECTORS_AT_ONCE) {
    let block = nullVectors(job, problem, scales, first, Math.min(NULL_VECTORS_AT_ONCE, nullity - first));
    for (let pass = 0; pass < (first > 0 ? 2 : 1); pass++) {
      if (first > 0) projectOut(job, blockOf(basis, 0, 0, n, first), block);
      const { Q, R } = orthogonalFactors(job, block);
      job.free(block.buffer, R.buffer);
      block = Q;
    }
    copyMatrix(job, block, blockOf(basis, 0, first, n, block.cols));
    job.free(block.buffer);
    yield* job.pause();
  }
  projectOut(job, basis, rowMajorMatrix(vectors, n, vectors.length / n));
}

/** The scaled matrix S, and SᴴS, with whose pattern the analysis is kept. */
export interface NormalEquations {
  readonly scaled: Later<Scaled>;
  readonly product: Sparse;
}

/** For solutions of the given dtype. */
export function normalEquations(operation: string, A: Sparse, dtype: DType): NormalEquations {
  const [{ device }, [m, n]] = [A, A.shape];
  const [tall, type] = [m >= n ? A : adjointOf(operation, A), factorTypeOf(device, dtype)];
  const scaled = perform(operation, device, (job) => scaledOf(job, tall, type));
  const S = makeSparse(
    operation,
    { device, dtype: type, shape: tall.shape, fill: 0, ...CSR },
    () => scaled.value.entries,
  );
  return { scaled, product: multiplySparse(operation, adjointOf(operation, S), S) };
}

export interface Fit {
  readonly x: Dense;
  /** Whether the factors recovered a known x, so that this one is as accurate as rounding allows. */
  readonly isWellConditioned?: Later<boolean>;
  readonly scaled?: Later<Scaled>;
}

/** −Aᴴ·r, for a vector r. The scaled matrix has both its rows and its columns listed, so nothing is transposed. */
export function gradientOf(operation: string, { shape: [m, n] }: Tensor, scaled: Later<Scaled>, r: Dense): Dense {
  return makeDense(operation, { device: r.device, dtype: r.dtype, shape: [n] }, (job) => {
    const { matrix, scales } = scaled.value;
    const unscaled = (values: Values): Values =>
      compute(job, [values.length], [inOrder(values), inOrder(scales)], (value, scale) => value.div(scale)) as Values;
    const given = rowMajor(job, r, matrix.values.type) as Values;
    const product =
      m < n ? negatedProduct(job, matrix, unscaled(given)) : unscaled(negatedProduct(job, matrix, given, ADJOINT));
    return converted(job, product, r.dtype);
  });
}

/** The shortest x that makes ‖b − A·x‖ least, for a sparse A of any shape and rank, and b of shape [m] or [m, k]. */
export function leastSquares(operation: string, A: Sparse, b: Dense, known?: NormalEquations): Fit {
  const [device, [m, n]] = [commonDevice(operation, A, b), checkMatrix(operation, A)];
  checkZeroFill(operation, A);
  checkRightSide(operation, m, b);
  const dtype = promotedFor({ device, dtype: solutionTypeOf(device, A.dtype) }, b);
  const [result, type] = [{ device, dtype, shape: b.shape.with(0, n) }, factorTypeOf(device, dtype)];
  if (sizeOf(b.shape) * n === 0)
    return { x: makeDense(operation, result, (job) => job.zeros(dtype, sizeOf(result.shape))) };

  const given = perform(operation, device, (job) => packStrided(job, stridedOf(b), type) as Values);
  const { scaled, product } = known ?? normalEquations(operation, A, dtype);
  const factored = perform(operation, device, function* (job) {
    const { matrix, scales } = scaled.value;
    const [normal, ones] = [yield* entriesIn(job, product, CSR), filled(job, realTypeOf(type), scales.length, 1)];
    return (yield* byCholesky(job, matrix, normal, ones)) ?? (yield* byRotations(job, matrix, normal, ones));
  });
  const x = makeDense(operation, result, function* (job) {
    const [problem, { scales }] = [factored.value, scaled.value];
    if (m < n) {
      yield* removeNullSpace(job, problem, scales, given.value);
      return converted(job, shortest(job, problem, timesRows(job, given.value, scales)), dtype);
    }
    const x = timesRows(job, closest(job, problem, given.value), scales);
    yield* removeNullSpace(job, problem, scales, x);
    return converted(job, x, dtype);
  });
  return { x, scaled, isWellConditioned: perform(operation, device, () => !factored.value.dependent) };
}

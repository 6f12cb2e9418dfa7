/** The QR, eigenvalue and singular value decompositions of a dense matrix, and its pseudo-inverse. */
import { type Dense, makeDense, stridedOf } from '../../arrays/array.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import type { Shape } from '../../core/shape.js';
import { hermitianEigen } from '../../kernels/dense/eigh.js';
import { firstFault } from '../../kernels/dense/faults.js';
import { adjointOf, copyMatrix, rowMajorMatrix, type Submatrix } from '../../kernels/dense/matrix.js';
import { orthogonalFactors } from '../../kernels/dense/qr.js';
import { converted } from '../../kernels/dense/strided.js';
import { pseudoInverse, singularTriplets } from '../../kernels/dense/svd.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import { checkSupported, type Job, type Steps } from '../../runtime/job.js';
import { andThen, perform } from '../../runtime/perform.js';
import { checkMatrix } from '../checks.js';
import { asymmetryAllowed, checkSquare, inexactOf, notHermitian } from './checks.js';

/** D in the dtype of its results, once it is known to be finite and, if it has to be, Hermitian. */
function* checkedMatrix(job: Job, D: Dense, isHermitian: boolean): Steps<Submatrix> {
  const { operation } = job;
  const [[rows, cols], [rowStride, colStride]] = [D.shape, stridedOf(D).strides];
  const buffer = converted(job, D.data.value, inexactOf(D.dtype));
  const A = { buffer, rows, cols, offset: 0, rowStride, colStride, conjugated: false };
  const fault = yield* firstFault(job, A, isHermitian ? asymmetryAllowed(D.dtype) : undefined);
  if (!fault) return A;
  const { kind, row, column } = fault;
  if (kind === 'not mirrored') throw notHermitian(operation, [row, column], 'Use eigs, or svd.');
  const parts = yield* job.read(buffer, row * rowStride + column * colStride, 1);
  const value = Array.from<number>(parts).find((part) => !Number.isFinite(part));
  throw new ArgumentError(`${operation}: entry (${row}, ${column}) is ${value}. Every entry must be finite.`);
}

function rowMajorOf(job: Job, result: Submatrix | DeviceBuffer<DType>): DeviceBuffer<DType> {
  if (!('rows' in result)) return result;
  const { buffer, rows, cols } = result;
  const copy = job.alloc(buffer.type, rows * cols);
  copyMatrix(job, result, rowMajorMatrix(copy, rows, cols));
  job.free(buffer);
  return copy;
}

/** Arrays of these shapes from one job, which `factor` gives in the same order. A vector among them is real. */
function decomposition(
  operation: string,
  D: Dense,
  shapes: readonly Shape[],
  factor: (job: Job, A: Submatrix) => (Submatrix | DeviceBuffer<DType>)[],
  isHermitian = false,
): Dense[] {
  const [{ device }, dtype] = [D, inexactOf(D.dtype)];
  checkSupported(operation, device, dtype);
  const results = perform(operation, device, (job) =>
    andThen(checkedMatrix(job, D, isHermitian), (A) => factor(job, A).map((result) => rowMajorOf(job, result))),
  );
  return shapes.map((shape, k) =>
    makeDense(operation, { device, dtype: shape.length === 1 ? realOf(dtype) : dtype, shape }, () => results.value[k]),
  );
}

export function qr(operation: string, D: Dense): { q: Dense; r: Dense } {
  const [m, n] = checkMatrix(operation, D);
  const k = Math.min(m, n);
  const shapes = [
    [m, k],
    [k, n],
  ];
  const [q, r] = decomposition(operation, D, shapes, (job, A) => {
    const { Q, R } = orthogonalFactors(job, A);
    return [Q, R];
  });
  return { q, r };
}

export function eigh(operation: string, D: Dense): { values: Dense; vectors: Dense } {
  checkMatrix(operation, D);
  const n = checkSquare(operation, D.shape);
  const factor = (job: Job, A: Submatrix): [DeviceBuffer<DType>, Submatrix] => {
    const { values, vectors } = hermitianEigen(job, A);
    return [values, vectors];
  };
  const [values, vectors] = decomposition(operation, D, [[n], [n, n]], factor, true);
  return { values, vectors };
}

export function svd(operation: string, D: Dense): { u: Dense; s: Dense; vt: Dense } {
  const [m, n] = checkMatrix(operation, D);
  const k = Math.min(m, n);
  const [u, s, vt] = decomposition(operation, D, [[m, k], [k], [k, n]], (job, A) => {
    const { U, values, V } = singularTriplets(job, A);
    return [U, values, adjointOf(V)];
  });
  return { u, s, vt };
}

export function pinv(operation: string, D: Dense, rtol?: number): Dense {
  const [m, n] = checkMatrix(operation, D);
  const cutoff = rtol ?? Math.max(m, n) * epsilonOf(inexactOf(D.dtype));
  return decomposition(operation, D, [[n, m]], (job, A) => [pseudoInverse(job, A, cutoff)])[0];
}

/** A = V·diag(values)·Vᴴ: reduce A to a real tridiagonal matrix, diagonalise that, and take its vectors back. */
import { type DType, realOf } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { diagonalise } from './divide-and-conquer.js';
import { roundedTo, type Submatrix } from './matrix.js';
import { reflect } from './reflect.js';
import { freeReflectors } from './reflectors.js';
import { restored, workingCopy } from './scaling.js';
import { tridiagonalise } from './tridiagonal.js';

/** The eigenvalues, ascending, and orthonormal eigenvectors of the Hermitian matrix that has A's lower triangle. */
export function hermitianEigen(job: Job, A: Submatrix): { values: DeviceBuffer<DType>; vectors: Submatrix } {
  const { type } = A.buffer;
  const { copy, scale } = workingCopy(job, A, 'lower');
  const { Q, band } = tridiagonalise(job, copy);
  const { values, vectors } = diagonalise(job, 'tridiagonal', band, copy.buffer.type, [A.rows]);
  reflect(job, Q, vectors[0]);
  freeReflectors(job, Q);
  return { values: restored(job, values, scale, realOf(type)).buffer, vectors: roundedTo(job, vectors[0], type) };
}

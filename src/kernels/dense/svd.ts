/** A = U·diag(values)·Vᴴ: reduce A to a real bidiagonal matrix, diagonalise that, and take its vectors back. */
import { input, memo, scalar } from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { bidiagonalise } from './bidiagonal.js';
import { diagonalise } from './divide-and-conquer.js';
import { adjointOf, multiply, newMatrix, roundedTo, type Submatrix, submatrix, tabulation } from './matrix.js';
import { triangulate } from './qr.js';
import { reflect } from './reflect.js';
import { freeReflectors } from './reflectors.js';
import { restored, type Scale, scaleParam, workingCopy } from './scaling.js';

/** With more rows for each column than this, it pays to start from the R of A = Q·R, as Chan does. */
const TALL = 1.5;

interface Triplets {
  readonly U: Submatrix;
  readonly values: Submatrix;
  readonly V: Submatrix;
}

/** Uses up a working copy that has no more columns than rows. */
function decompose(job: Job, A: Submatrix): Triplets {
  if (A.rows > TALL * A.cols) {
    const { R, timesQ } = triangulate(job, A);
    const { U, values, V } = decompose(job, R);
    const tall = timesQ(U);
    job.free(U.buffer);
    return { U: tall, values, V };
  }
  const reduced = bidiagonalise(job, A);
  const { values, vectors } = diagonalise(job, 'bidiagonal', reduced.band, A.buffer.type, [A.cols, A.rows]);
  [reduced.V, reduced.U].forEach((H, side) => {
    reflect(job, H, vectors[side]);
    freeReflectors(job, H);
  });
  return { U: vectors[1], values, V: vectors[0] };
}

/** The triplets in the working type, and at its scale. */
function scaledTriplets(job: Job, A: Submatrix): Triplets & { scale: Scale } {
  const isWide = A.rows < A.cols;
  const { copy, scale } = workingCopy(job, isWide ? adjointOf(A) : A);
  const { U, values, V } = decompose(job, copy);
  return isWide ? { U: V, values, V: U, scale } : { U, values, V, scale };
}

/** The thin decomposition, with the values descending. */
export function singularTriplets(job: Job, A: Submatrix): { U: Submatrix; values: DeviceBuffer<DType>; V: Submatrix } {
  const { type } = A.buffer;
  const { U, values, V, scale } = scaledTriplets(job, A);
  return {
    U: roundedTo(job, U, type),
    values: restored(job, values, scale, realOf(type)).buffer,
    V: roundedTo(job, V, type),
  };
}

const divideColumns = memo((type: DType) => {
  const real = realOf(type);
  const params = { V: submatrix(type, 'input'), values: input(real), rtol: scalar(real), scale: scaleParam(type) };
  return tabulation('divideColumns', type, params, ({ V, values, rtol, scale }, i, j) => {
    const value = values.at(j);
    return value
      .le(values.at(0).mul(rtol))
      .or(value.eq(0))
      .select(0, scale.reduced(V.at(i, j).div(value)));
  });
});

/** The Moore–Penrose inverse V·diag(1/values)·Uᴴ, without the values up to `rtol` times the largest. */
export function pseudoInverse(job: Job, A: Submatrix, rtol: number): Submatrix {
  const { U, values, V, scale } = scaledTriplets(job, A);
  const { type } = V.buffer;
  const divided = newMatrix(job, type, V.rows, V.cols);
  divideColumns(type)(job, divided, { V, values: values.buffer, rtol, scale });
  const inverse = newMatrix(job, type, A.cols, A.rows);
  multiply(job, divided, adjointOf(U), inverse);
  job.free(U.buffer, V.buffer, divided.buffer);
  return roundedTo(job, inverse, A.buffer.type);
}

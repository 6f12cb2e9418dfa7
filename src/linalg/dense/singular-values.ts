/** A = U·diag(values)·Vᴴ: reduction to a real bidiagonal matrix, then Golub and Kahan's implicit QR steps. */
import { untilDiagonal, wilkinsonShift } from './hermitian-eigen.js';
import { type Bidiagonal, bidiagonalise } from './householder.js';
import { type Matrix, ranked } from './matrix.js';
import { complex, rotate, rotationOf, scale } from './vector.js';

export interface SingularTriplets {
  readonly U: Matrix;
  /** Descending. */
  readonly values: Float64Array;
  readonly V: Matrix;
}

/** One shifted QR step on BᵀB, which chases a bulge down rows `first` to `last` of B. */
function chaseBulge({ U, V, diagonal, above }: Bidiagonal, first: number, last: number): void {
  const shift = wilkinsonShift(
    diagonal[last - 1] ** 2 + (last - 1 > first ? above[last - 2] ** 2 : 0),
    diagonal[last - 1] * above[last - 1],
    diagonal[last] ** 2 + above[last - 1] ** 2,
  );
  let lead = diagonal[first] ** 2 - shift;
  let bulge = diagonal[first] * above[first];
  for (let k = first; k < last; k++) {
    const right = rotationOf(lead, bulge);
    if (k > first) above[k - 1] = right.length;
    const upper = right.cos * above[k] - right.sin * diagonal[k];
    const lower = right.cos * diagonal[k + 1];
    const left = rotationOf(right.cos * diagonal[k] + right.sin * above[k], right.sin * diagonal[k + 1]);
    diagonal[k] = left.length;
    diagonal[k + 1] = left.cos * lower - left.sin * upper;
    lead = above[k] = left.cos * upper + left.sin * lower;
    bulge = left.sin * above[k + 1];
    above[k + 1] *= left.cos;
    rotate(V.columns[k], V.columns[k + 1], right);
    rotate(U.columns[k], U.columns[k + 1], left);
  }
}

/** Where B[zero, zero] vanishes a QR step would stall, so rotations clear that row instead, which splits B. */
function clearRow({ U, diagonal, above }: Bidiagonal, zero: number, last: number): void {
  let stray = above[zero];
  diagonal[zero] = above[zero] = 0;
  for (let k = zero + 1; k <= last; k++) {
    const rotation = rotationOf(diagonal[k], stray);
    diagonal[k] = rotation.length;
    stray = -rotation.sin * above[k];
    above[k] *= rotation.cos;
    rotate(U.columns[k], U.columns[zero], rotation);
  }
}

/** The thin singular value decomposition of a finite matrix. */
export function singularTriplets(A: Matrix): SingularTriplets {
  if (A.rows < A.cols) {
    const { U, values, V } = singularTriplets(A.adjoint());
    return { U: V, values, V: U };
  }
  const { scaled, unit } = A.normalised();
  const B = bidiagonalise(scaled);
  const { U, V, diagonal } = B;
  untilDiagonal(diagonal, B.above, (first, last) => {
    const zero = diagonal.subarray(first, last).findIndex((value) => Math.abs(value) <= Number.EPSILON);
    if (zero >= 0) clearRow(B, first + zero, last);
    else chaseBulge(B, first, last);
  });

  diagonal.forEach((value, j) => value < 0 && scale(complex(-1), V.columns[j]));
  const order = ranked(A.cols, (j) => -Math.abs(diagonal[j]));
  const values = Float64Array.from(order, (j) => Math.abs(diagonal[j]) * unit);
  return { U: U.select(order), values, V: V.select(order) };
}

/** The transpose of the Moore–Penrose inverse, which has A's shape, taking singular values up to `rtol` times the largest as zero. */
export function pseudoInverseTransposed(A: Matrix, rtol: number): Matrix {
  const { U, values, V } = singularTriplets(A);
  V.columns.forEach((column, j) => scale(complex(values[j] > rtol * values[0] ? 1 / values[j] : 0), column));
  return U.times(V.adjoint()).conjugate();
}

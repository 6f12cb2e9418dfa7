/** A = V·diag(values)·Vᴴ: reduction to a real tridiagonal matrix, then implicit QR steps with Wilkinson's shift. */
import { reduceToHessenberg } from './householder.js';
import { type Matrix, ranked } from './matrix.js';
import { rotate, rotationOf } from './vector.js';

/** The eigenvalue of [[a, b], [b, c]] that is nearer to c. */
export function wilkinsonShift(a: number, b: number, c: number): number {
  if (b === 0) return c;
  const half = (a - c) / 2;
  return c - b * (b / (half + (half < 0 ? -1 : 1) * Math.hypot(half, b)));
}

/** In a matrix scaled to entries near 1, a coupling this small is dropped even between two zeros. */
const NEGLIGIBLE_COUPLING = Number.EPSILON ** 2;

/**
 * Calls `step` on the last unreduced block, rows `first` to `last`, of a tridiagonal or bidiagonal matrix, until every
 * coupling is negligible.
 */
export function untilDiagonal(
  diagonal: Float64Array,
  coupling: Float64Array,
  step: (first: number, last: number) => void,
): void {
  const couples = (i: number): boolean =>
    Math.abs(coupling[i]) > Number.EPSILON * (Math.abs(diagonal[i]) + Math.abs(diagonal[i + 1])) + NEGLIGIBLE_COUPLING;
  for (let last = diagonal.length - 1; last > 0;) {
    let first = last;
    while (first > 0 && couples(first - 1)) first--;
    if (first > 0) coupling[first - 1] = 0;
    if (first === last) last--;
    else step(first, last);
  }
}

/** The eigenvalues of a finite Hermitian matrix, ascending, and its orthonormal eigenvectors. */
export function hermitianEigen(A: Matrix): { values: Float64Array; vectors: Matrix } {
  const { scaled, unit } = A.normalised();
  const V = reduceToHessenberg(scaled);
  const diagonal = Float64Array.from(scaled.columns, (column, j) => column.re[j]);
  const below = Float64Array.from(scaled.columns, (column, j) => column.re[j + 1] ?? 0);

  untilDiagonal(diagonal, below, (first, last) => {
    let lead = diagonal[first] - wilkinsonShift(diagonal[last - 1], below[last - 1], diagonal[last]);
    let bulge = below[first];
    for (let k = first; k < last; k++) {
      const rotation = rotationOf(lead, bulge);
      const { cos, sin } = rotation;
      if (k > first) below[k - 1] = rotation.length;
      const mixed = sin * (diagonal[k + 1] - diagonal[k]) + 2 * cos * below[k];
      diagonal[k] += sin * mixed;
      diagonal[k + 1] -= sin * mixed;
      lead = below[k] = cos * mixed - below[k];
      bulge = sin * below[k + 1];
      below[k + 1] *= cos;
      rotate(V.columns[k], V.columns[k + 1], rotation);
    }
  });

  const order = ranked(A.rows, (j) => diagonal[j]);
  return { values: Float64Array.from(order, (j) => diagonal[j] * unit), vectors: V.select(order) };
}

/** Factorisations of small dense matrices on the CPU, computed in double precision. */
import type { DenseArray } from '../../api/arrays.js';
import { isBackground } from '../../api/delegate.js';
import { epsilonOf } from '../../core/dtype.js';
import { checkOptions } from '../../core/options.js';
import { asymmetryAllowed, notHermitian } from '../../ops/dense/checks.js';
import { decomposeInBackground } from '../background/decompositions.js';
import { checkNonNegative } from '../iterative/options.js';
import { hermitianEigen } from './hermitian-eigen.js';
import { triangularise } from './householder.js';
import { Matrix } from './matrix.js';
import { arrayOf, checkSquare, inexactOf, matrixOf, realArrayOf } from './operands.js';
import { pseudoInverseTransposed, singularTriplets } from './singular-values.js';
import { complex, conjugate, largestPart, magnitude, minus } from './vector.js';

export { asymmetryAllowed, notHermitian };

/** D = q·r. For D of shape [m, n] and k = min(m, n), `q` is [m, k] with orthonormal columns and `r` is upper triangular. */
export function qr(D: DenseArray): { q: DenseArray; r: DenseArray } {
  if (isBackground(D?.device)) return decomposeInBackground('qr', D);
  const { Q, R } = triangularise(matrixOf('qr', D));
  return { q: arrayOf(Q, D), r: arrayOf(R, D) };
}

/** The eigenvalues of a symmetric or Hermitian matrix, ascending, and its orthonormal eigenvectors as columns. */
export function eigh(D: DenseArray): { values: DenseArray; vectors: DenseArray } {
  if (isBackground(D?.device)) return decomposeInBackground('eigh', D);
  const A = matrixOf('eigh', D);
  const n = checkSquare('eigh', D.shape);
  const allowed =
    asymmetryAllowed(D.dtype) * A.columns.reduce((most, column) => Math.max(most, largestPart(column)), 0);
  const mirrored = Matrix.of(n, n, A.isComplex, (i, j) => {
    const [entry, mirror] = [A.get(i, j), conjugate(A.get(j, i))];
    if (magnitude(minus(entry, mirror)) > allowed) throw notHermitian('eigh', [i, j], 'Use eigs, or svd.');
    return i > j ? entry : i < j ? mirror : complex(entry.re);
  });
  const { values, vectors } = hermitianEigen(mirrored);
  return { values: realArrayOf(values, D), vectors: arrayOf(vectors, D) };
}

/** D = u·diag(s)·vt, with `s` descending. For D of shape [m, n] and k = min(m, n), `u` is [m, k] and `vt` is [k, n]. */
export function svd(D: DenseArray): { u: DenseArray; s: DenseArray; vt: DenseArray } {
  if (isBackground(D?.device)) return decomposeInBackground('svd', D);
  const { U, values, V } = singularTriplets(matrixOf('svd', D, { upright: true }));
  const [left, right] = D.shape[0] < D.shape[1] ? [V.conjugate(), U] : [U, V.conjugate()];
  return { u: arrayOf(left, D), s: realArrayOf(values, D), vt: arrayOf(right, D, true) };
}

/**
 * The Moore–Penrose inverse. Singular values up to `rtol` times the largest count as zero; by default `rtol` is
 * max(m, n) times the dtype's ε.
 */
export function pinv(D: DenseArray, options: { readonly rtol?: number } = {}): DenseArray {
  checkOptions('pinv', options, ['rtol']);
  if (isBackground(D?.device)) return decomposeInBackground('pinv', D, options).inverse;
  const A = matrixOf('pinv', D, { upright: true });
  const { rtol = Math.max(A.rows, A.cols) * epsilonOf(inexactOf(D.dtype)) } = options;
  return arrayOf(pseudoInverseTransposed(A, checkNonNegative('pinv', 'rtol', rtol)), D, D.shape[0] >= D.shape[1]);
}

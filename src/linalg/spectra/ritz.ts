/** The small projected eigenproblem: its values, best first, and the invariant subspaces of the leading ones. */
import type { Complex } from '../../core/scalar.js';
import { hermitianEigen } from '../dense/hermitian-eigen.js';
import { Matrix, ranked } from '../dense/matrix.js';
import { schur, sortSchur } from '../dense/schur.js';
import { singularTriplets } from '../dense/singular-values.js';
import { complex } from '../dense/vector.js';

/** Smaller for the eigenvalues that are wanted more. It changes by no more than its argument does. */
export type Rank = (value: Complex) => number;

export interface Ritz {
  readonly values: readonly Complex[];
  /** Schur vectors: the first j span the eigenvectors of the first j values. */
  readonly Q: Matrix;
}

export function ritzOf(H: Matrix, hermitian: boolean, rank: Rank): Ritz {
  if (hermitian) {
    const { values, vectors } = hermitianEigen(H);
    const order = ranked(H.rows, (j) => rank(complex(values[j])));
    return { values: order.map((j) => complex(values[j])), Q: vectors.select(order) };
  }
  const form = schur(H);
  sortSchur(form, rank);
  return { values: form.T.columns.map((_, j) => form.T.get(j, j)), Q: form.Q };
}

/** A direction this faint among the real and imaginary parts of unit vectors is rounding error. */
const FAINTEST = Math.sqrt(Number.EPSILON);

/**
 * An orthonormal basis for the first `count` Schur vectors. A real problem gets a real one, of their real and imaginary
 * parts, which takes in the conjugate of any complex value that lacks it: so it may have more than `count` columns.
 */
export function leadingSpan({ Q }: Ritz, count: number, isComplex: boolean): Matrix {
  const leading = new Matrix(Q.rows, Q.columns.slice(0, count), Q.isComplex);
  if (isComplex === Q.isComplex) return leading;
  const parts = Matrix.of(Q.rows, 2 * count, false, (i, j) => complex(leading.get(i, j >> 1)[j % 2 ? 'im' : 're']));
  const { U, values } = singularTriplets(parts);
  const kept = U.columns.filter((_, j) => values[j] > FAINTEST);
  return new Matrix(Q.rows, kept, false);
}

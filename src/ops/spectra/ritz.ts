/** The projected eigenproblem: its values, best first, and the invariant subspaces of the leading ones. */
import { computeOnHost } from '../../arrays/host.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import { hermitianEigen } from '../../kernels/dense/eigh.js';
import { adjointOf, multiply, newMatrix } from '../../kernels/dense/matrix.js';
import { schurEigenvectors, schurForm, type SchurForm, sortSchur } from '../../kernels/dense/schur.js';
import type { Job, Steps } from '../../runtime/job.js';
import { complex, magnitude, ranked, SmallMatrix, times } from './small-matrix.js';

/** Smaller for the eigenvalues that are wanted more. It changes by no more than its argument does. */
export type Rank = (value: Complex) => number;

export interface Ritz {
  readonly values: readonly Complex[];
  /** Schur vectors: the first j span the eigenvectors of the first j values. */
  readonly Q: SmallMatrix;
}

function* eigenvaluesIn(job: Job, form: SchurForm): Steps<Complex[]> {
  const T = yield* SmallMatrix.read(job, form.T);
  return sequence(T.rows).map((j) => T.get(j, j));
}

/** Of a Hermitian matrix, only the lower triangle is read. */
export function ritzOf(operation: string, H: SmallMatrix, hermitian: boolean, rank: Rank): Ritz {
  return computeOnHost(operation, function* (job) {
    if (hermitian) {
      const eigen = hermitianEigen(job, H.on(job));
      const values = Array.from(yield* job.read(eigen.values), (value) => complex(value));
      const order = ranked(H.rows, (j) => rank(values[j]));
      return { values: order.map((j) => values[j]), Q: (yield* SmallMatrix.read(job, eigen.vectors)).select(order) };
    }
    const form = schurForm(job, H.on(job));
    sortSchur(job, form, job.adopt('f64', Float64Array.from(yield* eigenvaluesIn(job, form), rank)));
    return { values: yield* eigenvaluesIn(job, form), Q: yield* SmallMatrix.read(job, form.Q) };
  });
}

/**
 * The eigenvalues of any matrix, and unit eigenvectors. Each is turned so that its largest entry is positive, which
 * makes that of a real value of a real matrix real. `error` gives how far a value may be out.
 */
export function eigenpairsOf(
  operation: string,
  H: SmallMatrix,
  error: (value: Complex) => number,
): { values: Complex[]; vectors: SmallMatrix } {
  return computeOnHost(operation, function* (job) {
    const form = schurForm(job, H.on(job));
    const values = yield* eigenvaluesIn(job, form);
    const errors = job.adopt('f64', Float64Array.from(values, error));
    const X = yield* SmallMatrix.read(job, schurEigenvectors(job, form, errors));
    const turns = values.map((_, j) => {
      const largest = X.get(ranked(X.rows, (i) => -magnitude(X.get(i, j)))[0], j);
      return complex(largest.re / magnitude(largest), -largest.im / magnitude(largest));
    });
    return { values, vectors: SmallMatrix.of(X.rows, X.cols, true, (i, j) => times(X.get(i, j), turns[j])) };
  });
}

/**
 * The weights of a direction among the real and imaginary parts of unit vectors, below which it is rounding error, and
 * above which it is known accurately.
 */
const [ABSENT, PRESENT] = [1e-13, 1e-2];

/**
 * An orthonormal basis for the first `count` Schur vectors. A real problem gets a real one, of their real and imaginary
 * parts, which takes in the conjugate of any complex value that lacks it: so it may have more than `count` columns. It
 * is not `invariant` if `count` parts two values that are nearly the same.
 */
export function leadingSpan(
  operation: string,
  { Q }: Ritz,
  count: number,
  isComplex: boolean,
): { W: SmallMatrix; invariant: boolean } {
  const leading = Q.select(sequence(count));
  if (isComplex || !Q.isComplex) return { W: leading, invariant: true };
  const projector = computeOnHost(operation, (job) => {
    const [Z, P] = [leading.on(job), newMatrix(job, 'c128', Q.rows, Q.rows)];
    multiply(job, Z, adjointOf(Z), P);
    return SmallMatrix.read(job, P);
  });
  const realPart = SmallMatrix.of(Q.rows, Q.rows, false, (i, j) => projector.get(i, j));
  const { values, Q: directions } = ritzOf(operation, realPart, true, ({ re }) => -re);
  const present = values.filter(({ re }) => re >= PRESENT).length;
  return { W: directions.select(sequence(present)), invariant: !(values[present]?.re > ABSENT) };
}

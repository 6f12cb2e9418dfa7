/** Householder reflections, and the three reductions made of them: to triangular, Hessenberg and bidiagonal form. */
import type { Complex } from '../../core/scalar.js';
import { Matrix } from './matrix.js';
import {
  axpy,
  complex,
  conjugate,
  dot,
  entry,
  negate,
  norm,
  over,
  setEntry,
  times,
  type Vector,
  zeroVector,
} from './vector.js';

/** The unitary H = I − tau·v·vᴴ, where v is zero before `from`. */
interface Reflector {
  readonly v: Vector;
  readonly tau: Complex;
  readonly from: number;
}

/** Below this, a length has too few bits left to make a reflector that is unitary to rounding. */
const NEGLIGIBLE_LENGTH = 2 ** -1000;

/** Replaces x by Hᴴ·x, for the H that makes entry `from` real and the later ones zero. */
function annihilate(x: Vector, from: number): Reflector {
  const v = zeroVector(x.re.length, x.im !== undefined);
  const head = entry(x, from);
  const length = norm(x, from);
  if (length < NEGLIGIBLE_LENGTH || (head.im === 0 && norm(x, from + 1) === 0)) return { v, tau: complex(0), from };

  // The sign is opposite to the head's, so that head − beta does not cancel.
  const beta = head.re > 0 ? -length : length;
  axpy(over(complex(1), complex(head.re - beta, head.im)), x, v, from + 1);
  v.re[from] = 1;
  x.re.fill(0, from);
  x.im?.fill(0, from);
  x.re[from] = beta;
  return { v, tau: complex(1 - head.re / beta, -head.im / beta), from };
}

/** A ← Hᴴ·A on the columns from `first` on. */
function reflectColumns({ v, tau, from }: Reflector, A: Matrix, first: number): void {
  const factor = negate(conjugate(tau));
  for (let j = first; j < A.cols; j++) axpy(times(factor, dot(v, A.columns[j], from)), v, A.columns[j], from);
}

/** A ← A·H on the rows from `first` on. */
function reflectRows({ v, tau, from }: Reflector, A: Matrix, first: number): void {
  const product = zeroVector(A.rows, A.isComplex);
  for (let j = from; j < A.cols; j++) axpy(entry(v, j), A.columns[j], product, first);
  for (let j = from; j < A.cols; j++) axpy(times(negate(tau), conjugate(entry(v, j))), product, A.columns[j], first);
}

/** The first `cols` columns of H₁·H₂·…, formed backwards so that each reflector meets only a trailing block. */
function accumulate(reflectors: readonly Reflector[], rows: number, cols: number, isComplex: boolean): Matrix {
  const Q = Matrix.identity(rows, cols, isComplex);
  for (const H of reflectors.toReversed()) reflectColumns({ ...H, tau: conjugate(H.tau) }, Q, H.from);
  return Q;
}

/** A = Q·R, with min(rows, cols) orthonormal columns in Q and a real diagonal in R. */
export function triangularise(A: Matrix): { Q: Matrix; R: Matrix } {
  const rank = Math.min(A.rows, A.cols);
  const { scaled, unit } = A.normalised();
  const reflectors = Array.from({ length: rank }, (_, j) => {
    const H = annihilate(scaled.columns[j], j);
    reflectColumns(H, scaled, j + 1);
    return H;
  });
  const R = Matrix.of(rank, A.cols, A.isComplex, (i, j) =>
    i > j ? complex(0) : times(complex(unit), scaled.get(i, j)),
  );
  return { Q: accumulate(reflectors, A.rows, rank, A.isComplex), R };
}

/** Overwrites A with Qᴴ·A·Q, which is upper Hessenberg with a real subdiagonal, and returns Q. */
export function reduceToHessenberg(A: Matrix): Matrix {
  const reflectors = Array.from({ length: Math.max(A.rows - 1, 0) }, (_, j) => {
    const H = annihilate(A.columns[j], j + 1);
    reflectColumns(H, A, j + 1);
    reflectRows(H, A, 0);
    return H;
  });
  return accumulate(reflectors, A.rows, A.rows, A.isComplex);
}

/** A = U·B·Vᴴ, where B is real and upper bidiagonal. `above[j]` is B[j, j + 1]. */
export interface Bidiagonal {
  readonly U: Matrix;
  readonly V: Matrix;
  readonly diagonal: Float64Array;
  readonly above: Float64Array;
}

/** Golub and Kahan's reduction, of a matrix with no more columns than rows. It overwrites A. */
export function bidiagonalise(A: Matrix): Bidiagonal {
  const { rows, cols, isComplex } = A;
  const diagonal = new Float64Array(cols);
  const above = new Float64Array(cols);
  const left: Reflector[] = [];
  const right: Reflector[] = [];
  for (let j = 0; j < cols; j++) {
    left.push(annihilate(A.columns[j], j));
    reflectColumns(left[j], A, j + 1);
    diagonal[j] = A.columns[j].re[j];
    if (j + 1 === cols) break;

    const row = zeroVector(cols, isComplex);
    for (let k = j + 1; k < cols; k++) setEntry(row, k, conjugate(A.get(j, k)));
    right.push(annihilate(row, j + 1));
    reflectRows(right[j], A, j + 1);
    above[j] = row.re[j + 1];
  }
  return { U: accumulate(left, rows, cols, isComplex), V: accumulate(right, cols, cols, isComplex), diagonal, above };
}

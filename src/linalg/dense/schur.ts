/** The complex Schur form A = Q·T·Qᴴ, by single-shift QR steps on a Hessenberg matrix; its order, and eigenvectors. */
import type { Complex } from '../../core/scalar.js';
import { reduceToHessenberg } from './householder.js';
import { Matrix } from './matrix.js';
import { axpy, complex, conjugate, magnitude, minus, norm, over, plus, scale, times } from './vector.js';

export interface Schur {
  readonly Q: Matrix;
  /** Upper triangular, with the eigenvalues on its diagonal. */
  readonly T: Matrix;
}

type ComplexVector = Readonly<Record<'re' | 'im', Float64Array>>;

/** After this many steps with no deflation, one step takes an arbitrary shift, which breaks any cycle. */
const STEPS_BETWEEN_ODD_SHIFTS = 10;

/** (A[i, x], A[j, y]) ← (p̄·A[i, x] + q̄·A[j, y], p·A[j, y] − q·A[i, x]), written out since it is the inner loop. */
function mix(A: Matrix, i: number, x: number, j: number, y: number, p: Complex, q: Complex): void {
  const first = A.columns[x] as ComplexVector;
  const second = A.columns[y] as ComplexVector;
  const aRe = first.re[i];
  const aIm = first.im[i];
  const bRe = second.re[j];
  const bIm = second.im[j];
  first.re[i] = p.re * aRe + p.im * aIm + (q.re * bRe + q.im * bIm);
  first.im[i] = p.re * aIm - p.im * aRe + (q.re * bIm - q.im * bRe);
  second.re[j] = p.re * bRe - p.im * bIm - (q.re * aRe - q.im * aIm);
  second.im[j] = p.re * bIm + p.im * bRe - (q.re * aIm + q.im * aRe);
}

/** T ← Gᴴ·T·G and Q ← Q·G, for the rotation G of the plane (k, k + 1) whose first column lies along (a, b). */
function rotatePlane({ Q, T }: Schur, k: number, a: Complex, b: Complex): void {
  const length = complex(Math.hypot(a.re, a.im, b.re, b.im));
  if (length.re === 0) return;
  const [p, q] = [over(a, length), over(b, length)];
  const [pBar, qBar] = [conjugate(p), conjugate(q)];
  for (let j = Math.max(k - 1, 0); j < T.cols; j++) mix(T, k, j, k + 1, j, p, q);
  for (let i = 0; i < Math.min(k + 3, T.rows); i++) mix(T, i, k, i, k + 1, pBar, qBar);
  for (let i = 0; i < Q.rows; i++) mix(Q, i, k, i, k + 1, pBar, qBar);
}

function squareRoot(z: Complex): Complex {
  const [length, angle] = [Math.sqrt(magnitude(z)), Math.atan2(z.im, z.re) / 2];
  return complex(length * Math.cos(angle), length * Math.sin(angle));
}

/** The eigenvalue of the 2 × 2 block that ends at row `last` that is nearer to T[last, last]. */
function nearestShift(T: Matrix, last: number): Complex {
  const corner = T.get(last, last);
  const half = times(complex(0.5), minus(T.get(last - 1, last - 1), corner));
  const coupling = times(T.get(last - 1, last), T.get(last, last - 1));
  const root = squareRoot(plus(times(half, half), coupling));
  const divisor = times(conjugate(half), root).re < 0 ? minus(half, root) : plus(half, root);
  return magnitude(divisor) === 0 ? corner : minus(corner, over(coupling, divisor));
}

/** The Schur form of a finite square matrix. It is complex even if the matrix is real. */
export function schur(A: Matrix): Schur {
  const { scaled: T, unit } = A.corner(A.rows, A.cols, true).normalised();
  const form = { Q: reduceToHessenberg(T), T };
  const size = (i: number, j: number): number => magnitude(T.get(i, j));
  let steps = 0;
  for (let last = T.rows - 1; last > 0;) {
    // The test loosens as steps fail, so that even a defective cluster ends the loop.
    const negligible = Number.EPSILON * 2 ** Math.floor(steps / (3 * STEPS_BETWEEN_ODD_SHIFTS));
    let first = last;
    for (; first > 0; first--) {
      const neighbours = size(first - 1, first - 1) + size(first, first);
      if (size(first, first - 1) <= negligible * Math.max(neighbours, negligible)) break;
    }
    if (first > 0) T.set(first, first - 1, complex(0));
    if (first === last) {
      last--;
      steps = 0;
      continue;
    }
    const odd = ++steps % STEPS_BETWEEN_ODD_SHIFTS === 0;
    const shift = odd ? plus(T.get(last, last), complex(size(last, last - 1))) : nearestShift(T, last);
    rotatePlane(form, first, minus(T.get(first, first), shift), T.get(first + 1, first));
    for (let k = first + 1; k < last; k++) {
      rotatePlane(form, k, T.get(k, k - 1), T.get(k + 1, k - 1));
      T.set(k + 1, k - 1, complex(0));
    }
  }
  for (const column of T.columns) scale(complex(unit), column);
  return form;
}

/** Puts the eigenvalues in ascending order of `key`, by exchanging neighbours. */
export function sortSchur(form: Schur, key: (value: Complex) => number): void {
  const { T } = form;
  for (let next = 1; next < T.rows; next++) {
    for (let k = next - 1; k >= 0 && key(T.get(k + 1, k + 1)) < key(T.get(k, k)); k--) {
      const [upper, lower] = [T.get(k, k), T.get(k + 1, k + 1)];
      rotatePlane(form, k, T.get(k, k + 1), minus(lower, upper));
      T.set(k, k, lower);
      T.set(k + 1, k + 1, upper);
      T.set(k + 1, k, complex(0));
    }
  }
}

/** Unit eigenvectors for the first `count` eigenvalues, by back substitution. */
export function schurEigenvectors({ Q, T }: Schur, count: number): Matrix {
  const Y = Matrix.identity(T.rows, count, true);
  const largest = T.columns.reduce((most, column) => Math.max(most, norm(column)), 0);
  const smallestGap = Number.EPSILON * largest || 1;
  Y.columns.forEach((y, j) => {
    for (let i = j; i >= 0; i--) {
      const gap = minus(T.get(j, j), T.get(i, i));
      const value = i === j ? complex(1) : over(Y.get(i, j), magnitude(gap) < smallestGap ? complex(smallestGap) : gap);
      axpy(value, T.columns[i], y);
      Y.set(i, j, value);
      // A defective eigenvalue makes each entry 1 / ε times the last.
      if (magnitude(value) > 1) scale(complex(1 / magnitude(value)), y);
    }
    scale(complex(1 / norm(y)), y);
  });
  return Q.times(Y);
}

// Matrices as nested lists of complex numbers, with schoolbook arithmetic: what factorisations are checked with.
import assert from 'node:assert/strict';
import { isComplex } from '../../src/core/dtype.js';
import { imaginaryPart, realPart } from '../../src/core/scalar.js';
import { type AnyArray, type Complex, dense, type Device, type DType, type Scalar, sparse } from '../../src/index.js';
import { randomStream } from '../support/generate.js';

export type Grid = Complex[][];

export const lift = (value: Scalar): Complex => ({ re: realPart(value), im: imaginaryPart(value) });

export function tabulate(rows: number, cols: number, value: (i: number, j: number) => Scalar): Grid {
  return Array.from({ length: rows }, (_, i) => Array.from({ length: cols }, (_, j) => lift(value(i, j))));
}

export const gridFrom = (rows: number[][]) => tabulate(rows.length, rows[0].length, (i, j) => rows[i][j]);
export const diagonalOf = (values: readonly Scalar[]) =>
  tabulate(values.length, values.length, (i, j) => (i === j ? values[i] : 0));
export const identity = (n: number) => diagonalOf(Array(n).fill(1));
export const adjoint = (A: Grid) => tabulate(A[0].length, A.length, (i, j) => ({ re: A[j][i].re, im: -A[j][i].im }));
export const largest = (A: Grid) => A.flat().reduce((most, { re, im }) => Math.max(most, Math.hypot(re, im)), 0);

export function product(...factors: Grid[]): Grid {
  return factors.reduce((A, B) =>
    tabulate(A.length, B[0].length, (i, j) => {
      const sum = { re: 0, im: 0 };
      A[i].forEach((a, k) => {
        sum.re += a.re * B[k][j].re - a.im * B[k][j].im;
        sum.im += a.re * B[k][j].im + a.im * B[k][j].re;
      });
      return sum;
    }),
  );
}

/** A + factor·B. */
export function added(A: Grid, B: Grid, factor = 1): Grid {
  return A.map((row, i) =>
    row.map(({ re, im }, j) => ({ re: re + factor * B[i][j].re, im: im + factor * B[i][j].im })),
  );
}

export function randomGrid(rows: number, cols: number, dtype: DType, seed: number, density = 1): Grid {
  const random = randomStream(seed);
  return tabulate(rows, cols, () =>
    random() < density ? { re: random() - 0.5, im: isComplex(dtype) ? random() - 0.5 : 0 } : 0,
  );
}

/** A dense unitary matrix: the reflection I − 2·v·vᴴ / vᴴ·v. */
export function reflection(n: number, dtype: DType, seed: number): Grid {
  const v = randomGrid(n, 1, dtype, seed);
  return added(identity(n), product(v, adjoint(v)), -2 / product(adjoint(v), v)[0][0].re);
}

export function denseOf(A: Grid, dtype: DType = 'f64', device?: Device) {
  const data = A.flat().flatMap(({ re, im }) => (isComplex(dtype) ? [re, im] : [re]));
  return dense.from(Float64Array.from(data), { shape: [A.length, A[0].length], dtype, device });
}

export const sparseOf = (A: Grid, dtype: DType = 'f64', device?: Device) => sparse.fromDense(denseOf(A, dtype, device));

/** A matrix on the CPU, or a vector as one column. */
export function gridOf(array: AnyArray): Grid {
  return (array.toArray() as (Scalar | Scalar[])[]).map((row) => (Array.isArray(row) ? row.map(lift) : [lift(row)]));
}

export function assertNear(actual: Grid, expected: Grid, tolerance: number) {
  assert.deepEqual([actual.length, actual[0].length], [expected.length, expected[0].length]);
  const gap = largest(added(actual, expected, -1));
  assert.ok(gap <= tolerance, `entries differ by ${gap}, more than ${tolerance}`);
}

export function assertValues(actual: AnyArray, expected: readonly Scalar[], tolerance: number) {
  assertNear(
    gridOf(actual),
    expected.map((value) => [lift(value)]),
    tolerance,
  );
}

/** The Laplacian of a box of grid points with zeros around it, plus `shift` on the diagonal and `wind` along each axis. */
export function gridLaplacian(
  sides: readonly number[],
  { shift = 0, wind = 0, dtype = 'f64' as DType, device = undefined as Device | undefined } = {},
) {
  const n = sides.reduce((count, side) => count * side, 1);
  const [rows, cols, values]: number[][] = [[], [], []];
  const put = (i: number, j: number, value: number) => [rows.push(i), cols.push(j), values.push(value)];
  for (let i = 0; i < n; i++) {
    put(i, i, 2 * sides.length + shift);
    let stride = 1;
    for (const side of sides) {
      const at = Math.floor(i / stride) % side;
      if (at > 0) put(i, i - stride, -1 - wind);
      if (at < side - 1) put(i, i + stride, -1 + wind);
      stride *= side;
    }
  }
  return sparse.fromTriplets({ rows, cols, values, shape: [n, n] }, { dtype, device });
}

/** Its eigenvalues with no shift or wind, ascending: the sums of one 2 − 2·cos(π·j / (side + 1)) for each axis. */
export function gridSpectrum(sides: readonly number[]): number[] {
  const alongAxis = (side: number) =>
    Array.from({ length: side }, (_, j) => 2 - 2 * Math.cos((Math.PI * (j + 1)) / (side + 1)));
  return sides
    .reduce((sums, side) => sums.flatMap((sum) => alongAxis(side).map((term) => sum + term)), [0])
    .sort((a, b) => a - b);
}

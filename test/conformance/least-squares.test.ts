import assert from 'node:assert/strict';
import { it } from 'node:test';
import { call, takes } from '../../src/api/call.js';
import type { DType } from '../../src/index.js';
import { leastSquares } from '../../src/ops/direct/least-squares.js';
import {
  added,
  adjoint,
  assertNear,
  denseOf,
  diagonalOf,
  type Grid,
  gridOf,
  largest,
  product,
  randomGrid,
  reflection,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

describeDevices('direct least squares', ({ device, name }) => {
  const isDouble = device.capabilities.f64;
  const [real, complex] = isDouble ? (['f64', 'c128'] as const) : (['f32', 'c64'] as const);
  const epsilon = isDouble ? 2 ** -52 : 2 ** -23;
  const solved = (A: Grid, B: Grid, dtype: DType = real) =>
    withoutLeaks(device, async () => {
      const [matrix, b] = [sparseOf(A, dtype, device), denseOf(B, dtype, device)];
      const x = call('solve', [], takes(0), (open) => leastSquares('solve', open.sparse(matrix), open.dense(b)).x);
      return gridOf(await x.read());
    });

  /** U·diag(values)·Vᴴ of shape [m, n], and its pseudo-inverse. */
  function withSingularValues(m: number, n: number, values: number[], dtype: DType) {
    const [U, V] = [reflection(m, dtype, 1), reflection(n, dtype, 2)];
    const middle = (rows: number, cols: number, power: number) =>
      tabulate(rows, cols, (i, j) => (i === j && values[i] ? values[i] ** power : 0));
    return [product(U, middle(m, n, 1), adjoint(V)), product(V, middle(n, m, -1), adjoint(U))];
  }

  for (const dtype of [real, complex]) {
    it(`gives the shortest ${dtype} solution, tall or wide, of full rank or not`, async () => {
      for (const [m, n] of [
        [9, 5],
        [5, 9],
      ]) {
        for (const values of [
          [3, 2, 1, 1, 0.5],
          [3, 0, 1, 0, 0.5],
        ]) {
          const [[A, inverse], B] = [withSingularValues(m, n, values, dtype), randomGrid(m, 2, dtype, 3)];
          assertNear(await solved(A, B, dtype), product(inverse, B), 100 * epsilon);
        }
      }
    });
  }

  const onCpu = { skip: device.capabilities.schedule === 'gpu' && name !== 'cuda' && 'it is too large to simulate' };
  it('gives the shortest solution when the rank is short by over a hundred', onCpu, async () => {
    const [[A, inverse], B] = [withSingularValues(150, 140, [3, 2, 1], real), randomGrid(150, 1, real, 3)];
    assertNear(await solved(A, B), product(inverse, B), 1000 * epsilon);
  });

  it('loses only as many digits as the condition has', async () => {
    const condition = isDouble ? 1e10 : 3e3;
    const values = Array.from({ length: 8 }, (_, k) => condition ** (-k / 7));
    const [[A], X] = [withSingularValues(12, 8, values, real), randomGrid(8, 1, real, 4)];
    assertNear(await solved(A, product(A, X)), X, 4 * condition * epsilon);
  });

  it('is not misled by the units of columns', async () => {
    const units = diagonalOf(Array.from({ length: 30 }, (_, j) => (isDouble ? 1e80 : 1e10) ** ((j % 3) - 1)));
    const A = added(
      randomGrid(50, 30, real, 5, 0.06),
      tabulate(50, 30, (i, j) => Number(i === j)),
    );
    const B = randomGrid(50, 1, real, 6);
    const X = product(units, await solved(product(A, units), B));
    assert.ok(largest(product(adjoint(A), added(B, product(A, X), -1))) <= 100 * epsilon);
  });

  it('finds the potentials of mean zero on a grid, from differences along its edges', async () => {
    const [side, n] = [6, 37];
    const edges = Array.from({ length: side * side }, (_, i) => [
      ...(i % side < side - 1 ? [[i, i + 1]] : []),
      ...(i + side < side * side ? [[i, i + side]] : []),
    ]).flat();
    // No edge meets the last unknown.
    const A = tabulate(edges.length, n, (e, j) => Number(j === edges[e][1]) - Number(j === edges[e][0]));
    const X = tabulate(n, 1, (j) => (j < n - 1 ? j - 17.5 : 0));
    assertNear(await solved(A, product(A, X)), X, 1000 * epsilon);
  });
});

import assert from 'node:assert/strict';
import { it } from 'node:test';
import { epsilonOf } from '../../src/core/dtype.js';
import { type AnyArray, sparse } from '../../src/index.js';
import { eigs, eigsh, jacobi, svds } from '../../src/linalg/index.js';
import { assertFinds, chain, eigenvaluesOf, listOf, matrixOf } from '../linalg/chains.js';
import {
  added,
  adjoint,
  assertNear,
  assertValues,
  diagonalOf,
  gridOf,
  identity,
  product,
  reflection,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

const N = 24;
const fetchGrid = async (array: AnyArray) => gridOf(await array.read());

describeDevices('spectra', ({ device }) => {
  const [real, complex] = device.capabilities.f64 ? (['f64', 'c128'] as const) : (['f32', 'c64'] as const);
  const tolerance = 20 * Math.max(1e-10, 100 * epsilonOf(real));
  // A basis of 14 vectors is too small for the whole space, so the search has to restart.
  const options = { k: 3, basisSize: 14 };
  const planted = Array.from({ length: N }, (_, i) => [9, 9, 5][i] ?? i / N);

  for (const dtype of [real, complex]) {
    it(`eigsh finds a repeated eigenvalue twice, in ${dtype}`, () =>
      withoutLeaks(device, async () => {
        const Q = reflection(N, dtype, 1);
        const A = product(Q, diagonalOf(planted), Q);
        const { values, vectors, converged } = await eigsh(sparseOf(A, dtype, device), options);
        const V = await fetchGrid(vectors);
        assert.ok(converged);
        assertValues(await values.read(), [5, 9, 9], tolerance);
        assertNear(product(A, V), product(V, diagonalOf([5, 9, 9])), tolerance);
        assertNear(product(adjoint(V), V), identity(3), tolerance);
      }));
  }

  it('eigs finds a conjugate pair of a real matrix', () =>
    withoutLeaks(device, async () => {
      const Q = reflection(N, real, 2);
      const turn = tabulate(N, N, (i, j) => (i + j === 1 ? 2 * (i - j) : j === i + 2 ? 0.25 : 0));
      const A = product(Q, added(diagonalOf(planted), turn), Q);
      const expected = [{ re: 9, im: 2 }, { re: 9, im: -2 }, 5];
      const { values, vectors, converged } = await eigs(sparseOf(A, real, device), options);
      const V = await fetchGrid(vectors);
      assert.ok(converged);
      assertValues(await values.read(), expected, tolerance);
      assertNear(product(A, V), product(V, diagonalOf(expected)), tolerance);
    }));

  const rtol = real === 'f64' ? 1e-9 : 1e-4;

  it('eigsh finds the values at both ends beside a penalty, with factors or without', () =>
    withoutLeaks(device, async () => {
      const problem = chain(16, { 0: 2 ** 90 });
      const [A, all] = [matrixOf(problem, real, device), eigenvaluesOf(problem, 0, 16)];
      await assertFinds(eigsh(A, { k: 2 }), all.slice(-2), rtol);
      for (const maxIterations of [undefined, 2000]) {
        await assertFinds(eigsh(A, { k: 2, which: 'smallest', maxIterations }), all.slice(0, 2), rtol);
      }
      await assertFinds(eigsh(A, { k: 2, which: 'smallest', preconditioner: jacobi(A) }), all.slice(0, 2), rtol);
    }));

  it('eigsh and eigs take a mass matrix, and a shift that is an eigenvalue', () =>
    withoutLeaks(device, async () => {
      const problem = { ...chain(7, { 0: 1, 6: 1 }), masses: listOf(7, (i) => 1 + i) };
      const mass = matrixOf({ diagonal: problem.masses, couplings: listOf(6, () => 0) }, real, device);
      const [A, all] = [matrixOf(problem, real, device), eigenvaluesOf(problem, 0, 7)];
      await assertFinds(eigsh(A, { k: 2, mass }), all.slice(-2), rtol);
      for (const search of [eigsh, eigs]) {
        await assertFinds(search(A, { k: 2, mass, sigma: 0 }), all.slice(0, 2), rtol, rtol * all[1]);
      }
    }));

  it('eigs balances a matrix that is far from normal, or does not converge', () =>
    withoutLeaks(device, async () => {
      const convection = tabulate(12, 12, (i, j) => (j === i + 1 ? 16 : j === i - 1 ? 1 / 16 : 0));
      const largest = eigs(sparseOf(convection, real, device), { k: 1, which: 'largest-real' });
      await assertFinds(largest, [2 * Math.cos(Math.PI / 13)], rtol);
      const path = tabulate(8, 8, (i, j) => Number(j === i + 1));
      assert.equal((await eigs(sparseOf(path, real, device), { k: 1 })).converged, false);
    }));

  it('eigsh finds a repeated value by blocks', () =>
    withoutLeaks(device, async () => {
      const values = listOf(230, (i) => [100, 100, 90, 80][i] ?? i / 2300);
      const A = sparse.diags([values], [0], [230, 230], { dtype: real, device }).toDense();
      await assertFinds(eigsh(A, { k: 4 }), [80, 90, 100, 100], rtol);
    }));

  it('svds centres the columns without forming them', () =>
    withoutLeaks(device, async () => {
      // Cosines are orthonormal and sum to zero, so adding a constant to each column changes only its mean.
      const m = N + 6;
      const U = tabulate(m, N, (i, j) => Math.sqrt(2 / m) * Math.cos((Math.PI * (i + 0.5) * (j + 1)) / m));
      const centred = product(U, diagonalOf(planted), reflection(N, real, 3));
      const A = added(
        centred,
        tabulate(m, N, (_, j) => j % 3),
      ).map((row) => [...row, { re: 1.7e9, im: 0 }]);
      const { u, s, vt, converged } = await svds(sparseOf(A, real, device), { ...options, center: true });
      assert.ok(converged);
      assertValues(await s.read(), [9, 9, 5], tolerance);
      assertNear(
        product(adjoint(await fetchGrid(u)), centred).map((row) => [...row, { re: 0, im: 0 }]),
        product(diagonalOf([9, 9, 5]), await fetchGrid(vt)),
        tolerance,
      );
    }));
});

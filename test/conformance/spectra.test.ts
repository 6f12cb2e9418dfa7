import assert from 'node:assert/strict';
import { it } from 'node:test';
import { epsilonOf } from '../../src/core/dtype.js';
import type { AnyArray } from '../../src/index.js';
import { eigs, eigsh, svds } from '../../src/linalg/spectra/index.js';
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

  it('svds centres the columns without forming them', () =>
    withoutLeaks(device, async () => {
      // Cosines are orthonormal and sum to zero, so adding a constant to each column changes only its mean.
      const m = N + 6;
      const U = tabulate(m, N, (i, j) => Math.sqrt(2 / m) * Math.cos((Math.PI * (i + 0.5) * (j + 1)) / m));
      const centred = product(U, diagonalOf(planted), reflection(N, real, 3));
      const A = added(
        centred,
        tabulate(m, N, (_, j) => j % 3),
      );
      const { u, s, vt, converged } = await svds(sparseOf(A, real, device), { ...options, center: true });
      assert.ok(converged);
      assertValues(await s.read(), [9, 9, 5], tolerance);
      assertNear(
        product(adjoint(await fetchGrid(u)), centred),
        product(diagonalOf([9, 9, 5]), await fetchGrid(vt)),
        tolerance,
      );
    }));
});

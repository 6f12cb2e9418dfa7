// Entries of very different sizes, which no units bring together. The error must be small beside the matrix as it is given.
import { it } from 'node:test';
import fc from 'fast-check';
import { epsilonOf } from '../../src/core/dtype.js';
import { type Factorization, ldl, lu } from '../../src/linalg/factorisations.js';
import {
  assertNear,
  denseOf,
  type Grid,
  gridFrom,
  largest,
  product,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll, randomStream } from '../support/generate.js';
import { gridOn } from '../support/systems.js';

/** A chain of even length, which needs no diagonal to be non-singular. Its entries span so many decades. */
function chain(pairs: number, decades: number, seed: number) {
  const random = randomStream(seed);
  const sizes = Array.from({ length: 4 * pairs }, () => Math.fround(10 ** (-decades * random())));
  const isStored = (i: number, j: number) => Math.abs(i - j) === 1 || (i === j && i % 2 === 0);
  return tabulate(2 * pairs, 2 * pairs, (i, j) => (isStored(i, j) ? sizes[i + j] : 0));
}

describeDevices('factors of unevenly scaled matrices', (target) => {
  const { device } = target;
  const dtype = device.defaultDType;

  async function assertSolves(F: Factorization, A: Grid) {
    const B = product(A, tabulate(A.length, 1, Math.cos));
    for (const transpose of [false, true]) {
      const X = await gridOn(F.solve(denseOf(B, dtype, device), { transpose }));
      const M = transpose ? tabulate(A.length, A.length, (i, j) => A[j][i]) : A;
      assertNear(product(M, X), B, 128 * epsilonOf(dtype) * (largest(A) * largest(X) + largest(B)));
    }
  }

  /** Each matrix is factored, or takes the place of the one before. */
  const assertAllSolved = (factor: typeof lu, matrixOf: typeof sparseOf | typeof denseOf, ...grids: Grid[]) =>
    withoutLeaks(device, async () => {
      const F = factor(await matrixOf(grids[0], dtype, device).ready());
      for (const [k, A] of grids.entries()) {
        if (k > 0) F.refactor(await matrixOf(A, dtype, device).ready());
        await assertSolves(F, A);
      }
    });

  for (const factor of [ldl, lu]) {
    it(`${factor.name} solves chains to rounding level, before and after new values`, () =>
      forAll(target, fc.tuple(fc.integer({ min: 2, max: 4 }), fc.nat()), ([pairs, seed]) => {
        const [A, next] = [seed, seed + 1].map((own) => chain(pairs, dtype === 'f64' ? 14 : 4, own));
        return assertAllSolved(factor, seed % 2 ? sparseOf : denseOf, A, A, next);
      }));
  }

  const options = { skip: dtype !== 'f64' && 'these need double precision' };

  it('solves a saddle point whose trial passes in any units, by luck', options, () => {
    const A = [
      [0, 4e-10, 0.04],
      [4e-10, 0, 0.8],
      [0.04, 0.8, 0],
    ];
    return assertAllSolved(ldl, sparseOf, gridFrom(A));
  });

  it('gives up old pivots when new values spread their scales', options, () => {
    const first = [
      [1e-28, 1e-36, 6e-31, 0.6, 0, 0],
      [1e-36, 7e-11, 0, 7e-39, 0, 3e-31],
      [6e-31, 0, 0, 2e-37, 0, 0],
      [0.6, 7e-39, 2e-37, 0, 8e-8, 0],
      [0, 0, 0, 8e-8, 8e-36, 3e-14],
      [0, 3e-31, 0, 0, 3e-14, 3e-8],
    ];
    const second = [
      [4e-19, 4, 3e-33, 3e-39, 0, 0],
      [4e-37, 9e-24, 0, 5e-32, 0, 4e-33],
      [9e-18, 0, 0, 8e-22, 0, 0],
      [8e-18, 7, 1, 0, 1e-15, 0],
      [0, 0, 0, 5e-11, 6e-17, 3e-32],
      [0, 0.02, 0, 0, 5e-35, 2e-7],
    ];
    return assertAllSolved(lu, sparseOf, gridFrom(first), gridFrom(second));
  });
});

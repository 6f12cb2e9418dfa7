import assert from 'node:assert/strict';
import { it } from 'node:test';
import { epsilonOf } from '../../src/core/dtype.js';
import { dense, type DenseArray, type SparseArray } from '../../src/index.js';
import { cholesky, type Factorization, ldl, lu } from '../../src/linalg/factorisations.js';
import {
  added,
  assertNear,
  denseOf,
  diagonalOf,
  type Grid,
  gridLaplacian,
  gridOf,
  gridFrom,
  largest,
  product,
  randomGrid,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { gridOn, solverTypes, systemOf } from '../support/systems.js';

const N = 12;
const KINDS = [
  [cholesky, 'definite'],
  [ldl, 'indefinite'],
  [lu, 'general'],
] as const;

describeDevices('refactor', (target) => {
  const { device } = target;
  const real = device.defaultDType as 'f32' | 'f64';
  const check = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));
  const assertRefused = (work: () => unknown, expected: object) =>
    assert.rejects(async () => {
      work();
      await device.sync();
    }, expected);

  async function assertSolves(A: Grid, x: DenseArray, B: Grid) {
    const X = await gridOn(x);
    assertNear(product(A, X), B, 8 * epsilonOf(x.dtype) * (Math.sqrt(A.length) * largest(A) * largest(X) + largest(B)));
  }

  /** Records a refactorisation and a solve. The matrix is read from a dense array, on the pattern of `first`. */
  async function recordedLoop(factor: typeof lu, first: Grid, dtype: DenseArray['dtype'] = real) {
    const pattern = await sparseOf(first, dtype, device).ready();
    const [rows, cols] = (await pattern.read()).toCoords().coords;
    const valuesOf = (A: Grid) =>
      denseOf([Array.from(rows, (row, k) => A[row][cols[k]])], dtype, device).reshape([rows.length]);
    const B = randomGrid(first.length, 2, dtype, 5);
    const [F, values, b] = [factor(pattern), valuesOf(first), denseOf(B, dtype, device)];
    const x = b.mul(0);
    const step = device.record(() => F.refactor(pattern.withValues(values)).solve(b, { out: x }));
    const run = (A: Grid) => {
      valuesOf(A).mul(1, { out: values });
      step.run();
    };
    return { F, B, b, x, run, matrixOf: (A: Grid): SparseArray => pattern.withValues(valuesOf(A)) };
  }

  for (const dtype of solverTypes(target)) {
    for (const [factor, kind] of KINDS) {
      check(`a recorded ${factor.name} follows the values of each run, in ${dtype}`, async () => {
        const first = systemOf(kind, N, dtype);
        const { F, B, b, x, run } = await recordedLoop(factor, first, dtype);
        await assertSolves(first, F.solve(b), B);
        for (const units of [1e6, 1e-6]) {
          const shifted = added(first, diagonalOf(first.map((row, i) => row[i].re * (i % 4))));
          const A = product(diagonalOf(first.map(() => units)), shifted);
          run(A);
          await assertSolves(A, x, B);
          await assertSolves(A, F.solve(b), B);
        }
      });
    }
  }

  for (const [factor] of KINDS) {
    check(`a run of ${factor.name} on a bad matrix throws and leaves NaN, until a good one`, async () => {
      const fixed = gridOf(gridLaplacian([3, 4]));
      const floating = added(fixed, diagonalOf(fixed.map((row) => row.reduce((sum, { re }) => sum + re, 0))), -1);
      const changed = (value: number) => tabulate(12, 12, (i, j) => (i === 0 && j === 1 ? value : fixed[i][j]));
      const { F, B, b, x, run } = await recordedLoop(factor, fixed);
      const faults: [Grid, object][] = [
        [product(diagonalOf(fixed.map(() => 0.1)), floating), { name: 'SingularError', message: /pivot of column/ }],
        [changed(Infinity), { name: 'ArgumentError', message: /not finite/ }],
        [changed(NaN), { name: 'ArgumentError', message: /not finite/ }],
      ];
      if (factor !== lu) faults.push([changed(-0.5), { name: 'ArgumentError', message: /not symmetric/ }]);
      if (factor === cholesky) faults.push([added(fixed, diagonalOf(fixed.map(() => -3))), { name: 'SingularError' }]);
      for (const [A, expected] of faults) {
        await assertRefused(() => run(A), expected);
        for (const solution of [x, F.solve(b)]) assert.ok((await solution.read()).toTypedArray().every(Number.isNaN));
        run(fixed);
        await assertSolves(fixed, x, B);
      }
    });
  }

  check('a singular matrix is refused though its last pivot is as large as the first matrix had', async () => {
    const chain = (weight: (link: number) => number, shift: number) => {
      const link = (k: number) => (k >= 0 && k < N - 1 ? weight(k) : 0);
      return tabulate(N, N, (i, j) =>
        i === j ? (link(i - 1) + link(i)) * (1 + shift) : Math.abs(i - j) === 1 ? -link(Math.min(i, j)) : 0,
      );
    };
    const first = chain(() => 1, 64 * epsilonOf(real));
    for (const phase of [1, 2, 3, 4, 5, 6]) {
      const { F, run, matrixOf } = await recordedLoop(lu, first);
      const floating = chain((k) => epsilonOf(real) ** (0.25 * Math.sin(phase * (k + 1))), 0);
      run(first);
      await device.sync();
      await assertRefused(() => run(floating), { message: /refactor has failed/ });
      await assertRefused(() => F.refactor(matrixOf(floating)), { name: 'SingularError' });
    }
  });

  check('values that need other pivots are solved or refused in a recording, and solved outside one', async () => {
    const chain = (diagonal: number) =>
      tabulate(16, 16, (i, j) => (i === j ? diagonal : Math.abs(i - j) === 1 ? 1 + ((i + j) % 3) / 4 : 0));
    for (const factor of [ldl, lu]) {
      for (const diagonal of [1e-5, 1e-13]) {
        const { F, B, b, x, run, matrixOf } = await recordedLoop(factor, chain(4));
        const A = chain(diagonal);
        const error = await Promise.resolve(A)
          .then(run)
          .then(() => device.sync())
          .catch((thrown: Error) => thrown);
        if (error) assert.match(error.message, /record again/);
        else await assertSolves(A, x, B);
        await assertSolves(A, F.refactor(matrixOf(A)).solve(b), B);
        await assertRefused(() => run(A), { message: /refactor has replaced/ });
      }
    }
  });

  check('the determinant and the factors are those of the last refactorisation', async () => {
    const assertDeterminant = (F: Factorization, expected: number) => {
      assert.ok(Math.abs(F.logDet() - Math.log(Math.abs(expected))) < 1e-5);
      assert.equal(F.signDet(), Math.sign(expected));
    };
    const matrix = (corner: number) =>
      gridFrom([
        [4, 1],
        [2, corner],
      ]);
    const { F, run, matrixOf } = await recordedLoop(lu, matrix(3));
    run(matrix(-1));
    const { L, U } = F.factors();
    assertNear(product(await gridOn(L), await gridOn(U)), matrix(-1), 1e-6);
    if (device.capabilities.isAsync) assert.throws(() => F.logDet(), { name: 'DeviceError' });
    else assertDeterminant(F, -6);
    F.refactor(matrixOf(matrix(5)));
    await device.sync();
    assertDeterminant(F, 18);
  });

  check('a dense matrix is refactored many times in one run', async () => {
    const D = dense.from(
      [
        [0, 1],
        [1, 0],
      ],
      { dtype: real, device },
    );
    const [F, x] = [lu(D), dense.from([64, 128], { dtype: real, device })];
    device.record(() => F.refactor(D.mul(2, { out: D })).solve(x, { out: x })).run(3);
    assert.deepEqual((await x.read()).toArray(), [2, 1]);
  });

  check('a recording refuses another pattern or dtype, and a solve before the refactorisation', async () => {
    const [A, other] = [gridLaplacian([2, 3]), gridLaplacian([3, 2])].map((one) => one.astype(real).to(device));
    const b = dense.ones([6], { dtype: real, device });
    const recording = (body: (F: Factorization) => unknown) => () => {
      const F = lu(A);
      device.record(() => body(F)).run();
    };
    await assertRefused(
      recording((F) => F.refactor(other)),
      { name: 'ShapeError' },
    );
    await assertRefused(
      recording((F) => F.refactor(A.astype('c64'))),
      { name: 'DTypeError' },
    );
    await assertRefused(
      recording((F) => [F.solve(b), F.refactor(A)]),
      { message: /before the first solve/ },
    );
  });
});

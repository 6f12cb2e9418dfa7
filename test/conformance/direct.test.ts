import assert from 'node:assert/strict';
import { it } from 'node:test';
import { type AnyArray, cpu, dense, type DenseArray, sparse } from '../../src/index.js';
import { solveBatch } from '../../src/ops/direct/batch.js';
import { call, takes } from '../../src/api/call.js';
import { cholesky, ldl, lu, solveTriangular } from '../../src/linalg/factorisations.js';
import {
  added,
  adjoint,
  assertNear,
  denseOf,
  diagonalOf,
  type Grid,
  gridLaplacian,
  gridOf,
  gridSpectrum,
  identity,
  largest,
  product,
  randomGrid,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { effortOn, SHARED_LOGIC } from '../support/effort.js';

const fetched = async (array: AnyArray) => gridOf(await array.read());
const transposeOf = (A: Grid) => tabulate(A[0].length, A.length, (i, j) => A[j][i]);
const shifted = (A: Grid, by: number) => A.map((_, i) => A[(i + by) % A.length]);

describeDevices('direct solvers', (target) => {
  const { device, name } = target;
  /** The simulator checks every access, which makes large pivoted matrices slow. */
  const isSimulated = device.capabilities.schedule === 'gpu' && name !== 'cuda';
  const isDouble = device.capabilities.f64;
  const [real, complex] = isDouble ? (['f64', 'c128'] as const) : (['f32', 'c64'] as const);
  const epsilon = isDouble ? 2 ** -52 : 2 ** -23;
  /** Unless they are named, slow devices run a part: `portable` what is real, and the others the `everywhere` tests. */
  const isThorough = effortOn(target).isThorough || name === 'wasm';
  const dtypes = isThorough ? [real, complex] : [real];
  const everywhere = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));
  const check = isThorough || name === 'portable' ? everywhere : (title: string) => it(title, { skip: SHARED_LOGIC });

  /** Asserts a backward error at rounding level. */
  async function assertSolves(A: Grid, x: DenseArray, B: Grid) {
    const X = await fetched(x);
    assertNear(product(A, X), B, 8 * epsilon * (Math.sqrt(A.length) * largest(A) * largest(X) + largest(B)));
  }

  /** Asserts an error, from the call or from the next wait. */
  const assertRefused = (work: () => unknown, expected: object) =>
    assert.rejects(async () => {
      work();
      await device.sync();
    }, expected);

  for (const dtype of dtypes) {
    const hermitian = (n: number, density: number, diagonal: (i: number) => number) => {
      const R = randomGrid(n, n, dtype, n, density);
      return tabulate(n, n, (i, j) =>
        i === j ? diagonal(i) : { re: R[i][j].re + R[j][i].re, im: R[i][j].im - R[j][i].im },
      );
    };
    // The last has fronts that several workgroups share, with rests.
    const sizes = [[1, 1], [9, 0.3], [45, 0.04], ...(dtype === real ? [[170, 0.025]] : [])];

    everywhere(`cholesky solves ${dtype} systems, sparse and dense`, async () => {
      for (const [n, density] of sizes) {
        const [A, B] = [hermitian(n, density, () => 3 + n * density), randomGrid(n, 1 + (n % 5), dtype, 2)];
        for (const F of [
          cholesky(sparseOf(A, dtype, device)),
          ...(n < 100 ? [cholesky(denseOf(A, dtype, device))] : []),
        ]) {
          await assertSolves(A, F.solve(denseOf(B, dtype, device)), B);
          assert.deepEqual(F.inertia(), { positive: n, negative: 0 });
        }
      }
    });

    check(`ldl solves ${dtype} systems whose diagonal is zero, and finds their inertia`, async () => {
      for (const [half, density] of [
        [1, 1],
        [6, 0.3],
        [isSimulated ? 18 : 55, 0.05],
      ]) {
        // The eigenvalues of [[0, C], [Cᴴ, 0]] are plus and minus the singular values of C.
        const C = shifted(added(randomGrid(half, half, dtype, half, density), identity(half), 2), 1);
        const [H, n] = [adjoint(C), 2 * half];
        const A = tabulate(n, n, (i, j) => (i < half === j < half ? 0 : i < half ? C[i][j - half] : H[i - half][j]));
        const B = randomGrid(n, 1, dtype, 4);
        for (const matrix of [sparseOf(A, dtype, device), denseOf(A, dtype, device)]) {
          const F = ldl(matrix);
          await assertSolves(A, F.solve(denseOf(B, dtype, device)), B);
          assert.deepEqual(F.inertia(), { positive: half, negative: half });
        }
      }
    });

    check(`lu solves ${dtype} systems with a strong, a weak or an empty diagonal`, async () => {
      for (const [n, density] of sizes.map(([n, density]) => [Math.min(n, 110), density])) {
        const [R, B] = [randomGrid(n, n, dtype, n, density), randomGrid(n, 1 + (n % 2), dtype, 5)];
        const mirrored = added(R, adjoint(R), 0.3);
        const matrices = [added(mirrored, identity(n), 0.01), shifted(added(R, identity(n), 2), 3)];
        for (const A of isSimulated && n > 50 ? [] : matrices)
          await assertSolves(A, lu(sparseOf(A, dtype, device)).solve(denseOf(B, dtype, device)), B);
        const D = added(randomGrid(n, n, dtype, 6), identity(n), isSimulated && n > 50 ? 3 : 0);
        await assertSolves(D, lu(denseOf(D, dtype, device)).solve(denseOf(B, dtype, device)), B);
      }
    });
  }

  everywhere('ldl takes a pair that lies across the edge of a block', async () => {
    // After one pivot of 1 × 1, all are pairs. The last rows wait for them, in a second front.
    const n = device.capabilities.schedule === 'gpu' ? 55 : 91;
    const R = randomGrid(n, n, real, 1);
    const isFilled = (i: number, j: number) => Math.min(i, j) >= n - 20 || Math.max(i, j) < n - 16;
    const A = tabulate(n, n, (i, j) =>
      (i === j ? i === 0 : (i + 1) >> 1 === (j + 1) >> 1) ? 40 : isFilled(i, j) ? R[i][j].re + R[j][i].re : 0,
    );
    const B = randomGrid(n, 1, real, 2);
    const F = ldl(sparseOf(A, real, device), { ordering: 'natural' });
    const [b, x] = [denseOf(B, real, device), F.solve(denseOf(B, real, device))];
    await assertSolves(A, x, B);
    // Refinement could hide a fault in the factors.
    const { L, D, U, rows } = F.factors();
    const [found, wanted] = [L.matmul(D.matmul(U.matmul(x.take(rows, { axis: 0 })))), b.take(rows, { axis: 0 })];
    assertNear(await fetched(found), await fetched(wanted), 20 * epsilon);
  });

  check('solves with the transpose and the adjoint, into out, and in place', async () => {
    const [n, R] = [14, randomGrid(14, 14, complex, 1, 0.2)];
    const [H, B] = [added(R, adjoint(R)), randomGrid(n, 2, complex, 2)];
    for (const [factor, A] of [
      [cholesky, added(H, identity(n), 6)],
      [ldl, added(H, identity(n), 0.01)],
      [lu, added(added(H, R), identity(n), 0.01)],
      [lu, shifted(added(R, identity(n), 2), 3)],
    ] as const) {
      const [F, b, out] = [
        factor(sparseOf(A, complex, device)),
        denseOf(B, complex, device),
        dense.zeros([2, n], { dtype: complex, device }).T,
      ];
      assert.equal(F.solve(b, { transpose: true, out }), out);
      await assertSolves(transposeOf(A), out, B);
      await assertSolves(adjoint(A), F.solve(b, { transpose: 'conjugate', out: b }), B);
      assert.throws(() => F.solve(b, { transpose: 'yes' as never }), /transpose must be/);
      assert.throws(() => F.solve(b, { out: dense.zeros([n], { dtype: complex, device }) }), { name: 'ShapeError' });
    }
  });

  for (const dtype of dtypes) {
    const R = randomGrid(30, 30, dtype, 7, 0.08);
    const H = added(R, adjoint(R));
    const [definite, indefinite] = [4, 0.01].map((shift) =>
      added(H, diagonalOf(H.map((_, i) => shift * (1 + (i % 3))))),
    );

    check(`the ${dtype} factors are triangles that multiply to the matrix`, async () => {
      for (const [factor, A] of [
        [cholesky, definite],
        [ldl, indefinite],
        [lu, added(indefinite, R)],
        [lu, shifted(added(R, identity(30), 2), 3)],
      ] as const) {
        const found = factor(sparseOf(A, dtype, device)).factors();
        const [L, D, U, rows, cols] = await Promise.all(
          [found.L, found.D, found.U, found.rows, found.cols].map(fetched),
        );
        const permuted = tabulate(30, 30, (i, j) => A[rows[i][0].re][cols[j][0].re]);
        assertNear(product(L, D, U), permuted, 30 * epsilon * largest(L) * largest(D) * largest(U));
        for (const T of [L, adjoint(U)])
          assertNear(
            tabulate(30, 30, (i, j) => (i < j ? 0 : T[i][j])),
            T,
            0,
          );
        if (factor !== lu) assertNear(U, adjoint(L), 0);
        assertNear(
          D,
          factor === ldl ? tabulate(30, 30, (i, j) => (Math.abs(i - j) > 1 ? 0 : D[i][j])) : identity(30),
          0,
        );
        if (factor === ldl) assert.ok(D.some((row, i) => i > 0 && row[i - 1].re !== 0));
      }
    });

    check(`the diagonal of a ${dtype} inverse is that of the solutions for the identity`, async () => {
      const S = randomGrid(170, 170, dtype, 170, 0.025);
      const large = dtype === real ? [[cholesky, added(added(S, adjoint(S)), identity(170), 6)] as const] : [];
      for (const [factor, A] of [[cholesky, definite], [ldl, indefinite], ...large] as const) {
        const inverse = cpu().scope(() => gridOf(lu(denseOf(A, 'c128')).solve(denseOf(identity(A.length)))));
        const found = await fetched(factor(sparseOf(A, dtype, device)).inverseDiagonal());
        assertNear(
          found,
          inverse.map((row, i) => [row[i]]),
          1e3 * epsilon * largest(inverse) ** 2,
        );
      }
    });
  }

  check('solveTriangular takes either triangle, sparse or dense', async () => {
    for (const [dtype, n, columns] of [
      [real, 40, 1],
      [real, 7, 9],
      [complex, 7, 2],
    ] as const) {
      const [R, B] = [added(randomGrid(n, n, dtype, 1, 0.3), identity(n), 2), randomGrid(n, columns, dtype, 2)];
      const lower = tabulate(n, n, (i, j) => (i < j ? 0 : R[i][j]));
      for (const T of [lower, adjoint(lower)]) {
        for (const make of [sparseOf, denseOf])
          await assertSolves(T, solveTriangular(make(T, dtype, device), denseOf(B, dtype, device)), B);
      }
    }
    const b = dense.ones([2], { dtype: real, device });
    for (const make of [sparse.fromDense, dense.from]) {
      const refuses = (rows: number[][], expected: object) =>
        assertRefused(() => solveTriangular(make(rows, { dtype: real, device }), b), expected);
      await refuses(
        [
          [1, 2],
          [3, 4],
        ],
        { message: /not triangular/ },
      );
      await refuses(
        [
          [1, 0],
          [3, 0],
        ],
        { name: 'SingularError', pivot: 1 },
      );
      await refuses(
        [
          [1, Infinity],
          [0, 1],
        ],
        { message: /row 0 has an entry that is not finite/ },
      );
    }
  });

  everywhere('solves a batch of dense systems, and names the one that is singular', async () => {
    const batchOf = (grids: Grid[]) =>
      denseOf(grids.flat(), real, device).reshape([grids.length, grids[0].length, grids[0][0].length]);
    const solved = (D: Grid[], B: Grid[]) =>
      call('solve', [], takes(0), (open) => solveBatch('solve', open.dense(batchOf(D)), open.dense(batchOf(B))));
    const [D, B] = [5, 2].map((columns) => [1, 2, 3].map((seed) => randomGrid(5, columns, real, seed + columns)));
    const X = solved(D, B);
    for (const k of [0, 1, 2]) await assertSolves(D[k], X.slice(k) as DenseArray, B[k]);
    const flat = D[1].map((row) => row.with(3, { re: 0, im: 0 }));
    await assertRefused(() => solved([D[0], flat, D[2]], B), { pivot: 3, message: /matrix 1 of the batch/ });
  });

  check('gives the determinant and the inertia of a shifted grid', async () => {
    const values = gridSpectrum([6, 7]).map((value) => value - 2.9);
    const negative = values.filter((value) => value < 0).length;
    const A = gridLaplacian([6, 7], { shift: -2.9 }).astype(real).to(device);
    const factors = [
      ldl(A),
      lu(A),
      lu(A.toDense()),
      lu(
        A.take(
          Array.from(values, (_, i) => (i + 5) % 42),
          { axis: 0 },
        ),
      ),
    ];
    await device.sync();
    const logDet = values.reduce((sum, value) => sum + Math.log(Math.abs(value)), 0);
    for (const F of factors) assert.ok(Math.abs(F.logDet() - logDet) < 1e4 * epsilon);
    // Rotating 42 rows by 5 is one cycle, of 41 exchanges.
    const sign = (-1) ** negative;
    assert.deepEqual(
      factors.map((F) => F.signDet()),
      [sign, sign, sign, -sign],
    );
    assert.deepEqual(factors[0].inertia(), { positive: 42 - negative, negative });
  });

  check('a refactorisation takes new values, and leaves the old factors if it fails', async () => {
    const [first, second] = [0, 3].map((shift) => gridLaplacian([5, 4], { shift }).astype(real));
    const B = randomGrid(20, 1, real, 1);
    for (const factor of [cholesky, lu]) {
      const F = factor(first.to(device)).refactor(second.to(device));
      await assertRefused(
        () => F.refactor(second.to(device).withValues(dense.zeros([second.nnz], { dtype: real, device }))),
        { name: 'SingularError' },
      );
      await assertRefused(() => F.refactor(gridLaplacian([4, 5]).astype(real).to(device)), {
        message: /row 0 stores other/,
      });
      await assertSolves(gridOf(second), F.solve(denseOf(B, real, device)), B);
    }
  });

  everywhere('a solve can be recorded', async () => {
    const A = sparse.fromDense(
      [
        [0, 2],
        [4, 0],
      ],
      { dtype: real, device },
    );
    const F = lu(A);
    const x = dense.from([64, 128], { dtype: real, device });
    using step = device.record(() => F.solve(x, { out: x }));
    step.run(3);
    assert.deepEqual((await x.read()).toArray(), [4, 4]);
    F.refactor(A.mul(2));
    await assertRefused(() => step.run(), { message: /refactor has replaced/ });
  });

  check('whether a matrix is singular does not depend on its units', async () => {
    const most = isDouble ? 60 : 8;
    const units = (seed: number) => Array.from({ length: 12 }, (_, i) => 10 ** (((i * seed) % 5) * (most / 2) - most));
    const fixed = gridOf(gridLaplacian([3, 4]));
    const floating = added(fixed, diagonalOf(fixed.map((row) => row.reduce((sum, { re }) => sum + re, 0))), -1);
    for (const [factor, rows, columns] of [
      [cholesky, 3, 3],
      [ldl, 2, 2],
      [lu, 3, 7],
      [lu, 5, 2],
    ] as const) {
      const inUnits = (A: Grid) =>
        sparseOf(product(diagonalOf(units(rows)), A, diagonalOf(units(columns))), real, device);
      await assertRefused(() => factor(inUnits(floating)), { name: 'SingularError' });
      const b = product(
        diagonalOf(units(rows)),
        fixed,
        tabulate(12, 1, () => 1),
      );
      const x = await fetched(factor(inUnits(fixed)).solve(denseOf(b, real, device)));
      assertNear(
        product(diagonalOf(units(columns)), x),
        tabulate(12, 1, () => 1),
        100 * epsilon,
      );
    }
  });

  check('a 2 × 2 pivot keeps a small unknown apart from a large one', async () => {
    const F = ldl(
      dense.from(
        [
          [0, 1],
          [1, 0],
        ],
        { dtype: real, device },
      ),
    );
    const x = await F.solve(dense.from([2 ** 80, 1], { dtype: real, device })).read();
    assert.deepEqual(x.toArray(), [1, 2 ** 80]);
  });

  everywhere('a vast matrix with three entries is singular at once', async () => {
    const values = isDouble ? Float64Array.of(1, 2, 3) : Float32Array.of(1, 2, 3);
    const A = sparse.fromTriplets({ rows: [0, 1, 7], cols: [0, 1, 7], values, shape: [2e9, 2e9] }, { device });
    for (const factor of [cholesky, ldl, lu]) await assertRefused(() => factor(A), { name: 'SingularError', pivot: 2 });
  });

  check('bad entries are refused by their place', async () => {
    const matrix = (rows: number[][]) => dense.from(rows, { dtype: real, device });
    await assertRefused(
      () =>
        lu(
          matrix([
            [1, 0],
            [Infinity, 1],
          ]),
        ),
      { message: /entry \(1, 0\) is Infinity/ },
    );
    await assertRefused(
      () =>
        ldl(
          matrix([
            [1, 2],
            [3, 1],
          ]),
        ),
      { message: /not symmetric.*\(0, 1\)/ },
    );
    await assertRefused(
      () =>
        cholesky(
          matrix([
            [1, 2],
            [2, 1],
          ]),
        ),
      { pivot: 1, message: /negative/ },
    );
  });
});

// Matrices that are triangular around a small core, as a simplex basis is, or a saddle point with many simple constraints.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { epsilonOf } from '../../src/core/dtype.js';
import { dense, type DenseArray, sparse } from '../../src/index.js';
import { lu, solve } from '../../src/linalg/index.js';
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

function shuffled(n: number, random: () => number) {
  const keys = Array.from({ length: n }, random);
  return keys.map((_, i) => i).sort((a, b) => keys[a] - keys[b]);
}

/** Upper triangular, but for a full block after `before` rows. Rows and columns are then shuffled, alike or not. */
function bordered(before: number, core: number, after: number, seed: number, keepsDiagonal: boolean) {
  const [n, random] = [before + core + after, randomStream(seed)];
  const isInCore = (i: number) => i >= before && i < before + core;
  const isStored = (i: number, j: number) => (isInCore(i) && isInCore(j)) || (j > i && random() < 3 / n);
  const T = tabulate(n, n, (i, j) => (i === j ? 1 + core * Number(isInCore(i)) : isStored(i, j) ? 1 + random() : 0));
  const rows = shuffled(n, random);
  const cols = keepsDiagonal ? rows : shuffled(n, random);
  return tabulate(n, n, (i, j) => T[rows[i]][cols[j]]);
}

/** [[H, Cᵀ], [C, 0]], where H is full, and each constraint settles one more unknown. */
function saddlePoint(free: number, settled: number) {
  const n = free + settled;
  const C = (k: number, j: number) => (j === k ? 0.5 : j === k - 1 ? 0.25 : 0);
  const H = (i: number, j: number) => (i === j ? n : Math.cos(i + j));
  return tabulate(n + settled, n + settled, (i, j) =>
    i < n ? (j < n ? H(i, j) : C(j - n, i)) : j < n ? C(i - n, j) : 0,
  );
}

describeDevices('LU of nearly triangular matrices', (target) => {
  const { device } = target;
  const dtype = device.defaultDType;
  const onCpu = device.capabilities.schedule === 'cpu';
  const check = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));

  async function assertSolves(A: Grid, x: DenseArray, B: Grid) {
    const X = await gridOn(x);
    assertNear(product(A, X), B, 8 * epsilonOf(dtype) * (A.length * largest(A) * largest(X) + largest(B)));
  }

  it('solves, transposed and with new values too, and on a CPU has no fill', () => {
    const [side, core] = [fc.nat(12), fc.constantFrom(0, 2, 3)];
    return forAll(
      target,
      fc.tuple(side, core, side, fc.nat(), fc.boolean()),
      async ([before, core, after, ...rest]) => {
        const A = bordered(before + 1, core, after, ...rest);
        const [n, matrix] = [A.length, await sparseOf(A, dtype, device).ready()];
        const [B, transposed] = [tabulate(n, 1, Math.cos), tabulate(n, n, (i, j) => A[j][i])];
        const [F, b] = [lu(matrix), denseOf(B, dtype, device)];
        await assertSolves(A, F.solve(b), B);
        await assertSolves(transposed, F.solve(b, { transpose: true }), B);
        if (onCpu) assert.equal(F.nnz, matrix.nnz);
        await assertSolves(A, F.refactor(matrix.mul(3)).solve(b.mul(3)), B);
      },
    );
  });

  check("takes a row's only entry for its pivot, however small beside its column", async () => {
    // The first row settles the first unknown, and the rest is [[2, 1], [1, 3]].
    const A = gridFrom([
      [2 ** -20, 0, 0],
      [4, 2, 1],
      [8, 1, 3],
    ]);
    const F = lu(sparseOf(A, dtype, device));
    const x = F.solve(dense.from([2 ** -20, 7, 12], { dtype, device }));
    assertNear(
      await gridOn(x.reshape([3, 1])),
      tabulate(3, 1, () => 1),
      16 * epsilonOf(dtype),
    );
    assert.ok(Math.abs(F.logDet() - Math.log(5 * 2 ** -20)) < 64 * epsilonOf(dtype));
    assert.equal(F.signDet(), 1);
  });

  check('refuses two rows with one column between them, and a lone entry that is zero', async () => {
    const structures = [
      { rows: [0, 1, 2, 2, 2], cols: [0, 0, 0, 1, 2], values: [1, 2, 3, 4, 5] },
      { rows: [0, 1, 1, 2, 2, 2], cols: [0, 0, 1, 0, 1, 2], values: [1, 2, 0, 3, 4, 5] },
      { rows: [0, 1, 1, 1, 2, 2, 2], cols: [0, 0, 1, 2, 0, 1, 2], values: [0, 4, 2, 1, 8, 1, 3] },
    ];
    for (const entries of structures) {
      const A = sparse.fromTriplets({ ...entries, shape: [3, 3] }, { dtype, device });
      for (const matrix of [A, A.T])
        await assert.rejects(async () => (lu(matrix), device.sync()), { name: 'SingularError' });
    }
  });

  check('is what solve takes on a CPU, for a saddle point whose constraints settle most unknowns', async () => {
    for (const [free, settled, method] of [
      [3, 12, onCpu ? 'lu' : 'ldl'],
      [14, 1, 'ldl'],
    ] as const) {
      const A = saddlePoint(free, settled);
      const [matrix, B] = [await sparseOf(A, dtype, device).ready(), tabulate(A.length, 1, Math.cos)];
      const found = await solve(matrix, denseOf(B, dtype, device));
      await assertSolves(A, found.x, B);
      assert.equal(found.method, method);
      if (method === 'lu') assert.equal(lu(matrix).nnz, matrix.nnz);
    }
  });
});

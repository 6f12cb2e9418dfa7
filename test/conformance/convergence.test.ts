// `converged` can be trusted: in any units, with penalties, in single precision, and on singular systems.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense, type DenseArray, type DType, sparse, type SparseArray } from '../../src/index.js';
import { bicgstab, cg, gmres, ilu, type LinearOperator, lsmr, lsqr, minres, solve } from '../../src/linalg/index.js';
import {
  added,
  adjoint,
  assertNear,
  diagonalOf,
  type Grid,
  gridLaplacian,
  product,
  randomGrid,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { solvePlain } from '../reference/krylov.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { SHARED_LOGIC, skipRest } from '../support/effort.js';
import { randomStream } from '../support/generate.js';
import { gridOn, isThorough, solverTypes, systemOf, vectorOf } from '../support/systems.js';

const SEED = Number(process.env.LACUNA_TEST_SEED ?? 1);
const SOLVERS = Object.entries({ solve, cg, minres, gmres, bicgstab, lsqr, lsmr });
const isHermitian = (name: string) => name === 'cg' || name === 'minres';
const isDouble = (dtype: DType) => dtype === 'f64' || dtype === 'c128';
const leastSquares = (A: Grid, b: Grid) => solvePlain(product(adjoint(A), A), product(adjoint(A), b));

/** Factors from 10^−digits to 10^digits: for every index, for one, or for none. */
function units(length: number, how: 'all' | 'one' | 'none', digits: number, seed: number) {
  const random = randomStream(seed);
  return Array.from({ length }, (_, i) =>
    how === 'all'
      ? 10 ** (digits * (2 * random() - 1))
      : how === 'one' && i === seed % length
        ? 10 ** (1.5 * digits)
        : 1,
  );
}

function asOperator(A: SparseArray): LinearOperator {
  const adjoint = A.H;
  return { shape: A.shape, apply: (x, to) => A.matmul(x, to), applyAdjoint: (x, to) => adjoint.matmul(x, to) };
}

describeDevices('convergence', (target) => {
  const { device } = target;
  const thorough = isThorough(target);
  const [usual] = solverTypes(target);
  const test = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));
  const n = 18;

  /** Solves R·A·C·y = R·b, and checks that C·y is x, to which every unknown matters alike. */
  async function assertSolves(
    name: string,
    { A, b, x, dtype }: { A: Grid; b: Grid; x: Grid; dtype: DType },
    { rows = b.map(() => 1), cols = x.map(() => 1), wrap = (A: SparseArray): SparseArray | LinearOperator => A } = {},
  ) {
    const [R, C] = [rows, cols].map(diagonalOf);
    const [, solver] = SOLVERS.find(([key]) => key === name)!;
    const found = await solver(wrap(sparseOf(product(R, A, C), dtype, device)), vectorOf(product(R, b), dtype, target));
    assert.equal(found.reason, 'converged', name);
    assertNear(product(C, await gridOn(found.x)), x, isDouble(dtype) ? 1e-6 : 1e-3);
  }

  function system(name: string, dtype: DType, seed: number) {
    const kind = name === 'cg' ? 'definite' : name === 'minres' ? 'indefinite' : 'general';
    const [A, b] = [systemOf(kind, n, dtype, seed), randomGrid(n, 1, dtype, seed + 1)];
    return { A, b, x: solvePlain(A, b), dtype };
  }

  for (const [name] of SOLVERS) {
    if (!thorough && !['cg', 'gmres', 'lsmr'].includes(name)) continue;
    for (const dtype of thorough ? (['f64', 'c64'] as const) : [usual]) {
      const digits = isDouble(dtype) ? 10 : 3;

      test(`${name} in ${dtype} finds the same x in any units of the rows and columns`, async () => {
        const ways = [
          ['all', 'all'],
          ['one', 'one'],
          ['all', 'none'],
          ['none', 'all'],
          ['one', 'none'],
          ['none', 'one'],
        ] as const;
        for (const [k, [ofRows, ofColumns]] of ways.slice(0, !thorough ? 1 : isHermitian(name) ? 2 : 6).entries()) {
          const rows = units(n, ofRows, digits, SEED + k);
          const cols = isHermitian(name) ? rows : units(n, ofColumns, digits, SEED + k + 7);
          await assertSolves(name, system(name, dtype, SEED + k), { rows, cols });
        }
      });

      if (!thorough) continue;

      test(`${name} in ${dtype} solves for the other unknowns where a penalty of 1e30 fixes some`, async () => {
        const { A, b } = system(name, dtype, SEED);
        const [given, isFixed] = [randomGrid(n, 1, dtype, SEED + 2), (i: number) => i % 5 === 0];
        const x = solvePlain(
          tabulate(n, n, (i, j) => (isFixed(i) ? Number(i === j) : A[i][j])),
          b.map((row, i) => (isFixed(i) ? given[i] : row)),
        );
        const penalty = diagonalOf(b.map((_, i) => (isFixed(i) ? 1e30 : 0)));
        const penalised = { A: added(A, penalty), b: added(b, product(penalty, given)), x, dtype };
        await assertSolves(name, penalised);
        if (isDouble(dtype)) await assertSolves(name, penalised, { wrap: asOperator });
      });
    }

    if (!thorough) continue;

    test(`${name} finds the units of an operator by probing it`, async () => {
      for (const how of ['one', 'all'] as const) {
        const scales = units(n, how, 8, SEED);
        for (const sides of isHermitian(name) ? [{ rows: scales, cols: scales }] : [{ rows: scales }, { cols: scales }])
          await assertSolves(name, system(name, 'f64', SEED), { ...sides, wrap: asOperator });
      }
    });
  }

  test('one large column does not end least squares after a step', async () => {
    const [size, copies] = thorough ? [400, 8] : [12, 2];
    const place = { device, dtype: usual };
    const bidiagonal = sparse.diags([2, 1], [0, 1], [size, size], place);
    const cols = dense.from(units(size, 'one', isDouble(usual) ? 7 / 1.5 : 2, 0), { ...place, shape: [size] });
    const A = sparse.concat(Array(copies).fill(bidiagonal), { axis: 0 }).scale({ cols });
    for (const solver of thorough ? [solve, lsqr, lsmr] : [lsqr]) {
      const { x, converged } = await solver(A, A.matmul(dense.ones([size], place)));
      assert.ok(converged);
      assertNear(
        await gridOn(x),
        tabulate(size, 1, () => 1),
        isDouble(usual) ? 1e-6 : 1e-3,
      );
    }
  });

  if (!thorough) return skipRest(SHARED_LOGIC);
  const place = { device };
  const valuesOf = async (x: DenseArray) => Array.from((await x.read()).toTypedArray());

  test('least squares with a residual takes any units of the columns, and keeps the weights of the rows', async () => {
    const A = [...systemOf('general', n, 'f64', SEED), ...randomGrid(9, n, 'f64', SEED, 0.4)];
    const b = randomGrid(A.length, 1, 'f64', SEED + 1);
    const rows = b.map((_, i) => (i % 4 === 0 ? 300 : 1));
    const weighted = leastSquares(product(diagonalOf(rows), A), product(diagonalOf(rows), b));
    for (const name of ['solve', 'lsqr', 'lsmr']) {
      for (const how of ['one', 'all'] as const) {
        const cols = units(n, how, 12, SEED);
        await assertSolves(name, { A, b, x: leastSquares(A, b), dtype: 'f64' }, { cols });
        await assertSolves(name, { A, b, x: weighted, dtype: 'f64' }, { rows, cols });
      }
    }
  });

  test('least squares gives the shortest x where columns of different sizes are dependent', async () => {
    const B = [...systemOf('general', 6, 'f64', SEED), ...randomGrid(5, 6, 'f64', SEED)];
    const b = randomGrid(B.length, 1, 'f64', SEED + 1);
    // The last column is 1000 times the first, so the shortest x shares their sum in that ratio.
    const A = B.map((row) => [...row, { re: 1000 * row[0].re, im: 0 }]);
    const [[{ re: sum }], ...rest] = leastSquares(B, b);
    const ends = tabulate(2, 1, (i) => (sum * 1000 ** i) / (1 + 1e6));
    for (const name of ['solve', 'lsqr', 'lsmr'])
      await assertSolves(name, { A, b, x: [ends[0], ...rest, ends[1]], dtype: 'f64' });
  });

  test('a preconditioner does not bring the units back', async () => {
    const { A, b, x } = system('gmres', 'f64', SEED);
    const [R, C] = [0, 1].map((k) => diagonalOf(units(n, 'all', 10, SEED + k)));
    const scaled = sparseOf(product(R, A, C), 'f64', device);
    for (const solver of [gmres, bicgstab]) {
      const found = await solver(scaled, vectorOf(product(R, b), 'f64', target), { preconditioner: ilu(scaled) });
      assert.ok(found.converged);
      assertNear(product(C, await gridOn(found.x)), x, 1e-6);
    }
  });

  test('a solution that decays to nothing converges too', async () => {
    const penalty = sparse.fromTriplets({ rows: [0], cols: [0], values: [1e20], shape: [900, 900] }, place);
    const A = gridLaplacian([30, 30], { device, shift: 50 }).add(penalty);
    const bump = (i: number) => Math.exp(-(((i % 30) - 15) ** 2 + (Math.floor(i / 30) - 15) ** 2));
    const b = dense.from(
      Array.from({ length: 900 }, (_, i) => bump(i)),
      place,
    );
    for (const solver of [cg, minres, gmres, bicgstab, lsmr]) {
      const { converged, iterations } = await solver(A, b);
      assert.ok(converged && iterations < (solver === lsmr ? 400 : 100), `${solver.name} took ${iterations}`);
    }
  });

  test('a gradient that underflows is not taken for zero', async () => {
    for (const [dtype, ofA, ofX] of [
      ['f64', 1e-140, 1e-100],
      ['f64', 1e-200, 1],
      ['f32', 1e-14, 1e-20],
    ] as const) {
      const A = sparse
        .fromDense(
          [
            [2, 1],
            [1, 3],
          ],
          { device, dtype },
        )
        .mul(ofA);
      const { x, converged } = await lsmr(A, dense.from([3 * ofA * ofX, 4 * ofA * ofX], { device, dtype }));
      assert.ok(converged || ofA < 1e-150);
      if (converged)
        assertNear(
          await gridOn(x.div(ofX)),
          tabulate(2, 1, () => 1),
          1e-4,
        );
    }
  });

  test('least squares in single precision sees rows that differ by a hundred', async () => {
    const single = { device, dtype: 'f32' } as const;
    const rows = dense.from(units(100, 'all', 1, SEED), single);
    const A = gridLaplacian([10, 10], { ...single, wind: 0.3 }).scale({ rows });
    const { x, converged } = await lsmr(A, A.matmul(dense.ones([100], single)));
    assert.ok(converged);
    assertNear(
      await gridOn(x),
      tabulate(100, 1, () => 1),
      1e-2,
    );
  });

  test('a start that satisfies only the penalty has not converged', async () => {
    const A = gridLaplacian([20], place).add(
      sparse.fromTriplets({ rows: [0], cols: [0], values: [1e30], shape: [20, 20] }, place),
    );
    const x0 = dense.from(
      Array.from({ length: 20 }, (_, i) => Number(i === 0)),
      place,
    );
    for (const [name, solver] of SOLVERS.slice(1))
      assert.equal((await solver(A, x0.mul(1e30), { x0, maxIterations: 0 })).reason, 'max-iterations', name);
  });

  test('with no tolerance given, an x that is as good as single precision allows has converged', async () => {
    const [A, b] = [gridLaplacian([60, 60], { device, dtype: 'f32' }), dense.ones([3600], { device, dtype: 'f32' })];
    const exact = await valuesOf((await solve(A.astype('f64'), b)).x);
    for (const options of [{}, { method: 'cholesky' }, { preconditioner: 'amg' }] as const) {
      const { x, converged } = await solve(A, b, options);
      assert.ok(converged, JSON.stringify(options));
      (await valuesOf(x)).forEach((value, i) => assert.ok(Math.abs(value / exact[i] - 1) < 1e-4));
      assert.equal((await solve(A, b, { ...options, rtol: 1e-6 })).reason, 'stagnation');
    }
  });

  test('solve gives a solution of a singular system at any size, and an error only if there is none', async () => {
    for (const [side, dtype, wind] of [
      [3, 'f64', 0],
      [3, 'f32', 0],
      [40, 'f64', 0],
      [40, 'f32', 0],
      [25, 'f64', 0.3],
    ] as const) {
      const grid = gridLaplacian([side, side], { device, dtype, wind });
      const A = grid.sub(sparse.diags([await valuesOf(grid.sum({ axis: 0 }))], [0], grid.shape, { device, dtype }));
      const b = A.matmul(dense.uniform([side * side], { device, dtype, seed: SEED }));
      const { x, converged } = await solve(A, b);
      const [left, whole] = await valuesOf(dense.stack([b.sub(A.matmul(x)).norm(), b.norm()]));
      assert.ok(converged && left <= whole * (dtype === 'f64' ? 1e-8 : 1e-5), `${side} ${dtype}`);
      for (const offset of dtype === 'f64' ? [1, 1e-5] : [1, 1e-2])
        await assert.rejects(solve(A, b.add(offset)), { name: 'SingularError', message: /no solution/ });
      for (const method of side > 3 ? [] : (['cg', 'minres', 'gmres', 'bicgstab'] as const))
        assert.equal((await solve(A, b.add(dtype === 'f64' ? 1e-5 : 1e-2), { method })).converged, false, method);
    }
    const nilpotent = sparse.diags([1], [1], [5, 5], place);
    const { x } = await solve(nilpotent, dense.from([1, 2, 3, 4, 0], place));
    assertNear(
      (await gridOn(x)).slice(1),
      tabulate(4, 1, (i) => i + 1),
      1e-7,
    );
  });

  test('a singular system whose solution leaves rounding error above the tolerance still has one', async () => {
    const [n, dtype] = [600, 'f64'] as const;
    const steps = sparse.diags([-1, 1], [0, 1], [n - 1, n], { device, dtype });
    const chain = steps.T.matmul(steps);
    const beam = chain.matmul(chain);
    const load = Array.from({ length: n }, (_, i) => (i < n / 2 ? 0.37 : -0.37));
    const b = dense.from(load, { device, dtype });
    const { converged, residual } = await solve(beam, b);
    assert.ok(converged && residual < 1e-3, `${residual}`);
    const units = dense.from(
      load.map((_, i) => (i === 7 ? 1024 : 1)),
      { device, dtype },
    );
    const rescaled = beam.scale({ rows: units });
    assert.ok((await solve(rescaled, b.mul(units))).converged);
    await assert.rejects(solve(rescaled, b.add(1e-3).mul(units)), { name: 'SingularError' });
    assert.equal((await solve(beam, b, { rtol: 1e-12 })).reason, 'stagnation');
    for (const offset of [1, 1e-4])
      await assert.rejects(solve(beam, b.add(offset)), { name: 'SingularError', message: /no solution/ });
  });

  test('a part of the system that has no solution is not hidden by a penalty in another', async () => {
    const floating = gridLaplacian([12], place).sub(
      sparse.fromTriplets({ rows: [0, 11], cols: [0, 11], values: [1, 1], shape: [12, 12] }, place),
    );
    const A = sparse.block([
      [floating, null],
      [null, sparse.eye(1, place).mul(1e30)],
    ]);
    const b = dense.from([...Array.from({ length: 12 }, (_, i) => 1 + Math.sin(i)), 1e30], place);
    for (const solver of [cg, minres, gmres, bicgstab])
      assert.equal((await solver(A, b)).converged, false, solver.name);
    await assert.rejects(solve(A, b), { name: 'SingularError' });
  });
});

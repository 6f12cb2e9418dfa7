import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense, type DenseArray, type DType, matmul, sparse } from '../../src/index.js';
import {
  bicgstab,
  cg,
  gmres,
  jacobi,
  type LinearOperator,
  lsmr,
  lsqr,
  minres,
  type SolverProgress,
} from '../../src/linalg/index.js';
import {
  added,
  adjoint,
  assertNear,
  denseOf,
  diagonalOf,
  type Grid,
  gridLaplacian,
  identity,
  product,
  randomGrid,
  sparseOf,
} from '../linalg/plain-matrices.js';
import { normOf, residualAfter, solvePlain } from '../reference/krylov.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { SHARED_LOGIC, skipRest } from '../support/effort.js';
import { assertRelative, gridOn, isThorough, slack, solverTypes, systemOf, vectorOf } from '../support/systems.js';

const SOLVERS = Object.entries({ cg, minres, gmres, bicgstab, lsqr, lsmr });
const SOME = ['gmres', 'lsqr'];
const isLeastSquares = (name: string) => name.startsWith('ls');

function matrixFor(name: string, dtype: DType): Grid {
  if (isLeastSquares(name)) return [...systemOf('general', 20, dtype), ...randomGrid(9, 20, dtype, 5, 0.3)];
  return systemOf(name === 'cg' ? 'definite' : name === 'minres' ? 'indefinite' : 'general', 20, dtype);
}

describeDevices('iterative solvers', (target) => {
  const { device } = target;
  const thorough = isThorough(target);
  const [usual] = solverTypes(target);
  const place = { device, dtype: usual };
  const [rtol, tiny] = usual === 'f64' || usual === 'c128' ? [1e-8, 1e-250] : [1e-5, 1e-30];
  const vector = (values: number[]) => dense.from(values, { ...place, shape: [values.length] });
  const matrix = (rows: number[][]) => sparse.fromDense(dense.from(rows, place));
  const valuesOf = async (x: DenseArray) => (await gridOn(x)).map(([{ re }]) => re + 0);
  const test = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));

  for (const [name, solver] of SOLVERS) {
    for (const dtype of solverTypes(target)) {
      test(`${name} in ${dtype} has the residuals of its definition, and reaches the solution`, async () => {
        const A = matrixFor(name, dtype);
        const b = randomGrid(A.length, 1, dtype, 2);
        const exact = solvePlain(product(adjoint(A), A), product(adjoint(A), b));
        const near = diagonalOf(exact.map((_, i) => 1 + (i % 4) / 4));
        for (const M of thorough ? [undefined, near] : [near]) {
          const preconditioner = M && sparseOf(M, dtype, device);
          const result = await solver(sparseOf(A, dtype, device), vectorOf(b, dtype, target), { preconditioner });
          assert.deepEqual([result.reason, result.converged, result.x.dtype], ['converged', true, dtype]);
          assert.equal(result.history.length, result.iterations + 1);
          for (const k of [1, 2, 3])
            assertRelative(result.history[k], residualAfter(name, A, b, k, M), 10 * slack(dtype), `residual ${k}`);
          const x = await gridOn(result.x);
          assertNear(x, exact, dtype === 'f64' || dtype === 'c128' ? 1e-7 : 1e-4);
          assert.ok(Math.abs(result.residual - normOf(added(b, product(A, x), -1))) < slack(dtype) / 100);
        }
      });
    }

    // The portable simulator runs in batches, and answers late.
    if (!thorough && !(target.name === 'portable' && SOME.includes(name)) && name !== 'cg') continue;

    test(`${name} returns zero at once for a zero right-hand side, from any start`, async () => {
      for (const x0 of [undefined, vector([1, -1])]) {
        const { x, converged, iterations, residual } = await solver(
          matrix([
            [5, 2],
            [2, 3],
          ]),
          vector([0, 0]),
          { x0 },
        );
        assert.deepEqual([await valuesOf(x), converged, iterations, residual], [[0, 0], true, 0, 0]);
      }
    });

    test(`${name} survives a Krylov space that ends at once, a start that is exact, and no unknowns`, async () => {
      const twice = matrix([
        [2, 0],
        [0, 2],
      ]);
      const ended = await solver(twice, vector([4, 0]));
      assert.deepEqual([await valuesOf(ended.x), ended.reason, ended.iterations], [[2, 0], 'converged', 1]);
      const started = await solver(twice, vector([4, 6]), { x0: vector([2, 3]), rtol: 0 });
      assert.deepEqual([await valuesOf(started.x), started.reason, started.iterations], [[2, 3], 'converged', 0]);
      const empty = await solver(sparse.eye(0, place), dense.zeros([0], place));
      assert.deepEqual([empty.x.shape, empty.converged], [[0], true]);
    });

    test(`${name} gives the same bits in replayed batches as one call at a time`, async () => {
      const A = gridLaplacian([90], { ...place, shift: isLeastSquares(name) ? 0.3 : 0.01 });
      const b = dense.uniform([90], { device, dtype: device.defaultDType, low: -1, seed: 3 }).astype(usual);
      const [plan, seen] = [A.plan(), [] as SolverProgress[]];
      const apply: LinearOperator['apply'] = (x, options) => plan.apply(x, options);
      const whole = await solver(A, b, { onProgress: (progress) => seen.push(progress) });
      const stepwise = await solver({ shape: [90, 90], apply, applyAdjoint: apply }, b);
      assert.ok(whole.converged && whole.iterations > 24);
      assert.deepEqual(whole.history, stepwise.history);
      assert.deepEqual(await gridOn(whole.x), await gridOn(stepwise.x));
      assert.deepEqual(
        seen.map(({ iteration, residual }) => [iteration, residual]),
        whole.history.map((residual, k) => [k, residual]).slice(1),
      );
    });

    test(`${name} stops at the iteration limit with its best iterate`, async () => {
      const A = gridLaplacian([40], place);
      const b = vector(Array.from({ length: 40 }, (_, i) => Math.sin(i * i) + 0.3));
      for (const maxIterations of [0, 3, 13]) {
        const result = await solver(A, b, { maxIterations });
        assert.deepEqual(
          [result.reason, result.converged, result.iterations],
          ['max-iterations', false, maxIterations],
        );
        assertRelative(result.residual, normOf(await gridOn(b.sub(A.matmul(result.x)))), 1e-4);
        if (!isLeastSquares(name)) assertRelative(result.residual, Math.min(...result.history), 1e-3);
      }
    });

    test(`${name} reports NaN and infinity, and returns a finite iterate`, async () => {
      const cases = [
        [
          matrix([
            [1, NaN],
            [NaN, 1],
          ]),
          vector([1, 2]),
        ],
        [
          matrix([
            [2, 1],
            [1, 2],
          ]),
          vector([Infinity, 1]),
        ],
      ] as const;
      for (const [A, b] of cases) {
        const { x, reason, converged } = await solver(A, b);
        assert.deepEqual([await valuesOf(x), reason, converged], [[0, 0], 'not-finite', false]);
      }
    });

    if (!thorough) continue;

    test(`${name} stagnates, soon, on a tolerance that rounding cannot meet`, async () => {
      const A = matrixFor(name, usual);
      const b = vectorOf(randomGrid(A.length, 1, usual, 4), usual, target);
      const { reason, history, iterations } = await solver(sparseOf(A, usual, device), b, {
        rtol: 0,
        maxIterations: 5000,
      });
      assert.equal(reason, 'stagnation');
      assert.ok(iterations < 400 && Math.min(...history) < rtol / 10);
    });

    test(`${name} solves for right-hand sides whose squares overflow or vanish`, async () => {
      for (const size of [tiny, 1 / tiny]) {
        const { x, converged } = await solver(
          matrix([
            [5, 2],
            [2, 3],
          ]),
          vector([9 * size, 8 * size]),
        );
        assert.ok(converged);
        (await valuesOf(x)).forEach((value, k) => assertRelative(value, (k + 1) * size, 1e-4));
      }
    });

    // GMRES measures its residual at each restart, and the norm's partial sums take scratch from the pool.
    if (name === 'gmres') continue;

    test(`${name} allocates nothing more for more iterations`, async () => {
      const [A, b] = [gridLaplacian([500], place), dense.arange(500, { device }).astype(usual)];
      const allocations = async (maxIterations: number) => {
        const before = device.pool.allocations;
        assert.equal((await solver(A, b, { maxIterations })).iterations, maxIterations);
        return device.pool.allocations - before;
      };
      await allocations(1);
      assert.equal(await allocations(70), await allocations(110));
    });
  }

  if (!thorough && !device.capabilities.isAsync) return skipRest(SHARED_LOGIC);

  test('solves that share a device do not disturb each other, and outlive their operands', async () => {
    const start = (size: number) => {
      using A = gridLaplacian([size], { ...place, shift: 0.05 });
      using b = dense.ones([size], place);
      return cg(A, b);
    };
    const alone = [await start(70), await start(50)];
    const together = await Promise.all([start(70), start(50)]);
    assert.deepEqual(
      together.map(({ history }) => history),
      alone.map(({ history }) => history),
    );
  });

  test('a cancelled solve rejects with the reason, and frees what it made', async () => {
    const [A, b] = [gridLaplacian([400], place), dense.ones([400], place)];
    await cg(A, b, { maxIterations: 1 });
    await device.sync();
    const [controller, before] = [new AbortController(), device.memory().used];
    let last = 0;
    const onProgress = ({ iteration }: SolverProgress) =>
      (last = iteration) === 5 && controller.abort(new Error('enough'));
    await assert.rejects(cg(A, b, { signal: controller.signal, onProgress }), /enough/);
    await device.sync();
    assert.ok(last === 5 && device.memory().used <= before);
  });

  test('iterations are replayed, not issued one by one', async () => {
    const [A, b] = [gridLaplacian([400], place), dense.ones([400], place)];
    const plan = A.plan();
    const products = async (maxIterations: number) => {
      let count = 0;
      const apply: LinearOperator['apply'] = (x, options) => (count++, plan.apply(x, options));
      assert.equal(
        (await cg({ shape: A.shape, recordable: true, apply }, b, { maxIterations })).iterations,
        maxIterations,
      );
      return count;
    };
    assert.equal(await products(60), await products(3));
  });

  if (!thorough) return skipRest(SHARED_LOGIC);

  test('CG breaks down on an indefinite matrix, and BiCGSTAB on a skew one, where MINRES and GMRES converge', async () => {
    const [indefinite, skew, b] = [
      matrix([
        [1, 0],
        [0, -1],
      ]),
      matrix([
        [0, 1],
        [-1, 0],
      ]),
      vector([1, 1]),
    ];
    for (const { x, reason } of [
      await cg(indefinite, b),
      await bicgstab(skew, b),
      await minres(sparse.eye(2, place), b, { preconditioner: indefinite }),
    ])
      assert.deepEqual([await valuesOf(x), reason], [[0, 0], 'breakdown']);
    assertNear(await gridOn((await minres(indefinite, b)).x), await gridOn(vector([1, -1])), 1e-5);
    assertNear(await gridOn((await gmres(skew, b)).x), await gridOn(vector([-1, 1])), 1e-5);
  });

  test('restarted GMRES stagnates on a cyclic shift, which full GMRES solves in its last step', async () => {
    const shift = matrix(identity(6).map((_, i) => [0, 1, 2, 3, 4, 5].map((j) => Number(i === (j + 1) % 6))));
    const b = vector([1, 0, 0, 0, 0, 0]);
    const [short, full] = [await gmres(shift, b, { restart: 3 }), await gmres(shift, b)];
    assert.deepEqual([short.reason, short.iterations, full.reason, full.iterations], ['stagnation', 3, 'converged', 6]);
  });

  test('a singular system is solved if it can be, and otherwise left at its least residual', async () => {
    const n = 30;
    const ends = sparse.fromTriplets({ rows: [0, n - 1], cols: [0, n - 1], values: [1, 1], shape: [n, n] }, place);
    const A = gridLaplacian([n], place).sub(ends);
    const consistent = A.matmul(vector(Array.from({ length: n }, (_, i) => Math.cos(i * i))));
    for (const [name, solver] of SOLVERS) {
      assert.ok((await solver(A, consistent, { rtol: 10 * rtol })).converged, name);
      // What cannot be matched is the constant, whose norm is √n.
      const result = await solver(A, consistent.add(1), { rtol: 10 * rtol });
      assert.equal(result.converged, isLeastSquares(name), name);
      assert.ok(result.residual <= normOf(await gridOn(consistent.add(1))) * (1 + rtol), name);
      if (name !== 'cg' && name !== 'bicgstab') assertRelative(result.residual, Math.sqrt(n), 1e-2, name);
    }
  });

  test('least squares gives the shortest solution of a wide system', async () => {
    const A = adjoint(matrixFor('lsqr', usual));
    const b = randomGrid(A.length, 1, usual, 6);
    const shortest = product(adjoint(A), solvePlain(product(A, adjoint(A)), b));
    for (const solver of [lsqr, lsmr])
      assertNear(
        await gridOn((await solver(denseOf(A, usual, device), vectorOf(b, usual, target))).x),
        shortest,
        10 * rtol,
      );
  });

  test('every inner product goes through the partition, and a part with no rows takes the same steps', async () => {
    const [A, b] = [systemOf('definite', 12, usual), randomGrid(12, 1, usual, 7)];
    const own = sparseOf(A, usual, device);
    const part = (local: typeof own, size: number, sum: (values: DenseArray) => void): LinearOperator => {
      const apply: LinearOperator['apply'] = (x, { out }) => matmul(local, x, { out });
      return { shape: [size, size], apply, applyAdjoint: apply, partition: { shape: local.shape, sum } };
    };
    for (const [name, solver] of SOLVERS) {
      // Two processes that hold the same block: every sum is twice this one's.
      const sums: DenseArray[] = [];
      const double = (values: DenseArray) => void sums.push(values.copyFrom(values.mul(2)).mul(1));
      const half = await solver(part(own, 24, double), vectorOf(b, usual, target), { preconditioner: jacobi(own) });
      const both = sparse.kron(sparse.eye(2, place), own);
      const whole = await solver(both, vectorOf([...b, ...b], usual, target), { preconditioner: jacobi(both) });
      assert.ok(half.converged, name);
      for (const k of [0, 1, 2, 3]) assertRelative(half.history[k], whole.history[k], 10 * slack(usual), name);

      const none = sparse.eye(0, place);
      const listen = (values: DenseArray) => void values.copyFrom(sums.shift()!);
      const idle = await solver(part(none, 24, listen), dense.zeros([0], place), { preconditioner: jacobi(none) });
      assert.deepEqual([idle.history, idle.residual, sums.length], [half.history, half.residual, 0], name);
    }
  });
});

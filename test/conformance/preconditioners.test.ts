import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense, type DenseArray, type Scalar, sparse } from '../../src/index.js';
import { amg, cg, constrain, gmres, ichol, ilu, jacobi, solve } from '../../src/linalg/index.js';
import {
  added,
  adjoint,
  assertNear,
  denseOf,
  diagonalOf,
  gridLaplacian,
  gridOf,
  product,
  randomGrid,
  sparseOf,
  tabulate,
} from '../linalg/plain-matrices.js';
import { incompleteProduct, solvePlain } from '../reference/krylov.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { SHARED_LOGIC, skipRest } from '../support/effort.js';
import { gridOn, isThorough, slack, solverTypes, systemOf, vectorOf } from '../support/systems.js';

describeDevices('preconditioners', (target) => {
  const { device } = target;
  const [usual] = solverTypes(target);
  const place = { device, dtype: usual };
  const matrix = (rows: number[][]) => sparse.fromDense(dense.from(rows, place));
  const test = (title: string, body: () => Promise<void>) => it(title, () => withoutLeaks(device, body));
  const random = (size: number, seed: number, dtype = usual) =>
    vectorOf(randomGrid(size, 1, dtype, seed), dtype, target);

  for (const dtype of solverTypes(target)) {
    test(`jacobi, ilu and ichol invert what their definitions say, in ${dtype}, and again after an update`, async () => {
      const diagonal = (A: ReturnType<typeof systemOf>) => diagonalOf(A.map((row, i) => row[i]));
      const cases = [
        [jacobi, 'general', diagonal],
        [ilu, 'general', incompleteProduct],
        [ichol, 'definite', incompleteProduct],
      ] as const;
      const r = randomGrid(25, 1, dtype, 2);
      for (const [make, kind, approximate] of cases) {
        const [first, second] = [systemOf(kind, 25, dtype, 1), systemOf(kind, 25, dtype, 2)];
        const M = make(sparseOf(first, dtype, device));
        assertNear(await gridOn(M.apply(vectorOf(r, dtype, target))), solvePlain(approximate(first), r), slack(dtype));
        const out = vectorOf(r, dtype, target);
        M.update(sparseOf(second, dtype, device).asFormat('csc')).apply(out, { out });
        assertNear(await gridOn(out), solvePlain(approximate(second), r), slack(dtype));
      }
    });

    test(`amg in ${dtype} is Hermitian, and takes CG to the solution in a few iterations`, async () => {
      // Turning each unknown by a phase of its own keeps the spectrum, and turns the constant vector likewise.
      const side = isThorough(target) ? 24 : 10;
      const turn = dtype.startsWith('c') ? 1 : 0;
      const phases = vectorOf(
        tabulate(side * side, 1, (i) => ({ re: Math.cos(turn * i), im: Math.sin(turn * i) })),
        dtype,
        target,
      );
      const A = gridLaplacian([side, side], { device, dtype }).scale({ rows: phases, cols: phases.conj() });
      const M = amg(A, turn ? { nearNullSpace: phases } : {});
      const [u, v] = [random(side * side, 1, dtype), random(side * side, 2, dtype)];
      const form = async (left: typeof u, right: typeof u) =>
        product(adjoint(await gridOn(left)), await gridOn(M.apply(right)));
      assertNear(await form(u, v), adjoint(await form(v, u)), 10 * slack(dtype));
      const { x, iterations } = await cg(A, A.matmul(u), { preconditioner: M });
      assert.ok(iterations <= 10, `${iterations} iterations`);
      assertNear(await gridOn(x), await gridOn(u), 1e-3);
    });
  }

  test('a threshold ilu that drops nothing is the inverse, with zeros on the diagonal and in any units', async () => {
    for (const seed of [1, 2]) {
      const general = systemOf('general', 25, usual, seed);
      const units = diagonalOf(general.map((_, i) => 10 ** ((i * seed) % 7)));
      const [A, x] = [product(units, [...general.slice(3), ...general.slice(0, 3)]), randomGrid(25, 1, usual, 3)];
      const M = ilu(sparseOf(general, usual, device), { dropTolerance: 0, fillFactor: 25 });
      M.update(sparseOf(A, usual, device));
      assertNear(await gridOn(M.apply(vectorOf(product(A, x), usual, target))), x, slack(usual));
    }
  });

  test('ilu is exact where elimination makes no fill, over levels both wide and narrow', async () => {
    // Pairs make wide levels, a chain makes narrow ones, and the last row and column are full.
    const [pairs, n] = [600, 1500];
    const [rows, cols, values]: number[][] = [[], [], []];
    const put = (i: number, j: number, value: number) => [rows.push(i), cols.push(j), values.push(value)];
    for (let i = 0; i < n; i++) {
      put(i, i, i === n - 1 ? 40 : 3 + (i % 3));
      const partner = i < 2 * pairs ? (i < pairs ? i + pairs : n) : i + 1;
      if (partner < n - 1) void [put(i, partner, -1), put(partner, i, 0.5)];
      if (i < n - 1) void [put(i, n - 1, 0.1), put(n - 1, i, -0.02)];
    }
    const [A, x] = [sparse.fromTriplets({ rows, cols, values, shape: [n, n] }, place), random(n, 3)];
    assertNear(await gridOn(ilu(A).apply(A.matmul(x))), await gridOn(x), slack(usual));
  });

  test('constrain gives the solution of the free unknowns alone, and adds a diagonal that is missing', async () => {
    const A = systemOf('general', 9, usual).map((row, i) =>
      row.map((value, j) => (i === 4 && j === 4 ? { re: 0, im: 0 } : value)),
    );
    const [b, onDevice] = [randomGrid(9, 1, usual, 5), sparseOf(A, usual, device)];
    const given = new Map([
      [7, 2],
      [4, -1],
      [0, 0.5],
    ]);
    const replaced = tabulate(9, 9, (i, j) => (given.has(i) ? Number(i === j) : A[i][j]));
    const expected = solvePlain(
      replaced,
      tabulate(9, 1, (i) => given.get(i) ?? b[i][0]),
    );
    const fixed = constrain(onDevice, [0, 7, 4, 0]);
    const values = dense.from([9, 2, -1, 0.5], { device });
    const [system, rhs] = [
      await gridOn(fixed.matrix(onDevice)),
      await gridOn(fixed.rhs(onDevice, vectorOf(b, usual, target), values)),
    ];
    assertNear(
      system,
      tabulate(9, 9, (i, j) => (given.has(i) || given.has(j) ? Number(i === j) : A[i][j])),
      slack(usual),
    );
    assertNear(solvePlain(system, rhs), expected, slack(usual));
  });

  test('constrain reduces a system to its free unknowns, and expands their solution, for several columns', async () => {
    const [A, B, G] = [systemOf('general', 7, usual), randomGrid(7, 2, usual, 5), randomGrid(3, 2, usual, 6)];
    const [onDevice, free, slots] = [
      sparseOf(A, usual, device),
      [0, 2, 3, 4, 6],
      new Map([
        [5, 2],
        [1, 1],
      ]),
    ];
    const ends = constrain(onDevice, [5, 1, 5]);
    const X = free.map((i) => B[i]);
    assert.deepEqual(await gridOn(ends.reduce(denseOf(B, usual, device))), await gridOn(denseOf(X, usual, device)));
    assertNear(
      await gridOn(ends.reduce(onDevice)),
      free.map((i) => free.map((j) => A[i][j])),
      slack(usual),
    );
    const whole = (given: (slot: number, k: number) => Scalar) =>
      tabulate(7, 2, (i, k) => (slots.has(i) ? given(slots.get(i)!, k) : B[i][k]));
    const expanded = (values?: DenseArray) => gridOn(ends.expand(denseOf(X, usual, device), values));
    assertNear(
      await expanded(),
      whole(() => 0),
      slack(usual),
    );
    assertNear(
      await expanded(dense.from([7, 8, 9], { device })),
      whole((slot) => 7 + slot),
      slack(usual),
    );
    const known = whole((slot, k) => G[slot][k]);
    assertNear(await expanded(denseOf(G, usual, device)), known, slack(usual));
    const rhs = ends.rhs(onDevice, denseOf(product(A, known), usual, device), denseOf(G, usual, device));
    assertNear(solvePlain(await gridOn(ends.matrix(onDevice)), await gridOn(rhs)), known, slack(usual));
  });

  if (!isThorough(target) && target.name !== 'portable') return skipRest(SHARED_LOGIC);

  test('solve picks a method for each kind of matrix, and takes several columns', async () => {
    const onCpu = device.capabilities.schedule === 'cpu';
    const kinds = [
      ['definite', 'cholesky', 'cg'],
      ['indefinite', 'ldl', 'gmres'],
      ['general', 'lu', 'gmres'],
      ['tall', 'qr', 'lsmr'],
    ] as const;
    for (const [kind, direct, iterative] of kinds) {
      const A =
        kind === 'tall'
          ? [...systemOf('general', 14, usual), ...randomGrid(5, 14, usual, 1)]
          : systemOf(kind, 14, usual);
      const B = randomGrid(A.length, 2, usual, 6);
      const chosen = kind === 'tall' && !onCpu ? iterative : direct;
      for (const options of [{}, { method: iterative }]) {
        const { x, method, converged } = await solve(sparseOf(A, usual, device), denseOf(B, usual, device), options);
        assert.deepEqual([method, converged], [options.method ?? chosen, true]);
        assertNear(
          await gridOn(x),
          solvePlain(product(adjoint(A), A), product(adjoint(A), B)),
          device.capabilities.f64 ? 1e-9 : 1e-4,
        );
      }
    }
    const A = gridLaplacian([12, 12], place);
    const named = await solve(A, A.matmul(random(144, 1)), { preconditioner: 'amg' });
    assert.deepEqual([named.method, named.preconditioner, named.converged], ['cg', 'amg', true]);
  });

  test('solve takes a batch of dense systems', async () => {
    const [systems, B] = [[1, 2, 3].map((seed) => systemOf('general', 4, usual, seed)), randomGrid(12, 1, usual, 4)];
    const D = denseOf(systems.flat(), usual, device).reshape([3, 4, 4]);
    const { x, converged, method } = await solve(D, denseOf(B, usual, device).reshape([3, 4]));
    assert.deepEqual([x.shape, converged, method], [[3, 4], true, 'lu']);
    const expected = systems.flatMap((A, k) => solvePlain(A, B.slice(4 * k, 4 * k + 4)));
    assertNear(await gridOn(x.reshape([12])), expected, slack(usual));
  });

  test('solve goes on to another method when a preconditioner cannot be made', async () => {
    const { x, converged } = await solve(
      matrix([
        [0, 1, 0],
        [0, 0, 2],
        [4, 0, 0],
      ]),
      dense.from([1, 1, 1], { ...place, shape: [3] }),
    );
    assert.ok(converged);
    assertNear(await gridOn(x), gridOf(dense.from([0.25, 1, 0.5])), 1e-5);
  });

  test('a huge matrix of a few entries is refused at once', async () => {
    const A = sparse.fromTriplets({ rows: [0, 1, 1e9], cols: [0, 1, 1e9], values: 1, shape: [2e9, 2e9] }, place);
    for (const make of [jacobi, ilu, ichol, amg])
      await assert.rejects(async () => make(A).ready(), { name: 'SingularError', pivot: 2 });
  });

  test('a zero pivot is refused with its row, and the old values stay', async () => {
    const failing = (make: () => { ready(): Promise<unknown> }) => (async () => make().ready())();
    for (const make of [jacobi, ilu, ichol, amg])
      await assert.rejects(
        failing(() =>
          make(
            matrix([
              [2, 0, 0],
              [0, 0, 1],
              [0, 1, 3],
            ]),
          ),
        ),
        { name: 'SingularError', pivot: 1 },
      );
    await assert.rejects(
      failing(() =>
        ilu(
          matrix([
            [1, 2],
            [2, 4],
          ]),
        ),
      ),
      { name: 'SingularError', pivot: 1 },
    );
    await assert.rejects(
      failing(() =>
        ichol(
          matrix([
            [1, 2],
            [2, 1],
          ]),
        ),
      ),
      { name: 'SingularError', pivot: 1 },
    );
    await assert.rejects(
      failing(() =>
        ichol(
          matrix([
            [2, 0],
            [1, 2],
          ]),
        ),
      ),
      /not symmetric.*\(1, 0\)/,
    );
    await assert.rejects(
      failing(() =>
        amg(
          matrix([
            [2, NaN],
            [1, 2],
          ]),
        ),
      ),
      /not finite/,
    );

    const M = jacobi(
      matrix([
        [2, 0],
        [0, 4],
      ]),
    );
    await assert.rejects(
      failing(() =>
        M.update(
          matrix([
            [1, 1],
            [1, 0],
          ]),
        ),
      ),
      { name: 'SingularError' },
    );
    assertNear(await gridOn(M.apply(dense.ones([2], place))), gridOf(dense.from([0.5, 0.25])), 0);
  });

  if (!isThorough(target)) return skipRest(SHARED_LOGIC);

  test('an updated amg is that of the new matrix, on the same pattern or another', async () => {
    const [A, r] = [gridLaplacian([20, 20], place), random(400, 4)];
    const M = amg(A);
    const before = await gridOn(M.apply(r));
    assertNear(await gridOn(M.update(A.mul(4)).apply(r).mul(4)), before, slack(usual));
    const wider = A.add(sparse.diags([-0.5, 1, -0.5], [-40, 0, 40], [400, 400], place));
    assert.ok((await cg(wider, r, { preconditioner: M.update(wider) })).iterations <= 12);
  });

  test("ichol shifts Kershaw's matrix, which is definite but has a negative incomplete pivot", async () => {
    const rows = [
      [3, -2, 0, 2],
      [-2, 3, -2, 0],
      [0, -2, 3, -2],
      [2, 0, -2, 3],
    ];
    const M = ichol(matrix(rows));
    for (const seed of [1, 2, 3, 4, 5]) {
      const v = random(4, seed);
      assert.ok(product(adjoint(await gridOn(v)), await gridOn(M.apply(v)))[0][0].re > 0);
    }
    assert.ok((await cg(matrix(rows), random(4, 1), { preconditioner: M })).converged);
  });

  test('a real single-precision preconditioner serves a complex system', async () => {
    const dtype = device.capabilities.f64 ? 'c128' : 'c64';
    const [A, b] = [systemOf('general', 15, 'f64'), randomGrid(15, 1, dtype, 8)];
    const damped = added(A, diagonalOf(Array(15).fill({ re: 0, im: 0.2 })));
    const M = ilu(sparseOf(A, 'f32', device));
    assertNear(await gridOn(M.apply(vectorOf(b, dtype, target))), solvePlain(incompleteProduct(A), b), slack('f32'));
    const { x } = await gmres(sparseOf(damped, dtype, device), vectorOf(b, dtype, target), { preconditioner: M });
    assertNear(await gridOn(x), solvePlain(damped, b), 1e-4);
  });
});

import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { bufferOf } from '../../src/bench/buffers.js';
import { epsilonOf, realOf } from '../../src/core/dtype.js';
import { ArgumentError, cpu, dense, type DenseArray, type Device, type DType, ShapeError } from '../../src/index.js';
import { hermitianEigen } from '../../src/kernels/dense/eigh.js';
import { adjointOf, blockOf, multiply, rowMajorMatrix } from '../../src/kernels/dense/matrix.js';
import { singularTriplets } from '../../src/kernels/dense/svd.js';
import { eigh, pinv, qr, svd } from '../../src/linalg/index.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import {
  added,
  adjoint,
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  type Grid,
  identity,
  largest,
  product,
  randomGrid,
  reflection,
  tabulate,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll } from '../support/generate.js';
import { assertRelative, gridOn, isThorough, solverTypes } from '../support/systems.js';

type Kind = (m: number, n: number, dtype: DType) => Grid;

/** The first three have simple, repeated and negligible values, and run on every device. */
const KINDS: Record<string, Kind> = {
  random: (m, n, dtype) => randomGrid(m, n, dtype, m + n),
  'rank two': (m, n, dtype) => product(randomGrid(m, 2, dtype, 1), randomGrid(2, n, dtype, 2)),
  shift: (m, n) => tabulate(m, n, (i, j) => Number(j === i + 1)),
  zero: (m, n) => tabulate(m, n, () => 0),
  ones: (m, n) => tabulate(m, n, () => 1),
  'mostly zero': (m, n, dtype) => randomGrid(m, n, dtype, 3, 0.15),
  'graded down': (m, n) => tabulate(m, n, (i, j) => 10 ** (-i - j)),
  'graded up': (m, n) => tabulate(m, n, (i, j) => Math.sin(i * j + 1) * 2 ** (i + j - m - n)),
  Hilbert: (m, n) => tabulate(m, n, (i, j) => 1 / (i + j + 1)),
  'nearly the identity': (m, n, dtype) =>
    added(
      tabulate(m, n, (i, j) => Number(i === j)),
      randomGrid(m, n, dtype, 4),
      8 * epsilonOf(dtype),
    ),
  'glued Wilkinson': (m, n) =>
    tabulate(m, n, (i, j) => (i === j ? Math.abs((i % 11) - 5) : j === i + 1 ? (j % 11 ? 1 : 1e-7) : 0) / 10),
};

const SHAPES = [
  [9, 4],
  [4, 5],
  [1, 1],
  [1, 5],
  [5, 1],
  [2, 2],
  [4, 9],
  [23, 23],
];

async function listOf(vector: DenseArray) {
  return Array.from<number>((await vector.read()).toTypedArray());
}

describeDevices('dense decompositions', (target) => {
  const { device, name } = target;
  const test = (title: string, check: () => Promise<unknown>) =>
    it(title, async () => void (await withoutLeaks(device, check)));
  // A GPU that is simulated, or in software, takes few and small cases.
  const isSimulated = device.capabilities.schedule === 'gpu' && name !== 'cuda';

  for (const dtype of solverTypes(target)) {
    const tolerance = 200 * epsilonOf(dtype);
    const on = (A: Grid) => denseOf(A, dtype, device);
    const assertOrthonormal = (Q: Grid) => assertNear(product(adjoint(Q), Q), identity(Q[0].length), tolerance);

    async function checkQr(A: Grid) {
      const { q, r } = qr(on(A));
      const [Q, R] = [await gridOn(q), await gridOn(r)];
      assert.deepEqual([q.dtype, r.dtype, R.length], [dtype, dtype, Math.min(A.length, A[0].length)]);
      assertNear(product(Q, R), A, tolerance);
      assertOrthonormal(Q);
      assert.equal(largest(R.map((row, i) => row.slice(0, i))), 0);
      assert.ok(R.every((row, i) => row[i].im === 0));
    }

    async function checkSvd(A: Grid) {
      const { u, s, vt } = svd(on(A));
      const [U, values, Vt] = [await gridOn(u), await listOf(s), await gridOn(vt)];
      assert.deepEqual([u.dtype, s.dtype, vt.dtype], [dtype, realOf(dtype), dtype]);
      assertNear(product(U, diagonalOf(values), Vt), A, tolerance);
      assertOrthonormal(U);
      assertOrthonormal(adjoint(Vt));
      assert.deepEqual(
        values,
        values.map(Math.abs).sort((a, b) => b - a),
      );
    }

    async function checkEigh(B: Grid) {
      const A = added(B, adjoint(B));
      const { values, vectors } = eigh(on(A));
      const [list, V] = [await listOf(values), await gridOn(vectors)];
      assert.deepEqual([values.dtype, vectors.dtype], [realOf(dtype), dtype]);
      assertNear(product(A, V), product(V, diagonalOf(list)), tolerance);
      assertOrthonormal(V);
      assert.deepEqual(
        list,
        list.toSorted((a, b) => a - b),
      );
    }

    for (const [kind, make] of Object.entries(KINDS).slice(0, isSimulated ? 3 : undefined)) {
      test(`multiply back to a matrix of ${dtype} that is ${kind}`, async () => {
        for (const [m, n] of SHAPES.slice(0, isSimulated ? 2 : undefined)) {
          await checkQr(make(m, n, dtype));
          await checkSvd(make(m, n, dtype));
          await checkEigh(make(n, n, dtype));
        }
      });
    }

    test(`factor ${dtype} matrices of several panels, and tall ones in pieces`, async () => {
      await checkQr(KINDS.random(19, 18, dtype));
      await checkQr(KINDS.random(531, 3, dtype));
      await checkSvd(KINDS.random(2, 531, dtype));
      await checkSvd(KINDS.random(19, 18, dtype));
    });

    it(`multiply back to seeded matrices of ${dtype}, of any shape and rank`, () => {
      const side = fc.integer({ min: 1, max: isSimulated ? 6 : 20 });
      const check = async ([m, n, rank, seed]: number[]) => {
        const A = product(randomGrid(m, rank, dtype, seed, 0.7), randomGrid(rank, n, dtype, seed + 1, 0.7));
        await checkQr(A);
        await checkSvd(A);
        await checkEigh(product(A, adjoint(A)).map((row) => row.map(({ re, im }) => ({ re: re / n, im: im / n }))));
      };
      return forAll(target, fc.tuple(side, side, side, fc.nat(1000)), check, { cases: isSimulated ? 2 : 10 });
    });

    if (!isSimulated && (isThorough(target) ? realOf(dtype) === 'f64' : true)) {
      test(`factor ${dtype} matrices that are too large for one team`, async () => {
        await checkQr(KINDS.random(70, 90, dtype));
        await checkSvd(KINDS.random(150, 120, dtype));
        await checkEigh(KINDS.random(135, 135, dtype));
      });
    }

    test(`eigh finds planted eigenvalues of ${dtype}, repeated ones included`, async () => {
      const planted = [-3, -3, 0, 0, 0, 1e-9, 1, 2, 2, 7];
      const Q = product(reflection(10, dtype, 1), reflection(10, dtype, 2));
      const { values } = eigh(on(product(Q, diagonalOf(planted), adjoint(Q))));
      assertValues(await values.read(), planted, tolerance);
    });

    test(`pinv inverts the singular values of ${dtype} that are not zero`, async () => {
      const [U, V] = [reflection(6, dtype, 3), reflection(4, dtype, 4)];
      const middle = (rows: number, cols: number, values: number[]) =>
        tabulate(rows, cols, (i, j) => (i === j ? values[i] : 0));
      const A = on(product(U, middle(6, 4, [4, 2, 0.5, 0]), V));
      assertNear(await gridOn(pinv(A)), product(V, middle(4, 6, [0.25, 0.5, 2, 0]), U), tolerance);
      assertNear(await gridOn(pinv(A.H, { rtol: 0.2 })), product(U, middle(6, 4, [0.25, 0.5, 0, 0]), V), tolerance);
    });

    test(`neither overflow nor underflow in ${dtype}`, async () => {
      for (const size of realOf(dtype) === 'f64' ? [1e300, 1e-300] : [1e35, 1e-30]) {
        const A = on(tabulate(2, 2, (i, j) => (i === j ? 2 : 1) * size));
        assertValues(await eigh(A).values.read(), [size, 3 * size], tolerance * size);
        assertValues(await svd(A).s.read(), [3 * size, size], tolerance * size);
        assertNear([[(await gridOn(qr(A).r))[0][0]]], diagonalOf([-Math.sqrt(5) * size]), tolerance * size);
        const inverse = tabulate(2, 2, (i, j) => (i === j ? 2 : -1) / 3 / size);
        assertNear(await gridOn(pinv(A)), inverse, tolerance / size);
      }
    });
  }

  const [dtype] = solverTypes(target);

  const on = (A: Grid) => denseOf(A, dtype, device);

  test('give a tall matrix the signs of one pass of reflectors', async () => {
    // Each reflector takes a column to the side opposite its diagonal entry.
    const signs = [1, -1, -1];
    const A = added(
      randomGrid(531, 3, dtype, 1),
      tabulate(531, 3, (i, j) => (i === j ? 100 * signs[i] : 0)),
    );
    const R = await gridOn(qr(on(A)).r);
    assert.deepEqual(
      R.map((row, i) => -Math.sign(row[i].re)),
      signs,
    );
  });

  test('leave a diagonal matrix exact, whatever its range', async () => {
    const values = [3, 0.75, 2 ** -60, 0];
    const { u, s, vt } = svd(on(diagonalOf(values)));
    assert.deepEqual(await listOf(s), values);
    assertNear(await gridOn(u), identity(4), 0);
    assertNear(await gridOn(vt), identity(4), 0);
    assert.deepEqual(await listOf(eigh(on(diagonalOf(values))).values), values.toReversed());
  });

  if (realOf(dtype) === 'f64') {
    test('keep the digits of the small values of a graded matrix', async () => {
      // The values of D·C·D are within 10⁻¹⁰ of its pivots: for C = I + 1·1ᵀ, dᵢ²·(i + 2)/(i + 1).
      const A = on(tabulate(3, 3, (i, j) => (i === j ? 2 : 1) * 1e-6 ** (i + j)));
      const [ascending, descending] = [await listOf(eigh(A).values), await listOf(svd(A).s)];
      for (const i of [0, 1, 2]) {
        const pivot = (1e-12 ** i * (i + 2)) / (i + 1);
        assertRelative(ascending[2 - i], pivot, 1e-10);
        assertRelative(descending[i], pivot, 1e-10);
      }
    });
  }

  if (!isSimulated) {
    test('give the same bits on every run, and on a CPU in every tier', async () => {
      const B = randomGrid(135, 135, dtype, 1);
      const bitsOn = async (where: Device) => {
        const A = denseOf(added(B, adjoint(B)), dtype, where);
        const results = where.scope(() => [qr(A).q, eigh(A).vectors, svd(A).vt]);
        const bits = await Promise.all(results.map(listOf));
        for (const array of [A, ...results]) array.dispose();
        return bits;
      };
      const reference = device.capabilities.schedule === 'cpu' ? cpu({ tier: 'js' }) : device;
      assert.deepEqual(await bitsOn(device), await bitsOn(reference));
    });
  }

  if (['native', 'wasm', 'cuda', 'webgpu'].includes(name)) {
    test('qr multiplies back when its reflectors go to GEMM in blocks', async () => {
      const rows = device.capabilities.schedule === 'cpu' ? 900 : 330;
      const D = on(randomGrid(rows, 200, dtype, 1));
      const { q, r } = qr(D);
      for (const gap of [q.matmul(r).sub(D), q.H.matmul(q).sub(on(identity(200)))]) {
        assert.ok((await gap.abs().max().read()).item() < 200 * epsilonOf(dtype));
      }
    });
  }

  test('inside a solver, pass a NaN on and end', async () => {
    const values = await fetchFrom('test', device, function* (job) {
      const data = Float32Array.from({ length: 25 }, (_, at) => (at === 11 ? NaN : Math.sin(at)));
      const A = rowMajorMatrix(job.upload('f32', data), 5, 5);
      return [yield* job.read(hermitianEigen(job, A).values), yield* job.read(singularTriplets(job, A).values)];
    });
    // WebGPU may take it that there are no NaNs.
    if (name !== 'webgpu') assert.ok(values.every((list) => list.some(Number.isNaN)));
  });

  test('multiply updates a block in place, from blocks of the same matrix', async () => {
    const A = randomGrid(40, 37, dtype, 1);
    const part = (top: number, left: number, rows: number, cols: number) =>
      tabulate(rows, cols, (i, j) => A[top + i][left + j]);
    const change = product(part(3, 1, 37, 2), adjoint(part(0, 0, 33, 2)));
    const expected = added(
      A,
      tabulate(40, 37, (i, j) => change[i - 3]?.[j - 4] ?? 0),
      -1,
    );
    const D = on(A);
    await fetchFrom('test', device, (job) => {
      const M = rowMajorMatrix(bufferOf(D), 40, 37);
      multiply(job, blockOf(M, 3, 1, 37, 2), adjointOf(blockOf(M, 0, 0, 33, 2)), blockOf(M, 3, 4), {
        alpha: -1,
        beta: 1,
      });
    });
    assertNear(await gridOn(D), expected, 10 * epsilonOf(dtype));
  });

  test('take empty matrices', async () => {
    const zeros = (...shape: number[]) => dense.zeros(shape, { dtype, device });
    assert.deepEqual((await qr(zeros(0, 3)).r.read()).shape, [0, 3]);
    assert.deepEqual((await qr(zeros(600, 0)).q.read()).shape, [600, 0]);
    assert.deepEqual((await svd(zeros(3, 0)).u.read()).shape, [3, 0]);
    assert.deepEqual((await eigh(zeros(0, 0)).vectors.read()).shape, [0, 0]);
    assert.deepEqual((await pinv(zeros(0, 2)).read()).shape, [2, 0]);
  });

  test('name the first entry that they cannot take', async () => {
    const refuses = (work: (D: DenseArray) => unknown, rows: number[][], message: RegExp) => {
      const D = denseOf(
        tabulate(rows[0].length, rows.length, (i, j) => rows[j][i]),
        dtype,
        device,
      ).T;
      return assert.rejects(async () => (work(D), await device.sync()), { name: 'ArgumentError', message });
    };
    const finite = [1, 2, 3];
    await refuses(svd, [finite, [1, 2, NaN], [NaN, 2, 3]], /svd: entry \(1, 2\) is NaN/);
    await refuses(qr, [[1, -Infinity, 3], finite], /qr: entry \(0, 1\) is -Infinity/);
    await refuses(eigh, [finite, [2, 1, 0], [0, 0, 1]], /entry \(2, 0\) does not mirror entry \(0, 2\)/);
  });
});

describe('dense decompositions', () => {
  it('take integers and transposed views', () => {
    assert.deepEqual(
      pinv(
        dense.from(
          [
            [0, 2, 0],
            [0, 0, 4],
          ],
          { dtype: 'i32' },
        ).T,
      )
        .abs()
        .toArray(),
      [
        [0, 0.5, 0],
        [0, 0, 0.25],
      ],
    );
  });

  it('refuse what they cannot factor, by name', () => {
    assert.throws(() => svd(dense.from([[1, NaN]])), { name: 'ArgumentError', message: /svd: entry \(0, 1\) is NaN/ });
    assert.throws(
      () =>
        eigh(
          dense.from([
            [1, 2],
            [0, 1],
          ]),
        ),
      /eigh: the matrix is not symmetric/,
    );
    assert.throws(() => eigh(dense.ones([2, 3])), ShapeError);
    assert.throws(() => qr(dense.ones([3])), ShapeError);
    assert.throws(() => pinv(dense.ones([2, 2]), { rtol: -1 }), ArgumentError);
  });
});

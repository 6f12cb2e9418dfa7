import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { epsilonOf } from '../../src/core/dtype.js';
import { type Complex, dense, type DenseArray, sparse } from '../../src/index.js';
import { expmMultiply } from '../../src/linalg/index.js';
import { listOf, operatorOf } from '../linalg/chains.js';
import {
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  gridLaplacian,
  gridOf,
  lift,
  product,
  randomGrid,
  reflection,
  sparseOf,
} from '../linalg/plain-matrices.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

const exp = (t: Complex, value: Complex) => {
  const [re, im] = [t.re * value.re - t.im * value.im, t.re * value.im + t.im * value.re];
  return { re: Math.exp(re) * Math.cos(im), im: Math.exp(re) * Math.sin(im) };
};

describeDevices('expmMultiply', ({ device }) => {
  const [real, complex] = device.capabilities.f64 ? (['f64', 'c128'] as const) : (['f32', 'c64'] as const);
  const n = 12;

  for (const [dtype, t] of [
    [real, 1],
    [real, -0.1],
    [real, { re: 0, im: -1 }],
    [complex, { re: 0.5, im: 0.1 }],
  ] as const) {
    it(`gives each eigenvector its own factor, in ${dtype} with t = ${JSON.stringify(t)}`, () =>
      withoutLeaks(device, async () => {
        const values = listOf(n, (j) => j).map((j) => ({ re: -2 * j, im: dtype === real ? 0 : j % 3 }));
        const [Q, b] = [reflection(n, dtype, 1), randomGrid(n, 2, real, 2)];
        const A = sparseOf(product(Q, diagonalOf(values), Q), dtype, device);
        const expected = product(Q, diagonalOf(values.map((value) => exp(lift(t), value))), Q, b);
        for (const operand of [A, operatorOf(A)]) {
          const result = await expmMultiply(operand, denseOf(b, real, device), { t });
          assert.equal(result.dtype, typeof t === 'number' ? real : complex);
          assertNear(gridOf(await result.read()), expected, (real === 'f64' ? 2000 : 200) * epsilonOf(real));
        }
      }));
  }
});

describe('expmMultiply', () => {
  const first = (n: number) => dense.from(listOf(n, (i) => Number(i === 0)));

  it('gives Poisson’s distribution for a chain of arrivals, which is as far from normal as can be', async () => {
    const [n, rate] = [150, 60];
    const logFactorial = (i: number) => listOf(i, (j) => Math.log(j + 1)).reduce((sum, term) => sum + term, 0);
    const expected = listOf(n, (i) => Math.exp(i * Math.log(rate) - rate - logFactorial(i)));
    assertValues(await expmMultiply(sparse.diags([-1, 1], [0, -1], [n, n]), first(n), { t: rate }), expected, 1e-13);
  });

  it('sums the few large terms of a nilpotent matrix', async () => {
    assertValues(
      await expmMultiply(sparse.diags([1000], [-1], [4, 4]), first(4)),
      [1, 1e3, 1e6 / 2, 1e9 / 6],
      1e-12 * 1e9,
    );
  });

  it('takes shorter steps where its estimate of the matrix was too low', async () => {
    const rotation = dense.from([
      [0, -100],
      [100, 0],
    ]);
    let products = 0;
    const hidden = { shape: [2, 2], apply: (x: DenseArray) => rotation.matmul(x).mul(Math.min(products++, 1)) };
    assertValues(await expmMultiply(hidden, first(2)), [Math.cos(100), Math.sin(100)], 1e-11);
  });

  it('damps a smooth mode at its own rate, over many steps', async () => {
    const mode = listOf(200, (i) => Math.sin((Math.PI * (i + 1)) / 201));
    const factor = Math.exp(-500 * (2 - 2 * Math.cos(Math.PI / 201)));
    assertValues(
      await expmMultiply(gridLaplacian([200]), dense.from(mode), { t: -500 }),
      mode.map((x) => factor * x),
      1e-12,
    );
  });

  it('neither overflows nor underflows on the way', async () => {
    const A = sparse.diags([[-800, -801]], [0]);
    const expected = [800, 801].map((rate) => Math.exp(300 * Math.LN10 - rate));
    assertValues(await expmMultiply(A, dense.from([1e300, 1e300])), expected, 1e-12 * expected[0]);
    assertValues(await expmMultiply(A, dense.ones([2]), { t: 10 }), [0, 0], 0);
  });

  it('takes zeros, whole numbers and nothing at all, and leaves b alone', async () => {
    const b = dense.from([1, 2], { dtype: 'i32' });
    assertValues(await expmMultiply(sparse.eye(2).mul(0), b), [1, 2], 0);
    assertValues(await expmMultiply(sparse.eye(2, { dtype: 'i32' }), b), [Math.E, 2 * Math.E], 1e-14);
    assertValues(await expmMultiply(sparse.eye(2), b, { t: 0 }), [1, 2], 0);
    assertValues(await expmMultiply(sparse.eye(2), dense.zeros([2])), [0, 0], 0);
    assert.deepEqual((await expmMultiply(sparse.eye(0), dense.zeros([0]))).shape, [0]);
    const x = dense.ones([2]);
    const pending = expmMultiply(sparse.eye(2), x);
    x.copyFrom([5, 6]);
    assertValues(await pending, [Math.E, Math.E], 1e-14);
    assertValues(x, [5, 6], 0);
  });

  it('refuses bad input by name, and can be cancelled', async () => {
    const [A, b] = [gridLaplacian([20]), dense.ones([20])];
    await assert.rejects(expmMultiply(A, dense.ones([3])), /b must have shape \[20\]/);
    await assert.rejects(expmMultiply(dense.ones([20, 3]), b), /square/);
    for (const t of [NaN, '1', { re: 0, im: Infinity }])
      await assert.rejects(expmMultiply(A, b, { t: t as never }), /t must be/);
    await assert.rejects(expmMultiply(A, b.mul(NaN)), /b must be finite/);
    await assert.rejects(
      expmMultiply(
        A.mapStored((value) => value.mul(NaN)),
        b,
      ),
      /must be finite/,
    );
    await assert.rejects(expmMultiply(A, b, { t: -1e12 }), { name: 'LimitError', message: /shorter t/ });
    await assert.rejects(expmMultiply(A, b, { t: 300 }), { name: 'LimitError', message: /too large for f64/ });
    const controller = new AbortController();
    const aborting = { shape: A.shape, apply: (x: DenseArray) => (controller.abort(), A.matmul(x)) };
    await assert.rejects(expmMultiply(aborting, b, { signal: controller.signal }), { name: 'AbortError' });
  });
});

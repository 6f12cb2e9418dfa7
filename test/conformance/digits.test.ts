import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { type AnyArray, dense, dot, einsum, matmul, planMatmul, sddmm, sparse } from '../../src/index.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll } from '../support/generate.js';

describeDevices('digits', (target) => {
  const { device } = target;
  const options = { dtype: 'f32', device } as const;
  const listOf = async (array: AnyArray) => [(await array.read()).toArray()].flat(3) as number[];
  const test = (name: string, body: () => Promise<void>) => it(name, () => withoutLeaks(device, body));

  test('are kept by a product with a fill', async () => {
    const A = sparse.fromDense([[0.001, 1e6]], { ...options, fill: 1e6 });
    const x = dense.from([1, 0], options);
    const results = [A.matmul(x), x.matmul(A.T), A.plan().apply(x), einsum('ij,j->i', A, x), dot(A.slice(0), x)];
    for (const result of results) assert.deepEqual(await listOf(result), [Math.fround(0.001)]);
  });

  it('and infinities are those of the dense product, whatever the fill and the sizes of the terms', (t) => {
    // WGSL leaves arithmetic on infinities to the driver.
    if (target.name === 'webgpu') return t.skip();
    const numbers = fc.constantFrom(0, 1, -1, 0.5, 2 ** -30, -(2 ** -15), 2 ** 25, -(2 ** 50));
    const elements = fc.oneof({ arbitrary: numbers, weight: 60 }, fc.constantFrom(Infinity, -Infinity, NaN));
    const cases = fc
      .tuple(fc.constantFrom(1, 2, 8, 9, 64, 70), fc.constantFrom(1, -3, 2 ** 40), fc.nat(4))
      .chain(([n, fill, share]) => {
        const entry = fc.oneof({ arbitrary: fc.constant(fill), weight: share ** 2 }, elements);
        const lists = (of: fc.Arbitrary<number>, minLength: number) =>
          fc.array(fc.array(of, { minLength: n, maxLength: n }), { minLength, maxLength: minLength });
        return fc.record({ fill: fc.constant(fill), a: lists(entry, 3), x: lists(elements, 2) });
      });
    return forAll(target, cases, async ({ fill, a, x }) => {
      const [A, X] = [sparse.fromDense(a, { ...options, fill }), dense.from(x, options)];
      const results = [
        A.matmul(X.T),
        X.matmul(A.T).T,
        dense.stack(
          [0, 1].map((k) => A.plan().apply(X.slice(k))),
          { axis: 1 },
        ),
        einsum('ij,kj->ik', A, X),
        einsum('ij,kj,i->ik', A, X, dense.ones([3], options)),
      ];
      const terms = a.flatMap((row) => x.map((column) => row.map((value, k) => value * column[k])));
      for (const result of results) {
        (await listOf(result)).forEach((got, k) => {
          const [want, size] = [terms[k], terms[k].map(Math.abs)].map((list) => list.reduce((sum, term) => sum + term));
          assert.ok(
            Number.isFinite(want) ? Math.abs(got - want) <= 2e-6 * size : Object.is(got, want),
            `${got} for ${want}`,
          );
        });
      }
    });
  });

  test('are never lost to the fill of a tensor that is too large to expand', async () => {
    const side = 1500;
    const corner = { coords: [[0], [0], [0]], values: [0.001], shape: [side, side, side] };
    const T = sparse.fromCoords(corner, { ...options, fill: 2 ** 20 });
    const [ones, first] = [dense.ones([side, 2], options), dense.zeros([side, 2], options).put([0, 1], 1)];
    const sums = await listOf(einsum('ijk,jr,kr->ir', T, ones, first));
    assert.deepEqual(sums.slice(1, 3), [(side - 1) * 2 ** 20, side * 2 ** 20]);
    await assert.rejects(async () => einsum('ijk,jr,kr->ir', T, first, first).read(), {
      name: 'ArgumentError',
      message: /fill/,
    });
    await device.sync().catch(() => {});
  });

  // Adding so many tenths one by one is out by about 1 in 20,000.
  const n = 6000;
  const D = (shape: number[], value = 0.1) => dense.full(shape, value, options);
  const S = (shape: number[], value = 0.1) => sparse.fromDense(D(shape, value));
  const near = async (result: AnyArray, want: number, tolerance: number, name: string) => {
    for (const got of await listOf(result))
      assert.ok(Math.abs(got / want - 1) <= tolerance, `${name}: ${got} for ${want}`);
  };
  const tenth = Math.fround(0.1);

  test('are kept by long statistics in f32, along either axis and in any format', async () => {
    const signs = dense.arange(n, options).mod(2).mul(2).sub(1).reshape([n, 1]);
    const tenths = D([n, 2]).mul(signs);
    const A = sparse.fromDense(tenths);
    for (const array of [
      tenths,
      tenths.T.reshape([2, 1, n]).reshape([2, n]).T,
      A,
      A.asFormat('csc'),
      A.asFormat('coo'),
    ]) {
      await near(array.abs().mean({ axis: 0 }), tenth, 1e-6, 'mean');
      await near(array.abs().sum(), 2 * n * tenth, 1e-6, 'sum');
      await near(array.variance({ axis: 0 }), tenth ** 2, 1e-6, 'variance');
      await near(array.norm({ axis: 0 }), Math.sqrt(n) * tenth, 1e-6, 'norm');
    }
    await near(A.abs().astype('c64').mul({ re: 0, im: 1 }).sum({ axis: 0 }).imag, n * tenth, 1e-6, 'complex');
  });

  test('are kept by many duplicates in f32', async () => {
    const [zeros, values] = [new Int32Array(n), new Float32Array(n).fill(0.1)];
    const builder = sparse.builder([1], options);
    for (const value of values) builder.add([0], value);
    const sums = {
      duplicates: sparse.fromCoords({ coords: [zeros], values, shape: [1] }, options),
      assembler: sparse.assembler({ rows: zeros, cols: zeros, shape: [1, 1] }, options).assemble(values),
      put: D([1], 0).put(zeros, values, { accumulate: true }),
      builder: builder.build(),
    };
    for (const [name, sum] of Object.entries(sums)) await near(sum, n * tenth, 1e-6, name);
    assert.deepEqual(await listOf(D([1], Infinity).put(zeros, values, { accumulate: true })), [Infinity]);
  });

  test('are kept by long rows and columns in f32 products', async () => {
    const [A, B, ones] = [S([2, n]), S([n, 2], 1), D([n], 1)];
    const products = {
      'sparse × vector': A.matmul(ones),
      'vector × sparse': D([n]).matmul(B),
      'sparse × dense': A.matmul(D([n, 4], 1)),
      'sparse × sparse': A.matmul(B),
      masked: matmul(A, B, { mask: S([2, 2]) }),
      planned: planMatmul(A, B).apply(A, B),
      'dense × vector': D([2, n]).matmul(ones),
      'dense × dense': D([5, n]).matmul(D([n, 5], 1)),
      dot: dot(D([n]), ones),
      sddmm: sddmm(S([1, 1], 1), D([1, n]), D([n, 1], 1)),
      mttkrp: einsum('ijk,jr,kr->ir', A.reshape([2, 1, n]), D([1, 2], 1), D([n, 2], 1)),
      ...Object.fromEntries(
        (['sell', 'ell', 'coo', 'hyb', 'dia', 'bsr'] as const).map((layout) => [
          layout,
          A.plan({ layout }).apply(ones),
        ]),
      ),
    };
    for (const [name, product] of Object.entries(products)) await near(product, n * tenth, 1e-5, name);
  });
});

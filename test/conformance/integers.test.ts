import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import * as lacuna from '../../src/index.js';
import { type AnyArray, axpy, dense, dot, einsum, map, matmul, merge, sparse, where } from '../../src/index.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll } from '../support/generate.js';

const [LEAST, MOST] = [-(2 ** 31), 2 ** 31 - 1];
const OVERFLOW = { name: 'DTypeError', message: /overflow|cannot hold/ };

describeDevices('integers', (target) => {
  const { device } = target;
  const options = { dtype: 'i32', device } as const;
  const D = (values: number[] | number[][]) => dense.from(values, options);
  const S = (values: number[] | number[][], more = {}) => sparse.fromDense(values, { ...options, ...more });
  const listOf = async (array: AnyArray) => [(await array.read()).toArray()].flat(3);
  const refuses = (work: () => AnyArray | undefined, message?: string) =>
    assert.rejects(
      async () => {
        await work()?.ready();
        await device.sync();
      },
      OVERFLOW,
      message,
    );
  const test = (name: string, body: () => Promise<void>) => it(name, () => withoutLeaks(device, body));

  it('are exact in each elementwise function, or refused just where they do not fit', () => {
    const floorDiv = (a: bigint, b: bigint) => (b === 0n ? 0n : (a - (((a % b) + b) % b)) / b);
    const functions: Record<string, [(a: AnyArray, b: AnyArray) => AnyArray, (a: bigint, b: bigint) => bigint]> = {
      add: [(a, b) => a.add(b), (a, b) => a + b],
      sub: [(a, b) => a.sub(b), (a, b) => a - b],
      mul: [(a, b) => a.mul(b), (a, b) => a * b],
      floorDiv: [(a, b) => a.floorDiv(b), floorDiv],
      neg: [(a) => a.neg(), (a) => -a],
      abs: [(a) => a.abs(), (a) => (a < 0n ? -a : a)],
      pow: [(a, b) => a.pow(b.mod(34)), (a, b) => a ** (((b % 34n) + 34n) % 34n)],
    };
    const edges = fc.constantFrom(
      LEAST,
      LEAST + 1,
      MOST,
      2 ** 30,
      -(2 ** 30),
      46340,
      46341,
      65536,
      -32768,
      2,
      -2,
      31,
      1,
      -1,
    );
    const cases = fc.tuple(fc.oneof(edges, fc.integer()), edges, fc.nat(18), fc.boolean());
    return forAll(target, cases, async ([a, b, at, isSparse]) => {
      const [x, y] = [a, b].map((value) => Array.from({ length: 19 }, (_, k) => (k === at ? value : 0)));
      for (const [name, [fn, exact]] of Object.entries(functions)) {
        const run = () => (isSparse ? fn(S(x), S(y)) : fn(D(x), D(y)));
        const want = exact(BigInt(a), BigInt(b));
        if (want < LEAST || want > MOST) await refuses(run, name);
        else assert.equal((await listOf(run()))[at], Number(want), name);
      }
    });
  });

  test('are refused inside an expression, unless where passes the step over', async () => {
    const x = D([3, 50000]);
    await refuses(() => map([x], (a) => a.mul(a).gt(0)));
    await refuses(() => D([2]).pow(D([-1])));
    assert.deepEqual(await listOf(D([1, -1]).pow(D([-3, -3]))), [1, -1]);
    await refuses(() => map([x], (a) => where(a.mul(a).gt(0), a, 0)));
    await refuses(() => S([3, 50000]).mapStored((a) => a.mul(a).astype('f32')));
    await refuses(() => S([1, 2e9], { fill: 2e9 }).add(2e9));
    await refuses(() => S([[1, 2e9]]).scale({ rows: D([2]) }));
    assert.deepEqual(await listOf(map([x], (a) => where(a.lt(1000), a.mul(a), -1))), [9, -1]);
  });

  test('compare exactly with numbers that are not integers of i32', async () => {
    const values = [LEAST, -16777217, 0, 16777217, MOST];
    const tests = {
      lt: (a, b) => a < b,
      le: (a, b) => a <= b,
      gt: (a, b) => a > b,
      ge: (a, b) => a >= b,
      eq: (a, b) => a === b,
      ne: (a, b) => a !== b,
    } satisfies Record<string, (a: number, b: number) => boolean>;
    for (const bound of [LEAST - 1, LEAST - 0.5, -16777216.5, 16777216.5, 16777217.5, MOST + 0.5, MOST + 1]) {
      for (const name of Object.keys(tests) as (keyof typeof tests)[]) {
        assert.deepEqual(
          await listOf(D(values)[name](bound)),
          values.map((value) => tests[name](value, bound)),
        );
        assert.deepEqual(
          await listOf(lacuna[name](bound, D(values))),
          values.map((value) => tests[name](bound, value)),
        );
      }
    }
  });

  test('convert from floats only where they fit', async () => {
    const floats = (...values: number[]) => dense.from(values, { dtype: 'f32', device });
    const converted = floats(-2.5, LEAST, 2 ** 31 - 128, Infinity, -Infinity).astype('i32');
    assert.deepEqual(await listOf(converted), [-2, LEAST, 2 ** 31 - 128, MOST, LEAST]);
    for (const value of [2 ** 31, -3e9, NaN]) {
      await refuses(() => floats(1, value).astype('i32'));
      await refuses(() => sparse.fromCoords({ coords: [[0, 1]], values: floats(1, value), shape: [2] }, options));
    }
    assert.deepEqual(await listOf(dense.arange(-2e9, 2e9 + 1, 2e9, options)), [-2e9, 0, 2e9]);
    await refuses(() => dense.arange(0, 5e9, 2e9, options));
  });

  test('leave an array that is written in place as it was', async () => {
    const [y, A] = [
      D([1, 2e9]),
      S([
        [1, 0],
        [0, 2],
      ]),
    ];
    const writes = [
      () => y.add(y, { out: y }),
      () => axpy(2e9, D([0, 1]), y),
      () => y.put([0, 1, 1], [5, 1e8, 1e8], { accumulate: true }),
      () => matmul(A, y, { out: y }),
      () => matmul(A, D([5, 1e8]), { beta: 1, out: y }),
      () => matmul(A.toDense(), D([5, 1e8]), { alpha: 11, out: y }),
      () => matmul(A.toDense(), D([5, 1e8]), { beta: 1, mask: D([1, 1]), out: y }),
    ];
    for (const write of writes) {
      await refuses(() => void write(), String(write));
      assert.deepEqual(await listOf(y), [1, 2e9], String(write));
    }
    assert.deepEqual(await listOf(matmul(A, D([5, 1e8]), { alpha: 3, beta: -1, out: y })), [14, -1.4e9]);
  });

  /** Each way to come to a + b. */
  const sums: Record<string, (a: number, b: number) => AnyArray> = {
    merge: (a, b) => merge([S([a]), S([b])]),
    'merge by sorting': (a, b) => merge([S([a]), S([b])], { algorithm: 'sort' }),
    'merge of fills': (a, b) => merge([S([a], { fill: a }), S([b])]),
    duplicates: (a, b) => sparse.fromTriplets({ rows: [0, 0], cols: [0, 0], values: [a, b], shape: [1, 1] }, options),
    builder: (a, b) => sparse.builder([1], options).add([0], a).add([0], b).build(),
    assembler: (a, b) => sparse.assembler({ rows: [0, 0], cols: [0, 0], shape: [1, 1] }, options).assemble([a, b]),
    put: (a, b) => D([a]).put([0], [b], { accumulate: true }),
    'einsum of a dense array': (a, b) => einsum('i->', D([a, b])),
    'einsum of rows': (a, b) => einsum('ij->i', S([[a, b]])),
    'einsum of columns': (a, b) => einsum('ij->j', S([[a], [b]])),
    'einsum with a fill': (a, b) => einsum('i->', S([a, b], { fill: a })),
    trace: (a, b) =>
      einsum(
        'ii->',
        S([
          [a, 7],
          [0, b],
        ]),
      ),
    'min-plus': (a, b) => matmul(S([[a]]), D([b]), { semiring: 'min-plus' }),
    'a semiring of its own': (a, b) =>
      matmul(S([[a]]), S([[b]]), { semiring: { add: (x, y) => x.maximum(y), mul: (x, y) => x.add(y), zero: LEAST } }),
  };
  for (const [name, sum] of Object.entries(sums)) {
    test(`add exactly or are refused: ${name}`, async () => {
      assert.deepEqual(await listOf(sum(2e9, MOST - 1 - 2e9)), [MOST - 1]);
      await refuses(() => sum(2e9, 2e9));
      await refuses(() => sum(-2e9, -2e9));
    });
  }

  /** Each way to multiply a row by a column. */
  const column = (values: number[]) => values.map((value) => [value]);
  const products: Record<string, (a: number[], b: number[]) => AnyArray> = {
    'sparse × vector': (a, b) => matmul(S([a]), D(b)),
    'vector × sparse': (a, b) => matmul(D(a), S(column(b))),
    'sparse × dense': (a, b) => matmul(S([a]), D(b.map((value) => [0, value, 0]))).slice(0, 1),
    'dense × dense': (a, b) => matmul(D([a]), D(column(b))),
    'sparse × sparse': (a, b) => matmul(S([a]), S(column(b))),
    'a mask': (a, b) => matmul(S([a]), S(column(b)), { mask: S([[1]]) }),
    'a fill': (a, b) => matmul(S([a], { fill: a[0] }), D(b)),
    planMatmul: (a, b) => lacuna.planMatmul(S([a]), S(column(b))).apply(S([a]), S(column(b))),
    sddmm: (a, b) => lacuna.sddmm(S([[1]]), D([a]), D(column(b))),
    'einsum of two sparse vectors': (a, b) => einsum('i,i->', S(a), S(b)),
    'einsum of two sparse tensors': (a, b) =>
      einsum('bij,bjk->bik', S(a).reshape([1, 1, -1]), S(b).reshape([1, -1, 1])),
    'einsum with vectors': (a, b) => einsum('ij,i,j->', S([a]), D([1]), D(b)),
    mttkrp: (a, b) => einsum('ijk,jr,kr->ir', S(a).reshape([1, 1, -1]), D([[1]]), D(column(b))),
    ...Object.fromEntries(
      (['sell', 'ell', 'coo', 'hyb', 'dia', 'bsr'] as const).map((layout) => [
        `a plan in ${layout}`,
        (a: number[], b: number[]) => S([a]).plan({ layout }).apply(D(b)),
      ]),
    ),
  };
  for (const [name, multiply] of Object.entries(products)) {
    test(`multiply exactly or are refused: ${name}`, async () => {
      assert.deepEqual(await listOf(multiply([46340, 88047], [46340, 1])), [MOST]);
      await refuses(() => multiply([46340, 88048], [46340, 1]));
      // Wrapping would give 1, and 0.
      await refuses(() => multiply([65536, 1], [65536, 1]));
      await refuses(() => multiply(Array(1024).fill(2048), Array(1024).fill(2048)));
    });
  }

  test('are refused in scaled products, Kronecker products and max-times', async () => {
    const C = S([[50000]]);
    await refuses(() => matmul(C, S([[1]]), { alpha: 50000 }));
    await refuses(() => lacuna.sddmm(C, D([[1]]), D([[50000]])));
    await refuses(() => sparse.kron(C, C));
    await refuses(() => matmul(C, D([50000]), { semiring: 'max-times' }));
    await refuses(() => matmul(S([[MOST - 1]]), D([1]), { semiring: 'min-plus' }));
    assert.deepEqual(await listOf(matmul(C, D([MOST]), { semiring: 'min-plus' })), [MOST]);
  });

  test('are not refused for what other rows hold', async () => {
    const A = sparse.eye(700, options).mul(2e9);
    const ones = dense.ones([700], options);
    const results = [A.matmul(ones), einsum('ij->i', A), A.sum({ axis: 1 }), A.plan({ layout: 'coo' }).apply(ones)];
    for (const result of results) assert.deepEqual(await listOf(result), Array(700).fill(2e9));
  });

  test('are exact or refused in a dense product that is large enough for tiles', async () => {
    const square = (value: number) => dense.full([33, 33], value, options);
    assert.deepEqual(await listOf(square(1000).matmul(square(1000))), Array(33 * 33).fill(33e6));
    assert.deepEqual(await listOf(square(8066).matmul(square(8067))), Array(33 * 33).fill(33 * 8066 * 8067));
    await refuses(() => square(8067).matmul(square(8067)));
  });

  test('are exact or refused in a product with a vector that is large enough for a bound', async () => {
    if (device.capabilities.schedule === 'gpu') return;
    const n = 2 ** 15;
    const A = sparse.fromDense(dense.full([2, n], -2, options));
    const x = dense.full([n], n - 1, options);
    assert.deepEqual(await listOf(A.matmul(x)), Array(2).fill(-2 * n * (n - 1)));
    await refuses(() => A.matmul(x.copyFrom(-n)));
    await refuses(() => A.mul(2).matmul(x.copyFrom(n - 1)));
  });

  test('have sums and inner products that are exact or refused', async () => {
    const [x, odd] = [D([2e9, 2e9]), D([2e9 + 1])];
    const totals = [
      () => x.sum(),
      () => S([2e9, 2e9], { fill: 2e9 }).sum(),
      () => dot(x, D([1, 1])),
      () => dot(S([1, 1]), x),
    ];
    for (const total of totals) {
      if (device.capabilities.f64) assert.deepEqual(await listOf(total()), [4e9]);
      else await refuses(total);
    }
    await refuses(() => dot(odd, odd));
    await refuses(() => dot(S([2e9 + 1]), odd));
    await refuses(() =>
      sparse.fromCoords({ coords: [[0]], values: [2], shape: [2 ** 23 + 1] }, { ...options, fill: MOST }).sum(),
    );
  });

  test('are refused by the run of a recording in which they overflow', async () => {
    const [x, A] = [D([1]), S([[2]])];
    const step = device.record(() => {
      matmul(A, x, { out: x });
      x.add(1, { out: x });
    });
    step.run(29);
    assert.deepEqual(await listOf(x), [2 ** 30 - 1]);
    await refuses(() => void step.run(5));
    assert.deepEqual(await listOf(x), [MOST]);
    x.copyFrom([3]);
    step.run();
    assert.deepEqual(await listOf(x), [7]);
  });
});

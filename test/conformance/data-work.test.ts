// The operations that search, recommenders and graph networks lean on, apart from ranking.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { imaginaryPart, isZero, realPart, toScalar } from '../../src/core/scalar.js';
import { type AnyArray, dense, type DType, sparse } from '../../src/index.js';
import { indexOf, type PlainSparse, positions } from '../reference/plain.js';
import { at, tabulate } from '../reference/structure.js';
import { assertMatches, denseOn, entriesOf, plainOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { runsInFull } from '../support/effort.js';
import { dtypesOn, forAll, formats, scalars, shapes, sparsePlains } from '../support/generate.js';

describeDevices('data work', (target) => {
  const { device } = target;
  const test = (name: string, body: () => Promise<void>) => it(name, () => withoutLeaks(device, body));
  const listOf = async (array: AnyArray) => (await array.read()).toArray();
  const inputs = (dtypes?: DType[], special = true) =>
    fc
      .tuple(
        fc.constantFrom(...dtypesOn(device, dtypes)),
        fc.integer({ min: 1, max: 3 }).chain((rank) => shapes(rank, rank > 2 ? 3 : 6)),
      )
      .chain(([dtype, shape]) =>
        fc.record({
          plain: sparsePlains(dtype, shape, { special, anyFill: true }),
          format: formats(shape.length),
          axes: fc.subarray([...shape.keys()], { minLength: 1 }),
        }),
      );
  type Input = ReturnType<typeof inputs> extends fc.Arbitrary<infer T> ? T : never;
  const both = ({ plain, format }: Input) => [
    sparseOn(device, plain, format),
    denseOn(device, plain, [...format.order]),
  ];
  /** The positions that differ from `position` only along `axes`. */
  const groupOf = (shape: readonly number[], position: number[], axes: number[]) =>
    positions(shape).filter((other) => other.every((index, axis) => axes.includes(axis) || index === position[axis]));

  it('maps stored entries with other arrays, which broadcast', () => {
    const cases = inputs(['f32']).chain((input) => {
      const { shape } = input.plain;
      const thin = shape.map((size, axis) => (input.axes.includes(axis) ? 1 : size));
      const others = [thin, shape.slice(-1), shape, thin].map((own) => sparsePlains('f32', own, { anyFill: true }));
      return fc.tuple(fc.constant(input), fc.tuple(...others), formats(shape.length));
    });
    return forAll(target, cases, async ([input, others, format]) => {
      const arrays = others.map((plain, k) => (k < 2 ? denseOn(device, plain) : sparseOn(device, plain, format)));
      for (const array of both(input)) {
        const { stored } = await plainOf(array);
        const result = array.mapStored(arrays, (a, r, c, b, s) => a.mul(r).add(c).sub(b.mul(s)));
        const expected = tabulate('f32', input.plain.shape, (p) => {
          if (stored?.[indexOf(input.plain.shape, p)] === false) return input.plain.fill;
          const [a, r, c, b, s] = [input.plain, ...others].map(
            (one) =>
              +at(
                one,
                p.slice(-one.shape.length).map((index, axis) => (one.shape[axis] === 1 ? 0 : index)),
              ),
          );
          return a * r + c - b * s;
        });
        await assertMatches(result, expected);
        assert.deepEqual((await plainOf(result)).stored, stored);
      }
    });
  });

  test('refuses other arrays that would stretch the stored entries', async () => {
    const [A, wide] = [sparse.eye(1, { device }), dense.ones([3], { device })];
    for (const array of [A, A.toDense()])
      assert.throws(() => array.mapStored([wide], (a, b) => a.add(b)), /must broadcast to \[1, 1\]/);
  });

  it('takes the softmax of the stored entries alone', () =>
    forAll(target, inputs(['i32', 'f16', 'f32', 'f64'], false), async ({ plain: given, format, axes }) => {
      const A = sparseOn(device, given, format);
      const plain = (await plainOf(A)) as PlainSparse;
      const weight = (p: number[]) => (plain.stored[indexOf(plain.shape, p)] ? Math.exp(+at(plain, p)) : 0);
      const share = (p: number[]) =>
        weight(p) && weight(p) / groupOf(plain.shape, p, axes).reduce((sum, q) => sum + weight(q), 0);
      const result = A.softmax({ axis: axes });
      const dtype = plain.dtype === 'i32' ? device.defaultDType : plain.dtype;
      await assertMatches(result, tabulate(dtype, plain.shape, share), {
        ulps: 32,
        absolute: dtype === 'f16' ? 1e-7 : 0,
      });
      assert.deepEqual([(await plainOf(result)).stored, result.fill], [plain.stored, 0]);
    }));

  test('takes a softmax of scores far from 0, in a huge shape', async () => {
    const data = { rows: [5, 5, 1e9], cols: [0, 1e9, 7], values: [-1e4, -1e4, 1e4], shape: [2e9, 2e9] };
    assert.deepEqual(
      (await entriesOf(sparse.fromTriplets(data, { device }).softmax({ axis: 1 }))).values,
      [0.5, 0.5, 1],
    );
  });

  it('cuts and pads each axis', () => {
    const cases = inputs().chain((input) => fc.tuple(fc.constant(input), shapes(input.plain.shape.length, 5)));
    return forAll(target, cases, async ([input, shape]) => {
      const { plain } = input;
      for (const [k, array] of both(input).entries()) {
        const padding = k === 0 ? plain.fill : toScalar('test', 0, plain.dtype);
        const valueAt = (p: number[]) => (p.every((index, axis) => index < plain.shape[axis]) ? at(plain, p) : padding);
        await assertMatches(array.resize(shape), tabulate(plain.dtype, shape, valueAt));
        assert.throws(() => array.resize([...shape, 1]), /reshape/);
      }
    });
  });

  it('changes the fill, and nothing that is stored', () => {
    const cases = inputs().chain((input) => fc.tuple(fc.constant(input), scalars(input.plain.dtype)));
    return forAll(target, cases, async ([{ plain, format }, fill]) => {
      const A = sparseOn(device, plain, format);
      const { stored } = (await plainOf(A)) as PlainSparse;
      const changed = A.withFill(fill);
      await assertMatches(A.toDense(), plain);
      A.dispose();
      await assertMatches(changed.toDense(), {
        ...plain,
        values: plain.values.map((value, k) => (stored[k] ? value : fill)),
      });
    });
  });

  test('multiplies with the new fill, after a product with the old one', async () => {
    const [A, x] = [sparse.eye(2, { device }), dense.from([1, 10], { device })];
    assert.deepEqual(await listOf(A.T.matmul(x)), [1, 10]);
    assert.deepEqual(await listOf(A.withFill(2).T.matmul(x)), [21, 12]);
    assert.throws(() => A.astype('i32').withFill(0.5), { name: 'DTypeError' });
  });

  it('clips to either bound or both', () => {
    const bound = fc.option(fc.integer({ min: -3, max: 3 }), { freq: 3 });
    return forAll(target, fc.tuple(inputs(['i32', 'f16', 'f32', 'f64']), bound, bound), async ([input, low, high]) => {
      const values = input.plain.values.map((value) => Math.min(Math.max(+value, low ?? -Infinity), high ?? Infinity));
      for (const array of both(input)) {
        if (low === null && high === null) assert.throws(() => array.clip(low, high), /low, high or both/);
        else await assertMatches(array.clip(low, high), { ...input.plain, values });
      }
    });
  });

  test('clips to arrays, and in place', async () => {
    const x = dense.from([1, 5, 9], { device });
    assert.equal(x.clip(dense.from([2, 2, 10], { device }), 9.5, { out: x }), x);
    assert.deepEqual(await listOf(x), [2, 5, 9.5]);
  });

  it('tells whether any or all elements are not 0', () =>
    forAll(target, inputs(), async (input) => {
      const { plain, axes } = input;
      const shape = plain.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
      const flags = (p: number[]) => groupOf(plain.shape, p, axes).map((q) => !isZero(at(plain, q)));
      for (const array of both(input)) {
        await assertMatches(
          array.any({ axis: axes, keepDims: true }),
          tabulate('bool', shape, (p) => flags(p).includes(true)),
        );
        await assertMatches(
          array.all({ axis: axes, keepDims: true }),
          tabulate('bool', shape, (p) => !flags(p).includes(false)),
        );
        assert.equal(await listOf(array.any()), !plain.values.every(isZero));
      }
    }));

  it('makes running sums along an axis, or through the whole array', () =>
    forAll(target, inputs(), async (input) => {
      const {
        plain,
        axes: [axis],
        format,
      } = input;
      const dtype = ['bool', 'i32'].includes(plain.dtype) ? (device.capabilities.f64 ? 'f64' : 'i32') : plain.dtype;
      const sumOf = (terms: typeof plain.values) => {
        const [re, im] = [realPart, imaginaryPart].map((part) =>
          terms.reduce((sum: number, term) => sum + part(term), 0),
        );
        return { re, im };
      };
      const x = denseOn(device, plain, [...format.order]);
      const upTo = (p: number[]) =>
        groupOf(plain.shape, p, [axis])
          .slice(0, p[axis] + 1)
          .map((q) => at(plain, q));
      await assertMatches(
        x.cumsum({ axis }),
        tabulate(dtype, plain.shape, (p) => sumOf(upTo(p))),
      );
      await assertMatches(
        x.cumsum(),
        tabulate(dtype, [plain.values.length], ([k]) => sumOf(plain.values.slice(0, k + 1))),
      );
    }));

  test('keeps the digits of long running sums, along either axis', async () => {
    const n = 9001;
    for (const axis of [0, 1]) {
      const x = dense.full([2, 2].with(axis, n), 0.1, { device, dtype: 'f32' });
      await assertMatches(
        x.cumsum({ axis }),
        tabulate('f32', x.shape, (p) => (p[axis] + 1) * Math.fround(0.1)),
        { ulps: 8 },
      );
    }
  });

  test('makes running sums of integers exactly, or refuses', async () => {
    const sums = async () => listOf(dense.from([2e9, 2e9], { device, dtype: 'i32' }).cumsum());
    if (device.capabilities.f64) assert.deepEqual(await sums(), [2e9, 4e9]);
    else await assert.rejects(sums, /overflow/);
    if (runsInFull(target))
      assert.throws(() => dense.full([2 ** 22 + 9], 2 ** 31 - 1, { device, dtype: 'i32' }).cumsum(), /overflow/);
  });

  test('takes 64-bit indices, and refuses those out of range', async () => {
    const big = (...list: number[]) => BigInt64Array.from(list, BigInt);
    const A = sparse.fromTriplets(
      { rows: big(9, 1, 0).subarray(1), cols: BigUint64Array.of(0n, 1n), values: [1, 2] },
      { device },
    );
    assert.deepEqual(await listOf(A.take(big(-1), { axis: 0 })), [[1, 0]]);
    assert.deepEqual(await listOf(dense.zeros([2], { device }).put(big(1), 5)), [0, 5]);
    assert.deepEqual(await listOf(sparse.fromCsr({ indptr: big(0, 1), indices: big(1), values: [3] }, { device })), [
      [0, 3],
    ]);
    for (const index of [-3, 2 ** 32, 2 ** 32 + 1, -(2 ** 32)]) {
      assert.throws(() => sparse.fromCoords({ coords: [big(index)], values: 1 }, { device }), {
        name: 'IndexError',
        message: RegExp(`${index}`),
      });
      assert.throws(() => A.take(big(index), { axis: 0 }), { name: 'IndexError' });
    }
  });

  test('takes one value for every entry, and finds the least shape', async () => {
    const onDevice = (list: number[]) => dense.from(list, { device, dtype: 'i32' });
    for (const as of [(list: number[]) => list, onDevice]) {
      const A = await sparse.fromTriplets({ rows: as([1, 0, 1]), cols: as([2, 0, 2]), values: 2 }, { device }).ready();
      assert.deepEqual([A.shape, A.dtype], [[2, 3], device.defaultDType]);
      assert.deepEqual(await listOf(A), [
        [2, 0, 0],
        [0, 0, 4],
      ]);
      const T = await sparse.fromCoords({ coords: [as([1]), [0], as([2])], values: true }, { device }).ready();
      assert.deepEqual([T.shape, T.dtype, T.nnz], [[2, 1, 3], 'bool', 1]);
      assert.deepEqual(
        (await sparse.fromTriplets({ rows: as([]), cols: as([]), values: 1 }, { device }).ready()).shape,
        [0, 0],
      );
      await assert.rejects(
        async () => sparse.fromTriplets({ rows: as([-1]), cols: as([0]), values: 1 }, { device }).ready(),
        /rows\[0\] is -1/,
      );
    }
    const B = sparse.fromCsc({ indptr: [0, 1, 1], indices: [2], values: 7 }, { device, dtype: 'i32' });
    assert.deepEqual(
      [B.shape, await listOf(B)],
      [
        [3, 2],
        [
          [0, 0],
          [0, 0],
          [7, 0],
        ],
      ],
    );
  });

  test('multiplies the transpose of a few very long rows, alone or into a sum', async () => {
    const n = 40_000;
    for (const dtype of ['f32', 'i32'] as const) {
      const A = sparse.fromTriplets(
        { rows: [0, 0, 1, 1], cols: [7, n - 1, 0, 7], values: [1, 2, 3, 4] },
        { device, dtype },
      );
      const r = dense.from([10, 100], { device, dtype });
      assert.deepEqual(
        await listOf(A.T.matmul(r, { out: dense.ones([n], { device, dtype }) })),
        Object.assign(Array(n).fill(0), { 0: 300, 7: 410, [n - 1]: 20 }),
      );
      for (const beta of [0, 1, 2]) {
        const out = A.T.matmul(r, { alpha: -2, beta, out: dense.ones([n], { device, dtype }) });
        const expected = Object.assign(Array(n).fill(0), { 0: -600, 7: -820, [n - 1]: -40 });
        assert.deepEqual(
          await listOf(out),
          expected.map((value) => value + beta),
        );
      }
      assert.equal(
        await listOf(
          A.slice([0, 0])
            .T.matmul(r.slice([0, 0]))
            .any(),
        ),
        false,
      );
    }
  });

  test('assembles elements that are the rows of a dense matrix', async () => {
    const elements = dense.from(
      [
        [2, 1],
        [0, 2],
      ],
      { device, dtype: 'i32' },
    ).T;
    const assembler = sparse.assembler({ elements, shape: [3, 3] });
    assert.deepEqual([assembler.count, assembler.device], [8, device]);
    assert.deepEqual(await listOf(assembler.assemble([1, 2, 3, 4, 10, 20, 30, 40])), [
      [4, 0, 3],
      [0, 10, 20],
      [2, 30, 41],
    ]);
    assert.throws(() => sparse.assembler({ elements: elements.reshape([4]), shape: [3, 3] }), { name: 'ShapeError' });
    await assert.rejects(async () => {
      sparse.assembler({ elements, shape: [2, 2] });
      await device.sync();
    }, /elements\[0\] is 2/);
  });
});

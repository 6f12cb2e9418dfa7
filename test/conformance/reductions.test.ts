import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { type AnyArray, dense, DenseArray, dot, sparse, SparseArray, vdot } from '../../src/index.js';
import {
  isWhole,
  mapPlain,
  reducePlain,
  type StatisticName,
  STATISTICS,
  statisticType,
  times,
} from '../reference/elementwise.js';
import { type Plain, positions } from '../reference/plain.js';
import { assertMatches, denseOn, entriesOf } from '../support/arrays.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { effortOn } from '../support/effort.js';
import { dtypesOn, forAll, shapes } from '../support/generate.js';
import { arrayOn, type Sample, samples } from '../support/operands.js';

const listOf = async (array: AnyArray) => (await array.read()).toArray();
const NAMES = Object.keys(STATISTICS) as StatisticName[];
const ROUNDED = ['mean', 'variance', 'std', 'norm'];

describeDevices('reductions', (target) => {
  const { device } = target;
  const { isThorough, oncePerSchedule, runs } = effortOn(target);
  const { f64 } = device.capabilities;
  const dtypes = fc.constantFrom(...dtypesOn(device));
  const kinds = fc.constantFrom('dense' as const, 'sparse' as const);
  const zeroFill = { special: false, anyFill: false };

  const cases = (kind: Sample['kind']) =>
    fc
      .tuple(
        dtypes,
        fc.constantFrom(2, 3, 2, 1, 4, 0).chain((rank) => shapes(rank, 4)),
      )
      .chain(([dtype, shape]) =>
        fc.record({
          name: fc.constantFrom(...NAMES),
          sample: samples(kind, dtype, shape),
          axis: fc.option(
            fc.shuffledSubarray(
              shape.map((_, k) => k),
              { minLength: Math.min(shape.length, 1), maxLength: Math.min(shape.length, 2) },
            ),
            { nil: undefined },
          ),
          keepDims: fc.boolean(),
        }),
      );

  for (const kind of ['dense', 'sparse'] as const) {
    it(`match the reference over any axes of a ${kind} array`, () =>
      forAll(
        target,
        cases(kind),
        async ({ name, sample, axis, keepDims }) => {
          const [{ plain }, array] = [sample, arrayOn(device, sample)];
          const axes = axis ?? plain.shape.map((_, k) => k);
          if (/min|max/.test(name) && axes.some((one) => plain.shape[one] === 0)) {
            return assert.throws(() => array[name]({ axis }), { name: 'ShapeError' });
          }
          const result = array[name]<AnyArray>({ axis, keepDims });
          assert.ok(
            result instanceof (kind === 'sparse' && plain.shape.length - axes.length >= 2 ? SparseArray : DenseArray),
          );
          const expected = reducePlain(plain, axes, keepDims, statisticType(name, plain.dtype, f64), STATISTICS[name]);
          await assertMatches(result, expected, ROUNDED.includes(name) ? { ulps: 8, absolute: 1e-12 } : {});
        },
        runs(100),
      ));
  }

  it('total awkward matrices, whatever the lengths of their rows', async () => {
    const valueAt = (k: number) => ((k * 7) % 11) - 3;
    for (const make of isThorough ? Object.values(CATALOGUE) : [CATALOGUE['a power law']]) {
      const lists = make();
      const [rowSums, columnSums] = [lists.rows.map(() => 0), Array<number>(lists.cols).fill(0)];
      let k = 0;
      const rowMaxima = lists.rows.map((row, i) => {
        const values = row.map(() => valueAt(k++));
        values.forEach((value, n) => ((rowSums[i] += value), (columnSums[row[n]] += value)));
        return values.reduce((a, b) => Math.max(a, b), row.length < lists.cols ? 0 : -Infinity);
      });
      await withoutLeaks(device, async () => {
        const A = matrixOn(device, lists, 'f32', valueAt);
        assert.deepEqual(await listOf(A.sum({ axis: 1 })), rowSums);
        assert.deepEqual(await listOf(A.sum({ axis: 0 })), columnSums);
        assert.equal(
          await listOf(A.sum()),
          rowSums.reduce((a, b) => a + b, 0),
        );
        if (lists.cols > 0 && lists.rows.length < 2000) assert.deepEqual(await listOf(A.max({ axis: 1 })), rowMaxima);
      });
    }
  });

  it('total dense arrays that span several tiles', () =>
    withoutLeaks(device, async () => {
      for (const shape of [
        [2, 9001],
        [4100, 4],
        [70, 24],
      ].slice(isThorough ? 0 : 1, isThorough ? 3 : 2)) {
        const plain: Plain = { dtype: 'f32', shape, values: positions(shape).map((_, k) => ((k * 7919) % 1009) - 500) };
        const array = denseOn(device, plain);
        for (const axis of [[0], [1], [0, 1]]) {
          await assertMatches(array.sum({ axis }), reducePlain(plain, axis, false, 'f32', STATISTICS.sum));
          if (isThorough)
            await assertMatches(array.argmax({ axis }), reducePlain(plain, axis, false, 'i32', STATISTICS.argmax));
        }
      }
    }));

  oncePerSchedule('give the norms of vectors and matrices as NumPy does', () =>
    forAll(
      target,
      fc.tuple(kinds, shapes(2)).chain(([kind, shape]) => samples(kind, 'f32', shape)),
      async (sample) => {
        const [array, sizes] = [arrayOn(device, sample), mapPlain([sample.plain], 'f32', ({ re }) => Math.abs(re))];
        const greatest = (plain: Plain, axes: number[]) =>
          reducePlain(plain, axes, false, 'f32', (all) => Math.max(0, ...all.map(({ re }) => re)));
        const sums = (axis: number) => reducePlain(sizes, [axis], false, 'f32', STATISTICS.sum);
        await assertMatches(array.norm({ ord: 1, axis: 1 }), sums(1));
        await assertMatches(array.norm({ ord: Infinity, axis: 0 }), greatest(sizes, [0]));
        await assertMatches(array.norm({ ord: 1 }), greatest(sums(0), [0]));
        await assertMatches(array.norm({ ord: Infinity }), greatest(sums(1), [0]));
      },
      runs(10),
    ),
  );

  oncePerSchedule('take 2-norms whose squares would overflow or vanish', () =>
    withoutLeaks(device, async () => {
      for (const dtype of dtypesOn(device, ['f32', 'f64'])) {
        for (const exponent of dtype === 'f32' ? [-120, -64, 45, 120] : [-1060, -513, 478, 1020]) {
          const vector = dense.from(
            [3, 0, -4].map((value) => value * 2 ** exponent),
            { dtype, device },
          );
          await assertMatches(vector.norm(), { dtype, shape: [], values: [5 * 2 ** exponent] }, { ulps: 2 });
        }
      }
    }),
  );

  oncePerSchedule('take inner products of dense and sparse vectors', () => {
    const vectors = fc
      .tuple(kinds, kinds, dtypes, shapes(1, 9))
      .chain(([a, b, ...rest]) => fc.tuple(samples(a, ...rest, zeroFill), samples(b, ...rest, zeroFill)));
    return forAll(
      target,
      vectors,
      async (operands) => {
        const [[x, y], plains] = [
          operands.map((sample) => arrayOn(device, sample)),
          operands.map(({ plain }) => plain),
        ];
        const dtype = isWhole(x.dtype) ? (f64 ? 'f64' : 'i32') : x.dtype;
        const expected = (sign: number) =>
          reducePlain(
            mapPlain(plains, 'c128', (a, b) => times({ re: a.re, im: sign * a.im }, b)),
            [0],
            false,
            dtype,
            STATISTICS.sum,
          );
        await assertMatches(dot(x, y), expected(1));
        await assertMatches(vdot(x, y), expected(-1));
      },
      runs(20),
    );
  });

  oncePerSchedule('skip implicit zeros in an inner product', () =>
    withoutLeaks(device, async () => {
      const x = sparse.fromDense([0, 2, 3], { device });
      assert.equal(await listOf(dot(dense.from([NaN, 1, 1], { device }), x)), 5);
      assert.equal(await listOf(dot(sparse.fromDense([NaN, 4, 0], { device }), x)), 8);
    }),
  );

  oncePerSchedule('normalize along an axis, and leave empty rows empty', () =>
    forAll(
      target,
      fc.tuple(kinds, shapes(2)).chain(([kind, shape]) => fc.tuple(samples(kind, 'f32', shape, zeroFill), fc.nat(1))),
      async ([sample, axis]) => {
        const norms = reducePlain(sample.plain, [axis], true, 'f64', STATISTICS.norm);
        const expected = mapPlain([sample.plain, norms], 'f32', (value, norm) => value.re / (norm.re || 1));
        await assertMatches(arrayOn(device, sample).normalize({ axis }), expected, { ulps: 4 });
      },
      runs(12),
    ),
  );

  oncePerSchedule('take a softmax of large values', () =>
    withoutLeaks(device, async () => {
      const result = dense
        .from(
          [
            [1000, 1001],
            [-Infinity, 5],
          ],
          { dtype: 'f32', device },
        )
        .softmax({ axis: 1 });
      await assertMatches(
        result,
        { dtype: 'f32', shape: [2, 2], values: [1 / (1 + Math.E), Math.E / (1 + Math.E), 0, 1] },
        { ulps: 4 },
      );
    }),
  );

  oncePerSchedule('sum an axis of length 0 to zeros', () =>
    withoutLeaks(device, async () => {
      const empty = sparse.fromTriplets({ rows: [], cols: [], values: [], shape: [2, 0] }, { device });
      assert.deepEqual(await listOf(empty.sum({ axis: 1 })), [0, 0]);
    }),
  );

  oncePerSchedule('keep the digits of a variance far from zero', () =>
    withoutLeaks(device, async () => {
      const far = f64 ? 1e9 : 1e6;
      const rows = [1, 2, 3, 6].map((k) => [far + k, 0.1, k === 6 ? 8 : 0]);
      for (const array of [sparse.fromDense(rows, { device }), dense.from(rows, { device })]) {
        const expected = (values: number[]) => ({ dtype: array.dtype, shape: [3], values });
        await assertMatches(array.variance({ axis: 0 }), expected([3.5, 0, 12]), { ulps: 2 });
        await assertMatches(array.std({ axis: 0, ddof: 1 }), expected([Math.sqrt(14 / 3), 0, 4]), { ulps: 4 });
      }
    }),
  );

  oncePerSchedule('count implicit entries in shapes far too large to hold', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      const T = sparse.fromCoords(
        {
          coords: [
            [3, N - 1, N - 1],
            [0, 5, 5],
            [2, 0, 1],
          ],
          values: [2, -4, -9],
          shape: [N, N, N],
        },
        { device },
      );
      const coordinates = [
        [3, 0],
        [N - 1, 5],
      ];
      assert.deepEqual(await entriesOf(T.sum({ axis: 2 })), { coordinates, values: [2, -13], fill: 0 });
      assert.deepEqual(await entriesOf(T.argmax({ axis: -1 })), { coordinates, values: [2, 2], fill: 0 });
      assert.equal(await listOf(T.countNonzero()), 3);
      await assertMatches(T.add(1).mean(), { dtype: T.dtype, shape: [], values: [1] }, { ulps: 4 });
      assert.throws(() => T.argmax(), { name: 'LimitError' });
      assert.throws(() => T.add(1).countNonzero(), { name: 'LimitError' });

      const A = sparse.fromTriplets(
        { rows: [69_999], cols: [89_998], values: [1], shape: [70_000, 90_000] },
        { device },
      );
      if (f64) assert.equal(await listOf(A.argmax()), 69_999 * 90_000 + 89_998);
      else assert.throws(() => A.argmax(), { name: 'LimitError' });
    }),
  );
});

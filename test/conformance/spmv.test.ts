import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { promote } from '../../src/core/dtype.js';
import { imaginaryPart, realPart, toScalar } from '../../src/core/scalar.js';
import { dense, matmul, type PlanOptions, type Scalar, sparse } from '../../src/index.js';
import { assertMatches, denseOn, sparseOn } from '../support/arrays.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, plains, randomStream, shapes, sparsePlains } from '../support/generate.js';

const PLANS: PlanOptions[] = [
  { layout: 'auto' },
  { layout: 'csr' },
  { layout: 'sell' },
  { layout: 'coo' },
  { layout: 'hyb' },
  { layout: 'hyb', width: 2 },
  { layout: 'ell' },
  { layout: 'dia' },
  { layout: 'bsr', width: 3 },
];

describeDevices('SpMV', (target) => {
  const { device } = target;

  for (const [name, make] of Object.entries(CATALOGUE)) {
    it(`is exact for ${name} in every layout, and a NaN in x reaches only the rows that store it`, () =>
      withoutLeaks(device, async () => {
        // Small whole numbers, so that every order of summing gives the same answer.
        const [pattern, dtype] = [make(), 'f32' as const];
        const valueAt = (k: number) => (k % 7) - 3;
        const xs = Array.from({ length: pattern.cols }, (_, j) =>
          j === 0 && pattern.cols < 1000 ? NaN : j === 37 ? Infinity : (j % 5) - 1,
        );
        const before = pattern.rows.map((_, i) => i % 4);
        let entry = 0;
        const sums = pattern.rows.map((row) => row.reduce((sum, j) => sum + valueAt(entry++) * xs[j], 0));
        const [A, x] = [matrixOn(device, pattern, dtype, valueAt), dense.from(xs, { dtype, device })];
        const read = async (y: typeof x) => Array.from((await y.read()).toTypedArray(), (value) => value + 0);

        assert.deepEqual(await read(A.matmul(x)), sums);
        const longest = Math.max(0, ...pattern.rows.map((row) => row.length));
        const diagonals = new Set(pattern.rows.flatMap((row, i) => row.map((j) => j - i))).size;
        const slotsARow = ({ layout }: PlanOptions) => (layout === 'ell' ? longest : layout === 'dia' ? diagonals : 0);
        for (const options of PLANS.slice(1).filter((plan) => slotsARow(plan) * pattern.rows.length < 30_000)) {
          const y = A.plan(options).apply(x, { alpha: 2, beta: -3, out: dense.from(before, { dtype, device }) });
          assert.deepEqual(
            await read(y),
            sums.map((sum, i) => 2 * sum - 3 * before[i] + 0),
            JSON.stringify(options),
          );
        }
      }));
  }

  it('multiplies by diagonals that enter and leave a long matrix, tall or wide', () =>
    withoutLeaks(device, async () => {
      for (const [height, cols] of [
        [2100, 1101],
        [1101, 2100],
      ]) {
        const rows = Array.from({ length: height }, (_, i) =>
          [i - 1030, i - 3, i, i + 1027].filter((j) => j >= 0 && j < cols && (i + j) % 11 > 0),
        );
        const xs = Array.from({ length: cols }, (_, j) => (j % 500 === 0 ? NaN : j));
        const plan = matrixOn(device, { rows, cols }, 'f32', () => 1).plan({ layout: 'dia' });
        const y = await plan.apply(dense.from(xs, { dtype: 'f32', device })).read();
        assert.deepEqual(
          y.toArray(),
          rows.map((row) => row.reduce((sum, j) => sum + xs[j], 0)),
        );
      }
    }));

  it('multiplies by long rows of evenly spaced columns, and by rows that are nearly so', () =>
    withoutLeaks(device, async () => {
      const rows = [1, 2, 300, 2049, 2300, 2400].map((length, i) =>
        Array.from({ length }, (_, k) => i + k * (1 + (i % 3)) + Number(k > 2398 || (i === 4 && k > 40))),
      );
      const xs = Array.from({ length: 7300 }, (_, j) => (j === 7299 ? NaN : j % 89));
      const plan = matrixOn(device, { rows, cols: 7300 }, 'f32', () => 2).plan({ layout: 'sell' });
      const y = await plan.apply(dense.from(xs, { dtype: 'f32', device })).read();
      assert.deepEqual(
        y.toArray(),
        rows.map((row) => row.reduce((sum, j) => sum + 2 * xs[j], 0)),
      );
    }));

  it('keeps one index for each block of consecutive columns, in the slices whose rows are all made of them', () =>
    withoutLeaks(device, async () => {
      for (const width of [2, 3, 4, 5, 6]) {
        const blocksOf = (i: number) => [0, 1, 7 + (i % 5), 20 + (i % 11), 40].slice(0, i % 32 === 3 ? i % 5 : 5);
        const rows = Array.from({ length: 320 }, (_, i) =>
          blocksOf(i).flatMap((block) => Array.from({ length: width }, (_, k) => block * width + k)),
        );
        rows[200].pop();
        const xs = Array.from({ length: 41 * width }, (_, j) => (j === 8 * width + 1 ? NaN : j));
        const plan = matrixOn(device, { rows, cols: xs.length }, 'f32', () => 1).plan({ layout: 'sell' });
        const y = await plan.apply(dense.from(xs, { dtype: 'f32', device })).read();
        assert.deepEqual(
          y.toArray(),
          rows.map((row) => row.reduce((sum, j) => sum + xs[j], 0)),
        );
        const indexBytes = Number(/with (\S+) bytes of index/.exec(plan.describe().reason)?.[1]);
        assert.ok(indexBytes <= 2 / (width === 6 ? 3 : width) + 0.6, plan.describe().reason);
      }
    }));

  const dtypes = fc.constantFrom(...dtypesOn(device));
  const cases = fc
    .tuple(dtypes, fc.option(dtypes, { freq: 2 }), shapes(2, 9))
    .chain(([dtype, other, shape]) =>
      fc.tuple(
        sparsePlains(dtype, shape),
        plains(other ?? dtype, [shape[1]]),
        formats(2),
        fc.constantFrom(undefined, ...PLANS),
      ),
    );
  it('keeps a byte of index for each entry, in the slices whose columns lie within 256 of each other', () =>
    withoutLeaks(device, async () => {
      const random = randomStream(5);
      for (const [span, length, [least, most]] of [
        [256, 24, [1, 1.4]],
        [256, 23, [1, 1.4]],
        [257, 24, [2, 2.4]],
      ] as const) {
        // Every row reaches both ends of its span, and in the last slice rows differ in length.
        const rows = Array.from({ length: 123 }, (_, i) => {
          const inner = Array.from(
            { length: length - 2 - (i > 115 ? i % 4 : 0) },
            (_, k) => 2 + 11 * k + Math.floor(9 * random()),
          );
          return [0, ...inner, span - 1].map((j) => j + 300 * (i >> 5));
        });
        const x = Array.from({ length: 1200 }, (_, j) => (j * j) % 31);
        const plan = await matrixOn(device, { rows, cols: x.length }, 'f32', () => 2)
          .plan({ layout: 'sell' })
          .ready();
        const indexBytes = Number(/with (\S+) bytes of index/.exec(plan.describe().reason)?.[1]);
        assert.ok(indexBytes >= least && indexBytes <= most, `${indexBytes} bytes for a span of ${span}`);
        assert.deepEqual(
          (await plan.apply(dense.from(x, { dtype: 'f32', device })).read()).toArray(),
          rows.map((row) => row.reduce((sum, j) => sum + 2 * x[j], 0)),
        );
      }
    }));

  it('agrees with the dense product in every dtype and format', () =>
    forAll(
      target,
      cases.filter(([a, x]) => dtypesOn(device).includes(promote(a.dtype, x.dtype))),
      async ([a, x, format, options]) => {
        const [dtype, [rows, cols]] = [promote(a.dtype, x.dtype), a.shape];
        const values = Array.from({ length: rows }, (_, i): Scalar => {
          const sum = { re: 0, im: 0 };
          x.values.forEach((element, j) => {
            const value = a.values[i * cols + j];
            sum.re += realPart(value) * realPart(element) - imaginaryPart(value) * imaginaryPart(element);
            sum.im += realPart(value) * imaginaryPart(element) + imaginaryPart(value) * realPart(element);
          });
          return toScalar('test', sum, dtype);
        });
        const [A, vector] = [sparseOn(device, a, format), denseOn(device, x)];
        await assertMatches(options ? A.plan(options).apply(vector) : A.matmul(vector), {
          dtype,
          shape: [rows],
          values,
        });
      },
      { runs: 60 },
    ));

  it('ignores what out holds when beta is 0, and allows out to be x', () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromDense(
        [
          [0, 2, 0],
          [0, 0, 3],
          [4, 0, 0],
        ],
        { device },
      );
      const [x, out] = [dense.from([1, 10, 100], { device }), dense.full([3], NaN, { device })];
      assert.equal(matmul(A.T, x, { out }), out);
      assert.deepEqual((await out.read()).toArray(), [400, 2, 30]);
      matmul(A, x, { out: x });
      assert.deepEqual((await x.read()).toArray(), [20, 300, 4]);
      A.plan({ layout: 'sell' }).apply(x.T, { out: x, beta: 1 });
      assert.deepEqual((await x.read()).toArray(), [620, 312, 84]);
    }));

  it('keeps a plan working after its matrix is disposed', () =>
    withoutLeaks(device, async () => {
      for (const options of PLANS) {
        const A = sparse.fromDense(
          [
            [1, 2],
            [0, 3],
          ],
          { device },
        );
        const plan = A.plan(options);
        A.dispose();
        assert.deepEqual((await plan.apply(dense.from([[1], [10]], { device })).read()).toArray(), [[21], [30]]);
      }
    }));

  it("adds a fill's rank-one term in every plan", () =>
    withoutLeaks(device, async () => {
      for (const dtype of ['f16', 'f32', 'i32'] as const) {
        const A = sparse.fromDense(
          [
            [5, 2, 2],
            [2, 0, -1],
          ],
          { fill: 2, dtype, device },
        );
        for (const options of PLANS) {
          const [x, out] = [
            [1, 10, 100],
            [1, 2],
          ].map((values) => dense.from(values, { dtype, device }));
          A.plan(options).apply(x, { alpha: 2, beta: -1, out });
          assert.deepEqual((await out.read()).toArray(), [449, -198]);
        }
        assert.throws(() => A.plan().apply(dense.ones([3], { dtype: 'c64', device })), { name: 'DTypeError' });
      }
    }));

  it('applies a plan in a semiring, and under a mask', () =>
    withoutLeaks(device, async () => {
      const rows = [
        [0, 2, 7],
        [0, 0, 0],
        [4, 0, 1],
      ];
      const [A, x] = [sparse.fromDense(rows, { device }), dense.from([1, 10, 0], { device })];
      const mask = dense.from([0, 0, 1], { device });
      const read = async (y: typeof x) => (await y.read()).toArray();
      for (const options of PLANS) {
        const plan = A.plan(options);
        assert.deepEqual(await read(plan.apply(x, { semiring: 'min-plus' })), [7, Infinity, 1]);
        const out = dense.ones([3], { device });
        assert.deepEqual(await read(plan.apply(x, { mask, alpha: 2, beta: 3, out })), [3, 3, 11]);
      }
      const unmarked = { mask, complement: true };
      assert.deepEqual(await read(A.plan().apply(x, { semiring: 'min-plus', ...unmarked })), [7, Infinity, Infinity]);
      assert.deepEqual(await read(A.astype('bool').plan().apply(x, { semiring: 'or-and' })), [true, false, true]);
      assert.throws(() => A.plan().apply(x, { semiring: 'or-and' }), { name: 'DTypeError' });
      const filled = sparse.fromDense(rows, { fill: 7, device }).plan();
      assert.deepEqual(await read(filled.apply(x, unmarked)), [20, 0, 0]);
      assert.throws(() => filled.apply(x, { semiring: 'min-plus' }), /fill/);
    }));

  it('chooses slices for a band, with under a byte and a half of index an entry', () =>
    withoutLeaks(device, async () => {
      const rows = Array.from({ length: 1600 }, (_, i) => [0, 1, 2, 30, 31, 32].map((offset) => i + offset));
      const plan = await matrixOn(device, { rows, cols: 1700 }, 'f32', () => 1)
        .plan({ layout: target.name === 'cuda' ? 'sell' : 'auto' })
        .ready();
      const { layout, padding, bytes } = plan.describe();
      assert.deepEqual([layout, padding], ['sell', 0]);
      assert.ok(bytes < 1600 * 6 * (4 + 1.5), `${bytes} bytes`);
    }));
});

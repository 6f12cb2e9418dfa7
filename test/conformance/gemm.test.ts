import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import type { DenseArray } from '../../src/api/arrays.js';
import { call, takes } from '../../src/api/call.js';
import type { Expr, Value } from '../../src/compiler/language.js';
import { computeOf, isComplex, promote } from '../../src/core/dtype.js';
import { imaginaryPart, realPart, toScalar } from '../../src/core/scalar.js';
import { broadcastShapes, sequence, sizeOf } from '../../src/core/shape.js';
import { trace } from '../../src/core/trace.js';
import type { DType, Scalar, Shape } from '../../src/index.js';
import { PLUS_TIMES } from '../../src/kernels/semiring.js';
import { multiplyDense } from '../../src/ops/products/dense.js';
import type { ProductOptions } from '../../src/ops/products/output.js';
import { indexOf, type Plain, positions } from '../reference/plain.js';
import { assertMatches, denseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, orders, randomStream } from '../support/generate.js';

/** Small whole numbers, so that every order of summing is exact. Bools are mostly false, or every sum would be true. */
function sample(dtype: DType, shape: Shape, seed: number, trueShare = 0.5): Plain {
  const random = randomStream(seed);
  const whole = () => Math.floor(random() * 7) - 3;
  const one = () =>
    dtype === 'bool' ? random() < trueShare : isComplex(dtype) ? { re: whole(), im: whole() } : whole();
  return { dtype, shape, values: sequence(sizeOf(shape)).map(one) };
}

/** alpha·a·b + beta·c by the definition, with NumPy's rules for vectors and batches. */
function reference(a: Plain, b: Plain, alpha: Scalar = 1, beta: Scalar = 0, c?: Plain): Plain {
  const dtype = promote(a.dtype, b.dtype);
  const [rows, columns] = [a.shape.slice(-2, -1), b.shape.length > 1 ? b.shape.slice(-1) : []];
  const [m, n, k] = [rows[0] ?? 1, columns[0] ?? 1, a.shape.at(-1)!];
  const batch = broadcastShapes('test', [a.shape.slice(0, -2), b.shape.slice(0, -2)]);
  const [[aRe, aIm], [bRe, bIm]] = [a, b].map(({ values }) => [values.map(realPart), values.map(imaginaryPart)]);
  const times = (by: Scalar, re: number, im: number) => [
    realPart(by) * re - imaginaryPart(by) * im,
    realPart(by) * im + imaginaryPart(by) * re,
  ];
  const values: Scalar[] = [];
  for (const at of positions(batch)) {
    const [left, right] = [a, b].map(({ shape }) => {
      const own = shape.slice(0, -2);
      return indexOf(
        own,
        own.map((size, axis) => at.at(axis - own.length)! % size),
      );
    });
    for (let place = 0; place < m * n; place++) {
      let [re, im] = [0, 0];
      for (let p = 0; p < k; p++) {
        const x = (left * m + Math.floor(place / n)) * k + p;
        const y = (right * k + p) * n + (place % n);
        re += aRe[x] * bRe[y] - aIm[x] * bIm[y];
        im += aRe[x] * bIm[y] + aIm[x] * bRe[y];
      }
      const old = c && beta ? c.values[values.length] : 0;
      const [product, kept] = [times(alpha, re, im), times(beta, realPart(old), imaginaryPart(old))];
      values.push(toScalar('test', { re: product[0] + kept[0], im: product[1] + kept[1] }, dtype));
    }
  }
  return { dtype, shape: [...batch, ...rows, ...columns], values };
}

interface Case {
  readonly dtype: DType;
  readonly shapes: readonly [Shape, Shape];
  /** The orders of a's, b's and out's axes. With no order for it, there is no `out`. */
  readonly layouts?: readonly (number[] | undefined)[];
  readonly accumulates?: boolean;
}

const [BY_ROWS, BY_COLUMNS] = [
  [0, 1],
  [1, 0],
];
const LAYOUTS = [
  [BY_ROWS, BY_ROWS],
  [BY_ROWS, BY_COLUMNS, BY_ROWS],
  [BY_COLUMNS, BY_ROWS, BY_COLUMNS],
  [BY_COLUMNS, BY_COLUMNS, BY_ROWS],
];

/** (m, k, n) that reach each kernel, on and off the edges of its tiles. */
const sizes = (deep: number) => ({
  'one aligned tile': [32, 24, 32],
  'ragged tiles': [67, 71, 41],
  'a deep product, in parts': [6, deep, 5],
  'a tall matrix times a vector': [1100, 13, 1],
  'a vector times a tall matrix, in parts': [1, 3 * deep + 1001, 5],
  'a few columns': [45, 150, 3],
  'an outer product': [70, 1, 37],
});

function multiply(
  a: DenseArray,
  b: DenseArray,
  { out, ...options }: Omit<ProductOptions, 'out'> & { out?: DenseArray } = {},
) {
  return call('matmul', [], takes(0), (open) =>
    multiplyDense('matmul', open.dense(a), open.dense(b), { ...options, out: open.out(out) }),
  );
}

describeDevices('dense × dense', (target) => {
  const { device } = target;
  const dtypes = dtypesOn(device);
  const deep = device.capabilities.schedule === 'cpu' ? 4200 : 530;

  /** Multiplies, compares with the definition, and returns the names of the kernels that ran. */
  async function check({ dtype, shapes, layouts = [], accumulates = false }: Case) {
    const share = 1 / Math.sqrt(shapes[0].at(-1)! + 1);
    const [a, b] = shapes.map((shape, seed) => sample(dtype, shape, seed, share));
    const { shape } = reference({ ...a, shape: [...a.shape.slice(0, -1), 0] }, b);
    const weights = !accumulates ? [1, 0] : isComplex(dtype) ? [{ re: 2, im: -1 }, 3] : [2, -1];
    const [alpha, beta] = weights.map((weight) => toScalar('test', weight, computeOf(dtype)));
    const old = sample(dtype, shape, 2, 0.2);
    const isPoisoned = !accumulates && !['bool', 'i32'].includes(dtype);
    const initial = isPoisoned ? { ...old, values: old.values.map(() => NaN) } : old;
    const kernels: string[] = [];
    await withoutLeaks(device, async () => {
      const [left, right] = [denseOn(device, a, layouts[0]), denseOn(device, b, layouts[1])];
      const out = layouts[2] && denseOn(device, initial, layouts[2]);
      trace.listener = ({ kind, name }) => kind === 'kernel' && kernels.push(name);
      const result = multiply(left, right, { alpha, beta: out && beta, out });
      await device.sync();
      trace.listener = undefined;
      await assertMatches(result, reference(a, b, alpha, out ? beta : 0, old));
    });
    return kernels;
  }

  Object.entries(sizes(deep)).forEach(([title, [m, k, n]], row) =>
    it(`multiplies ${title}, in each layout and dtype`, async () => {
      const shapes = [
        [m, k],
        [k, n],
      ] as const;
      // A card and the native tier run every dtype at every size. Elsewhere they take turns, so that each kernel meets real and complex.
      const chosen = ['cuda', 'native'].includes(target.name) ? dtypes.keys() : [2 * row + 4, 2 * row + 5];
      for (const column of chosen) {
        const turn = row + column;
        await check({
          dtype: dtypes[column % dtypes.length],
          shapes,
          layouts: LAYOUTS[turn % 4],
          accumulates: turn % 3 > 0,
        });
      }
    }),
  );

  it('broadcasts batches, takes vectors on either side, and allows empty axes, in any order of storage', () => {
    const size = fc.constantFrom(0, 1, 2, 5, 8, 17, 17, 8);
    const batch = fc.array(fc.tuple(fc.constantFrom(2, 3, 2, 0), fc.constantFrom('both', 'a', 'b')), { maxLength: 2 });
    const cases = fc
      .tuple(batch, size, size, size, fc.constantFrom(0, 0, 0, 1, 2, 3), fc.nat(2))
      .chain(([axes, m, k, n, vectors, dropped]) => {
        const batchOf = (side: string) => axes.map(([length, who]) => ([side, 'both'].includes(who) ? length : 1));
        const a = vectors & 1 ? [k] : [...batchOf('a'), m, k];
        const b = vectors & 2 ? [k] : [...batchOf('b').slice(dropped), k, n];
        const rank = Math.max(a.length, b.length, 2) - Number(a.length === 1) - Number(b.length === 1);
        return fc.record({
          dtype: fc.constantFrom(...dtypes),
          shapes: fc.constant([a, b] as const),
          layouts: fc.tuple(orders(a.length), orders(b.length), fc.option(orders(rank), { nil: undefined })),
          accumulates: fc.boolean(),
        });
      });
    return forAll(target, cases, check, { runs: 40, compiledRuns: target.name === 'cuda' ? 30 : 4 });
  });

  it('splits the long sums of a batch, and multiplies a stack by one matrix as one product', async () => {
    await check({ dtype: 'f32', shapes: [[2, 1, 5, deep], [2, deep, 5]], layouts: [undefined, undefined, [3, 0, 2, 1]] }); // prettier-ignore
    const kernels = await check({ dtype: 'f32', shapes: [[30, 3, 8], [8, 12]] }); // prettier-ignore
    assert.notDeepEqual(kernels, ['smallProduct']);
  });

  it('uses its largest tiles when there are enough of them', { skip: !device.capabilities.subgroups }, async () => {
    // One row of tiles, a multiprocessor each, over a stack of products that share A.
    const stack = Math.min(device.capabilities.workers, 200);
    await check({ dtype: 'f32', shapes: [[65, 18], [stack, 18, 66]] }); // prettier-ignore
    await check({ dtype: 'f16', shapes: [[8, 264], [stack, 264, 130]] }); // prettier-ignore
  });

  it('promotes mixed dtypes, and takes another semiring', () =>
    withoutLeaks(device, async () => {
      const a = denseOn(device, { dtype: 'f16', shape: [2, 2], values: [0, 3, Infinity, 1] });
      const b = denseOn(device, { dtype: 'f32', shape: [2], values: [5, 0.25] });
      const minPlus = { zero: () => Infinity, add: (x: Value, y: Value) => (x as Expr).min(y), mul: PLUS_TIMES.add };
      await assertMatches(multiply(a, b), { dtype: 'f32', shape: [2], values: [0.75, Infinity] });
      await assertMatches(multiply(a, b, { ring: minPlus }), { dtype: 'f32', shape: [2], values: [3.25, 1.25] });
    }));

  it('refuses shapes that do not fit, naming both', () =>
    withoutLeaks(device, () => {
      const attempt = (a: Shape, b: Shape) => () =>
        multiply(denseOn(device, sample('f32', a, 1)), denseOn(device, sample('f32', b, 2)));
      assert.throws(attempt([3, 4], [3]), { name: 'ShapeError', message: /\[3, 4\] by \[3\].*4 and 3 differ.*A\.T/ });
      assert.throws(attempt([3, 4], [5, 4]), /Did you mean B\.T/);
      assert.throws(attempt([2, 1, 1], [3, 1, 1]), { name: 'ShapeError', message: /batches \[2\] and \[3\]/ });
      assert.throws(attempt([], [1]), { name: 'ShapeError', message: /no axes/ });
    }));

  it('gives the right result when out is an operand', () =>
    withoutLeaks(device, async () => {
      const plain = sample('f32', [20, 20], 1);
      const a = denseOn(device, plain);
      multiply(a, a, { beta: 2, out: a });
      await assertMatches(a, reference(plain, plain, 1, 2, plain));
    }));

  it('keeps NaN and infinity to the rows and columns that hold them', async () => {
    for (const [dtype, m, k, n] of [
      ['f32', 35, 19, 21],
      ['f16', 35, 19, 41],
      ['f32', 70, 70, 1],
    ] as const) {
      // prettier-ignore
      const [a, b] = [sample(dtype, [m, k], 1), sample(dtype, [k, n], 2)];
      const special = { ...a, values: a.values.with(k, NaN).with(m * k - 1, Infinity) };
      const expected = reference(a, b);
      const values = expected.values.map((value, place) => {
        const row = Math.floor(place / n);
        return row === 1 ? NaN : row === m - 1 ? Infinity * realPart(b.values[(k - 1) * n + (place % n)]) : value;
      });
      await withoutLeaks(device, () =>
        assertMatches(multiply(denseOn(device, special), denseOn(device, b)), { ...expected, values }),
      );
    }
  });

  it(
    'uses tensor cores for f64, with tiles of each size',
    { skip: !device.capabilities.tensorCores && 'it has none' },
    async () => {
      // A stack that gives most multiprocessors two tiles is what earns the larger ones.
      const stack = Math.ceil(1.5 * device.capabilities.workers);
      for (const [turn, [m, k, n]] of [
        [66, 50, 34],
        [67, 19, 33],
        [34, 70, 36],
        [35, 21, 33],
        [34, 66, 18],
        [30, 134, 18],
        [17, 37, 9],
      ].entries()) {
        for (const [a, b] of target.name === 'cuda' ? LAYOUTS : [LAYOUTS[turn % 4]]) {
          const layouts = [a, [0, ...b.map((axis) => axis + 1)], [0, 1, 2]];
          const kernels = await check({ dtype: 'f64', shapes: [[m, k], [stack, k, n]], layouts, accumulates: turn % 3 > 0 }); // prettier-ignore
          assert.ok(kernels.includes('fragmentProduct'));
        }
      }
    },
  );

  it('reads a tall matrix in place for a few columns', { skip: device.capabilities.schedule !== 'cpu' }, async () => {
    for (const [dtype, n] of [
      ['f64', 7],
      ['f32', 2],
      ['c64', 3],
      ['f16', 5],
    ] as const) {
      const accumulates = n > 3;
      const byRows = await check({ dtype, shapes: [[19, 2101], [2101, n]], layouts: LAYOUTS[1], accumulates }); // prettier-ignore
      const byColumns = await check({ dtype, shapes: [[n, 35], [35, 1031]], layouts: [BY_ROWS, BY_ROWS, BY_ROWS], accumulates }); // prettier-ignore
      if (!device.capabilities.isAsync) assert.deepEqual([byRows[0], byColumns[0]], ['rowsProduct', 'columnsProduct']);
    }
  });

  it('crosses the edges of blocks, bands and slices', { skip: device.capabilities.schedule !== 'cpu' }, async () => {
    for (const [turn, [m, k, n]] of [
      [13, 515, 203],
      [775, 259, 9],
      [9, 6, 790],
    ].entries()) {
      const dtype = (['f64', 'f32', 'c128'] as const)[turn];
      await check({ dtype, shapes: [[m, k], [k, n]], layouts: LAYOUTS[turn + 1], accumulates: turn !== 1 }); // prettier-ignore
    }
  });

  it('gives the same bits in wide tiles as in narrow ones', { skip: target.name !== 'native' }, (context) => {
    let isWide = false;
    const asked = context.mock.getter(device.capabilities, 'hasWideRegisters', () => isWide);
    for (const dtype of ['f64', 'f32', 'c128'] as const) {
      const [a, b] = [[67, 270], [270, 243]].map((shape, seed) => denseOn(device, sample(dtype, shape, seed, 1))); // prettier-ignore
      const [narrow, wide] = [false, true].map((wanted) => ((isWide = wanted), a.matmul(b).toTypedArray()));
      assert.deepEqual(wide, narrow);
    }
    assert.equal(asked.mock.callCount(), 6);
  });

  it(
    'uses tensor cores for f16 in every layout',
    { skip: !device.capabilities.tensorCores && 'it has none' },
    async () => {
      for (const [turn, layouts] of LAYOUTS.entries()) {
        const shapes = turn % 2 ? [[70, 333], [333, 35]] : [[136, 72], [72, 48]]; // prettier-ignore
        const kernels = await check({ dtype: 'f16', shapes: shapes as never, layouts, accumulates: turn > 1 });
        assert.ok(kernels.includes('tensorProduct'));
      }
    },
  );
});

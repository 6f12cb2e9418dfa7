import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import * as lacuna from '../../src/index.js';
import {
  type AnyArray,
  axpby,
  axpy,
  dense,
  DenseArray,
  type DType,
  map,
  sparse,
  SparseArray,
  where,
} from '../../src/index.js';
import { call, takes } from '../../src/api/call.js';
import { trace } from '../../src/core/trace.js';
import { fuse, windowOf } from '../../src/ops/elementwise/dense.js';
import {
  BINARY,
  type BinaryName,
  binaryTypes,
  isWhole,
  mapPlain,
  promoted,
  realType,
  sourceOf,
} from '../reference/elementwise.js';
import { permute, type Plain, positions } from '../reference/plain.js';
import { assertMatches, denseOn, entriesOf, plainOf } from '../support/arrays.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { effortOn } from '../support/effort.js';
import { dtypesOn, forAll, plains, scalars, shapes } from '../support/generate.js';
import { arrayOn, narrowed, type Sample, samples } from '../support/operands.js';

const NAMES = Object.keys(BINARY) as BinaryName[];
const PRODUCTS = ['mul', 'div', 'and'];
const listOf = async (array: AnyArray) => (await array.read()).toArray();

describeDevices('elementwise operations', (target) => {
  const { device } = target;
  const { isThorough, oncePerSchedule, runs } = effortOn(target);
  const float = device.defaultDType;
  const dtypes = fc.constantFrom(...dtypesOn(device));
  const anyShape = fc.constantFrom(2, 2, 1, 3, 0).chain((rank) => shapes(rank, 5));
  const has = (dtype: DType) => dtypesOn(device).includes(dtype);
  const finite = { special: false, anyFill: true };

  /** The reference's answer, or undefined if the device or the reference lacks the operation. */
  function expectation(name: BinaryName, operands: Plain[], common: DType) {
    const types = binaryTypes(name, common, float);
    if (!types || !types.every(has)) return undefined;
    // A real NaN or infinity as a complex number has no one right answer.
    if (
      types[0] !== realType(types[0]) &&
      operands.some(({ values }) => values.some((v) => typeof v === 'number' && !isFinite(v)))
    )
      return undefined;
    return mapPlain(operands, types[1], (a, b) => BINARY[name](a, b, types[0]));
  }
  const tolerance = (name: BinaryName) => ({ ulps: name === 'pow' || name === 'div' ? 4 : 0 });

  const pairs = (first: Sample['kind'], second: Sample['kind'], names = NAMES) =>
    fc
      .tuple(
        anyShape.chain((shape) => fc.tuple(narrowed(shape), narrowed(shape))),
        dtypes,
        fc.option(dtypes, { freq: 2 }),
      )
      .chain(([[one, other], a, b]) =>
        fc.tuple(fc.constantFrom(...names), samples(first, a, one), samples(second, b ?? a, other), fc.boolean()),
      )
      .map(([name, a, b, swap]) => {
        const operands = swap ? [b, a] : [a, b];
        return {
          name,
          operands,
          expected: expectation(
            name,
            operands.map(({ plain }) => plain),
            promoted(a.plain.dtype, b.plain.dtype),
          ),
        };
      })
      .filter(({ expected }) => expected !== undefined);

  async function checkPair({ name, operands, expected }: { name: BinaryName; operands: Sample[]; expected?: Plain }) {
    const [a, b] = operands.map((sample) => arrayOn(device, sample));
    const denseShapes = operands.filter(({ kind }) => kind === 'dense').map(({ plain }) => String(plain.shape));
    const staysSparse = denseShapes.length === 0 || (denseShapes.length === 1 && PRODUCTS.includes(name));
    if (!staysSparse && denseShapes.length === 1 && denseShapes[0] !== String(expected!.shape)) {
      return assert.throws(() => a[name](b), { name: 'ShapeError', message: /toDense\(\)/ });
    }
    const result: AnyArray = a[name](b);
    assert.ok(result instanceof (staysSparse ? SparseArray : DenseArray));
    await assertMatches(result, expected!, tolerance(name));
  }

  it('combine dense arrays in any order of axes, broadcast and promoted', () =>
    forAll(target, pairs('dense', 'dense'), checkPair, runs(100)));

  it('combine sparse arrays of any format and fill as the dense arrays would', () =>
    forAll(target, pairs('sparse', 'sparse'), checkPair, runs(80)));

  oncePerSchedule('multiply sparse arrays as the dense arrays would', () =>
    forAll(target, pairs('sparse', 'sparse', ['mul', 'div', 'and']), checkPair, runs(40)),
  );

  oncePerSchedule('keep a product with a dense array sparse, and otherwise densify only to its shape', () =>
    forAll(
      target,
      fc.oneof(pairs('sparse', 'dense'), pairs('sparse', 'dense', ['mul', 'div', 'and'])),
      checkPair,
      runs(80),
    ),
  );

  oncePerSchedule('take a scalar on either side, and keep the pattern', () => {
    const cases = fc
      .tuple(fc.constantFrom('dense' as const, 'sparse' as const), dtypes, anyShape)
      .chain((args) =>
        fc.tuple(
          fc.constantFrom(...NAMES),
          samples(...args),
          scalars('f64', { special: true }) as fc.Arbitrary<number>,
          fc.boolean(),
        ),
      );
    return forAll(
      target,
      cases,
      async ([name, sample, value, onLeft]) => {
        const { dtype } = sample.plain;
        const isFraction = !Number.isInteger(value) || (name === 'pow' && !onLeft && value < 0);
        const scalar: Plain = { dtype: 'f64', shape: [], values: [value] };
        const expected = expectation(
          name,
          onLeft ? [scalar, sample.plain] : [sample.plain, scalar],
          isWhole(dtype) ? (isFraction ? float : 'i32') : dtype,
        );
        if (!expected) return;
        const array = arrayOn(device, sample);
        const result: AnyArray = onLeft ? lacuna[name](value, array) : array[name](value);
        await assertMatches(result, expected, tolerance(name));
        if (sample.kind === 'sparse')
          assert.deepEqual((await entriesOf(result)).coordinates, (await entriesOf(array)).coordinates);
      },
      runs(100),
    );
  });

  oncePerSchedule('store the union for a sum, and the intersection for a product', () => {
    const compressed = (shape: readonly number[]) =>
      samples('sparse', 'f32', shape, { special: false, anyFill: false }).filter(
        ({ format }) => format.levels.at(-1) !== 'dense',
      );
    const cases = fc
      .integer({ min: 1, max: 3 })
      .chain((rank) => shapes(rank, 5))
      .chain((shape) =>
        fc.tuple(
          compressed(shape),
          narrowed(shape)
            .filter((own) => own.length > 0)
            .chain(compressed),
        ),
      );
    return forAll(
      target,
      cases,
      async (operands) => {
        const [a, b] = operands.map((sample) => arrayOn(device, sample));
        const flags = positions(a.shape).map((at) => operands.map(({ plain }) => plain.stored[sourceOf(plain, at)]));
        assert.deepEqual(
          (await plainOf(a.add(b))).stored,
          flags.map(([x, y]) => x || y),
        );
        assert.deepEqual(
          (await plainOf(a.mul(b))).stored,
          flags.map(([x, y]) => x && y),
        );
      },
      runs(25),
    );
  });

  it('merge awkward matrices, whatever the lengths of their rows', async () => {
    for (const make of isThorough ? Object.values(CATALOGUE) : [CATALOGUE['a power law']]) {
      const left = make();
      const right = {
        ...left,
        rows: left.rows.map((row, i) => (i % 3 === 2 ? (left.rows[i - 1] ?? []) : row.filter((j) => j % 3 !== 1))),
      };
      await withoutLeaks(device, async () => {
        const [A, B] = [matrixOn(device, left, 'f32', () => 1), matrixOn(device, right, 'f32', () => 4)];
        const expected = left.rows.map((row, i) => {
          const sums = new Map(row.map((j) => [j, 1]));
          for (const j of right.rows[i]) sums.set(j, (sums.get(j) ?? 0) + 4);
          return [...sums].sort(([a], [b]) => a - b);
        });
        for (const [result, rows] of [
          [A.add(B), expected],
          [A.mul(B).add(1), expected.map((row) => row.filter(([, sum]) => sum === 5))],
        ] as const) {
          const { indptr, indices, values } = (await result.read()).sub(result.fill).toCsr();
          assert.deepEqual(
            rows.map((_, i) => indptr[i + 1] - indptr[i]),
            rows.map((row) => row.length),
          );
          assert.deepEqual(
            [...indices],
            rows.flat().map(([j]) => j),
          );
          assert.deepEqual(
            [...values],
            rows.flat().map(([, sum]) => sum - Number(result.fill)),
          );
        }
      });
    }
  });

  oncePerSchedule('fuse an expression of three arrays, and choose with where', () => {
    const cases = fc
      .tuple(fc.constantFrom('dense' as const, 'sparse' as const), anyShape)
      .chain(([kind, shape]) =>
        fc.tuple(...[0, 1, 2].map(() => narrowed(shape).chain((own) => samples(kind, 'f32', own)))),
      );
    return forAll(
      target,
      cases,
      async (operands) => {
        const [arrays, values] = [
          operands.map((sample) => arrayOn(device, sample)),
          operands.map(({ plain }) => plain),
        ];
        const fused = map(arrays, (a, b, c) => where(c.gt(0), lacuna.sub(1, a.mul(b)), c.abs()));
        await assertMatches(
          fused,
          mapPlain(values, 'f32', (a, b, c) => (c.re > 0 ? 1 - a.re * b.re : Math.abs(c.re))),
        );
        await assertMatches(
          where(arrays[0], arrays[1], 7),
          mapPlain(values.slice(0, 2), 'f32', (a, b) => (a.re !== 0 ? b.re : 7)),
        );
      },
      runs(25),
    );
  });

  oncePerSchedule('take more arrays than a portable GPU can bind', () =>
    withoutLeaks(device, async () => {
      const rows = Array.from({ length: 12 }, (_, k) => [k, 0, 2 * k]);
      for (const make of [dense.from, sparse.fromDense]) {
        const sum = map(
          rows.map((row) => make([row], { device })),
          (...terms) => terms.reduce((a, b) => a.add(b)),
        );
        assert.deepEqual(await listOf(sum), [[66, 0, 132]]);
      }
    }),
  );

  oncePerSchedule('give alpha·A + beta·Bᵀ, sparse or dense, with factors on the host or on the device', () => {
    const kinds = fc.constantFrom('dense' as const, 'sparse' as const);
    const cases = fc
      .tuple(kinds, kinds, shapes(2))
      .chain(([a, b, shape]) =>
        fc.tuple(samples(a, 'f32', shape), samples(b, 'f32', shape.toReversed()), fc.boolean()),
      );
    return forAll(
      target,
      cases,
      async ([a, b, onDevice]) => {
        const alpha = onDevice ? dense.full([], 0.5, { dtype: 'f32', device }) : 0.5;
        const expected = mapPlain([a.plain, permute(b.plain, [1, 0])], 'f32', (x, y) => 0.5 * x.re - 2 * y.re);
        await assertMatches(axpby(alpha, arrayOn(device, a), -2, arrayOn(device, b).T), expected);
      },
      runs(25),
    );
  });

  oncePerSchedule('convert between all dtypes, and take the parts of complex numbers', () => {
    const cases = fc
      .tuple(fc.constantFrom('dense' as const, 'sparse' as const), dtypes, shapes(2))
      .chain((args) => fc.tuple(samples(...args, finite), dtypes));
    return forAll(
      target,
      cases,
      async ([sample, dtype]) => {
        const [array, { plain }] = [arrayOn(device, sample), sample];
        const convert = (z: lacuna.Complex) =>
          dtype === 'bool' || dtype !== realType(dtype) ? z : dtype === 'i32' ? Math.trunc(z.re) : z.re;
        await assertMatches(array.astype(dtype), mapPlain([plain], dtype, convert));
        await assertMatches(
          array.H,
          permute(
            mapPlain([plain], plain.dtype, ({ re, im }) => ({ re, im: -im })),
            [1, 0],
          ),
        );
        await assertMatches(
          array.real,
          mapPlain([plain], realType(plain.dtype), (z) => z.re),
        );
        await assertMatches(
          array.imag,
          mapPlain([plain], realType(plain.dtype), (z) => z.im),
        );
      },
      runs(25),
    );
  });

  oncePerSchedule('write to an out that is an operand, or a transposed view of one', () =>
    forAll(
      target,
      fc.constantFrom(1, 3, 8, 70).chain((n) => plains('f32', [n, n])),
      async (plain) => {
        const x = denseOn(device, plain);
        assert.equal(x.add(x.T, { out: x }), x);
        const sum = mapPlain([plain, permute(plain, [1, 0])], 'f32', (a, b) => a.re + b.re);
        await assertMatches(x, sum);
        axpy(3, denseOn(device, plain), x.T);
        await assertMatches(
          x.T,
          mapPlain([sum, plain], 'f32', (a, b) => a.re + 3 * b.re),
        );
      },
      runs(6),
    ),
  );

  it('cover vectors of any length, and rows that cross tiles', () =>
    withoutLeaks(device, async () => {
      for (const shape of [
        [1, 1],
        [1, 1027],
        [3, 2053],
        [5, 1028],
        [1400, 3],
      ]) {
        const [plain, row] = [shape, [shape[1]]].map((own): Plain => ({
          dtype: 'f32',
          shape: own,
          values: positions(own).map((_, k) => k % 251),
        }));
        await assertMatches(
          denseOn(device, plain).sub(denseOn(device, row)),
          mapPlain([plain, row], 'f32', (a, b) => a.re - b.re),
        );
      }
    }));

  it('store several results and sum others in one pass, from the operands as they were', () =>
    withoutLeaks(device, async () => {
      for (const n of [0, 1, 3, 9001]) {
        const [x, y, state] = [
          dense.ones([n], { device }),
          dense.full([n], 2, { device }),
          dense.from([3, -1, -1], { device }),
        ];
        call('test', [], takes(0), (open) => {
          const [a, b, scalars] = [x, y, state].map((array) => open.dense(array));
          const step = (u: lacuna.Term, v: lacuna.Term, factor: lacuna.Term) => [
            v.mul(factor),
            u,
            u.mul(v),
            v.mul(factor),
          ];
          fuse('test', [a, b, windowOf(scalars, 0)], step, { outs: [a, b], sums: windowOf(scalars, 0) });
        });
        assert.deepEqual(await Promise.all([x, y, state].map(listOf)), [
          Array(n).fill(6),
          Array(n).fill(1),
          [2 * n, 6 * n, -1],
        ]);
      }
    }));

  it('compile nothing when only a scalar changes', () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromDense([[0, 2]], { device });
      const run = (factor: number) => map([A], (a) => a.mul(factor).sub(factor / 4));
      await run(2).ready();
      const kinds: string[] = [];
      trace.listener = ({ kind }) => void kinds.push(kind);
      const result = await run(3)
        .ready()
        .finally(() => (trace.listener = undefined));
      assert.ok(kinds.includes('kernel') && !kinds.includes('compile'));
      assert.deepEqual(await listOf(result), [[-0.75, 5.25]]);
    }));

  oncePerSchedule('let infinity and NaN meet implicit zeros', () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromDense(
        [
          [0, -3],
          [2, 0],
        ],
        { device },
      );
      assert.deepEqual(await listOf(A.mul(Infinity)), [
        [NaN, -Infinity],
        [Infinity, NaN],
      ]);
      assert.deepEqual(await listOf(A.mul(dense.from([NaN, 1], { device }))), [
        [NaN, -3],
        [NaN, 0],
      ]);
      assert.deepEqual(await listOf(A.neg()), [
        [0, 3],
        [-2, 0],
      ]);
      assert.deepEqual(await listOf(A.div(0)), [
        [NaN, -Infinity],
        [Infinity, NaN],
      ]);
      assert.deepEqual(await listOf(lacuna.div(0, A).abs()), [
        [NaN, 0],
        [0, NaN],
      ]);
      assert.deepEqual(await listOf(A.pow(0)), [
        [1, 1],
        [1, 1],
      ]);
      assert.deepEqual(await listOf(A.mod(0)), [
        [NaN, NaN],
        [NaN, NaN],
      ]);
      assert.deepEqual(await listOf(A.mapStored((v) => v.sub(3))), [
        [0, -6],
        [-1, 0],
      ]);
      assert.deepEqual(await listOf(A.scale({ rows: [NaN, 2], cols: [3, 1] })), [
        [0, NaN],
        [12, 0],
      ]);
    }),
  );

  oncePerSchedule('work in shapes far too large to hold', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      const make = (coords: number[][], values: number[], shape = [N, N, N]) =>
        sparse.fromCoords({ coords, values, shape }, { device });
      const T = make(
        [
          [3, N - 1],
          [0, 5],
          [2, 1],
        ],
        [2, 9],
      );
      const U = make(
        [
          [N - 1, N - 1],
          [5, 5],
          [0, 1],
        ],
        [4, 1],
      );
      assert.deepEqual(await entriesOf(T.add(U).add(1)), {
        coordinates: [
          [3, 0, 2],
          [N - 1, 5, 0],
          [N - 1, 5, 1],
        ],
        values: [3, 5, 11],
        fill: 1,
      });
      const outer = make(
        [
          [7, N - 1],
          [0, 0],
        ],
        [2, 3],
        [N, 1],
      ).mul(make([[N - 2]], [5], [N]));
      assert.deepEqual(await entriesOf(outer), {
        coordinates: [
          [7, N - 2],
          [N - 1, N - 2],
        ],
        values: [10, 15],
        fill: 0,
      });
      assert.deepEqual((await entriesOf(outer.normalize({ axis: 0, ord: Infinity }).mul(3).round())).values, [2, 3]);
    }),
  );

  oncePerSchedule('add arrays whose positions only two words can number', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      const make = (coords: number[][], format: 'coo' | 'csf') =>
        sparse.fromCoords({ coords, values: [1, 2], shape: [3, 5, N] }, { device, format });
      const sum = make(
        [
          [0, 2],
          [4, 1],
          [N - 1, 7],
        ],
        'coo',
      ).add(
        make(
          [
            [2, 2],
            [1, 1],
            [7, N - 1],
          ],
          'csf',
        ),
      );
      assert.deepEqual(await entriesOf(sum), {
        coordinates: [
          [0, 4, N - 1],
          [2, 1, 7],
          [2, 1, N - 1],
        ],
        values: [1, 3, 2],
        fill: 0,
      });
    }),
  );

  oncePerSchedule('draw the same uniform numbers as the CPU', () =>
    withoutLeaks(device, async () => {
      for (const dtype of dtypesOn(device).filter((one) => one !== 'bool')) {
        const options = { dtype, seed: 2 ** 40 + 7, low: -4, high: 12 };
        assert.deepEqual(
          await listOf(dense.uniform([3, 111], { ...options, device })),
          dense.uniform([3, 111], options).toArray(),
        );
      }
      const normal = { dtype: 'f32', seed: 1 } as const;
      await assertMatches(dense.normal([333], { ...normal, device }), await plainOf(dense.normal([333], normal)), {
        absolute: 1e-5,
      });
      assert.deepEqual(await listOf(dense.arange(5, -1, -2, { device })), [5, 3, 1]);
    }),
  );
});

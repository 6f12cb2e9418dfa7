import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { isComplex, promote } from '../../src/core/dtype.js';
import { isZero, toScalar } from '../../src/core/scalar.js';
import { type AnyArray, dense, type DType, matmul, type MatmulOptions, type Shape } from '../../src/index.js';
import { multiply, type Operand, type PlainRing, realRing, shapeOfProduct } from '../reference/products.js';
import type { PlainSparse } from '../reference/plain.js';
import { assertMatches, denseOn, sparseOn } from '../support/arrays.js';
import { CATALOGUE, matrixOn, type RowLists } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import {
  dtypesOn,
  forAll,
  formats,
  orders,
  plains,
  randomStream,
  scalars,
  shapes,
  sparsePlains,
} from '../support/generate.js';

type Kind = 'sparse' | 'dense';

const RINGS: [MatmulOptions['semiring'], (dtype: DType) => PlainRing][] = [
  ['min-plus', (dtype) => realRing(dtype === 'i32' ? 2 ** 31 - 1 : Infinity, Math.min, (a, b) => a + b)],
  ['max-times', (dtype) => realRing(dtype === 'i32' ? -(2 ** 31) : -Infinity, Math.max, (a, b) => a * b)],
  [
    'or-and',
    () =>
      realRing(
        0,
        (a, b) => +(!!a || !!b),
        (a, b) => +(!!a && !!b),
      ),
  ],
  // Neither of these commutes, and the second has code that branches.
  [
    { zero: -99, add: (a, b) => a.maximum(b), mul: (a, b) => a.sub(b.mul(2)) },
    () => realRing(-99, Math.max, (a, b) => a - 2 * b),
  ],
  [
    { zero: 0, add: (a, b) => a.add(b), mul: (a, b) => a.mod(3).add(b) },
    () =>
      realRing(
        0,
        (a, b) => a + b,
        (a, b) => (((a % 3) + 3) % 3) + b,
      ),
  ],
];

describeDevices('matmul', (target) => {
  const { device } = target;

  /** An array in any format or order of axes, which covers every transpose. */
  const operands = (kind: Kind, dtype: DType, shape: Shape, options?: { special?: boolean; anyFill?: boolean }) =>
    kind === 'dense'
      ? fc
          .tuple(plains(dtype, shape, options), orders(shape.length))
          .map(([plain, order]) => ({ plain: plain as Operand, make: (): AnyArray => denseOn(device, plain, order) }))
      : fc.tuple(sparsePlains(dtype, shape, options), formats(shape.length)).map(([plain, format]) => ({
          // A dense last level stores its zeros, which then count as terms.
          plain: plain as Operand,
          make: (): AnyArray => sparseOn(device, plain, format.levels.at(-1) === 'dense' ? 'coo' : format),
        }));

  /** Kinds and shapes, with a dense operand: vectors, matrices, and a batch on one side. */
  const pairings = fc
    .tuple(
      fc.constantFrom<Kind[]>(
        ['sparse', 'dense'],
        ['dense', 'sparse'],
        ['sparse', 'dense'],
        ['dense', 'sparse'],
        ['dense', 'dense'],
      ),
      shapes(3, 9),
      fc.constantFrom([2, 2], [2, 2], [2, 2], [2, 1], [1, 2], [1, 1], [3, 2], [2, 3], [1, 3], [3, 1]),
    )
    .map(([kinds, [m, k, n], ranks]) => {
      const [left, right] = ranks.map((rank, side) => (kinds[side] === 'sparse' ? Math.min(rank, 2) : rank));
      return { kinds, left: [2, m, k].slice(-left), right: right === 1 ? [k] : [2, k, n].slice(-right) };
    });

  const masks = (shape: Shape) =>
    fc
      .tuple(fc.constantFrom<Kind>('sparse', 'dense'), fc.constantFrom<DType>('bool', 'f32'), fc.boolean())
      .chain(([kind, dtype, complement]) =>
        operands(shape.length > 0 ? kind : 'dense', dtype, shape).map(({ plain, make }) => ({
          options: () => ({ mask: make(), complement }),
          allowed: plain.values.map(
            (value, k) => (plain.stored && dtype !== 'bool' ? plain.stored[k] : !isZero(value)) !== complement,
          ),
        })),
      );

  const dtypes = fc.constantFrom(...dtypesOn(device));
  const dtypePairs = fc
    .tuple(dtypes, fc.option(dtypes, { freq: 2 }))
    .map(([first, second]) => [first, second ?? first])
    .filter(([first, second]) => dtypesOn(device).includes(promote(first, second)));

  const grid = (options: { special?: boolean; anyFill?: boolean }, types = dtypePairs) =>
    fc.tuple(pairings, types).chain(([{ kinds, left, right }, [first, second]]) => {
      const [dtype, shape] = [promote(first, second), shapeOfProduct(left, right)];
      return fc.record({
        a: operands(kinds[0], first, left, options),
        b: operands(kinds[1], second, right, options),
        alpha: fc.option(scalars(dtype), { nil: undefined, freq: 3 }),
        beta: fc.oneof(fc.constant(toScalar('test', 0, dtype)), scalars(dtype)),
        out: fc.option(operands('dense', dtype, shape, options), { nil: undefined, freq: 3 }),
        mask: fc.option(masks(shape), { nil: undefined, freq: 2 }),
      });
    });

  type Case = ReturnType<typeof grid> extends fc.Arbitrary<infer T> ? T : never;
  async function agrees({ a, b, alpha, out, mask, ...rest }: Case) {
    const beta = out && rest.beta;
    const target = out?.make() as MatmulOptions['out'];
    const result = matmul(a.make(), b.make(), { alpha, beta, out: target, ...mask?.options() });
    if (target) assert.equal(result, target);
    await assertMatches(result, multiply(a.plain, b.plain, { alpha, beta, out: out?.plain, allowed: mask?.allowed }));
  }

  it('agrees with the reference for every pairing, layout, dtype, alpha, beta and mask', () =>
    forAll(target, grid({}), agrees, { runs: 120, compiledRuns: 10 }));

  const realTypes = (...types: DType[]) => fc.constantFrom(...dtypesOn(device, types)).map((dtype) => [dtype, dtype]);
  it('keeps NaN and infinities from implicit zeros, and from an out that beta ignores', () =>
    forAll(target, grid({ special: true }, realTypes('f32')), agrees, { compiledRuns: 4 }));

  it('adds the rank-one term of a fill', () => forAll(target, grid({ anyFill: true }), agrees, { compiledRuns: 4 }));

  it('agrees with the reference in the other semirings, keeping the order of the factors', () =>
    forAll(
      target,
      fc.tuple(grid({}, realTypes('f16', 'f32', 'f64', 'i32')), fc.constantFrom(...RINGS)),
      async ([{ a, b, mask }, [semiring, ringFor]]) => {
        const dtype = semiring === 'or-and' ? 'bool' : a.plain.dtype;
        const expected = multiply(a.plain, b.plain, { ring: ringFor(dtype), dtype, allowed: mask?.allowed });
        await assertMatches(matmul(a.make(), b.make(), { semiring, ...mask?.options() }), expected);
      },
      { runs: 60 },
    ));

  const complexTypes = dtypesOn(device).filter(isComplex);
  it('takes conjugate transposes on either side', () =>
    forAll(
      target,
      fc
        .tuple(fc.constantFrom(...complexTypes), shapes(3))
        .chain(([dtype, [m, k, n]]) => fc.tuple(sparsePlains(dtype, [m, k]), plains(dtype, [k, n]))),
      async ([a, x]: [PlainSparse, Operand]) => {
        // (A·X)ᴴ = Xᴴ·Aᴴ
        await assertMatches(denseOn(device, x).H.matmul(sparseOn(device, a).H).H, multiply(a, x));
      },
      { runs: 8, compiledRuns: 2 },
    ));

  /** Small whole numbers, so that every order of summing gives the same answer. */
  async function isExact(pattern: RowLists, widths: number[]) {
    const valueAt = (k: number) => (k % 7) - 3;
    const A = matrixOn(device, pattern, 'f32', valueAt);
    for (const k of widths) {
      const xs = new Float32Array(pattern.cols * k).map((_, at) => (at % 11) - 4);
      const before = new Float32Array(pattern.rows.length * k).map((_, at) => at % 4);
      const sums = new Float32Array(before.length);
      let entry = 0;
      pattern.rows.forEach((row, i) => {
        for (const j of row) {
          const value = valueAt(entry++);
          for (let c = 0; c < k; c++) sums[i * k + c] += value * xs[j * k + c];
        }
      });
      const X = dense.from(xs, { shape: [pattern.cols, k], device });
      const out = dense.from(before, { shape: [pattern.rows.length, k], device });
      const read = async (array: typeof X) => (await array.read()).toTypedArray().map((value) => value + 0);
      if (k === widths[0]) assert.deepEqual(await read(X.T.matmul(A.T).T), sums, `k = ${k}`);
      const scaled = sums.map((sum, at) => 2 * sum - 3 * before[at] + 0);
      assert.deepEqual(await read(A.matmul(X, { alpha: 2, beta: -3, out })), scaled, `k = ${k}`);
    }
  }

  // Widths on each side of a vector and of a slab. Each pattern takes two, and the largest patterns take the narrowest.
  const WIDTHS = [2, 3, 4, 6, 8, 16, 17, 33, 64, 70, 132, 256];
  Object.entries(CATALOGUE).forEach(([name, make], number) => {
    it(`is exact for ${name}, on either side of narrow and wide matrices`, () => {
      const pattern = make();
      const cost = pattern.rows.flat().length + 8 * pattern.rows.length + pattern.cols / 2;
      const fitting = WIDTHS.filter((width) => width * cost < 250_000);
      return withoutLeaks(device, () => isExact(pattern, [fitting[number % fitting.length], fitting.at(-1)!]));
    });
  });

  it('is exact for a pruned layer, whose rows are long but are not split', () => {
    const random = randomStream(1);
    const rows = Array.from({ length: 2300 }, (_, i) =>
      Array.from({ length: 64 + (i % 5) }, (_, k) => 16 * k + Math.floor(16 * random())),
    );
    const isQuick = device.capabilities.schedule === 'cpu';
    return withoutLeaks(device, () =>
      isExact({ rows, cols: 16 * 68 }, target.name === 'cuda' ? [3, 132, 256] : [isQuick ? 256 : 3]),
    );
  });
});

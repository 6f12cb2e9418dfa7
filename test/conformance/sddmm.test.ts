import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { promote } from '../../src/core/dtype.js';
import { toScalar } from '../../src/core/scalar.js';
import { dense, type DType, sddmm, type SddmmOptions, sparse } from '../../src/index.js';
import { complex, multiply, ORDINARY, type PlainRing, realRing } from '../reference/products.js';
import { assertMatches, denseOn, entriesOf, sparseOn } from '../support/arrays.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, orders, plains, scalars, shapes, sparsePlains } from '../support/generate.js';

describeDevices('sddmm', (target) => {
  const { device } = target;

  const cases = (types: fc.Arbitrary<DType[]>) =>
    fc.tuple(types, shapes(2), fc.constantFrom(3, 0, 1, 4, 8, 18, 40)).chain(([[first, second], [m, n], k]) =>
      fc.record({
        s: sparsePlains(first, [m, n]),
        x: plains(second, [m, k]),
        y: plains(second, [k, n]),
        alpha: scalars(promote(first, second)),
        layouts: fc.tuple(formats(2), orders(2), orders(2)),
      }),
    );

  type Case = ReturnType<typeof cases> extends fc.Arbitrary<infer T> ? T : never;
  async function agrees({ s, x, y, layouts }: Case, options: SddmmOptions, ring: PlainRing) {
    const S = sparseOn(device, s, layouts[0]);
    const result = sddmm(S, denseOn(device, x, layouts[1]), denseOn(device, y, layouts[2]), options);
    const { coordinates } = await entriesOf(S);
    assert.deepEqual([result.format, (await entriesOf(result)).coordinates], [S.format, coordinates]);

    const dtype = promote(s.dtype, x.dtype);
    const sums = multiply(x, y, { ring, dtype: 'c128' }).values;
    const values = s.values.map(() => toScalar('test', 0, dtype));
    for (const at of coordinates.map(([i, j]) => i * s.shape[1] + j)) {
      const term = ring.mul(complex(s.values[at]), complex(sums[at]));
      values[at] = toScalar('test', ORDINARY.mul(complex(options.alpha ?? 1), term), dtype);
    }
    await assertMatches(result, { dtype, shape: s.shape, values });
  }

  const dtypes = fc.constantFrom(...dtypesOn(device));
  const pairs = fc
    .tuple(dtypes, fc.option(dtypes, { freq: 2 }))
    .map(([first, second]) => [first, second ?? first])
    .filter(([first, second]) => dtypesOn(device).includes(promote(first, second)));

  it('agrees with the reference in every dtype and layout, on the pattern and in the format of S', () =>
    forAll(target, cases(pairs), (input) => agrees(input, { alpha: input.alpha }, ORDINARY), { runs: 50 }));

  it('keeps the order of the factors in a semiring that does not commute', () =>
    forAll(
      target,
      cases(fc.constant<DType[]>(['f32', 'f32'])),
      (input) =>
        agrees(
          input,
          { semiring: { zero: -99, add: (a, b) => a.maximum(b), mul: (a, b) => a.sub(b.mul(2)) } },
          realRing(-99, Math.max, (a, b) => a - 2 * b),
        ),
      { runs: 15, compiledRuns: 3 },
    ));

  for (const [name, depth] of [
    ['a power law', 12],
    ['a wide band', 68],
    ['one enormous row', 2],
  ] as const) {
    it(`is exact for ${name}, and for its transpose`, () =>
      withoutLeaks(device, async () => {
        const pattern = CATALOGUE[name]();
        const S = matrixOn(device, pattern, 'f32', (k) => (k % 7) - 3);
        const [xs, ys] = S.shape.map((size) => Float32Array.from({ length: size * depth }, (_, at) => (at % 11) - 4));
        const [X, Y] = [xs, ys].map((values) => dense.from(values, { shape: [values.length / depth, depth], device }));
        const dot = (i: number, j: number) =>
          xs.subarray(i * depth, (i + 1) * depth).reduce((sum, x, k) => sum + x * ys[j * depth + k], 0);
        const dots = pattern.rows.flatMap((row, i) => row.map((j) => dot(i, j)));
        const expected = dots.map((sum, k) => sum * ((k % 7) - 3) + 0);
        for (const result of [sddmm(S, X, Y.T), sddmm(S.T, Y, X.T).T])
          assert.deepEqual(
            Array.from((await result.read()).toCsr().values, (value) => value + 0),
            expected,
          );
      }));
  }

  it('takes no memory for the rows that a hypersparse pattern does not store', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      const S = sparse.fromTriplets({ rows: [3, N - 1], cols: [N - 1, 0], values: [2, 5], shape: [N, N] }, { device });
      const result = await sddmm(S, dense.zeros([N, 0], { device }), dense.zeros([0, N], { device })).ready();
      assert.deepEqual([result.format, result.nnz], ['dcsr', 2]);
    }));
});

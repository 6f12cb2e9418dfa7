import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { call, Opener, takes } from '../../src/api/call.js';
import { imaginaryPart, realPart, toScalar } from '../../src/core/scalar.js';
import { type AnyArray, dense, type DType, matmulTopK, type Scalar, sparse, topK } from '../../src/index.js';
import { matmulTopK as inBlocks } from '../../src/ops/products/top-k.js';
import { indexOf, type Plain, type PlainSparse, positions } from '../reference/plain.js';
import { at, tabulate } from '../reference/structure.js';
import { assertMatches, denseOn, entriesOf, plainOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, orders, plains, randomStream, shapes, sparsePlains } from '../support/generate.js';

const REAL: DType[] = ['bool', 'i32', 'f16', 'f32', 'f64'];

const byNumber = (a: number, b: number) => Number(a > b) - Number(a < b) || Number(isNaN(a)) - Number(isNaN(b));
const rising = (a: Scalar, b: Scalar) =>
  byNumber(realPart(a), realPart(b)) || byNumber(imaginaryPart(a), imaginaryPart(b));

/** The indices along `axis` of the fibre through `position` that take part, the best first. */
function ranking(plain: Plain, position: number[], axis: number, largest: boolean, takesPart?: boolean[]) {
  const valueAt = (index: number) => at(plain, position.with(axis, index));
  return Array.from({ length: plain.shape[axis] }, (_, index) => index)
    .filter((index) => takesPart?.[indexOf(plain.shape, position.with(axis, index))] ?? true)
    .sort((a, b) => rising(valueAt(a), valueAt(b)) * (largest ? -1 : 1));
}

/** Whether each position is among the best k of its fibre. */
const areBest = (plain: Plain, axis: number, k: number, largest: boolean, takesPart: boolean[]) =>
  positions(plain.shape).map((p) => ranking(plain, p, axis, largest, takesPart).slice(0, k).includes(p[axis]));

describeDevices('ranking', (target) => {
  const { device } = target;
  const kinds = (dtypes?: DType[]) =>
    fc.tuple(
      fc.constantFrom(...dtypesOn(device, dtypes)),
      fc.integer({ min: 1, max: 3 }).chain((rank) => shapes(rank, rank > 2 ? 4 : 8)),
    );

  it('sorts stably along any axis, with NaN last', () => {
    const cases = kinds().chain(([dtype, shape]) =>
      fc.tuple(plains(dtype, shape, { special: true }), orders(shape.length), fc.nat(shape.length - 1)),
    );
    return forAll(target, cases, async ([plain, order, axis]) => {
      const x = denseOn(device, plain, order);
      const source = (p: number[]) => ranking(plain, p, axis, false)[p[axis]];
      const options = axis === plain.shape.length - 1 ? undefined : { axis };
      await assertMatches(x.argsort(options), tabulate('i32', plain.shape, source));
      await assertMatches(
        x.sort(options),
        tabulate(plain.dtype, plain.shape, (p) => at(plain, p.with(axis, source(p)))),
      );
      await assertMatches(x, plain);
    });
  });

  it('sorts a long vector with many ties', () =>
    withoutLeaks(device, async () => {
      const random = randomStream(5);
      const values = Float32Array.from({ length: 3000 }, () => Math.floor(random() * 200) - 100.5);
      const expected = Array.from(values.keys()).sort((a, b) => values[a] - values[b]);
      assert.deepEqual((await dense.from(values, { device }).argsort().read()).toArray(), expected);
    }));

  it('keeps the best stored entries, in any format and whatever the fill', () => {
    const cases = kinds(REAL).chain(([dtype, shape]) =>
      fc.tuple(
        sparsePlains(dtype, shape, { special: true, anyFill: true }),
        formats(shape.length),
        fc.nat(shape.length - 1),
        fc.nat(4),
        fc.boolean(),
      ),
    );
    return forAll(target, cases, async ([given, format, axis, k, largest]) => {
      const A = sparseOn(device, given, format);
      const plain = (await plainOf(A)) as PlainSparse;
      const [kept, best] = [A.keepTop(k, { axis, largest }), areBest(plain, axis, k, largest, plain.stored)];
      await assertMatches(kept, {
        ...plain,
        values: plain.values.map((value, place) => (best[place] ? value : plain.fill)),
      });
      assert.deepEqual(kept.format, A.format);
      if (format.levels.at(-1) !== 'dense') assert.deepEqual((await plainOf(kept)).stored, best);
    });
  });

  it('keeps a few or many of a long row, and costs only the entries of a huge shape', () =>
    withoutLeaks(device, async () => {
      const cols = Array.from({ length: 1500 }, (_, k) => 1e6 * k);
      const values = cols.map((_, k) => -1 - ((k * 7) % 1500));
      const A = sparse.fromTriplets({ rows: cols.map(() => 1e9), cols, values, shape: [2e9, 2e9] }, { device });
      for (const k of [3, 100]) {
        const expected = values.filter((value) => value >= -k);
        assert.deepEqual((await entriesOf(A.keepTop(k))).values, expected);
        assert.deepEqual((await entriesOf(A.T.keepTop(k, { axis: 0 }))).values, expected);
      }
      const column = sparse.eye(1, { device }).resize([2e9, 1]);
      const best = matmulTopK(A, sparse.concat([column, column], { axis: 1, format: 'dcsr' }), 1, { sparse: true });
      assert.deepEqual((await entriesOf(best)).coordinates, [[1e9, 0]]);
    }));

  it('ranks only the scores that a mask allows, in a matrix or in lists', () => {
    const cases = fc
      .tuple(fc.constantFrom(...dtypesOn(device, ['i32', 'f32', 'f64'])), shapes(3))
      .chain(([dtype, [m, depth, n]]) =>
        fc.record({
          plains: fc.tuple(
            sparsePlains(dtype, [m, depth]),
            sparsePlains(dtype, [depth, n]),
            sparsePlains('bool', [m, n]),
          ),
          forms: fc.array(fc.constantFrom(...(['csr', 'csc', 'dense'] as const)), { minLength: 3, maxLength: 3 }),
          masking: fc.constantFrom('complement', 'mask', 'none'),
          k: fc.nat(n),
          largest: fc.boolean(),
          budget: fc.constantFrom(8, 1000),
        }),
      );
    const check = async ({
      plains,
      forms,
      masking,
      k,
      largest,
      budget,
    }: typeof cases extends fc.Arbitrary<infer T> ? T : never) => {
      const [left, right, marks] = plains;
      const arrays = plains.map((plain, at) =>
        forms[at] === 'dense' ? denseOn(device, plain) : sparseOn(device, plain, forms[at]),
      );
      const [a, b, mask] = arrays.map((array) => new Opener('test').array(array));
      const [{ dtype }, { shape }] = [left, marks];
      const inner = Array.from({ length: right.shape[0] }, (_, index) => index);
      const scores = tabulate(dtype, shape, ([i, j]) =>
        inner.reduce((sum, l) => sum + +at(left, [i, l]) * +at(right, [l, j]), 0),
      );
      const allowed = marks.values.map((mark) => masking === 'none' || mark === (masking === 'mask'));
      const options = { largest, ...(masking !== 'none' && { mask, complement: masking === 'complement' }) };
      const run = (sparse: boolean): unknown =>
        call('test', [], takes(0), () => inBlocks(a, b, k, { ...options, sparse }, budget));

      const { indices, values } = run(false) as Record<string, AnyArray>;
      const choice = (p: number[]) => ranking(scores, p, 1, largest, allowed)[p[1]] ?? -1;
      const worst = dtype === 'i32' ? (largest ? -(2 ** 31) : 2 ** 31 - 1) : largest ? -Infinity : Infinity;
      await assertMatches(indices, tabulate('i32', [shape[0], k], choice));
      await assertMatches(
        values,
        tabulate(dtype, [shape[0], k], (p) => (choice(p) < 0 ? worst : at(scores, [p[0], choice(p)]))),
      );

      const isReached = ([i, j]: number[]) =>
        forms.slice(0, 2).includes('dense') ||
        inner.some((l) => left.stored[indexOf(left.shape, [i, l])] && right.stored[indexOf(right.shape, [l, j])]);
      const best = areBest(
        scores,
        1,
        k,
        largest,
        positions(shape).map((p, place) => allowed[place] && isReached(p)),
      );
      const matrix = run(true) as AnyArray;
      await assertMatches(matrix, {
        ...scores,
        values: scores.values.map((value, place) => (best[place] ? value : toScalar('test', 0, dtype))),
      });
      assert.deepEqual((await plainOf(matrix)).stored, best);
    };
    return forAll(target, cases, check, { runs: 100, compiledRuns: 12 });
  });

  it('searches many columns as it would rank the whole product, to the bit', () =>
    withoutLeaks(device, async () => {
      const cols = 5000;
      for (const dtype of dtypesOn(device, ['f32', 'f64'])) {
        const odd = sparse.fromTriplets(
          { rows: [1, 2, 2], cols: [cols - 1, 0, 1500], values: [NaN, -Infinity, 0], shape: [6, cols] },
          { device, dtype },
        );
        const random = (shape: [number, number], nnz: number) => sparse.random(shape, { nnz, seed: 1, device, dtype });
        const index = random([6, cols], 1500)
          .mapStored((value) => value.sub(0.9))
          .add(odd);
        const queries = random([9, 6], 14);
        for (const [B, largest] of [
          [index, true],
          [index.round().asFormat('csc'), false],
        ] as const) {
          const [found, expected] = [matmulTopK(queries, B, 12, { largest }), topK(queries.matmul(B), 12, { largest })];
          for (const part of ['indices', 'values'] as const)
            assert.deepEqual((await found[part].read()).toArray(), (await expected[part].read()).toArray());
        }
      }
    }));

  it('recommends nothing that was seen, even where every other score is negative', () =>
    withoutLeaks(device, async () => {
      const items = dense.arange(1, 101, { device }).neg().reshape([1, 100]);
      const seen = sparse.fromTriplets({ rows: [0, 0], cols: [0, 2], values: 1, shape: [1, 100] }, { device });
      for (const k of [2, 80]) {
        const { indices } = matmulTopK(dense.ones([1, 1], { device }), items, k, { mask: seen, complement: true });
        assert.deepEqual((await indices.read()).toArray(), [[1, ...Array.from({ length: k - 1 }, (_, at) => at + 3)]]);
      }
      assert.throws(() => matmulTopK(items.T, items, 1, { complement: true }), /needs one/);
    }));
});

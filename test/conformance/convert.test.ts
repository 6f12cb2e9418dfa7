import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { Opener } from '../../src/api/call.js';
import { entriesIn } from '../../src/arrays/convert.js';
import { CSR } from '../../src/arrays/format.js';
import { toScalar } from '../../src/core/scalar.js';
import { dense, sparse } from '../../src/index.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { indexOf, permute, positions } from '../reference/plain.js';
import { assertMatches, denseOn, entriesOf, plainOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, orders, randomStream, shapes, sparsePlains } from '../support/generate.js';

describeDevices('conversion', (target) => {
  const { device } = target;
  const cases = fc
    .tuple(
      fc.constantFrom(...dtypesOn(device)),
      fc.integer({ min: 0, max: 6 }).chain((rank) => shapes(rank, rank > 3 ? 2 : 5)),
    )
    .chain(([dtype, shape]) =>
      fc.tuple(
        sparsePlains(dtype, shape, { special: true, anyFill: true }),
        formats(shape.length),
        formats(shape.length),
        orders(shape.length),
      ),
    );

  it('keeps every element between any two formats, and to and from dense', () =>
    forAll(target, cases, async ([plain, from, to, axes]) => {
      const source = sparseOn(device, plain, from).transpose(axes);
      const expected = permute(plain, axes);
      await assertMatches(source.asFormat(to), expected);
      await assertMatches(source.toDense(), expected);
      await assertMatches(sparse.fromDense(denseOn(device, plain, axes), { format: to, fill: plain.fill }), plain);
    }));

  it('prunes exactly the entries that equal the fill', () =>
    forAll(target, cases, async ([plain, format]) => {
      const pruned = sparseOn(device, plain, format).prune();
      await assertMatches(pruned, plain);
      if ((format.levels.at(-1) ?? 'dense') === 'dense') return;
      const differs = plain.values.map(
        (value) =>
          JSON.stringify(value, (_, x) => (typeof x === 'number' ? `${x}` : x)) !==
          JSON.stringify(plain.fill, (_, x) => (typeof x === 'number' ? `${x}` : x)),
      );
      assert.deepEqual((await plainOf(pruned)).stored, differs);
    }));

  it('builds any format from shuffled coordinates, where the last duplicate wins', () =>
    forAll(target, fc.tuple(cases, fc.nat()), async ([[plain, format], seed]) => {
      const { dtype, shape, fill } = plain;
      const random = randomStream(seed);
      const shuffled = () =>
        positions(shape)
          .filter((_, k) => plain.stored[k])
          .sort(() => random() - 0.5);
      const [stale, fresh] = [shuffled(), shuffled()];
      const coords = shape.map((_, axis) => [...stale, ...fresh].map((at) => at[axis]));
      const values = [
        ...stale.map(() => toScalar('test', 1, dtype)),
        ...fresh.map((at) => plain.values[indexOf(shape, at)]),
      ];
      await assertMatches(
        sparse.fromCoords({ coords, values, shape }, { device, dtype, format, fill, duplicates: 'last' }),
        plain,
      );
    }));

  it('sums duplicates in the order given, over several tiles', () =>
    withoutLeaks(device, async () => {
      const [random, count, shape] = [randomStream(5), 3500, [300, 9]];
      const [rows, cols] = shape.map((size) => Int32Array.from({ length: count }, () => random() * size));
      const values = Float32Array.from({ length: count }, () => (random() - 0.5) * 2 ** (20 * random()));
      const sums = Array<number>(shape[0] * shape[1]).fill(0);
      values.forEach(
        (value, k) => (sums[rows[k] * shape[1] + cols[k]] = Math.fround(sums[rows[k] * shape[1] + cols[k]] + value)),
      );
      const A = sparse.fromTriplets({ rows, cols, values, shape }, { device });
      await assertMatches(A, { dtype: 'f32', shape, values: sums });
      await assertMatches(A.asFormat('csc'), { dtype: 'f32', shape, values: sums });
    }));

  it('sorts and sums in a shape whose flat index fits no number', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      const coords = [
        [N - 1, 3, N - 1, N - 1],
        [5, 0, 5, 5],
        [1, 2, 0, 1],
      ];
      const T = sparse.fromCoords({ coords, values: [1, 2, 4, 8], shape: [N, N, N] }, { device });
      const back = (await T.read()).toCoords();
      assert.deepEqual(
        back.coords.map((list) => [...list]),
        [
          [3, N - 1, N - 1],
          [0, 5, 5],
          [2, 0, 1],
        ],
      );
      assert.deepEqual([...back.values], [2, 4, 9]);
      assert.equal(
        sparse.fromTriplets({ rows: [N - 1], cols: [0], values: [1], shape: [N, N] }, { device }).format,
        'dcsr',
      );
    }));

  it('builds from triplets on the device, and leaves them as they were', () =>
    withoutLeaks(device, async () => {
      const [rows, values] = [dense.from([1, 0, 1], { device }), dense.from([1, 2, 4], { device })];
      const A = sparse.fromTriplets({ rows, cols: [2, 1, 2], values, shape: [2, 3] });
      assert.deepEqual((await plainOf(A)).values, [0, 2, 0, 0, 0, 5]);
      const inOrder = sparse.fromCoords({ coords: [values], values, shape: [5] });
      assert.deepEqual(
        [(await plainOf(rows)).values, (await plainOf(values)).values],
        [
          [1, 0, 1],
          [1, 2, 4],
        ],
      );
      values.copyFrom(0);
      assert.deepEqual((await plainOf(inOrder)).values, [0, 1, 2, 0, 4]);
    }));

  it('refuses a bad index or a duplicate that only the device can see, and carries on', () =>
    withoutLeaks(device, async () => {
      const x = dense.from([1, 2, 3], { device });
      const on = (list: number[]) => dense.from(list, { device });
      const attempts: [() => unknown, RegExp][] = [
        [() => sparse.fromCoords({ coords: [on([0, -1, 2])], values: x, shape: [3] }), /coords\[0\]\[1\] is -1/],
        [
          () => sparse.fromCoords({ coords: [[2, 1, 2]], values: x, shape: [3] }, { duplicates: 'error' }),
          /\(2\) is given more/,
        ],
        [() => x.take(on([0, 0.5])), /indices\[1\] is 0.5/],
        [() => x.take(on([NaN])), /indices\[0\] is NaN/],
        [() => x.take(on([-4])), /indices\[0\] is -4/],
        [() => x.put(on([0, 3]), 9), /indices\[1\] is 3/],
      ];
      for (const [attempt, message] of attempts) {
        await assert.rejects(async () => (attempt(), device.sync()), { name: 'IndexError', message });
      }
      assert.deepEqual((await plainOf(x)).values, [1, 2, 3]);
    }));

  it('puts unsorted and repeated compressed indices in order', () =>
    withoutLeaks(device, async () => {
      const data = { indptr: [0, 3, 3, 4], indices: [2, 0, 2, 1], values: [1, 2, 4, 8], shape: [3, 3] };
      const byRows = await entriesOf(sparse.fromCsr(data, { device }));
      assert.deepEqual(
        [byRows.coordinates, byRows.values],
        [
          [
            [0, 0],
            [0, 2],
            [2, 1],
          ],
          [2, 5, 8],
        ],
      );
      const { indptr, indices, values } = (await sparse.fromCsc(data, { device }).read()).toCsr();
      assert.deepEqual(
        [[...indptr], [...indices], [...values]],
        [
          [0, 1, 2, 3],
          [0, 2, 0],
          [2, 8, 5],
        ],
      );
    }));

  it('converts a shared pattern once, and gives each array its own values', () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromDense(
        [
          [1, 2, 0],
          [3, 0, 4],
        ],
        { device },
      );
      const arrays = [A.T, A.withValues([5, 6, 7, 8]).T, A.withValues(dense.from([9, 10, 11, 12], { device })).T, A.T];
      const records = arrays.map((array) => new Opener('test').sparse(array));
      const found = await fetchFrom('test', device, function* (job) {
        const all = [];
        for (const record of records) {
          const entries = yield* entriesIn(job, record, CSR);
          all.push({ entries, values: [...(yield* job.read(entries.values))] });
        }
        return all;
      });
      assert.deepEqual(
        found.map(({ values }) => values),
        [
          [1, 3, 2, 4],
          [5, 7, 6, 8],
          [9, 11, 10, 12],
          [1, 3, 2, 4],
        ],
      );
      assert.equal(new Set(found.map(({ entries }) => entries.pattern)).size, 1);
      assert.equal(found[3].entries, found[0].entries);
    }));
});

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import { Worker } from 'node:worker_threads';
import { type Complex, dense, fromShared, nonzero, sparse, topK } from '../../src/index.js';
import { HashedArray } from '../../src/ops/structure/builder.js';
import { randomStream } from '../support/generate.js';

const A = sparse.fromDense([
  [1, 0, 2],
  [0, 0, 3],
]);

it('a complex fill that has been read is a copy, which may be changed', () => {
  const Z = A.astype('c128').add(1);
  for (const value of [Z.fill, Z.get(0, 1), Z.slice(1, 0).item(), Z.toArray<Complex[][]>()[1][0]])
    Object.assign(value, { re: 9 });
  for (const array of [Z, A.astype('c128').add(1)]) assert.deepEqual(array.get(0, 1), { re: 1, im: 0 });
});

it('an infinite part of a complex fill leaves the other part of a sum alone', () =>
  assert.deepEqual(A.add({ re: Infinity, im: 2 }).sum().item(), { re: Infinity, im: 12 }));

it('the sign of a complex number is right at both ends of the range', () => {
  const ends = [1.7e308, 5e-324].map((part) => ({ re: part, im: part }));
  const parts = dense
    .from([...ends, { re: Infinity, im: 1 }])
    .sign()
    .toTypedArray();
  [...Array(4).fill(Math.SQRT1_2), 1, 0].forEach((part, k) => assert.ok(Math.abs(parts[k] - part) < 1e-15));
});

describe('the builder', () => {
  it('agrees with a Map over thousands of writes in any order', () => {
    const [random, builder, expected] = [randomStream(1), sparse.builder([1e9, 40, 40]), new Map<string, number>()];
    for (let k = 0; k < 5000; k++) {
      const at = [Math.floor(random() * 3) * 499999999, Math.floor(random() * 40), Math.floor(random() * 40)];
      if (k % 3 === 0) builder.set(at, k);
      else builder.add(at, k);
      expected.set(`${at}`, k + (k % 3 === 0 ? 0 : (expected.get(`${at}`) ?? 0)));
    }
    const { coords, values } = builder.build().toCoords();
    assert.equal(builder.nnz, expected.size);
    assert.deepEqual(new Map(Array.from(values, (value, k) => [`${coords.map((list) => list[k])}`, value])), expected);
  });

  it('grows to hold its writes, and can be written after it is built', () => {
    const builder = sparse.builder().add([0, 2], 1);
    const first = builder.build();
    builder.add([1, 0], 5).add([0, 2], 1);
    assert.deepEqual(
      [first.toArray(), builder.build().toArray()],
      [
        [[0, 0, 1]],
        [
          [0, 0, 2],
          [5, 0, 0],
        ],
      ],
    );
    assert.deepEqual([builder.get([0, 2]), builder.get([7, 0]), builder.get([1, 2])], [2, 0, 0]);
  });

  it('adds to the fill, in each kind of dtype', () => {
    const twice = (dtype: 'bool' | 'f16' | 'c64', fill: number) =>
      sparse.builder([2], { dtype, fill }).add([1], 1).add([1], 1).build().toArray();
    assert.deepEqual(twice('bool', 0), [false, true]);
    assert.deepEqual(twice('f16', 2048), [2048, 2050]);
    assert.deepEqual(twice('c64', 1), [
      { re: 1, im: 0 },
      { re: 3, im: 0 },
    ]);
  });

  it('keeps its own format where a build leaves that undefined', () =>
    assert.equal(sparse.builder([2, 2], { format: 'coo' }).build({ format: undefined }).format, 'coo'));

  it('takes no new position once it is full, and can still change those that it has', () => {
    const full = new HashedArray('builder', [3], undefined, 2);
    for (const at of [2, 0, 2]) full.write('add', [at], 1, true);
    assert.throws(() => full.write('add', [1], 1, true), { name: 'LimitError' });
    assert.deepEqual(
      [0, 1, 2].map((at) => full.get([at])),
      [1, 0, 2],
    );
  });

  it('is unchanged by a write that it refuses', () => {
    const builder = sparse.builder(undefined, { dtype: 'i32' }).set([0, 0], 1);
    for (const at of [[0], [-1, 0], [0.5, 0], [2 ** 31, 0]])
      assert.throws(() => builder.add(at, 1), { name: 'IndexError' });
    assert.throws(() => builder.add([5, 5], 0.5), { name: 'DTypeError' });
    assert.deepEqual(builder.build().toArray(), [[1]]);
  });
});

describe('sharing', () => {
  it('passes arrays to a worker and back', async () => {
    const source = `const { parentPort, workerData } = require('node:worker_threads');
      import(workerData.url).then(({ fromShared }) => parentPort.postMessage(fromShared(workerData.handle).triu(1).T.share()));`;
    const workerData = { url: new URL('../../src/index.js', import.meta.url).href, handle: A.share() };
    const [handle] = await once(new Worker(source, { eval: true, workerData }), 'message');
    assert.deepEqual(fromShared(handle).toArray(), [
      [0, 0],
      [0, 0],
      [2, 3],
    ]);
  });

  it('refuses a damaged handle, and is not affected by later damage', () => {
    const handle = A.share();
    const copy = fromShared(handle);
    (handle as unknown as { levels: { idx: Int32Array }[] }).levels[1].idx[0] = 99;
    assert.throws(() => fromShared(handle), { name: 'IndexError' });
    assert.throws(() => fromShared({ kind: 'dense' }), { name: 'ArgumentError' });
    assert.deepEqual(copy.toArray(), A.toArray());
  });
});

describe('long typed arrays', () => {
  const count = 70000;
  const falling = () => Int32Array.from({ length: count }, (_, k) => count - 1 - k);

  it('are left as they were, and can be changed afterwards', () => {
    for (const rows of [falling(), falling().reverse()]) {
      const [before, values] = [rows.slice(), Float64Array.from(rows)];
      const diagonal = sparse.fromTriplets({ rows, cols: rows, values, shape: [count, count] });
      assert.deepEqual([rows, values], [before, Float64Array.from(before)]);
      rows.fill(0);
      values.fill(0);
      const { coords, values: stored } = diagonal.toCoords();
      assert.deepEqual([...coords, stored], [before.sort(), before, Float64Array.from(before)]);
    }
  });

  it('are checked to their last item', () => {
    const data = { coords: [falling().map((index) => index - 1)], values: new Float64Array(count), shape: [count] };
    assert.throws(() => sparse.fromCoords(data), { name: 'IndexError', message: /\[69999\] is -1/ });
    assert.throws(() => sparse.fromCoords({ ...data, values: new Float64Array(count + 1) }), { name: 'ShapeError' });
  });
});

describe('sparse.diags', () => {
  it('keeps the precision of its vectors beside a plain number', () => {
    assert.equal(sparse.diags([Float32Array.of(1, 2), -1], [0, 1]).dtype, 'f32');
    assert.equal(sparse.diags([Int32Array.of(1, 2), 0.5], [0, 1]).dtype, 'f64');
  });
});

describe('sparse.random', () => {
  it('stores every position equally often, above and below half density', () => {
    for (const nnz of [4, 9]) {
      const [hits, trials] = [Array<number>(12).fill(0), 400];
      for (let seed = 0; seed < trials; seed++) {
        const [rows, cols] = sparse.random([3, 4], { nnz, seed }).toCoords().coords;
        rows.forEach((row, k) => hits[4 * row + cols[k]]++);
      }
      const chance = nnz / 12;
      const deviation = Math.sqrt(trials * chance * (1 - chance));
      assert.ok(
        hits.every((count) => Math.abs(count - trials * chance) < 4 * deviation),
        `${hits}`,
      );
    }
  });
});

describe('looking at levels', () => {
  it('gives each level with its axis', () => {
    assert.deepEqual(A.T.levels, [
      { kind: 'dense', size: 2, axis: 1 },
      { kind: 'compressed', size: 3, axis: 0, ptr: Int32Array.of(0, 2, 3), idx: Int32Array.of(0, 2, 2) },
    ]);
  });

  it('draws the tree, with a run of singletons as one node', () => {
    assert.equal(
      A.tree(),
      ['[2, 3] f64 csr, fill 0', '├─ 0', '│  ├─ 0: 1', '│  └─ 2: 2', '└─ 1', '   └─ 2: 3'].join('\n'),
    );
    assert.equal(sparse.eye(10, { format: 'coo' }).tree().split('\n').slice(-2).join('\n'), '├─ 7, 7: 1\n└─ … 2 more');
  });
});

describe('bad input to structure operations', () => {
  const triplets = { rows: [0], cols: [0], values: [1], shape: [2, 2] };
  const compressed = { indptr: [0, 1, 1], indices: [0], values: [1], shape: [2, 2] };
  const filled = sparse.fromDense([[1, 2, 1]], { fill: 1 });
  const huge = sparse.random([1e9, 1e9], { nnz: 1 });
  const REFUSED: [string, RegExp, () => unknown][] = [
    ['IndexError', /cols\[0\] is 2/, () => sparse.fromTriplets({ ...triplets, cols: [2] })],
    ['ShapeError', /rows has 2 items and cols has 1/, () => sparse.fromTriplets({ ...triplets, rows: [0, 1] })],
    ['ShapeError', /expected 1 values/, () => sparse.fromTriplets({ ...triplets, values: [] })],
    ['ArgumentError', /rows, cols, values, shape/, () => sparse.fromTriplets(null as never)],
    ['IndexError', /must not fall/, () => sparse.fromCsr({ ...compressed, indptr: [0, 2, 1] })],
    ['IndexError', /from 0 to 1/, () => sparse.fromCsr({ ...compressed, indptr: [1, 1, 2] })],
    ['ArgumentError', /fill of 0/, () => filled.toCsr()],
    ['ArgumentError', /fill of 0/, () => filled.triu()],
    ['ArgumentError', /fill of 0/, () => nonzero(filled)],
    ['ArgumentError', /fill of 0/, () => sparse.kron(A, filled)],
    [
      'ArgumentError',
      /fill of 0/,
      () =>
        sparse.block([
          [filled, null],
          [null, filled],
        ]),
    ],
    ['ArgumentError', /different fills, 0 and 1/, () => sparse.concat([A, filled])],
    ['ShapeError', /expected 3 values/, () => A.withValues([1, 2])],
    ['ShapeError', /has 6 elements/, () => A.reshape([4, -1])],
    ['ArgumentError', /step that is not 0/, () => A.slice([0, 1, 0])],
    ['IndexError', /not an index into axis 1/, () => A.slice(null, 3)],
    ['IndexError', /indices\[1\] is 2/, () => A.take([0, 2], { axis: 0 })],
    ['ShapeError', /axis's 3 positions/, () => A.compress([true, false], { axis: 1 })],
    ['ArgumentError', /from 0 to 3, not 4/, () => topK(A, 4)],
    ['ShapeError', /may differ only on axis 0/, () => sparse.concat([A, A.T])],
    ['ArgumentError', /is empty/, () => sparse.stack([])],
    ['ShapeError', /row 0 have 2 and 3 rows/, () => sparse.block([[A, A.T]])],
    ['ShapeError', /column 1 are all null/, () => sparse.block([[A, null]])],
    ['ShapeError', /has 2 elements, and 3 are given/, () => sparse.diags([[1, 2, 3]], [1], [3, 3])],
    ['ArgumentError', /offset of its own/, () => sparse.diags([1, 2], [0, 0], [3, 3])],
    ['ArgumentError', /either density or nnz/, () => sparse.random([2], {})],
    ['ArgumentError', /from 0 to 2, not 3/, () => sparse.random([2], { nnz: 3 })],
    [
      'ShapeError',
      /expected 1 values/,
      () => sparse.assembler({ rows: [0], cols: [0], shape: [1, 1] }).assemble([1, 2]),
    ],
    ['ArgumentError', /no field "values"/, () => sparse.assembler(triplets)],
    ['ArgumentError', /no field "dtype"/, () => sparse.fromTriplets({ ...triplets, dtype: 'f32' } as never)],
    ['DTypeError', /i32 cannot hold values of f64/, () => dense.zeros([1], { dtype: 'i32' }).copyFrom(dense.ones([1]))],
    ['ShapeError', /do not fit/, () => dense.zeros([3]).copyFrom(A)],
    ['LimitError', /toDense/, () => huge.toDense()],
    ['LimitError', /too large/, () => huge.reshape([-1])],
    ['LimitError', /too large/, () => sparse.kron(huge, A)],
    ['LimitError', /dense level/, () => huge.asFormat(['dense', 'dense'])],
    ['LimitError', /entries/, () => sparse.random([1e9, 1e9], { density: 0.001 })],
  ];
  for (const [name, message, attempt] of REFUSED) {
    it(`${String(attempt).slice(6).replace(/\s+/g, ' ')} throws ${name}`, () =>
      assert.throws(attempt, { name, message }));
  }
});

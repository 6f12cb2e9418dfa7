import assert from 'node:assert/strict';
import { it } from 'node:test';
import { sequence } from '../../src/core/shape.js';
import { iota } from '../../src/kernels/primitives/move.js';
import { isSorted } from '../../src/kernels/primitives/runs.js';
import { parentsOf, pointersOf } from '../../src/kernels/primitives/search.js';
import { positionsOf, ranksOf, selectNonzero } from '../../src/kernels/primitives/select.js';
import { sort } from '../../src/kernels/primitives/sort.js';
import { sparse } from '../../src/index.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, randomStream } from '../support/generate.js';

describeDevices('primitives', ({ device, name }) => {
  // WebGPU is often software too.
  const simulated = ['simulator', 'portable', 'webgpu'].includes(name);
  /** Past a GPU's tile, or else past several of a CPU's buckets. */
  const long = name === 'portable' ? 1100 : simulated ? 6200 : 70000;

  async function assertSorts(
    sizes: number[],
    length: number,
    draw: (size: number, word: number) => number,
    overwrite = false,
  ) {
    const lists = sizes.map((size, word) => Int32Array.from({ length }, () => draw(size, word)));
    const order = sequence(length).sort((a, b) => {
      const differing = lists.find((list) => list[a] !== list[b]);
      return differing ? (differing[a] >>> 0) - (differing[b] >>> 0) : 0;
    });
    const found = await fetchFrom('test', device, function* (job) {
      const keys = lists.map((list, k) => ({ words: job.upload('i32', list), size: sizes[k] }));
      const sorted = sort(job, keys, [iota(job, length)], { overwrite });
      const results = [];
      for (const list of [...sorted.keys, ...sorted.payload]) results.push(yield* job.read(list));
      return results;
    });
    assert.deepEqual(found, [...lists.map((list) => Int32Array.from(order, (k) => list[k])), Int32Array.from(order)]);
  }

  it('sort stably by keys of any width and number', async () => {
    const random = randomStream(1);
    const uniform = (size: number) => random() * size;
    for (const length of [0, 1, 2, 128, 129]) await assertSorts([3, 2 ** 32], length, uniform);
    await assertSorts([2, 1, 3, 2, 2, 3, 2, 2, 2], simulated ? 130 : 20000, uniform);
    await assertSorts([name === 'simulator' ? 100 : 1000], long, uniform, true);
    if (!simulated) await assertSorts([1, 5000, 2 ** 32], long, uniform, true);
  });

  it('sort keys whose leading bits are nearly all the same', async () => {
    const random = randomStream(2);
    const sizes = simulated ? [128] : [2 ** 20, 9];
    await assertSorts(sizes, long, (size, word) => (word === 0 && random() < 0.99 ? 7 : random() * size));
  });

  it('carry values of every dtype through a sort', async () => {
    const random = randomStream(3);
    const length = simulated ? 150 : 20000;
    const words = Int32Array.from({ length }, () => random() * 100);
    const order = sequence(length).sort((a, b) => words[a] - words[b]);
    for (const dtype of dtypesOn(device, ['bool', 'f16', 'f64', 'c64', 'c128'])) {
      const { before, after } = await fetchFrom('test', device, function* (job) {
        const values = job.alloc(dtype, length);
        const data = yield* job.read(job.zeros(dtype, length));
        job.write(
          values,
          data.map(() => (dtype === 'bool' ? 2 : 30000) * random()),
        );
        const [moved] = sort(job, [{ words: job.upload('i32', words), size: 100 }], [values]).payload;
        return { before: yield* job.read(values), after: yield* job.read(moved) };
      });
      const parts = before.length / length;
      assert.deepEqual(
        [...after],
        order.flatMap((k) => [...before.subarray(k * parts, (k + 1) * parts)]),
      );
    }
  });

  it('notice one descent late in a long list', { skip: simulated && 'too long to simulate' }, async () => {
    const list = Int32Array.from({ length: 300000 }, (_, k) => k >> 1);
    const check = () => fetchFrom('test', device, (job) => isSorted(job, [job.upload('i32', list)], list.length));
    assert.equal(await check(), true);
    list[list.length - 1] = 0;
    assert.equal(await check(), false);
  });

  it('go between pointers and parents, past empty and huge segments', async () => {
    const lengths = [0, 0, 5000, ...Array(4200).fill(0), 1, 2, ...Array(300).fill(3), 0];
    const parents = Int32Array.from(lengths.flatMap((length, parent) => Array(length).fill(parent)));
    let sum = 0;
    const ptr = Int32Array.from([0, ...lengths], (length) => (sum += length));
    const found = await fetchFrom('test', device, function* (job) {
      const expanded = parentsOf(job, job.upload('i32', ptr), parents.length);
      return [yield* job.read(expanded), yield* job.read(pointersOf(job, job.upload('i32', parents), lengths.length))];
    });
    assert.deepEqual(found, [parents, ptr]);
  });

  it('select and rank at the edges of words and tiles', async () => {
    const random = randomStream(4);
    for (const length of [0, 31, 32, 1024, 2049]) {
      const flags = Int32Array.from({ length }, () => random() * 2);
      const kept = sequence(length).filter((k) => flags[k]);
      const found = await fetchFrom('test', device, function* (job) {
        const selection = yield* selectNonzero(job, job.upload('i32', flags));
        const total = ranksOf(job, selection, iota(job, 1, length));
        return [[...(yield* job.read(positionsOf(job, selection)))], yield* job.readInt(total, 0)];
      });
      assert.deepEqual(found, [kept, kept.length]);
    }
  });

  it('transpose a symmetric pattern, and one that lacks a single entry of being so', () =>
    withoutLeaks(device, async () => {
      const [random, size] = [randomStream(6), simulated ? 1300 : 9000];
      const upper = Array.from({ length: 4 * size }, (_, k) => {
        const row = k % 11 === 0 ? 3 : k >> 2;
        return [row, Math.min((k >> 2) + Math.floor(random() * 30), size - 1)];
      }).filter((pair) => pair.every((at) => at % 50 !== 7));
      const keys = [...new Set(upper.flatMap(([i, j]) => [i * size + j, j * size + i]))].sort((a, b) => a - b);
      const mirror = (key: number) => (key % size) * size + Math.floor(key / size);
      // Samples are spread from the first entry on, and never come so near the last.
      const lone = keys.findLast((key) => key < mirror(key))!;
      for (const values of [keys, ...[lone, mirror(lone)].map((gone) => keys.filter((key) => key !== gone))]) {
        const [rows, cols] = [values.map((key) => Math.floor(key / size)), values.map((key) => key % size)];
        const A = sparse.fromTriplets({ rows, cols, values, shape: [size, size] }, { dtype: 'i32' }).to(device);
        const found = (await A.T.asFormat('csr').read()).toCoords();
        const places = Int32Array.from(values, mirror).sort();
        assert.deepEqual(found.coords, [places.map((key) => key / size), places.map((key) => key % size)]);
        assert.deepEqual(found.values, places.map(mirror));
      }
    }));

  it('transpose banded, scattered, very wide and skewed matrices of several tiles', () =>
    withoutLeaks(device, async () => {
      const [random, count] = [randomStream(5), simulated ? 1500 : 60000];
      const width = simulated ? 6010 : 1e6;
      const kinds = [
        (row: number) => row + random() * 9,
        () => random() * 6010,
        () => random() * width,
        () => (random() < 0.6 ? 0 : random() * 6010),
      ];
      for (const columnOf of kinds) {
        const rows = Int32Array.from({ length: count }, () => 2 * Math.floor(random() * 3000)).sort();
        const [cols, values] = [rows.map(columnOf), rows.map((_, k) => k)];
        const sums = new Map<number, number>();
        rows.forEach((row, k) => sums.set(cols[k] * 6000 + row, (sums.get(cols[k] * 6000 + row) ?? 0) + k));
        const places = Float64Array.from(sums.keys()).sort();
        const turned = sparse.fromTriplets({ rows, cols, values, shape: [6000, width] }, { device }).T.asFormat('csr');
        const found = (await turned.read()).toCoords();
        assert.deepEqual(found.coords, [
          Int32Array.from(places, (at) => at / 6000),
          Int32Array.from(places, (at) => at % 6000),
        ]);
        assert.deepEqual(
          found.values,
          Int32Array.from(places, (at) => sums.get(at)!),
        );
      }
    }));
});

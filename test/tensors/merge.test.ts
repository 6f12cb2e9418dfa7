import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import { Worker } from 'node:worker_threads';
import { bytesIn } from '../../src/bench/buffers.js';
import { cpu, dense, fromShared, merge, sparse, type SparseArray } from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { simulator } from '../../src/testing.js';
import { hostOf } from '../support/arrays.js';
import { matrixMarket, workspace } from '../support/cli.js';

const A = sparse.fromDense([
  [1, 0, 2],
  [0, 0, -3],
]);
const times = <T>(count: number, make: (k: number) => T) => Array.from({ length: count }, (_, k) => make(k));

describe('merge', () => {
  it('refuses bad input by name', () => {
    const refuses = (run: () => unknown, name: string, message: RegExp) => assert.throws(run, { name, message });
    refuses(() => merge([]), 'ArgumentError', /list is empty/);
    refuses(() => merge([A, A, A.T]), 'ShapeError', /array 2 has shape \[3, 2\], and array 0 has \[2, 3\]/);
    refuses(() => merge([A, dense.zeros([2, 3]) as never]), 'ArgumentError', /array 1 must be sparse/);
    refuses(() => merge(A as never), 'ArgumentError', /expected a list/);
    refuses(() => merge([A], { op: 'mul' as never }), 'ArgumentError', /op must be one of/);
    refuses(() => merge([A], { algorithm: 'heap' as never }), 'ArgumentError', /algorithm must be one of/);
    refuses(() => merge([A, A.to(simulator())]), 'DeviceError', /cpu.*simulator/);
  });

  it('takes arrays of no axes', () => {
    const scalar = (value: number) => sparse.fromDense([value]).reshape([]);
    assert.equal(merge([scalar(2), scalar(0), scalar(5)]).item(), 7);
  });

  it('sums f16 in f32, however many inputs there are', () => {
    const half = (value: number) => sparse.fromDense([value], { dtype: 'f16' });
    // In f16, 2048 + 1 is 2048.
    const arrays = [half(2048), ...times(600, () => half(1))];
    for (const algorithm of ['levels', 'sort', 'serial'] as const)
      assert.deepEqual(merge(arrays, { algorithm }).toArray(), [2648]);
  });

  it('gives the same bits at every thread count', async () => {
    const arrays = times(6, (seed) => sparse.random([300, 400], { nnz: 20_000, seed }));
    const expected = await hostOf(arrays.reduce((sum, array) => sum.add(array)));
    for (const threads of [1, 2, 5, 16]) {
      const moved = arrays.map((array) => array.to(cpu({ threads, tier: 'wasm' })));
      assert.deepEqual(await hostOf(merge(moved)), expected);
    }
  });

  for (const format of ['csr', 'dcsr', 'coo'] as const) {
    it(`peaks at twice its inputs and output, in ${format}, whether patterns are alike or apart`, () => {
      for (const seeds of [
        [1, 1, 1, 1],
        [1, 2, 3, 4],
      ]) {
        const device = simulator() as Backend;
        const arrays = seeds.map((seed) => sparse.random([200, 5000], { nnz: 2000, seed, format }).to(device));
        const before = device.memory().used;
        device.pool.resetPeak();
        const merged = merge(arrays);
        const [peak, operands] = [bytesIn(...arrays) + device.memory().peak - before, bytesIn(...arrays, merged)];
        assert.ok(peak <= 2 * operands, `${peak} bytes at the peak, for ${operands}`);
      }
    });
  }

  it('joins what workers have accumulated in builders of their own', async () => {
    const source = `const { parentPort, workerData: { url, worker } } = require('node:worker_threads');
      import(url).then(({ sparse }) => {
        const counts = sparse.builder([3, 4, 5]);
        for (let n = worker; n < 600; n += 3) counts.add([n % 2, n % 4, n % 5], n);
        parentPort.postMessage(counts.build().share());
      });`;
    const url = new URL('../../src/index.js', import.meta.url).href;
    const replies = times(3, (worker) =>
      once(new Worker(source, { eval: true, workerData: { url, worker } }), 'message'),
    );
    const parts = (await Promise.all(replies)).map(([handle]) => fromShared(handle) as SparseArray);
    const expected = times(3, () => times(4, () => times(5, () => 0)));
    for (let n = 0; n < 600; n++) expected[n % 2][n % 4][n % 5] += n;
    assert.deepEqual(merge(parts).toArray(), expected);
  });
});

describe('lacuna merge', () => {
  const { lacuna, path } = workspace({
    'a.mtx': matrixMarket([
      [1, 0],
      [0, -4],
    ]),
    'b.mtx': matrixMarket([
      [2, 5],
      [0, 0],
    ]),
    'a.tns': '1 1 1 2\n2 2 3 1\n',
    'b.tns': '1 1 1 5\n',
    'ab.csv': 'from,to,weight\nann,bob,2\n',
    'cd.csv': 'from,to,weight\ncy,di,3\n',
  });
  const written = async (command: string, file: string) => {
    assert.equal(lacuna(`${command} -o ${file}`).status, 0);
    return (await readSparse(path(file))).toArray();
  };

  it('writes the sum or the maximum of its files', async () => {
    assert.deepEqual(await written('merge a.mtx b.mtx a.mtx', 'sum.mtx'), [
      [4, 5],
      [0, -8],
    ]);
    assert.deepEqual(await written('merge a.mtx b.mtx --op max', 'max.mtx'), [
      [2, 5],
      [0, 0],
    ]);
    assert.deepEqual(await written('merge a.tns b.tns --shape 2,2,3', 'sum.tns'), [
      [
        [7, 0, 0],
        [0, 0, 0],
      ],
      [
        [0, 0, 0],
        [0, 0, 1],
      ],
    ]);
  });

  it('names the file whose shape or labels differ', () => {
    const [shapes, labels] = ['a.tns b.tns', 'ab.csv cd.csv'].map((files) => lacuna(`merge ${files} -o out.tns`));
    assert.deepEqual([shapes.status, labels.status], [1, 1]);
    assert.match(shapes.stderr, /b\.tns has shape \[1, 1, 1\].*--shape/);
    assert.match(labels.stderr, /cd\.csv labels its rows or columns differently/);
  });
});

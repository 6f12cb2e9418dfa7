// Buffers whose byte offsets pass 2³¹ and 2³². A device needs about 20 GB.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AnyArray, axpy, dense, type DenseArray, map, sparse, type SparseArray } from '../../src/index.js';
import { describeDevices } from '../support/devices.js';

/** Element k of each array is 1 + k mod PERIOD. That is odd, so an offset that wraps lands on another value. */
const PERIOD = 1009;
const valueAt = (k: number) => 1 + (k % PERIOD);
const WIDTH = 64;

function sumOfFirst(count: number) {
  const [periods, rest] = [Math.floor(count / PERIOD), count % PERIOD];
  return (periods * PERIOD * (PERIOD + 1) + rest * (rest + 1)) / 2;
}

async function valuesOf(array: AnyArray) {
  using onHost = await (array as DenseArray).read();
  return onHost.toTypedArray();
}

async function assertEach(array: AnyArray, expected: (k: number) => number) {
  const values = await valuesOf(array);
  assert.ok(values.length > 0);
  for (let k = 0; k < values.length; k++) {
    if (values[k] !== expected(k)) assert.fail(`element ${k} is ${values[k]}, not ${expected(k)}`);
  }
}

describeDevices('large buffers', ({ name, device }) => {
  // WebGPU binds 2 GiB at most, and the simulator shadows every element.
  if (!['js', 'wasm', 'native', 'background', 'cuda'].includes(name)) return;

  // 4 GiB passes both marks. WebAssembly's heap holds less, and what does not fit it runs as JavaScript.
  const gibibytes = name === 'wasm' ? 2 : 4;
  const rows = (gibibytes * 2 ** 30) / 8 / WIDTH + 1001;
  const length = rows * WIDTH;
  /** The ends, and the places on either side of each power of two. */
  const probes = [0, length - 1, ...[27, 28, 29].flatMap((bit) => [2 ** bit - 1, 2 ** bit])].filter((k) => k < length);

  const test = (behaviour: string, check: () => Promise<void>) =>
    it(behaviour, async () => {
      // The reporter prints only when the event loop turns.
      await sleep(10);
      const close = device.scopes.begin();
      await check().finally(close);
      await device.sync();
      device.trim();
    });

  const vector = () =>
    device.scope(() => map([dense.arange(length, { device })], (k) => k.sub(k.div(PERIOD).floor().mul(PERIOD)).add(1)));
  const weights = () => dense.arange(WIDTH, { device });

  /** The table's rows repeat with the same period as its elements. */
  const rowProducts = Array.from({ length: PERIOD }, (_, row) =>
    Array.from({ length: WIDTH }, (_, j) => j * valueAt(row * WIDTH + j)).reduce((sum, term) => sum + term),
  );
  const assertProduct = (y: AnyArray) => assertEach(y, (row) => rowProducts[row % PERIOD]);

  async function assertProbes(array: DenseArray, expected: (k: number) => number) {
    assert.deepEqual([...(await valuesOf(array.take(probes)))], probes.map(expected));
  }

  describe(`dense, past ${gibibytes} GiB`, () => {
    let x: DenseArray;
    before(() => void (x = vector()));
    after(() => x.dispose());
    const table = () => x.reshape([rows, WIDTH]);

    test('elementwise arithmetic is right', async () => {
      const y = x.mul(x);
      axpy(3, x, y);
      await assertProbes(y, (k) => valueAt(k) * (valueAt(k) + 3));
    });

    test('reductions are right', async () => {
      await assertEach(x.sum(), () => sumOfFirst(length));
      await assertEach(table().sum({ axis: 1 }), (row) => sumOfFirst((row + 1) * WIDTH) - sumOfFirst(row * WIDTH));
      await assertEach(table().sum({ axis: 0 }).sum(), () => sumOfFirst(length));
      x.put([length - 2], [2 * PERIOD]);
      const largest = x.argmax();
      x.put([length - 2], [valueAt(length - 2)]);
      await assertEach(largest, () => length - 2);
    });

    test('copies are right', async () => {
      const y = dense.from(new Float64Array(length).fill(7, length - 2), { device });
      await assertEach(y.slice([length - 4, length]), (k) => (k < 2 ? 0 : 7));
      y.copyFrom(x);
      const onHost = await y.read();
      y.dispose();
      assert.deepEqual(
        probes.map((k) => onHost.get(k)),
        probes.map(valueAt),
      );
      onHost.dispose();
    });

    test('a transpose is right', async () => {
      await assertProbes(table().T.reshape([length]), (k) => valueAt((k % rows) * WIDTH + Math.floor(k / rows)));
    });

    test('a product with many columns is right', async () => {
      const forwards = Int32Array.from({ length: rows }, (_, row) => row);
      const entries = { rows: forwards, cols: forwards.toReversed(), values: new Float64Array(rows).fill(2) };
      const reversed = sparse.fromTriplets({ ...entries, shape: [rows, rows] }, { device }).matmul(table());
      const mirror = (k: number) => (rows - 1 - Math.floor(k / WIDTH)) * WIDTH + (k % WIDTH);
      await assertProbes(reversed.reshape([length]), (k) => 2 * valueAt(mirror(k)));
      await assertEach(reversed.sum(), () => 2 * sumOfFirst(length));
    });
  });

  describe(`sparse, past ${gibibytes} GiB`, () => {
    let A: SparseArray;
    before(() => void (A = device.scope(() => sparse.fromDense(vector().reshape([rows, WIDTH])))));
    after(() => A.dispose());

    test('an unplanned product is right', async () => {
      await assertProduct(A.matmul(weights()));
      await assertEach(A.T.matmul(dense.ones([rows], { device })).sum(), () => sumOfFirst(length));
    });

    test('a planned product is right', async () => {
      for (const layout of ['auto', 'ell'] as const) {
        using plan = A.plan({ layout });
        await assertProduct(plan.apply(weights()));
      }
    });

    test('conversions are right', async () => {
      const coo = A.asFormat('coo');
      assert.equal((await coo.ready()).nnz, length);
      await assertEach(
        device.scope(() => coo.astype('f32').max()),
        () => PERIOD,
      );
      await assertProbes(coo.toDense().reshape([length]), valueAt);
    });

    test('a transpose is right', async () => {
      const byColumns = A.asFormat('csc').T;
      const [picks, picked] = [dense.zeros([rows], { device }), [0, rows >> 1, rows - 1]];
      picks.put(picked, [1, 1e4, 1e8]);
      const expected = (j: number) => picked.reduce((sum, row, k) => sum + 1e4 ** k * valueAt(row * WIDTH + j), 0);
      await assertEach(byColumns.matmul(picks), expected);
      await assertEach(byColumns.sum(), () => sumOfFirst(length));
    });
  });
});

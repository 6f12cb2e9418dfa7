import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense, sparse } from '../../src/index.js';
import { countRowLengths } from '../../src/plot/row-lengths.js';
import { spy } from '../../src/plot/spy.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { randomStream } from '../support/generate.js';

describeDevices('plots', ({ device }) => {
  const options = { device, dtype: 'f32' } as const;

  for (const [format, shape] of [
    ['csr', [90, 203]],
    ['csc', [203, 9]],
    ['coo', [2e9, 2e9]],
  ] as const) {
    it(`count each entry of a ${format} matrix in its own cell and row`, () =>
      withoutLeaks(device, async () => {
        const next = randomStream(1);
        const draw = () => shape.map((length) => Math.floor(next() ** 2 * length)).join();
        const entries = [
          ...new Set(Array.from({ length: device.capabilities.schedule === 'cpu' ? 6000 : 500 }, draw)),
        ].map((key) => key.split(',').map(Number));
        const [rows, cols] = [0, 1].map((axis) => entries.map((entry) => entry[axis]));
        const A = sparse.fromTriplets({ rows, cols, values: rows.map(() => 1), shape }, { ...options, format });

        const { cell, grid, counts } = await spy(A, { size: 32 });
        assert.ok(grid.every((cells, axis) => cells <= 32 && cells * cell[axis] >= shape[axis]));
        const expected = new Int32Array(grid[0] * grid[1]);
        for (const [i, j] of entries) expected[Math.floor(i / cell[0]) * grid[1] + Math.floor(j / cell[1])]++;
        assert.deepEqual(counts, expected);

        const lengths = new Map<number, number>();
        for (const row of rows) lengths.set(row, (lengths.get(row) ?? 0) + 1);
        for (const { length, rows } of await countRowLengths('test', A)) {
          const matching = [...lengths.values()].filter((other) => other === length).length;
          assert.equal(rows, length === 0 ? shape[0] - lengths.size : matching);
        }
      }));
  }

  it("draw a dense matrix's non-zeros, a transpose, and a matrix with nothing in it", () =>
    withoutLeaks(device, async () => {
      const D = dense.from([0, 5, 0, 0, 0, 7], { ...options, shape: [2, 3] });
      assert.deepEqual([...(await spy(D)).counts], [0, 1, 0, 0, 0, 1]);
      assert.deepEqual([...(await spy(sparse.fromDense(D).T)).counts], [0, 0, 1, 0, 0, 1]);
      assert.equal((await spy(dense.zeros([0, 4], options))).nnz, 0);
    }));
});

import assert from 'node:assert/strict';
import { it } from 'node:test';
import { checkClose, productChecker } from '../../src/bench/check.js';
import { rmat, stencil27, stencil5, thirds, uniform } from '../../src/bench/workloads/generated.js';
import { realWorkloads } from '../../src/bench/workloads/real.js';
import type { Workload } from '../../src/bench/workloads/workload.js';
import { sequence } from '../../src/core/shape.js';
import { dense, sparse } from '../../src/index.js';
import { matrixMarket, workspace } from '../support/cli.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

const arrow = sequence(7).map((i) => sequence(7).map((j) => Number(i === 0 || j === 0 || i === j)));
const { path } = workspace({ 'arrow.mtx': matrixMarket(arrow) });

describeDevices('benchmark workloads', ({ device }) => {
  const rowsOf = (workload: Workload) =>
    withoutLeaks(device, async () => {
      const { indptr, indices, shape } = (await (await workload.pattern(device, 1)).read()).toCsr();
      return sequence(shape[0]).map((row) => [...indices.subarray(indptr[row], indptr[row + 1])]);
    });
  const where = (size: number, holds: (i: number, j: number) => boolean) =>
    sequence(size).map((i) => sequence(size).filter((j) => holds(i, j)));
  const gaps = (i: number, j: number) => [1, 4, 16].map((unit) => Math.abs(((i / unit) & 3) - ((j / unit) & 3)));

  it('are the stencils and the thirds by their definitions', async () => {
    assert.deepEqual(
      await rowsOf(stencil5(4)),
      where(16, (i, j) => gaps(i, j).reduce((a, b) => a + b) <= 1),
    );
    assert.deepEqual(
      await rowsOf(stencil27(4)),
      where(64, (i, j) => Math.max(...gaps(i, j)) <= 1),
    );
    assert.deepEqual(
      await rowsOf(thirds(11)),
      where(11, (i, j) => (i + j) % 3 === 0),
    );
  });

  it('give a power law for rmat, and even rows for uniform', async () => {
    // The busiest of 2⁷ vertices draws 0.76⁷ of 2048 edges, about 300, and the quietest almost none.
    const lengths = (await rowsOf(rmat(7))).map((row) => row.length);
    assert.ok(Math.max(...lengths) > 60 && lengths.includes(0) && lengths[0] < Math.max(...lengths));
    const rows = await rowsOf(uniform(300, 4));
    assert.ok(rows.every(({ length }) => length >= 2 && length <= 4) && new Set(rows.flat()).size > 280);
  });

  it('tile a file down the diagonal, and permute it symmetrically', async () => {
    const [tiled, ...shuffled] = realWorkloads([path('arrow.mtx')], ['tiled', 'permuted', 'scattered'], 3 * 19);
    const plain = where(21, (i, j) => Math.floor(i / 7) === Math.floor(j / 7) && arrow[i % 7][j % 7] === 1);
    assert.deepEqual(await rowsOf(tiled), plain);
    for (const workload of shuffled) {
      const rows = await rowsOf(workload);
      assert.notDeepEqual(rows, plain);
      assert.deepEqual(rows.map((row) => row.length).sort(), plain.map((row) => row.length).sort());
      assert.ok(rows.every((row, i) => row.includes(i) && row.every((j) => rows[j].includes(i))));
    }
  });
});

describeDevices('benchmark checks', ({ name, device }) => {
  const vector = (values: ArrayLike<number>) => dense.from(Float32Array.from(values), { device });

  it('pass only what is within the tolerance, and give the largest errors', () =>
    withoutLeaks(device, async () => {
      const check = (actual: number[]) => checkClose(vector(actual), vector([8, NaN, Infinity]), { rtol: 0.25 });
      assert.deepEqual(await check([10, NaN, Infinity]), { passed: true, absolute: 2, relative: 0.25 });
      for (const wrong of [[11, NaN, Infinity], [NaN, NaN, Infinity], [8, 0, Infinity], [8, NaN, 1], [8]]) {
        assert.equal((await check(wrong)).passed, false, String(wrong));
      }
    }));

  // The larger size is past the point where the reference becomes a kernel, and too slow to simulate.
  for (const size of ['native', 'cuda', 'webgpu'].includes(name) ? [5, 2 ** 20] : [5]) {
    it(`hold each of ${size} rows of a product to its rounding error`, () =>
      withoutLeaks(device, async () => {
        const diagonal = Int32Array.from(sequence(size));
        const values = new Float32Array(size).fill(2);
        const A = sparse.fromTriplets({ rows: diagonal, cols: diagonal, values, shape: [size, size] }, { device });
        const check = await productChecker(A, vector(values));
        // A row of one entry may be off by 3 ε.
        const off = (ulps: number) => vector(new Float32Array(size).fill(4).fill(4 + ulps * 2 ** -21, -1));
        assert.deepEqual([(await check(off(3))).passed, (await check(off(4))).passed], [true, false]);
      }));
  }
});

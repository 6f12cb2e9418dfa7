// What only the CPU's products do: bands, and slices that leave their masks out.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { cpu, dense, type Device, sparse } from '../../src/index.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { scattered } from './scattered.js';

const reasonFor = (csr: ReturnType<typeof scattered>, device: Device) =>
  sparse.fromCsr(csr, { device }).plan().describe().reason;

describeDevices('Products on the CPU', ({ device }) => {
  if (device.capabilities.schedule !== 'cpu' || device.capabilities.isAsync) return;

  it('sums scattered rows from left to right in bands, whatever the threads', () =>
    withoutLeaks(device, () => {
      // Long rows first and then mostly empty ones, which makes some bands as high as they can be.
      const csr = scattered(131_000, 3 * 2 ** 16 + 5, (row) =>
        row < 9000 ? 20 + (row % 23) : Number(row % 997 === 0),
      );
      const { indptr, indices, values, shape } = csr;
      const xs = Float64Array.from({ length: shape[1] }, (_, j) => (j === indices[5] ? Infinity : Math.sin(j)));
      const expected = Float64Array.from({ length: shape[0] }, (_, row) => {
        let sum = 0;
        for (let at = indptr[row]; at < indptr[row + 1]; at++) sum += values[at] * xs[indices[at]];
        return 2 * sum - 3;
      });
      for (const threads of [1, 3]) {
        const on = cpu({ threads, tier: (device as { tier?: 'js' }).tier });
        using A = sparse.fromCsr(csr, { device: on });
        using plan = A.plan();
        using x = dense.from(xs, { device: on });
        using out = dense.ones([shape[0]], { device: on });
        assert.match(plan.describe().reason, /bands/);
        assert.deepEqual(plan.apply(x, { alpha: 2, beta: -3, out }).toTypedArray(), expected);
      }
    }));

  it('codes the values of bands parcel by parcel, and keeps every bit', () =>
    withoutLeaks(device, () => {
      const csr = scattered(60_000, 2 * 2 ** 16 + 5, (row) => (row < 11_000 ? 26 : 0));
      const { indptr, indices, shape } = csr;
      const kinds = [() => 0.1, (k: number) => k % 100, (k: number) => (k % 50) / 7, (k: number) => k / 4];
      const values = Float64Array.from(indices, (j, k) =>
        k === 777 ? Math.PI : kinds[Math.floor((4 * j) / shape[1])](k),
      );
      const xs = Float64Array.from({ length: shape[1] }, (_, j) => Math.sin(j));
      const expected = new Float64Array(shape[0]).map((sum, row) => {
        for (let at = indptr[row]; at < indptr[row + 1]; at++) sum += values[at] * xs[indices[at]];
        return sum;
      });
      const plan = sparse.fromCsr({ ...csr, values }, { device }).plan();
      const { layout, reason, bytes } = plan.describe();
      assert.equal(layout, 'bands');
      for (const coding of [/alike/, /8-bit integers/, /table/, /32-bit floats/, /in full/])
        assert.match(reason, coding);
      assert.ok(bytes < (4 + 2) * values.length, `${bytes} bytes`);
      assert.deepEqual(plan.apply(dense.from(xs, { device })).toTypedArray(), expected);
    }));

  it('keeps a complex infinity from the rows of a slice that do not store its column', () =>
    withoutLeaks(device, () => {
      const pattern = CATALOGUE['a power law']();
      const parts = Array.from({ length: pattern.cols }, (_, j) => ({ re: 1, im: j < 3 ? Infinity : 0 }));
      const plan = matrixOn(device, pattern, 'c64', () => 1).plan({ layout: 'sell' });
      const y = plan.apply(dense.from(parts, { dtype: 'c64', device })).toTypedArray();
      pattern.rows.forEach((row, i) => assert.equal(y[2 * i], row.some((j) => j < 3) ? NaN : row.length));
    }));
});

describe('The choice of bands', () => {
  const device = cpu({ tier: 'js' });

  it('is not made if x fits the cache', () =>
    withoutLeaks(device, () =>
      assert.doesNotMatch(
        reasonFor(
          scattered(30_000, 60_000, () => 10),
          device,
        ),
        /bands/,
      ),
    ));

  it('is not made if one row would hold up a band', () =>
    withoutLeaks(device, () => {
      const csr = scattered(30_000, 400_000, (row) => (row === 29_999 ? 20_000 : 10));
      assert.doesNotMatch(reasonFor(csr, device), /bands/);
    }));
});

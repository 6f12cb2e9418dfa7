// Sums of matrices that are large enough for the CPU's tiles, blocks and parts.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu, sparse } from '../../src/index.js';
import { withoutLeaks } from '../support/devices.js';
import { scattered } from './scattered.js';

/** Whole numbers, which add up exactly in any order. */
const whole = (csr: ReturnType<typeof scattered>) => ({ ...csr, values: csr.values.map((_, k) => (k % 11) - 3) });

it('sums rows that span several tiles, and keeps a NaN to its own row', () =>
  withoutLeaks(cpu(), () => {
    const csr = whole(scattered(9000, 70_000, (row) => (row === 4000 ? 60_000 : row % 13)));
    for (const row of [3, 5000, 8999]) csr.values[csr.indptr[row]] = NaN;
    const expected = Float64Array.from({ length: 9000 }, (_, row) =>
      csr.values.subarray(csr.indptr[row], csr.indptr[row + 1]).reduce((sum, value) => sum + value, 0),
    );
    assert.deepEqual(sparse.fromCsr(csr).sum({ axis: 1 }).toTypedArray(), expected);
  }));

for (const [rows, cols] of [
  [20_000, 200_003],
  [130_000, 140_001],
]) {
  it(`sums ${cols} scattered columns to the same bits, however many threads share their keys`, () =>
    withoutLeaks(cpu(), () => {
      const csr = scattered(rows, cols, () => 9);
      const sumsOn = (threads: number, matrix = csr) => {
        using A = sparse.fromCsr(matrix, { device: cpu({ threads, tier: 'wasm' }) });
        using sums = A.sum({ axis: 0 });
        return sums.toTypedArray();
      };
      const [exact, expected] = [whole(csr), new Float64Array(cols)];
      exact.indices.forEach((column, k) => (expected[column] += exact.values[k]));
      assert.deepEqual(sumsOn(4, exact), expected);
      assert.deepEqual(sumsOn(4), sumsOn(1));
    }));
}

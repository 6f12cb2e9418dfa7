// Sums of matrices that are large enough for the CPU's tiles, blocks and parts.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu, type DenseArray, sparse } from '../../src/index.js';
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

/** Row i has the columns from `firstOf(i)`, each `gap` after the last. */
function banded(rows: number, cols: number, firstOf: (row: number) => number, gap: number) {
  const indices = Int32Array.from({ length: 5 * rows }, (_, k) => firstOf(Math.floor(k / 5)) + gap * (k % 5));
  const indptr = Int32Array.from({ length: rows + 1 }, (_, row) => 5 * row);
  return {
    shape: [rows, cols] as [number, number],
    indptr,
    indices,
    values: Float64Array.from(indices, (_, k) => Math.sin(k)),
  };
}

for (const [name, csr] of Object.entries({
  'a band': () => banded(30_000, 30_500, (row) => row + 7, 100),
  'blocks with empty columns between them': () => banded(32_768, 70_000, (row) => row + 3000 * (row >> 12), 2),
  'a band that turns back': () => banded(32_768, 24_000, (row) => (row < 20_480 ? row : 40_960 - row), 3),
  'a few very full columns among many': () =>
    banded(60_000, 400_000, (row) => (row % 3 ? 0 : (row * 7919) % 399_000), 9),
})) {
  it(`totals the columns of ${name} alike at a first call and at later ones, on any threads`, () =>
    withoutLeaks(cpu(), () => {
      const matrix = csr();
      const [sums, maxima] = [0, 1].map(() => new Float64Array(matrix.shape[1]));
      matrix.indices.forEach((column, k) => {
        sums[column] += matrix.values[k];
        maxima[column] = Math.max(maxima[column], matrix.values[k]);
      });
      const taken = (totals: DenseArray) => {
        using owned = totals;
        return owned.toTypedArray();
      };
      using alone = sparse.fromCsr(matrix, { device: cpu({ threads: 1, tier: 'js' }) });
      const first = taken(alone.sum({ axis: 0 }));
      assert.ok(sums.every((sum, column) => Math.abs(sum - first[column]) < 1e-10));
      using A = sparse.fromCsr(matrix, { device: cpu({ threads: 5, tier: 'wasm' }) });
      for (let call = 0; call < 2; call++) assert.deepEqual(taken(A.sum({ axis: 0 })), first);
      assert.deepEqual(taken(A.max({ axis: 0 })), maxima);
    }));
}

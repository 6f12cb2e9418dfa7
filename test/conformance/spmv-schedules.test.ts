// The ways to multiply that a GPU keeps for large matrices.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { bufferOf, csrOf, vectorFrom } from '../../src/bench/buffers.js';
import { promote } from '../../src/core/dtype.js';
import { realPart } from '../../src/core/scalar.js';
import { dense, type DenseArray, type DType, type Scalar } from '../../src/index.js';
import { MIN_PLUS, PLUS_TIMES } from '../../src/kernels/semiring.js';
import { isLargeGpu } from '../../src/kernels/spmv/locality.js';
import { panelSpmv } from '../../src/kernels/spmv/panels/multiply.js';
import { packPanels } from '../../src/kernels/spmv/panels/pack.js';
import { findRuns } from '../../src/kernels/spmv/panels/runs.js';
import { productOf } from '../../src/kernels/spmv/product.js';
import { Simulator } from '../../src/devices/simulator/device.js';
import { matrixOn, type RowLists } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { skipRest } from '../support/effort.js';
import { randomStream } from '../support/generate.js';

/** A power-law graph, with some empty rows. Row i draws its columns from the `span` that start at `shift`·i. */
function graph(rows: number, least: number, span: number, shift = 0): RowLists {
  const random = randomStream(rows);
  const lengthOf = (i: number) => (i === 5 ? span / 2 : i % 9 ? least - 1 + random() ** -0.9 : 0);
  const rowOf = (i: number) =>
    Array.from({ length: Math.min(lengthOf(i), 3000) }, () => shift * i + Math.floor(random() * span));
  const lists = Array.from({ length: rows }, (_, i) => [...new Set(rowOf(i))].sort((a, b) => a - b));
  return { rows: lists, cols: span + shift * rows };
}

// Small whole numbers, so that every order of summing gives the same answer.
const valueAt = (k: number) => (k % 7) - 3;
const elementAt = (j: number) => (j === 0 ? NaN : (j % 5) - 1);

function sumsOf({ rows }: RowLists, zero = 0, step = (sum: number, a: number, x: number) => sum + a * x) {
  let entry = 0;
  return rows.map((row) => row.reduce((sum, j) => step(sum, valueAt(entry++), elementAt(j)), zero) + 0);
}

const read = (y: DenseArray) => (y.toArray() as Scalar[]).map((value) => realPart(value) + 0);

describeDevices('SpMV for large matrices', ({ device, name }) => {
  if (!isLargeGpu(device.capabilities)) return skipRest('only a large GPU has these schedules');
  const vectorFor = ({ cols }: RowLists, dtype: DType, on = device) =>
    dense
      .from(
        Array.from({ length: cols }, (_, j) => (j === 0 && dtype === 'i32' ? 0 : elementAt(j))),
        { device: on },
      )
      .astype(dtype);

  function byPanels(pattern: RowLists, types: DType[], width: number, ring = PLUS_TIMES, value = valueAt) {
    const [csr, x] = [csrOf(matrixOn(device, pattern, types[0], value)), bufferOf(vectorFor(pattern, types[1]))];
    const dtype = promote(types[0], types[1]);
    return vectorFrom(device, dtype, csr.rows, function* (job) {
      const panels = yield* packPanels(job, csr, { width, capacity: 256 }, yield* findRuns(job, csr, width), Infinity);
      const y = job.alloc(dtype, csr.rows);
      panelSpmv(job, productOf(types[0], types[1], dtype, ring), panels!, { x, y, alpha: 1, beta: 0 });
      return y;
    });
  }

  it('sums runs that cross steps, spans and tiles, in panels that may be empty', () =>
    withoutLeaks(device, () => {
      const pattern = { ...graph(200, 3, 2600), cols: 3000 };
      for (const width of [100, 1024])
        assert.deepEqual(read(byPanels(pattern, ['f32', 'f32'], width)), sumsOf(pattern));
    }));

  it('gives each span of a panel the coding that suits its values', () =>
    withoutLeaks(device, () => {
      const pattern = graph(400, 6, 1500);
      const kinds = [
        () => 3,
        (k: number) => k % 100,
        (k: number) => 1000 + k,
        (k: number) => (k % 9) / 8,
        (k: number) => 2 ** 20 + k,
        (k: number) => 2 ** 30 + k,
      ];
      const value = (k: number) => kinds[Math.floor(k / 900) % kinds.length](k);
      let entry = 0;
      const sums = pattern.rows.map((row) => row.reduce((sum, j) => sum + value(entry++) * elementAt(j), 0));
      assert.deepEqual(read(byPanels(pattern, ['f64', 'f64'], 1024, PLUS_TIMES, value)), sums);
    }));

  it('takes panels in a semiring, and with an x too wide for workgroup memory', () =>
    withoutLeaks(device, () => {
      const pattern = graph(60, 3, 700, 600);
      const least = sumsOf(pattern, Infinity, (sum, a, x) => Math.min(sum, a + x));
      assert.deepEqual(read(byPanels(pattern, ['f64', 'f64'], 1024, MIN_PLUS)), least);
      assert.deepEqual(read(byPanels(pattern, ['f32', 'c128'], 32768)), sumsOf(pattern));
    }));

  // One multiprocessor makes a small matrix count as large.
  const card = name === 'cuda' ? device : new Simulator({ portable: false, capabilities: { workers: 1 } });
  const { workers } = card.capabilities;

  it('multiplies a graph whose neighbours are near, with no plan', () =>
    withoutLeaks(card, () => {
      const pattern = graph(700 * workers, 4, 5000, 1);
      for (const dtype of ['f32', 'c128'] as const)
        assert.deepEqual(
          read(matrixOn(card, pattern, dtype, valueAt).matmul(vectorFor(pattern, dtype, card))),
          sumsOf(pattern),
        );
    }));

  it('fetches light slices ahead, in a matrix too large to start at once', () =>
    withoutLeaks(card, () => {
      const band = {
        rows: Array.from({ length: 6000 * workers }, (_, i) => [i, i + 1, i + 40]),
        cols: 6000 * workers + 40,
      };
      for (const pattern of [band, graph(6000 * workers, 2, 90, 1)]) {
        const plan = matrixOn(card, pattern, 'f64', valueAt).plan();
        assert.match(plan.describe().reason, /slices.*8-bit/);
        assert.deepEqual(read(plan.apply(vectorFor(pattern, 'f64', card))), sumsOf(pattern));
      }
    }));

  it('starts slices in order where each range of them would gather from too much of x', () =>
    withoutLeaks(card, () => {
      const rows = Array.from({ length: 2200 * workers }, (_, i) => [
        (7 * i) % 900,
        30_000 + (i % 777),
        60_000 + ((3 * i) % 500),
      ]);
      const pattern = { rows, cols: 60_500 };
      const plan = matrixOn(card, pattern, 'f64', valueAt).plan({ layout: 'sell' });
      assert.deepEqual(read(plan.apply(vectorFor(pattern, 'f64', card))), sumsOf(pattern));
    }));

  if (name !== 'cuda') return skipRest('too long to simulate');
  it('takes panels in the narrow dtypes', () =>
    withoutLeaks(device, () => {
      const pattern = graph(60, 3, 700, 600);
      const dropFirstColumn = (row: number[]) => row.filter((j) => j > 0);
      const finite = { ...pattern, rows: pattern.rows.map(dropFirstColumn) };
      assert.deepEqual(read(byPanels(finite, ['f16', 'f16'], 1024)), sumsOf(finite));
      assert.deepEqual(read(byPanels(finite, ['i32', 'i32'], 1024)), sumsOf(finite));
      const reached = sumsOf(finite, 0, (sum, a, x) => sum | Number(a * x !== 0));
      assert.deepEqual(read(byPanels(finite, ['bool', 'bool'], 1024)), reached);
    }));

  it('multiplies scattered columns with no plan, in tiles that split a long row', () =>
    withoutLeaks(card, () => {
      const pattern = graph(600 * workers, 36, 250_000);
      pattern.rows[7] = Array.from({ length: 1500 }, (_, k) => 3 * k);
      assert.deepEqual(
        read(matrixOn(card, pattern, 'f64', valueAt).matmul(vectorFor(pattern, 'f64', card))),
        sumsOf(pattern),
      );
    }));

  it('plans scattered columns as panels, within 1.3 times the bytes of CSR', () =>
    withoutLeaks(card, () => {
      const pattern = graph(1000 * workers, 36, 250_000);
      const A = matrixOn(card, pattern, 'f32', valueAt);
      const plan = A.plan();
      assert.match(plan.describe().reason, /panels/);
      assert.ok(plan.describe().bytes <= 1.3 * 8 * A.nnz);
      assert.deepEqual(read(plan.apply(vectorFor(pattern, 'f32', card))), sumsOf(pattern));
    }));
});

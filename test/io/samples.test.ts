import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { SparseArray } from '../../src/index.js';
import { read, readLabelled, readSparse } from '../../src/io/index.js';
import { needsSamples, samplePath } from '../support/needs.js';

interface Expected {
  shape: number[];
  nnz: number;
  sum: number | number[];
  frobenius: number;
  spmvNorm?: number;
}

function norm(numbers: Float64Array) {
  return Math.sqrt(numbers.reduce((sum, x) => sum + x * x, 0));
}

async function checkSample(source: string | Uint8Array, expected: Expected) {
  const array = await read(source);
  assert.deepEqual(array.shape, expected.shape);
  assert.equal(array instanceof SparseArray ? array.nnz : array.shape[0] * array.shape[1], expected.nnz);

  const { coords, values } = (array instanceof SparseArray ? array : await readSparse(source)).toCoords();
  const sums = [expected.sum].flat();
  const product = new Float64Array(expected.shape[0] * sums.length);
  values.forEach((value, at) => {
    const [k, part] = [Math.floor(at / sums.length), at % sums.length];
    sums[part] -= value;
    product[coords[0][k] * sums.length + part] += value * (1 + (coords[1][k] % 7));
  });
  const tolerance = 1e-10 * expected.frobenius;
  assert.ok(Math.hypot(...sums) <= tolerance, 'sum');
  assert.ok(Math.abs(norm(Float64Array.from(values)) - expected.frobenius) <= tolerance, 'Frobenius norm');
  if (expected.spmvNorm !== undefined) assert.ok(Math.abs(norm(product) - expected.spmvNorm) <= tolerance, '‖A·x‖');
}

test('every sample reads to its expected values, and its content alone gives its format', needsSamples(), async (t) => {
  const all: Record<string, Expected> = JSON.parse(readFileSync(samplePath('expected.json'), 'utf8'));
  for (const [name, expected] of Object.entries(all)) {
    await t.test(name, async () => {
      await checkSample(samplePath(name), expected);
      if (name.startsWith('formats/')) await checkSample(readFileSync(samplePath(name)), expected);
    });
  }
});

test('a 10x folder has genes for rows and barcodes for columns', needsSamples(), async () => {
  const folder = samplePath('formats/10x/v3');
  const { array, rowLabels, columnLabels } = await readLabelled(folder);
  assert.deepEqual(array.shape, [507, 1107]);
  assert.deepEqual([rowLabels![0], columnLabels!.at(-1)], ['ENSG00000279493', 'TTTGGTTGTAGAATAC-1']);
  assert.equal((await readLabelled(folder, { geneLabels: 'name' })).rowLabels!.at(-1), 'PRMT2');
});

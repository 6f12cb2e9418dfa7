import assert from 'node:assert/strict';
import { it } from 'node:test';
import { sparse } from '../../src/index.js';

it('takes a few columns, with a repeat, of over a million coordinates', () => {
  const [rows, cols, list] = [1500, 1000, [5, 999, 5, 0, 77]];
  const A = sparse.random([rows, cols], { nnz: 1_100_000, seed: 1, format: 'coo' });
  const all = A.toTypedArray();
  const expected = Float64Array.from(
    { length: rows * list.length },
    (_, at) => all[Math.floor(at / list.length) * cols + list[at % list.length]],
  );
  assert.deepEqual(A.take(list, { axis: 1 }).toTypedArray(), expected);
});

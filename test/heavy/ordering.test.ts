import assert from 'node:assert/strict';
import { it } from 'node:test';
import { sparse } from '../../src/index.js';
import { amd, cholesky, lu } from '../../src/linalg/index.js';

it('a large random graph gets a whole order, and its factors are refused by their size', () => {
  const n = 400_000;
  const A = sparse.random([n, n], { nnz: 5 * n, seed: 1 }).add(sparse.eye(n).mul(50));
  assert.ok(
    amd(A)
      .toTypedArray()
      .sort()
      .every((vertex, k) => vertex === k),
  );
  assert.throws(() => cholesky(A.add(A.T)), /the factor needs/);
  assert.throws(() => lu(A), /the factor is likely to need/);
});

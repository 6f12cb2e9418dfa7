import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { dense } from '../../src/index.js';
import { pinv, qr, svd } from '../../src/linalg/index.js';
import { assertValues } from '../linalg/plain-matrices.js';

describe('a thin dense matrix', () => {
  it('may have 2¹⁸ columns for qr, and more for svd and pinv', () => {
    const [most, more] = [2 ** 18, 2 ** 18 + 1];
    assert.deepEqual(qr(dense.ones([0, most])).r.shape, [0, most]);
    assert.throws(() => qr(dense.ones([0, more])), {
      name: 'LimitError',
      message: /qr: takes at most 262,144 columns/,
    });
    const row = dense.ones([1, more]);
    assertValues(svd(row).s, [Math.sqrt(more)], 1e-9);
    for (const thin of [row, row.T]) assertValues(pinv(thin).sum({ keepDims: true }), [1], 1e-9);
  });
});

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { dense, sparse } from '../../src/index.js';
import { read } from '../../src/io/index.js';
import { hostOf } from '../support/arrays.js';
import { root } from '../support/needs.js';

const DTYPES = ['bool', 'i32', 'f16', 'f32', 'f64', 'c64', 'c128'] as const;
const FORMATS = ['dense', 'csr', 'csc', 'dcsr', 'dcsc', 'coo', 'csf'] as const;

/** What test/fixtures/0.1.0/FORMAT-DTYPE.npz holds. Release 0.1.0 wrote them, and they are never written again. */
const STORED = FORMATS.flatMap((format) =>
  DTYPES.map((dtype) => {
    const [a, b] = dtype === 'bool' ? [1, 1] : dtype === 'i32' ? [-(2 ** 31), 7] : [-0.375, Infinity];
    const parts = [0, a, 0, 0, 0, 0, 0, 0, b, 0, 0, a];
    const values = dtype.startsWith('c') ? parts.flatMap((re, k) => [re, re && k]) : parts;
    return { format, dtype, values, shape: format === 'csf' ? [3, 2, 2] : [3, 4] };
  }),
);

test('what release 0.1.0 stored opens whole, in every format and dtype', async () => {
  for (const { format, dtype, values, shape } of STORED) {
    const D = dense.from(values, { dtype, shape });
    const expected = format === 'dense' ? D : sparse.fromDense(D).asFormat(format);
    const found = await read(join(root, `test/fixtures/0.1.0/${format}-${dtype}.npz`));
    assert.deepEqual(await hostOf(found), await hostOf(expected), `${format} ${dtype}`);
  }
});

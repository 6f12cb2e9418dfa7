// The manual's table for people who know SciPy: both sides of each row are run, and must agree.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, it } from 'node:test';
import * as graph from '../../src/graph/index.js';
import * as lacuna from '../../src/index.js';
import * as linalg from '../../src/linalg/index.js';
import { needsScipy, python, root } from '../support/needs.js';

const section = readFileSync(join(root, 'docs/scipy.md'), 'utf8').split('## The same results')[1].split('\n## ')[0];
const pairs = [...section.matchAll(/^\| `(.*?)` +\| `(.*?)` +\|$/gm)].map(([, theirs, ours]) => ({ theirs, ours }));

const square = (element: (i: number, j: number) => number) =>
  Array.from({ length: 6 }, (_, i) => Array.from({ length: 6 }, (_, j) => element(i, j)));

const SPARSE = {
  A: square((i, j) => (i === j ? 9 + i : (2 * i + j) % 4 === 0 || j === i + 1 ? 1 + i + 2 * j : 0)),
  B: square((i, j) => (j === i + 3 || (i === 5 && j === 5) ? i - 1.5 : 0)),
  S: square((i, j) => (i === j ? 3 + i : Math.abs(i - j) === 1 ? -1 : 0)),
};
const DENSE = { D: square((i, j) => ((i * j) % 5) - i), x: [1.5, -2, 3, 0.5, -1, 2] };
const LISTS = {
  rows: [1, 0, 1],
  cols: [2, 0, 2],
  values: [1, 2, 4],
  indices: [1, 0, 2],
  indptr: [0, 1, 3],
  shape: [2, 3],
};

const IN_SCIPY = `
import json, sys
import numpy as np, scipy.sparse as sp, scipy.sparse.linalg as spla
from scipy.sparse import csgraph
matrices, arrays, lists, expressions = json.load(sys.stdin)
globals().update({name: sp.csr_array(np.array(value, float)) for name, value in matrices.items()})
globals().update({name: np.array(value, float) for name, value in arrays.items()})
globals().update(lists, shape=tuple(lists['shape']))
results = [eval(expression) for expression in expressions]
print(json.dumps([np.asarray(r.toarray() if sp.issparse(r) else r, float).tolist() for r in results]))`;

function plain(value: unknown): unknown {
  if (value instanceof lacuna.DenseArray || value instanceof lacuna.SparseArray) return value.toArray();
  return typeof value === 'number' ? value : Array.from(value as unknown[], plain);
}

describe('the table of SciPy beside Lacuna', needsScipy(), () => {
  let expected: lacuna.Nested[];
  const names = { ...lacuna, ...linalg, ...graph, ...LISTS } as Record<string, unknown>;

  before(() => {
    const input = JSON.stringify([SPARSE, DENSE, LISTS, pairs.map(({ theirs }) => theirs)]);
    expected = JSON.parse(execFileSync(python, ['-c', IN_SCIPY], { input, encoding: 'utf8' }));
    for (const [name, value] of Object.entries(SPARSE)) names[name] = lacuna.sparse.fromDense(value);
    for (const [name, value] of Object.entries(DENSE)) names[name] = lacuna.dense.from(value);
  });

  it('is found whole', () => assert.equal(pairs.length, section.match(/^\| `/gm)!.length));

  pairs.forEach(({ theirs, ours }, row) => {
    it(`${ours} gives ${theirs}`, async () => {
      const evaluate = new Function(...Object.keys(names), `return (async () => ${ours})()`);
      const got = lacuna.dense.from(plain(await evaluate(...Object.values(names))) as lacuna.Nested);
      const want = lacuna.dense.from(expected[row]);
      assert.deepEqual(got.shape, want.shape);
      assert.ok(lacuna.allclose(got, want, { rtol: 1e-7, atol: 1e-12 }), `${got}\nis not\n${want}`);
    });
  });
});

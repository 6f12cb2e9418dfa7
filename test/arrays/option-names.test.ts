import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tableFromArrays } from 'apache-arrow';
import Graph from 'graphology';
import * as math from 'mathjs';
import { bfs, connectedComponents, laplacian, pagerank, shortestPaths } from '../../src/graph/index.js';
import { sparse } from '../../src/index.js';
import { fromArrow, fromGraphology, fromMathjs, toGraphology } from '../../src/interop/index.js';
import { encode, read, write } from '../../src/io/index.js';
import { cholesky, eigs, eigsh, jacobi, pinv, svds } from '../../src/linalg/index.js';
import { convergence, rowLengthHistogram, spy } from '../../src/plot/index.js';

const A = sparse.eye(2);
const table = tableFromArrays({ row: [0], col: [0], value: [2] });

const CALLS: Record<string, (options: never) => unknown> = {
  read: (options) => read(encode(A, { format: 'mtx' }), options),
  write: (options) => write('absent/A.mtx', A, options),
  encode: (options) => encode(A, options),
  spy: (options) => spy(A, options),
  rowLengthHistogram: (options) => rowLengthHistogram(A, options),
  convergence: (options) => convergence([1], options),
  fromMathjs: (options) => fromMathjs(math.sparse([[1]]), options),
  fromArrow: (options) => fromArrow(table, options),
  fromGraphology: (options) => fromGraphology(new Graph(), options),
  toGraphology: (options) => toGraphology(A, new Graph(), options),
  pagerank: (options) => pagerank(A, options),
  bfs: (options) => bfs(A, 0, options),
  shortestPaths: (options) => shortestPaths(A, 0, options),
  connectedComponents: (options) => connectedComponents(A, options),
  laplacian: (options) => laplacian(A, options),
  cholesky: (options) => cholesky(A, options),
  jacobi: (options) => jacobi(A).apply(A.diagonal(), options),
  pinv: (options) => pinv(A.toDense(), options),
  eigsh: (options) => eigsh(A, options),
  eigs: (options) => eigs(A, options),
  svds: (options) => svds(A, options),
};

test('outside the core too, a bare value or another library’s spelling of an option is refused', async () => {
  for (const [name, call] of Object.entries(CALLS)) {
    for (const options of [null, 0.5, [1], { alpha: 0.5 }]) {
      await assert.rejects(async () => call(options as never), { name: 'ArgumentError', message: RegExp(`^${name}:`) });
    }
  }
});

test('an option of the wrong type is refused, where ignoring it would give other values', async () => {
  const cases = [
    ['laplacian', { normalized: 'no' }],
    ['fromArrow', { values: 2 }],
    ['fromArrow', { coords: 0 }],
    ['fromGraphology', { weight: true }],
  ] as const;
  for (const [name, options] of cases) assert.throws(() => CALLS[name](options as never), { name: 'ArgumentError' });
});

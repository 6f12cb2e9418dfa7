import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readSparse, type ReadOptions } from '../../src/io/index.js';
import { needsSamples, samplePath } from '../support/needs.js';
import { assertRefused, valuesOf } from './support.js';

const textOf = async (text: string, options?: ReadOptions) => JSON.stringify(await valuesOf(text, options));

test('a METIS graph has a line for each vertex, which may be empty or weighted', async () => {
  const ring = '4 4\n2 4\n1 3\n2 4\n1 3\n';
  assert.equal(await textOf(ring, { name: 'ring.graph' }), '[[0,1,0,1],[1,0,1,0],[0,1,0,1],[1,0,1,0]]');
  await assertRefused(ring, undefined, /format: 'metis'/);
  await assertRefused(ring, undefined, /format: 'metis'/, { name: 'edges.txt' });
  const metis = { format: 'metis' } as const;
  assert.equal(await textOf('% a\n3 1\n3\n\n% b\n1\n', metis), '[[0,0,1],[0,0,0],[1,0,0]]');
  assert.equal(await textOf('2 1 111 2\n9 8 8 2 5\n9 7 7 1 5\n', metis), '[[0,5],[5,0]]');
  await assertRefused('3 1\n3\n1\n', undefined, /only one of its ends/, metis);
  await assertRefused('3 2\n2\n1 3\n', undefined, /truncated/, metis);
  await assertRefused('2 1\n2\n0\n', 3, /not from 1 to 2/, metis);
});

test('a KONECT network is as its header says, and counts from 1', async () => {
  assert.equal(await textOf('% bip unweighted\n% 2 2 3\n1 1\n2 2\n'), '[[1,0,0],[0,1,0]]');
  assert.equal(await textOf('% asym weighted\n1 2 4 99\n'), '[[0,4],[0,0]]');
  assert.equal(await textOf('% sym positive\n1 2\n2 1\n2 2\n', { name: 'a.edges' }), '[[0,2],[2,1]]');
  await assertRefused('% sym unweighted\n% 2 3 3\n1 2\n', undefined, /truncated/);
});

test('a DIMACS graph keeps the shortest of parallel arcs, and adds up capacities', async () => {
  const arcs = '2 3\nc note\na 1 2 7\na 1 2 4\na 2 1 9\n';
  assert.equal(await textOf(`c roads\np sp ${arcs}`), '[[0,4],[9,0]]');
  assert.equal(await textOf(`p sp ${arcs}`, { duplicates: 'sum' }), '[[0,11],[9,0]]');
  assert.equal(await textOf('p sp 2 2\na 1 2 4\na 1 2 7\n', { duplicates: 'last' }), '[[0,7],[0,0]]');
  await assert.rejects(textOf(`p sp ${arcs}`, { duplicates: 'error' }), /\(0, 1\) is given more than once/);
  assert.equal(await textOf(`p max ${arcs}n 1 s\n`), '[[0,11],[9,0]]');
  assert.equal(await textOf('p edge 2 2\ne 1 2\ne 2 1\n'), '[[0,1],[1,0]]');
  await assertRefused('p sp 2 2\na 1 2 1\n', undefined, /truncated/);
  await assertRefused('p sp 2 1\na 1 3 1\n', 2, /not from 1 to 2/);
});

test('a Matrix Market tensor has any number of axes', async () => {
  const tensor = (rest: string) => `%%MatrixMarket tensor ${rest}`;
  assert.equal(await textOf(tensor('coordinate real general\n2 1 2 1\n2 1 1 5\n')), '[[[0,0]],[[5,0]]]');
  assert.equal(await textOf(tensor('coordinate pattern general\n3 1\n2\n')), '[0,1,0]');
  assert.equal(await textOf(tensor('array real general\n2 1 2\n1\n2\n3\n4\n')), '[[[1,3]],[[2,4]]]');
  await assertRefused(tensor('coordinate real general\n2 1 2 1\n2 2 1 5\n'), 3, /out of range/);
  await assertRefused('%%MatrixMarket graph coordinate real general\n1 1 1\n1 1 1\n', 1, /object/);
});

test('files from public collections have the sizes that those publish', needsSamples(), async () => {
  for (const [name, shape, nnz, options] of [
    ['d567.ttx', [5, 6, 7], 4],
    ['karate.graph', [34, 34], 156],
    ['PGPgiantcompo.graph', [10680, 10680], 48632],
    ['out.moreno_crime_crime', [829, 551], 1476],
    ['rome99.gr', [3353, 3353], 4444],
    ['soc-sign-bitcoinotc.csv.gz', [6006, 6006], 35592, { format: 'edges' }],
    ['Reed98.mat', [962, 962], 37624],
    ['CONT-050.mat', [4998, 2597], 14602, { member: 'A' }],
    ['adata.h5ad', [30, 20], 239],
    ['filtered_feature_bc_matrix.h5', [507, 1107], 23866],
  ] as const) {
    const A = await readSparse(samplePath(`samples/${name}`), options);
    assert.deepEqual([A.shape, A.nnz], [shape, nnz], name);
  }
});

// Ranks the vertices of an edge list. Pass a file, or it ranks a small web of its own.
import assert from 'node:assert/strict';
import { topK } from 'lacuna';
import { pagerank } from 'lacuna/graph';
import { readLabelled } from 'lacuna/io';

const web = 'from,to\nhome,docs\nhome,blog\nblog,docs\nblog,home\ndocs,api\nabout,docs\napi,docs\n';
const file = process.argv[2];
const { array, rowLabels } = await readLabelled(file ?? new TextEncoder().encode(web), {
  format: 'edges',
  relabel: true,
});
assert.ok('nnz' in array);

const scores = await pagerank(array, { damping: 0.85 });
const { indices, values } = topK(scores, Math.min(5, scores.shape[0]));
const names = Array.from(indices.toTypedArray(), (vertex) => rowLabels?.[vertex] ?? vertex);
names.forEach((name, rank) => console.log(`${values.get(rank).toFixed(4)}  ${name}`));

assert.ok(Math.abs(scores.sum().item() - 1) < 1e-12);
if (!file) assert.equal(names[0], 'docs');

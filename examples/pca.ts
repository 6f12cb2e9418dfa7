// Principal components of a count matrix, as in single-cell genomics: 900 cells of three types, by 600 genes.
// The counts stay sparse throughout, since `center` subtracts the genes' means inside each product.
import assert from 'node:assert/strict';
import { dense, sparse } from 'lacuna';
import { svds } from 'lacuna/linalg';

const [cells, genes, types] = [900, 600, 3];
const typeOf = (cell: number): number => cell % types;

// Each cell has 120 reads. Half fall among the 40 marker genes of its type, and half anywhere.
const [readsPerCell, markers] = [120, 40];
const draws = dense.uniform([cells * readsPerCell], { seed: 1 }).toTypedArray();
const rows = Int32Array.from(draws, (_, read) => Math.floor(read / readsPerCell));
const cols = Int32Array.from(draws, (draw, read) =>
  read % 2 === 0 ? Math.floor(draw * genes) : typeOf(rows[read]) * markers + Math.floor(draw * markers),
);
const counts = sparse.fromTriplets({
  rows,
  cols,
  values: new Float64Array(rows.length).fill(1),
  shape: [cells, genes],
});

// The usual preparation: scale each cell to the same total, and take log(1 + x), which leaves zeros as they are.
const expression = counts.normalize({ axis: 1, ord: 1 }).mul(100).log1p();

const { u, s, converged } = await svds(expression, { k: 4, center: true });
const scores = u.mul(s).toArray() as number[][];
const totalVariance = expression.variance({ axis: 0 }).sum().item();
const explained = (s.toArray() as number[]).map((value) => value ** 2 / cells / totalVariance);
explained.forEach((share, k) =>
  console.log(`component ${k + 1} explains ${(100 * share).toFixed(1)}% of the variance`),
);

// Three clusters lie in a plane, so two components stand out, and they put each cell nearest the first of its type.
const distance = (a: number, b: number): number => Math.hypot(scores[a][0] - scores[b][0], scores[a][1] - scores[b][1]);
const nearestType = (cell: number): number => [0, 1, 2].sort((a, b) => distance(cell, a) - distance(cell, b))[0];
assert.ok(converged);
assert.ok(explained[1] > 10 * explained[2]);
assert.ok(scores.every((_, cell) => nearestType(cell) === typeOf(cell)));
console.log(`all ${cells} cells fall with their own type`);

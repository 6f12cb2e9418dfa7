// Statistics of a count matrix, such as genes in cells or words in documents. It stays sparse throughout.
import assert from 'node:assert/strict';
import { dense, sparse, where } from 'lacuna';

const [cells, genes] = [2000, 500];
const pattern = sparse.random([cells, genes], { density: 0.05, seed: 1 });
const counts = pattern.withValues(dense.uniform([pattern.nnz], { dtype: 'i32', low: 1, high: 20, seed: 2 }));

// Scale each cell to 10,000 counts, and take logarithms. Since log1p(0) is 0, the fill stays 0.
const levels = counts.normalize({ axis: 1, ord: 1 }).mul(10_000).log1p();

// The implicit zeros count towards each of these.
const mean = levels.mean({ axis: 0 });
const variance = levels.variance({ axis: 0, ddof: 1 });
const detected = counts.countNonzero({ axis: 0 });

const gene = where(detected.ge(10), variance.div(mean), 0).argmax().item();
console.log('Means:', mean);
console.log(`Gene ${gene} varies most for its mean: variance ${variance.get(gene)}, in ${detected.get(gene)} cells.`);

// The same figures for that gene, by plain loops.
const rows = counts.toArray() as number[][];
const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
const column = rows.map((row) => Math.log1p((10_000 * row[gene]) / (sum(row) || 1)));
const centre = sum(column) / cells;
assert.ok(Math.abs(mean.get(gene) - centre) < 1e-12);
assert.ok(Math.abs(variance.get(gene) - sum(column.map((value) => (value - centre) ** 2)) / (cells - 1)) < 1e-12);
assert.equal(detected.get(gene), column.filter((value) => value > 0).length);

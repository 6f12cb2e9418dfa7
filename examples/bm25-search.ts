// Ranks documents against queries by BM25, never holding every score.
import assert from 'node:assert/strict';
import { matmulTopK, sparse, type SparseArray } from 'lacuna';

const documents = [
  'a sparse matrix stores only the entries that are not zero',
  'conjugate gradients solve a symmetric positive definite system',
  'multigrid makes conjugate gradients converge in a few steps',
  'a graph is a sparse matrix and a search is a product',
  'bread needs flour water salt and time',
];
const queries = ['search a graph', 'solve a system with conjugate gradients', 'flour or salt'];

/** How soon repeats of a word stop counting, and how much a document's length does. */
const [k1, b] = [1.2, 0.75];

const vocabulary = new Map<string, number>();

/** One row a text, counting its words. Repeated entries are summed, and a new word takes the next column. */
function countWords(texts: string[]): SparseArray {
  const [rows, cols]: number[][] = [[], []];
  texts.forEach((text, row) => {
    for (const word of text.split(' ')) {
      const column = vocabulary.get(word) ?? vocabulary.size;
      vocabulary.set(word, column);
      rows.push(row);
      cols.push(column);
    }
  });
  return sparse.fromTriplets({ rows, cols, values: 1 });
}

const counts = countWords(documents);
const lengths = counts.sum({ axis: 1, keepDims: true });
const weights = counts.mapStored(
  [lengths, lengths.mean(), counts.countNonzero({ axis: 0 })],
  (count, length, meanLength, holders) => {
    const rarity = holders
      .neg()
      .add(documents.length + 0.5)
      .div(holders.add(0.5))
      .log1p();
    const damping = length
      .div(meanLength)
      .mul(b)
      .add(1 - b)
      .mul(k1);
    return rarity
      .mul(count)
      .mul(k1 + 1)
      .div(count.add(damping));
  },
);

// Words that no document has are cut off. A document that shares no word with a query has no score, and is not listed.
const asked = countWords(queries).resize([queries.length, counts.shape[1]]);
const hits = matmulTopK(asked, weights.T, 2, { sparse: true });

const found = queries.map((query, row) => {
  const { coords, values: scores } = hits.slice(row).toCoords();
  const ranked = Array.from(coords[0], (document, k) => ({ document, score: scores[k] })).sort(
    (x, y) => y.score - x.score,
  );
  console.log(query);
  for (const { document, score } of ranked) console.log(`  ${score.toFixed(2)}  ${documents[document]}`);
  return ranked.map(({ document }) => document);
});
assert.deepEqual(found, [[3, 1], [1, 2], [4]]);

// Ranks documents against queries by the cosine of their TF-IDF vectors, never holding every score.
import assert from 'node:assert/strict';
import { matmulTopK, sparse, type SparseArray } from 'lacuna';

const documents = [
  'a sparse matrix stores only the entries that are not zero',
  'conjugate gradients solve a symmetric positive definite system',
  'multigrid makes conjugate gradients converge in a few steps',
  'a graph is a sparse matrix and a search is a product',
  'bread needs flour water salt and time',
];
const queries = ['search a graph', 'solve a system with conjugate gradients', 'flour and water'];

const vocabulary = [...new Set(documents.flatMap((text) => text.split(' ')))];

/** One row a text, counting its words. Repeated entries are summed. */
function countWords(texts: string[]): SparseArray {
  const counts = sparse.builder([texts.length, vocabulary.length]);
  texts.forEach((text, row) => {
    for (const word of text.split(' ')) if (vocabulary.includes(word)) counts.add([row, vocabulary.indexOf(word)], 1);
  });
  return counts.build();
}

const counts = countWords(documents);
const rarity = counts.countNonzero({ axis: 0 }).div(documents.length).log().neg().add(1);
const embed = (words: SparseArray): SparseArray => words.scale({ cols: rarity }).normalize({ axis: 1, ord: 2 });

const { indices, values } = matmulTopK(embed(countWords(queries)), embed(counts).T, 2);

queries.forEach((query, row) => {
  console.log(query);
  for (const rank of [0, 1]) console.log(`  ${values.get(row, rank).toFixed(2)}  ${documents[indices.get(row, rank)]}`);
});
assert.deepEqual(
  queries.map((_, row) => indices.get(row, 0)),
  [3, 1, 4],
);

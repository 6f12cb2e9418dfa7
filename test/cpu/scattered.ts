import { randomStream } from '../support/generate.js';

/** Rows of the given lengths, each with a random column in each of so many equal parts of the width. */
export function scattered(rows: number, cols: number, lengthOf: (row: number) => number) {
  const random = randomStream(rows);
  const indptr = new Int32Array(rows + 1);
  for (let row = 0; row < rows; row++) indptr[row + 1] = indptr[row] + lengthOf(row);
  const indices = new Int32Array(indptr[rows]);
  for (let row = 0; row < rows; row++) {
    const part = Math.floor(cols / lengthOf(row));
    for (let k = 0; k < lengthOf(row); k++) indices[indptr[row] + k] = k * part + Math.floor(random() * part);
  }
  return { indptr, indices, values: Float64Array.from(indices, random), shape: [rows, cols] };
}

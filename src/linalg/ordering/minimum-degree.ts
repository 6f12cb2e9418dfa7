/** Orderings that reduce fill by eliminating a vertex of least approximate degree, or fill, at each step. */
import { type Lists, listCount } from './graph.js';
import { type Criterion, QuotientGraph } from './quotient-graph.js';

/**
 * A list longer than this multiple of √n is dense. It would be scanned at nearly every step, which takes quadratic
 * time, and it belongs at the end of the order anyway.
 */
const DENSE_FACTOR = 10;

/** Stage −1 for each dense list, and `stages` (or 0) for the others. */
function withoutDense({ ptr }: Lists, n: number, stages?: Int32Array): Int32Array {
  const longest = DENSE_FACTOR * Math.sqrt(n);
  const result = stages ?? new Int32Array(ptr.length - 1);
  for (let i = 0; i < result.length; i++) if (ptr[i + 1] - ptr[i] > longest) result[i] = -1;
  return result;
}

/** An order for the Cholesky factor of a graph. With `stages`, vertices of a lower stage come first. */
export function minimumDegree(graph: Lists, criterion: Criterion, stages?: Int32Array): Int32Array {
  return new QuotientGraph(graph, withoutDense(graph, listCount(graph), stages), criterion).eliminateAll();
}

/**
 * An order of the columns of A for the Cholesky factor of AᵀA, which bounds the fill of LU under any row exchanges.
 * AᵀA is never formed: each row is a clique of columns, so it enters as an element. Dense rows are ignored.
 */
export function columnMinimumDegree(rows: Lists, columns: Lists): Int32Array {
  const [m, n] = [listCount(rows), listCount(columns)];
  const rowStage = withoutDense(rows, n);
  const ptr = new Int32Array(n + m + 1);
  const idx = new Int32Array(2 * rows.ptr[m]);
  let size = 0;
  for (let j = 0; j < n; j++) {
    for (let p = columns.ptr[j]; p < columns.ptr[j + 1]; p++) {
      if (rowStage[columns.idx[p]] === 0) idx[size++] = n + columns.idx[p];
    }
    ptr[j + 1] = size;
  }
  for (let i = 0; i < m; i++) {
    for (let p = rows.ptr[i]; p < rows.ptr[i + 1] && rowStage[i] === 0; p++) idx[size++] = rows.idx[p];
    ptr[n + i + 1] = size;
  }
  return new QuotientGraph({ ptr, idx }, withoutDense(columns, m), 'degree').eliminateAll();
}

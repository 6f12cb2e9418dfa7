/** Orderings that reduce fill by eliminating a vertex of least approximate degree, or fill, at each step. */
import { type Criterion, type Elimination, eliminationOrder } from '../../kernels/ordering/elimination-order.js';
import { listCount, type Lists, NONE } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';

/**
 * A list longer than this multiple of √n is dense. It would be scanned at nearly every step, which takes quadratic
 * time, and it belongs at the end of the order anyway.
 */
const DENSE_FACTOR = 10;

/** Gives stage −1 to each list that is dense among `n` indices. */
function leaveOutDense({ ptr }: Lists, n: number, stages: Int32Array): Int32Array {
  const longest = DENSE_FACTOR * Math.sqrt(n);
  for (let i = 0; i < stages.length; i++) if (ptr[i + 1] - ptr[i] > longest) stages[i] = NONE;
  return stages;
}

/** An order for the Cholesky factor of a graph. With `stages`, vertices of a lower stage come first. */
export function* minimumDegree(job: Job, graph: Lists, criterion: Criterion, stages?: Int32Array): Steps<Int32Array> {
  const n = listCount(graph);
  const kept = leaveOutDense(graph, n, stages ?? new Int32Array(n));
  return (yield* eliminationOrder(job, graph, kept, criterion)).order;
}

/**
 * The columns that have just one entry once the rows of those before them are gone. Each is its own pivot, and causes
 * no fill; a triangular matrix has no others. They and their rows get stage −1.
 */
function peelSingletons(rows: Lists, columns: Lists, rowStages: Int32Array, stages: Int32Array): Int32Array {
  const left = new Int32Array(stages.length);
  const found = new Int32Array(stages.length);
  let count = 0;
  for (let j = 0; j < left.length; j++) if ((left[j] = columns.ptr[j + 1] - columns.ptr[j]) === 1) found[count++] = j;
  for (let k = 0; k < count; k++) {
    stages[found[k]] = NONE;
    for (let q = columns.ptr[found[k]]; q < columns.ptr[found[k] + 1]; q++) {
      const i = columns.idx[q];
      if (rowStages[i] === NONE) continue;
      rowStages[i] = NONE;
      for (let p = rows.ptr[i]; p < rows.ptr[i + 1]; p++) if (--left[rows.idx[p]] === 1) found[count++] = rows.idx[p];
    }
  }
  return found.subarray(0, count);
}

/** The columns as variables, and after them, as elements, the rows that are not left out. */
function cliquesOf(rows: Lists, columns: Lists, rowStages: Int32Array): Lists {
  const n = listCount(columns);
  const ptr = new Int32Array(2 * n + 1);
  const idx = new Int32Array(2 * rows.ptr[n]);
  let size = 0;
  for (let j = 0; j < n; j++) {
    for (let p = columns.ptr[j]; p < columns.ptr[j + 1]; p++) {
      if (rowStages[columns.idx[p]] !== NONE) idx[size++] = n + columns.idx[p];
    }
    ptr[j + 1] = size;
  }
  for (let i = 0; i < n; i++) {
    for (let p = rows.ptr[i]; p < rows.ptr[i + 1] && rowStages[i] !== NONE; p++) idx[size++] = rows.idx[p];
    ptr[n + i + 1] = size;
  }
  return { ptr, idx };
}

/**
 * An order of the columns of a square A for the Cholesky factor of AᵀA, which bounds L and U under any row exchanges.
 * AᵀA is never formed: each row is a clique of columns, so it enters as an element. Dense rows are ignored.
 */
export function* columnMinimumDegree(job: Job, rows: Lists, columns: Lists): Steps<Elimination> {
  const n = listCount(columns);
  const [rowStages, stages] = [new Int32Array(n), new Int32Array(n)];
  const singletons = peelSingletons(rows, columns, rowStages, stages);
  const isSingleton = stages.slice();
  const cliques = cliquesOf(rows, columns, leaveOutDense(rows, n, rowStages));
  const rest = yield* eliminationOrder(job, cliques, leaveOutDense(columns, n, stages), 'degree');
  const order = new Int32Array(n);
  order.set(singletons);
  for (let k = 0, placed = singletons.length; k < n; k++)
    if (!isSingleton[rest.order[k]]) order[placed++] = rest.order[k];
  return { order, entries: rest.entries };
}

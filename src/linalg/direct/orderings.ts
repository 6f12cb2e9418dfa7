/** Orderings for callers who want the permutation itself. Each looks at the pattern of A + Aᵀ. */
import { call, type DenseArray, type SparseArray } from '../../api/arrays.js';
import { isBackground } from '../../api/delegate.js';
import { from } from '../../api/dense.js';
import type { Lists } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';
import { decomposeInBackground } from '../background/decompositions.js';
import { cuthillMcKeeReversed } from '../ordering/cuthill-mckee.js';
import { symmetricGraph, transposed } from '../ordering/graph.js';
import { minimumDegree } from '../ordering/minimum-degree.js';
import { atOnce, inJob } from '../pacer.js';
import { openSquare, squareMatrixOf } from './input.js';

function* orderOf(job: Job, rows: Lists): Steps<Int32Array> {
  const graph = symmetricGraph(rows, transposed(job, rows));
  return job.operation === 'rcm' ? cuthillMcKeeReversed(graph) : yield* minimumDegree(job, graph, 'degree');
}

function ordered(operation: 'amd' | 'rcm', A: SparseArray): DenseArray {
  return call(operation, (open) => {
    const record = open.sparse(A, 'the matrix');
    if (isBackground(record.device)) return decomposeInBackground(operation, A).order;
    openSquare(operation, A);
    const steps = inJob(operation, record.device, function* (job) {
      return yield* orderOf(job, (yield* squareMatrixOf(job, record)).rows);
    });
    return from(atOnce(steps), { device: A.device });
  });
}

/** The approximate minimum degree order `p`: taking rows and columns `p` of A gives factors with little fill. */
export function amd(A: SparseArray): DenseArray {
  return ordered('amd', A);
}

/** The reverse Cuthill–McKee order `p`: taking rows and columns `p` of A gives a narrow band. */
export function rcm(A: SparseArray): DenseArray {
  return ordered('rcm', A);
}

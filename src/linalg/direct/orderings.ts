/** Orderings for callers who want the permutation itself. Each looks at the pattern of A + Aᵀ. */
import { type DenseArray, Opener, type SparseArray } from '../../api/arrays.js';
import { isBackground } from '../../api/delegate.js';
import { from } from '../../api/dense.js';
import { decomposeInBackground } from '../background/decompositions.js';
import { cuthillMcKeeReversed } from '../ordering/cuthill-mckee.js';
import { type Lists, symmetricGraph, transposed } from '../ordering/graph.js';
import { minimumDegree } from '../ordering/minimum-degree.js';
import { squareMatrixOf } from './input.js';

function ordered(operation: 'amd' | 'rcm', A: SparseArray, order: (graph: Lists) => Int32Array): DenseArray {
  new Opener(operation).sparse(A, 'the matrix');
  if (isBackground(A.device)) return decomposeInBackground(operation, A).order;
  const { rows } = squareMatrixOf(operation, A);
  return from(order(symmetricGraph(rows, transposed(rows))), { device: A.device });
}

/** The approximate minimum degree order `p`: taking rows and columns `p` of A gives factors with little fill. */
export function amd(A: SparseArray): DenseArray {
  return ordered('amd', A, (graph) => minimumDegree(graph, 'degree'));
}

/** The reverse Cuthill–McKee order `p`: taking rows and columns `p` of A gives a narrow band. */
export function rcm(A: SparseArray): DenseArray {
  return ordered('rcm', A, cuthillMcKeeReversed);
}

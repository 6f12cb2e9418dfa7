/** Orderings for callers who want the permutation itself. Each looks at the pattern of A + Aᵀ. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import { permutation } from '../../ops/direct/ordering.js';
import type { StreamOptions } from '../../runtime/device.js';

export interface OrderingOptions extends StreamOptions {
  /** Cancels the call, which then throws the signal's reason. */
  readonly signal?: AbortSignal;
}

const SIGNATURE = takes(1, ['signal', 'stream']);

/** The approximate minimum degree order `p`: taking rows and columns `p` of A gives factors with little fill. */
export function amd(A: SparseArray, options?: OrderingOptions): DenseArray {
  return call('amd', arguments, SIGNATURE, (open) => permutation('amd', open.sparse(A, 'the matrix')));
}

/** The reverse Cuthill–McKee order `p`: taking rows and columns `p` of A gives a narrow band. */
export function rcm(A: SparseArray, options?: OrderingOptions): DenseArray {
  return call('rcm', arguments, SIGNATURE, (open) => permutation('rcm', open.sparse(A, 'the matrix')));
}

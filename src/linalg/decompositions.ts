/** Decompositions of dense matrices, on any device. */
import type { DenseArray } from '../api/arrays.js';
import { call, takes } from '../api/call.js';
import { checkFinite } from '../core/options.js';
import * as decompose from '../ops/dense/decompositions.js';

/** D = q·r. For D of shape [m, n] and k = min(m, n), `q` is [m, k] with orthonormal columns and `r` is upper triangular. */
export function qr(D: DenseArray): { q: DenseArray; r: DenseArray } {
  return call('qr', arguments, takes(1), (open) => decompose.qr('qr', open.dense(D, 'the matrix')));
}

/** The eigenvalues of a symmetric or Hermitian matrix, ascending, and its orthonormal eigenvectors as columns. */
export function eigh(D: DenseArray): { values: DenseArray; vectors: DenseArray } {
  return call('eigh', arguments, takes(1), (open) => decompose.eigh('eigh', open.dense(D, 'the matrix')));
}

/** D = u·diag(s)·vt, with `s` descending. For D of shape [m, n] and k = min(m, n), `u` is [m, k] and `vt` is [k, n]. */
export function svd(D: DenseArray): { u: DenseArray; s: DenseArray; vt: DenseArray } {
  return call('svd', arguments, takes(1), (open) => decompose.svd('svd', open.dense(D, 'the matrix')));
}

/**
 * The Moore–Penrose inverse. Singular values up to `rtol` times the largest count as zero; by default `rtol` is
 * max(m, n) times the dtype's ε.
 */
export function pinv(D: DenseArray, options: { readonly rtol?: number } = {}): DenseArray {
  return call('pinv', arguments, takes(1, ['rtol']), (open) => {
    const rtol = options.rtol === undefined ? undefined : checkFinite('pinv', 'rtol', options.rtol, 0);
    return decompose.pinv('pinv', open.dense(D, 'the matrix'), rtol);
  });
}

/** A direct method's solution, judged as an iterative one's would be. */
import { type AnyArray, type DenseArray, SparseArray } from '../../api/arrays.js';
import { matmul } from '../../api/products.js';
import { pinv } from '../dense/decompositions.js';
import { cholesky, ldl, lu } from '../direct/factorization.js';
import type { Settings } from '../iterative/options.js';
import type { DirectMethod, SolveResult } from './options.js';

const FACTORISATIONS = { cholesky, ldl, lu };

function columnNorms(columns: DenseArray): number[] {
  return Array.from(columns.norm({ axis: 0, keepDims: true }).toTypedArray());
}

function solution(method: DirectMethod, A: AnyArray, b: DenseArray): DenseArray {
  if (method !== 'svd') return FACTORISATIONS[method](A).solve(b);
  return matmul(pinv(A instanceof SparseArray ? A.toDense() : A), b);
}

/** A and b have one dtype. */
export function solveDirectly(method: DirectMethod, A: AnyArray, b: DenseArray, { rtol, atol }: Settings): SolveResult {
  return A.device.scope(() => {
    const tested = (vectors: DenseArray): number[] => columnNorms(method === 'svd' ? matmul(A.H, vectors) : vectors);
    const x = solution(method, A, b);
    const r = b.sub(matmul(A, x));
    const [initial, final] = [tested(b), tested(r)];
    const converged = final.every((norm, k) => norm <= Math.max(rtol * initial[k], atol) && norm < Infinity);
    const largest = (norms: number[]): number => norms.reduce((most, norm) => Math.max(most, norm), 0);
    const worst = largest(final);
    return {
      x,
      converged,
      reason: converged ? 'converged' : Number.isFinite(worst) ? 'stagnation' : 'not-finite',
      iterations: 0,
      residual: largest(columnNorms(r)),
      ...(method === 'svd' && { normalResidual: worst }),
      history: [worst],
      method,
    };
  });
}

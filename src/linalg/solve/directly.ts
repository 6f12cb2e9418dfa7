/** A direct method's solution, judged as an iterative one's would be. */
import { type AnyArray, type DenseArray, SparseArray } from '../../api/arrays.js';
import { concat } from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import type { Backend } from '../../runtime/backend.js';
import { pinv } from '../dense/decompositions.js';
import { factorPaced } from '../direct/factorization.js';
import type { Settings } from '../iterative/options.js';
import { pacer, type Pause } from '../pacer.js';
import type { DirectMethod, SolveResult } from './options.js';

/** Entries of the factors × columns of b that are solved for between two pauses. */
const WORK_AT_ONCE = 2 ** 28;

/** Columns that keep one thread busy. */
const COLUMNS_A_THREAD = 4;

function columnNorms(columns: DenseArray): number[] {
  return Array.from(columns.norm({ axis: 0, keepDims: true }).toTypedArray());
}

async function solution(method: DirectMethod, A: AnyArray, b: DenseArray, pause: Pause): Promise<DenseArray> {
  const device = A.device as Backend;
  if (method === 'svd') return device.scope(() => matmul(pinv(A instanceof SparseArray ? A.toDense() : A), b));
  using F = await factorPaced(method, A, pause);
  const [, count = 1] = b.shape;
  const atOnce = Math.max(COLUMNS_A_THREAD * device.capabilities.workers, Math.floor(WORK_AT_ONCE / F.nnz));
  if (count <= atOnce) return F.solve(b);
  const blocks: DenseArray[] = [];
  try {
    for (let first = 0; first < count; first += atOnce) {
      await pause();
      using columns = b.slice(null, [first, Math.min(first + atOnce, count)]);
      blocks.push(F.solve(columns));
    }
    return concat(blocks, { axis: 1 });
  } finally {
    for (const block of blocks) block.dispose();
  }
}

/** A and b have one dtype. */
export async function solveDirectly(
  method: DirectMethod,
  A: AnyArray,
  b: DenseArray,
  { rtol, atol, signal }: Settings,
): Promise<SolveResult> {
  using x = await solution(method, A, b, pacer(signal));
  return A.device.scope(() => {
    const tested = (vectors: DenseArray): number[] => columnNorms(method === 'svd' ? matmul(A.H, vectors) : vectors);
    const r = b.sub(matmul(A, x));
    const [initial, final] = [tested(b), tested(r)];
    const converged = final.every((norm, k) => norm <= Math.max(rtol * initial[k], atol) && norm < Infinity);
    const largest = (norms: number[]): number => norms.reduce((most, norm) => Math.max(most, norm), 0);
    const worst = largest(final);
    return {
      x: x.to(x.device),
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

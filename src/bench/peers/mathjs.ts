/** mathjs, which stands for sparse arithmetic in JavaScript today. */
import type { MathJsInstance, Matrix } from 'mathjs';
import type { SparseArray } from '../../api/arrays.js';
import { requirePackage } from '../../core/node.js';

/** Past this many entries, its lists of numbers take more time and heap than a benchmark can spare. */
const MOST_ENTRIES = 2 ** 23;

export function mathjs(): MathJsInstance {
  try {
    return requirePackage<MathJsInstance>('mathjs');
  } catch (cause) {
    throw new Error('it is not installed. Run npm install mathjs.', { cause });
  }
}

/** A real matrix on the CPU as mathjs's own, told that it holds numbers, which is its quickest setting. */
export function mathjsMatrix(A: SparseArray): Matrix {
  const math = mathjs();
  if (A.nnz > MOST_ENTRIES) throw new Error(`it is not given more than ${MOST_ENTRIES} entries.`);
  const { indptr, indices, values } = A.T.toCsr();
  const stored = { values: Array.from(values), index: Array.from(indices), ptr: Array.from(indptr) };
  return (math.reviver as (key: string, value: unknown) => unknown)('', {
    mathjs: 'SparseMatrix',
    ...stored,
    size: A.shape,
    datatype: 'number',
  }) as Matrix;
}

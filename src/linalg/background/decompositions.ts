/** The dense decompositions and the orderings on a background CPU, whose results have shapes that are known at once. */
import { type AnyArray, call, type DenseArray } from '../../api/arrays.js';
import { delegateJob, resultOf } from '../../api/delegate.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import { checkMatrix } from '../../ops/checks.js';
import { inexactOf } from '../dense/operands.js';

type Result = readonly [shape: Shape, dtype: DType];

interface Results {
  readonly qr: Record<'q' | 'r', Result>;
  readonly eigh: Record<'values' | 'vectors', Result>;
  readonly svd: Record<'u' | 's' | 'vt', Result>;
  readonly pinv: Record<'inverse', Result>;
  readonly amd: Record<'order', Result>;
  readonly rcm: Record<'order', Result>;
}

/** Each function's results, in the order that it gives them, for an m × n matrix. */
function resultsFor(m: number, n: number, dtype: DType): Results {
  const k = Math.min(m, n);
  const matrix = (rows: number, cols: number): Result => [[rows, cols], dtype];
  const values: Result = [[k], realOf(dtype)];
  const order: Result = [[n], 'i32'];
  return {
    qr: { q: matrix(m, k), r: matrix(k, n) },
    eigh: { values, vectors: matrix(n, n) },
    svd: { u: matrix(m, k), s: values, vt: matrix(k, n) },
    pinv: { inverse: matrix(n, m) },
    amd: { order },
    rcm: { order },
  };
}

export function decomposeInBackground<Name extends keyof Results>(
  name: Name,
  A: AnyArray,
  ...rest: unknown[]
): Record<keyof Results[Name], DenseArray> {
  return call(name, (open) => {
    const record = open.array(A, 'the matrix');
    const { device } = record;
    const expected = resultsFor(...checkMatrix(name, record), inexactOf(record.dtype))[name];
    const results = delegateJob(name, device, ['linalg', name], [A, ...rest]);
    const arrays = Object.entries<Result>(expected).map(([key, [shape, dtype]], index) => [
      key,
      resultOf(name, results, index, { device, shape, dtype }),
    ]);
    return Object.fromEntries(arrays);
  });
}

import type { Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import type { TypedArray } from '../../arrays/input.js';
import { computeOf } from '../../core/dtype.js';
import { converted } from '../../kernels/dense/strided.js';
import { splitHybrid } from '../../kernels/spmv/hybrid-split.js';
import { fetchNow } from '../../runtime/perform.js';
import { checkMatrix, checkZeroFill } from '../checks.js';
import { widthsOf } from './layouts.js';
import { checkWidth } from './plan.js';

/** A matrix split in two: each row's first `width` entries, and the rest. */
export interface HybridData {
  readonly width: number;
  /** Column-major: entry k of row r is at k·rows + r. Padding has index −1 and value 0. */
  readonly ell: { readonly indices: Int32Array; readonly values: TypedArray };
  /** In row order. */
  readonly coo: { readonly rows: Int32Array; readonly cols: Int32Array; readonly values: TypedArray };
}

export function toHybrid(matrix: Sparse, options: { readonly width?: number } = {}): HybridData {
  checkMatrix('toHybrid', matrix);
  checkZeroFill('toHybrid', matrix);
  const asked = checkWidth('toHybrid', options.width);
  const dtype = computeOf(matrix.dtype);
  return fetchNow('toHybrid', matrix.device, function* (job) {
    const entries = yield* entriesIn(job, matrix, CSR);
    const { width, ell, coo } = yield* splitHybrid(job, entries.csr, asked ?? (yield* widthsOf(job, entries)).best);
    return {
      width,
      ell: { indices: yield* job.read(ell.indices), values: yield* job.read(converted(job, ell.values, dtype)) },
      coo: {
        rows: yield* job.read(coo.rows),
        cols: yield* job.read(coo.cols),
        values: yield* job.read(converted(job, coo.values, dtype)),
      },
    };
  });
}

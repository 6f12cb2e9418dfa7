/**
 * A·x where nearly all of A's rows are empty, as in the gradient of a minibatch. Only the rows that have entries are
 * multiplied, so no pointer is made, or read, for each of the others.
 */
import type { Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import { CSR, DCSR, nameOf, sameFormat } from '../../arrays/format.js';
import { LONGEST_PLAIN_SUM } from '../../compiler/math/sum.js';
import { type DType, realOf } from '../../core/dtype.js';
import { isZero } from '../../core/scalar.js';
import type { Level } from '../../kernels/levels/level.js';
import { gather, scatter } from '../../kernels/primitives/move.js';
import { PLUS_TIMES } from '../../kernels/semiring.js';
import { columnSpmv } from '../../kernels/spmv/columns.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { ProductOptions } from '../products/output.js';
import { packCsr, type Packed } from './layouts.js';

/** With fewer rows than this, or fewer for each entry, a pointer for each is cheaper than a sort. */
const LEAST_ROWS = 2 ** 15;
const ROWS_AN_ENTRY = 8;

/** For a job's body. The result of an empty row must be 0, or what `out` held. */
export function suitsListedRows(matrix: Sparse, { ring = PLUS_TIMES, alpha = 1, beta = 0 }: ProductOptions): boolean {
  if (matrix.shape[0] < Math.max(LEAST_ROWS, ROWS_AN_ENTRY * matrix.data.value.pattern.nnz)) return false;
  return !sameFormat(matrix, CSR) && ring === PLUS_TIMES && Number.isFinite(alpha) && (beta === 0 || beta === 1);
}

/** Up to this many entries, one core adds them where they belong in less time than all could sort them. */
const MOST_ADDED_IN_PLACE = 2 ** 17;

/** Whether such a matrix's terms can be summed in a result of this `dtype`, with no index by rows at all. */
function suitsColumns(job: Job, matrix: Sparse, dtype: DType, { alpha = 1, beta = 0 }: ProductOptions): boolean {
  const keepsDigits = realOf(dtype) === 'f64' || (realOf(dtype) === 'f32' && matrix.shape[1] <= LONGEST_PLAIN_SUM);
  const isFew = matrix.data.value.pattern.nnz <= MOST_ADDED_IN_PLACE;
  return !job.onGpu && nameOf(matrix) === 'csc' && isFew && keepsDigits && alpha === 1 && beta === 0;
}

export function* packListedRows(
  job: Job,
  matrix: Sparse,
  dtype: DType,
  options: ProductOptions,
): Steps<Pick<Packed, 'multiply'>> {
  if (suitsColumns(job, matrix, dtype, options))
    return { multiply: (later, product, vectors) => columnSpmv(later, product, matrix.data.value.csr, vectors) };
  const entries = yield* entriesIn(job, matrix, DCSR);
  const [{ idx: listed }, { size: cols, ptr, idx }] = entries.pattern.levels as Extract<
    Level,
    { kind: 'compressed' }
  >[];
  const pattern = yield* entries.pattern.derive(job, packListedRows, () =>
    Pattern.ofCsr(job, { rows: listed.length, cols, ptr, idx }),
  );
  const packed = yield* entries.derive(job, packListedRows, () =>
    packCsr(job, Entries.of(job, pattern, entries.values)),
  );
  return {
    multiply(later, product, vectors) {
      const { y, beta } = vectors;
      const some = isZero(beta) ? later.alloc(y.type, listed.length) : gather(later, y, listed);
      packed.multiply(later, product, { ...vectors, y: some });
      if (isZero(beta)) later.clear(y);
      scatter(later, some, listed, y);
    },
  };
}

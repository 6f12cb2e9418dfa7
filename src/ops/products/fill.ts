/** Products of a dense operand and a sparse one with a fill f. S is the sparse one with each stored entry less f. */
import { type Dense, rowMajor, type Sparse, transposed } from '../../arrays/array.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { imaginaryPart, realPart, type Scalar, showScalar, toScalar } from '../../core/scalar.js';
import type { Csr } from '../../kernels/levels/csr.js';
import type { Term } from '../../kernels/map/term.js';
import { addFillTerms } from '../../kernels/spmv/fill.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen, type Body } from '../../runtime/perform.js';
import { mapStored } from '../elementwise/map.js';
import { deliver, type MaskedOptions } from './deliver.js';
import { denseProduct, type Result, type Target } from './output.js';

/** S, for a product whose result has `dtype`. */
export function lessFill(operation: string, sparse: Sparse, dtype: DType, options: StreamOptions): Sparse {
  if (!Number.isFinite(realPart(sparse.fill)) || !Number.isFinite(imaginaryPart(sparse.fill))) {
    throw new ArgumentError(
      `${operation}: needs a finite fill, and this array's fill is ${showScalar(sparse.fill)}. Use toDense().`,
    );
  }
  const working = dtype === 'bool' ? 'i32' : computeOf(dtype);
  const fill = toScalar(operation, sparse.fill, working);
  const shift = (value: Term): Term => value.astype(working).sub(fill);
  return { ...mapStored(operation, [sparse], shift, { stream: options.stream }), fill: 0 };
}

/** A product as Y = A·X. */
export interface Filled {
  /** A's own entries, by rows. */
  readonly rows: Body<Csr>;
  readonly fill: Scalar;
  /** Its first axis is the one that is summed over. */
  readonly x: Dense;
  /** The result's axes, in the order that Y has them. */
  readonly order: readonly number[];
}

/** The whole product, given `stored`, which is the product with S in the dtype of its sums. */
export function plusFill(
  operation: string,
  stored: Dense,
  { rows, fill, x, order }: Filled,
  result: Result,
  options: MaskedOptions,
): Dense {
  const finish = (job: Job, { y }: Target): Steps<void> | undefined =>
    andThen(rows(job), (csr): undefined => {
      const buffers = { x: rowMajor(job, x), stored: rowMajor(job, transposed(stored, order)), y };
      addFillTerms(job, csr, toScalar(operation, fill, y.type), buffers);
    });
  const { device, dtype, shape } = stored;
  const total = denseProduct(operation, { device, dtype, shape }, [], { stream: options.stream }, finish, order);
  const isFinal =
    dtype === result.dtype &&
    [options.alpha, options.beta, options.out, options.allowed].every((option) => option === undefined);
  return isFinal ? total : deliver(operation, total, result, options);
}

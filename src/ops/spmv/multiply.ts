/** out = alpha·A·x + beta·out, for a vector or a single column x. */
import { type Dense, rowMajor, type Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { promote } from '../../core/dtype.js';
import { DTypeError, ShapeError } from '../../core/errors.js';
import { isZero } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import { PLUS_TIMES } from '../../kernels/semiring.js';
import { productOf } from '../../kernels/spmv/product.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { plusFill } from '../products/fill.js';
import { denseProduct, type ProductOptions } from '../products/output.js';
import { packCsr, type Packed } from './layouts.js';
import type { Planned } from './plan.js';

function multiplyVector(
  operation: string,
  matrix: Sparse | Planned,
  x: Dense,
  options: ProductOptions,
  pack: (job: Job) => Packed | Steps<Packed>,
): Dense {
  const [rows, cols] = matrix.shape;
  const problem = (why: string): ShapeError =>
    new ShapeError(`${operation}: cannot multiply ${show(matrix.shape)} by ${show(x.shape)}: ${why}`);
  if (x.shape.length !== 1 && !(x.shape.length === 2 && x.shape[1] === 1))
    throw problem('expected a vector. For a matrix, use A.matmul(X).');
  if (x.shape[0] !== cols)
    throw problem(`inner sizes ${cols} and ${x.shape[0]} differ.${x.shape[0] === rows ? ' Did you mean A.T?' : ''}`);
  const device = commonDevice(operation, matrix, x);
  const dtype = promote(matrix.dtype, x.dtype);
  const product = productOf(matrix.dtype, x.dtype, dtype, options.ring ?? PLUS_TIMES);
  const shape = x.shape.length === 1 ? [rows] : [rows, 1];
  return denseProduct(operation, { device, dtype, shape }, [x], options, (job, { y, alpha, beta }) =>
    andThen(pack(job), (packed) => void packed.multiply(job, product, { x: rowMajor(job, x), y, alpha, beta })),
  );
}

function* tiled(job: Job, matrix: Sparse): Steps<Packed> {
  const entries = yield* entriesIn(job, matrix, CSR);
  return yield* entries.derive(job, packCsr, () => packCsr(job, entries));
}

/** The product of a matrix's stored entries, with no plan. The caller accounts for a fill. */
export function spmv(matrix: Sparse, x: Dense, options: ProductOptions = {}): Dense {
  return multiplyVector('matmul', matrix, x, options, (job) => tiled(job, matrix));
}

export function applyPlan(planned: Planned, x: Dense, options: ProductOptions = {}): Dense {
  const pack = (): Packed => planned.data.value.packed;
  if (isZero(planned.fill)) return multiplyVector('apply', planned, x, options, pack);
  // The fill was subtracted in the matrix's own precision, which a wider product would show.
  if (promote(planned.dtype, x.dtype) !== planned.dtype) {
    throw new DTypeError(
      `apply: a plan with a fill keeps to its dtype, ${planned.dtype}, and x is ${x.dtype}. Convert one with astype().`,
    );
  }
  const stored = multiplyVector(
    'apply',
    { ...planned, dtype: planned.packedDType },
    x,
    { stream: options.stream },
    pack,
  );
  const result = { device: stored.device, dtype: planned.dtype, shape: stored.shape };
  const operands = { sparse: planned, dense: x, sparseFirst: true };
  return plusFill('apply', stored, operands, result, { ...options, ring: PLUS_TIMES });
}

/** out = alpha·A·x + beta·out, for a vector or a single column x. */
import { type Dense, rowMajor, type Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { computeOf, promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { PLUS_TIMES } from '../../kernels/semiring.js';
import { productOf } from '../../kernels/spmv/product.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { denseProduct, type ProductOptions, type Result } from '../products/output.js';
import { packCsr, type Packed } from './layouts.js';
import { packListedRows, suitsListedRows } from './listed-rows.js';
import type { Planned } from './plan.js';
import { uncheckedIfSafe } from './small-integers.js';

type Multiplier = Pick<Packed, 'multiply'>;

export function resultOf(operation: string, matrix: Sparse | Planned, x: Dense): Result {
  const [rows, cols] = matrix.shape;
  const problem = (why: string): ShapeError =>
    new ShapeError(`${operation}: cannot multiply ${show(matrix.shape)} by ${show(x.shape)}: ${why}`);
  if (x.shape.length !== 1 && !(x.shape.length === 2 && x.shape[1] === 1))
    throw problem('expected a vector. For a matrix, use A.matmul(X).');
  if (x.shape[0] !== cols)
    throw problem(`inner sizes ${cols} and ${x.shape[0]} differ.${x.shape[0] === rows ? ' Did you mean A.T?' : ''}`);
  const device = commonDevice(operation, matrix, x);
  return { device, dtype: promote(matrix.dtype, x.dtype), shape: x.shape.length === 1 ? [rows] : [rows, 1] };
}

export function multiplyVector(
  operation: string,
  matrix: Sparse | Planned,
  x: Dense,
  options: ProductOptions,
  pack: (job: Job) => Multiplier | Steps<Multiplier>,
): Dense {
  const rounded = resultOf(operation, matrix, x);
  const result = options.unrounded ? { ...rounded, dtype: computeOf(rounded.dtype) } : rounded;
  const product = productOf(matrix.dtype, x.dtype, result.dtype, options.ring ?? PLUS_TIMES);
  return denseProduct(operation, result, [x], options, (job, { y, alpha, beta }) =>
    andThen(pack(job), (packed) => void packed.multiply(job, product, { x: rowMajor(job, x), y, alpha, beta })),
  );
}

function* unplanned(job: Job, matrix: Sparse, x: Dense, options: ProductOptions): Steps<Multiplier> {
  const dtype = promote(matrix.dtype, x.dtype);
  if (suitsListedRows(matrix, options)) return yield* packListedRows(job, matrix, dtype, options);
  const entries = yield* entriesIn(job, matrix, CSR);
  const packed = yield* entries.derive(job, packCsr, () => packCsr(job, entries));
  const isWhole = dtype === 'i32' && (options.ring ?? PLUS_TIMES) === PLUS_TIMES;
  return isWhole ? yield* uncheckedIfSafe(job, packed, entries, x) : packed;
}

/** The product of a matrix's stored entries, with no plan. The caller accounts for a fill. */
export function spmv(matrix: Sparse, x: Dense, options: ProductOptions = {}): Dense {
  return multiplyVector('matmul', matrix, x, options, (job) => unplanned(job, matrix, x, options));
}

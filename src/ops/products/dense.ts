import { type Dense, stridedOf } from '../../arrays/array.js';
import { computeOf, promote } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { converted, type Strided } from '../../kernels/dense/strided.js';
import { gemm } from '../../kernels/gemm/gemm.js';
import { trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import { apply } from '../../kernels/map/term.js';
import { PLUS_TIMES, type Semiring } from '../../kernels/semiring.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { denseGroups } from '../reduce/groups.js';
import { denseProduct, type ProductOptions } from './output.js';
import { productShape } from './shape.js';

/** A vector as one row or one column; anything else as it is. */
function asMatrices(array: Strided, unitAxis: 0 | 1): Strided {
  if (array.shape.length > 1) return array;
  return { ...array, shape: array.shape.toSpliced(unitAxis, 0, 1), strides: array.strides.toSpliced(unitAxis, 0, 0) };
}

/** The tiled kernels do bare arithmetic. Any other semiring, such as this copy, is asked for each sum and product. */
const TERM_BY_TERM: Semiring = { ...PLUS_TIMES };

/** Up to this many multiply-adds, checking each takes less time than fetching a bound. */
const WORTH_A_BOUND = 2 ** 15;

/** The bound is summed in f32. This leaves far more room than its rounding needs. */
const SAFE_BOUND = 0.99 * 2 ** 31;

/** The greatest sum of squares along an axis. */
function* longestSquared(job: Job, array: Dense, axis: number): Steps<number> {
  const kept = sequence(array.shape.length).filter((other) => other !== axis);
  const lines = denseGroups(job, array, { kept, reduced: [axis] });
  const squares = lines.totals('sum', [], (x) => [apply('abs2', x.astype('f32'))]);
  const { domain, formulas } = trace(job, [lines.count], squares, (sum) => sum);
  const out = job.alloc('f32', 1);
  sweep(job, domain, [], { monoid: 'max', formulas, rows: 1, out });
  return (yield* job.read(out))[0];
}

/** By Cauchy and Schwarz, no part of an inner product is larger than the product of the two vectors' lengths. */
function* cannotOverflow(job: Job, a: Dense, b: Dense): Steps<boolean> {
  const row = yield* longestSquared(job, a, a.shape.length - 1);
  const column = yield* longestSquared(job, b, Math.max(b.shape.length - 2, 0));
  return Math.sqrt(row * column) < SAFE_BOUND;
}

/** alpha·a·b + beta·out. */
export function multiplyDense(operation: string, a: Dense, b: Dense, options: ProductOptions = {}): Dense {
  const device = commonDevice(operation, a, b);
  const [dtype, shape] = [promote(a.dtype, b.dtype), productShape(operation, a.shape, b.shape)];
  const result = { device, dtype: options.unrounded ? computeOf(dtype) : dtype, shape };
  const { ring: given = PLUS_TIMES } = options;
  return denseProduct(operation, result, [a, b], options, (job, { y, alpha, beta }) => {
    const [left, right] = [a, b].map((array) => ({
      ...stridedOf(array),
      buffer: converted(job, array.data.value, dtype),
    }));
    const run = (ring: Semiring): undefined =>
      void gemm(job, asMatrices(left, 0), asMatrices(right, 1), y, { alpha, beta, ring });
    if (dtype !== 'i32' || given !== PLUS_TIMES) return run(given);
    if (job.recording || y.length * (a.shape.at(-1) as number) <= WORTH_A_BOUND) return run(TERM_BY_TERM);
    return andThen(cannotOverflow(job, a, b), (fits) => run(fits ? PLUS_TIMES : TERM_BY_TERM)) as Steps<void>;
  });
}

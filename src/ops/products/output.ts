/** The dense result of a product: out = alpha·(product) + beta·out. */
import { type Dense, isRowMajor, makeDense, rowMajor } from '../../arrays/array.js';
import { type DType, computeOf } from '../../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../../core/errors.js';
import { isZero, type Scalar, toScalar } from '../../core/scalar.js';
import { sameList, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { packStrided } from '../../kernels/dense/strided.js';
import type { Semiring } from '../../kernels/semiring.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { isSteps, perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';

export interface ProductOptions extends StreamOptions {
  readonly alpha?: Scalar;
  readonly beta?: Scalar;
  readonly out?: Dense;
  /** By default the ordinary one. Any other takes neither `alpha` nor `beta`. */
  readonly ring?: Semiring;
}

export interface Target {
  /** Row-major, and not the buffer of any operand. It holds `out` unless beta is 0. */
  readonly y: DeviceBuffer<DType>;
  readonly alpha: Scalar;
  readonly beta: Scalar;
}

/**
 * Checks `out`, `alpha` and `beta`, and has `multiply` fill the result. It must allocate all it needs before it writes.
 * An `out` that is a transposed view, or is also among `operands`, is served through a copy.
 */
export function denseProduct(
  operation: string,
  result: { readonly device: Backend; readonly dtype: DType; readonly shape: Shape },
  operands: readonly Dense[],
  options: ProductOptions,
  multiply: (job: Job, target: Target) => Steps<void> | undefined,
): Dense {
  const { device, dtype, shape } = result;
  const { out } = options;
  const alpha = toScalar(operation, options.alpha ?? 1, computeOf(dtype));
  const beta = toScalar(operation, options.beta ?? 0, computeOf(dtype));
  function* fill(job: Job, y: DeviceBuffer<DType>): Steps<DeviceBuffer<DType>> {
    const steps = multiply(job, { y, alpha, beta });
    if (isSteps(steps)) yield* steps;
    return y;
  }

  if (!out) {
    if (!isZero(beta)) throw new ArgumentError(`${operation}: beta scales out, so it needs one.`);
    return makeDense(operation, result, (job) => fill(job, job.alloc(dtype, sizeOf(shape))), options);
  }
  commonDevice(operation, result, out);
  if (!sameList(out.shape, shape))
    throw new ShapeError(`${operation}: out has shape ${show(out.shape)}, and the result has ${show(shape)}.`);
  if (out.dtype !== dtype)
    throw new DTypeError(`${operation}: out is ${out.dtype}, and the result is ${dtype}. Convert one with astype().`);
  perform(
    operation,
    device,
    function* (job) {
      const own = out.data.value;
      const inOrder = isRowMajor(out);
      if (inOrder && !operands.some((operand) => operand.data.value.block === own.block))
        return void (yield* fill(job, own));
      const y = yield* fill(
        job,
        isZero(beta) ? job.alloc(dtype, own.length) : inOrder ? job.clone(own) : rowMajor(job, out),
      );
      const strides = stridesOf(shape);
      const asStored = {
        buffer: y,
        shape: out.order.map((axis) => shape[axis]),
        strides: out.order.map((axis) => strides[axis]),
      };
      job.copy(inOrder ? y : packStrided(job, asStored), own);
    },
    options,
  );
  return out;
}

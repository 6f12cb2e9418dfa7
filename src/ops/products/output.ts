/** The dense result of a product: out = alpha·(product) + beta·out. */
import { type Dense, isRowMajor, makeDense, rowMajor, transposed } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../../core/errors.js';
import { isZero, type Scalar } from '../../core/scalar.js';
import { sameList, sequence, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { packInto } from '../../kernels/dense/strided.js';
import { computeChecked, inOrder } from '../../kernels/map/compute.js';
import { commit, refuseMarked } from '../../kernels/map/overflow.js';
import type { Term } from '../../kernels/map/term.js';
import type { Semiring } from '../../kernels/semiring.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen, perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { factorFor } from './semiring.js';

export interface ProductOptions extends StreamOptions {
  readonly alpha?: Scalar;
  readonly beta?: Scalar;
  readonly out?: Dense;
  /** By default the ordinary one. Any other takes neither `alpha` nor `beta`. */
  readonly ring?: Semiring;
  /** Whether the result keeps the dtype of its sums, because it has yet to be scaled. */
  readonly unrounded?: boolean;
}

export interface Result {
  readonly device: Backend;
  readonly dtype: DType;
  readonly shape: Shape;
}

export interface Target {
  /** Not the buffer of any operand. It holds `out` unless beta is 0. */
  readonly y: DeviceBuffer<DType>;
  readonly alpha: Scalar;
  readonly beta: Scalar;
}

function checkOut(operation: string, result: Result, out: Dense): void {
  const { shape, dtype } = result;
  commonDevice(operation, result, out);
  if (!sameList(out.shape, shape))
    throw new ShapeError(`${operation}: out has shape ${show(out.shape)}, and the result has ${show(shape)}.`);
  if (out.dtype !== dtype)
    throw new DTypeError(`${operation}: out is ${out.dtype}, and the result is ${dtype}. Convert one with astype().`);
}

/** Copies an array whose axes are stored in the order `from` to a buffer that stores them in the order `to`. */
function reorder(
  job: Job,
  shape: Shape,
  [source, from]: [DeviceBuffer<DType>, readonly number[]],
  [target, to]: [DeviceBuffer<DType>, readonly number[]],
): DeviceBuffer<DType> {
  const strides = stridesOf(shape, from);
  const view = { buffer: source, shape: to.map((axis) => shape[axis]), strides: to.map((axis) => strides[axis]) };
  packInto(job, view, target);
  return target;
}

type Multiply = (job: Job, target: Target) => Steps<void> | undefined;

/** A product of integers. Its kernels only sum; what they have marked is refused, and `y` is then left as it was. */
function exactly(multiply: Multiply): Multiply {
  return (job, { y, alpha, beta }) => {
    const sums = job.alloc(y.type, y.length);
    const finish = (): void => {
      const operands = [inOrder(refuseMarked(job, sums)), inOrder(y)];
      const build = (sum: Term, old: Term): Term => (isZero(beta) ? sum.mul(alpha) : sum.mul(alpha).add(old.mul(beta)));
      commit(job, alpha === 1 && isZero(beta) ? sums : computeChecked(job, [y.length], operands, build), y);
    };
    return andThen(multiply(job, { y: sums, alpha: 1, beta: 0 }), finish) as Steps<void> | undefined;
  };
}

/**
 * Checks `out`, `alpha` and `beta`, and has `compute` fill the result, with its axes stored in `order`: by default
 * row-major. It must allocate all it needs before it writes. An `out` that is stored another way, or is also among
 * `operands`, is served through a copy.
 */
export function denseProduct(
  operation: string,
  result: Result,
  operands: readonly Dense[],
  options: ProductOptions,
  compute: Multiply,
  order?: readonly number[],
): Dense {
  const { device, dtype, shape } = result;
  const { out } = options;
  const alpha = factorFor(operation, options.alpha ?? 1, dtype);
  const beta = factorFor(operation, options.beta ?? 0, dtype);

  const isWhole = dtype === 'i32';
  const multiply = isWhole ? exactly(compute) : compute;

  if (!out) {
    if (!isZero(beta)) throw new ArgumentError(`${operation}: beta scales out, so it needs one.`);
    const make = (job: Job): DeviceBuffer<DType> | Steps<DeviceBuffer<DType>> => {
      const y = job.alloc(dtype, sizeOf(shape));
      return andThen(multiply(job, { y, alpha, beta }), () =>
        !order || isRowMajor({ shape, order })
          ? y
          : reorder(job, shape, [y, order], [job.alloc(dtype, y.length), sequence(shape.length)]),
      );
    };
    return makeDense(operation, result, make, options);
  }

  checkOut(operation, result, out);
  const asWritten = order ? transposed(out, order) : out;
  const update = (job: Job): Steps<void> | undefined => {
    const own = out.data.value;
    const isInOrder = isRowMajor(asWritten);
    if (isInOrder && !operands.some((operand) => operand.data.value.block === own.block))
      return multiply(job, { y: own, alpha, beta });
    const y =
      isZero(beta) && !isWhole ? job.alloc(dtype, own.length) : isInOrder ? job.clone(own) : rowMajor(job, asWritten);
    return andThen(
      multiply(job, { y, alpha, beta }),
      () => void reorder(job, shape, [y, order ?? sequence(shape.length)], [own, out.order]),
    );
  };
  perform(operation, device, update, options);
  return out;
}

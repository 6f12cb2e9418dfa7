import { type Dense, makeDense, stridedOf } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import { type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { converted, type Strided } from '../../kernels/dense/strided.js';
import { gemm } from '../../kernels/gemm/gemm.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job } from '../../runtime/job.js';
import { perform } from '../../runtime/perform.js';

/** The result of a product whose operands have been checked against each other, and against `out`. */
export interface DenseProduct extends StreamOptions {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly alpha: Scalar;
  readonly beta: Scalar;
  readonly out?: Dense;
}

/** The same elements with an axis of size 1 put in, `fromEnd` axes before the end. */
function withUnitAxis(array: Strided, fromEnd: number): Strided {
  const at = array.shape.length - fromEnd;
  return { ...array, shape: array.shape.toSpliced(at, 0, 1), strides: array.strides.toSpliced(at, 0, 0) };
}

/** alpha·a·b + beta·out. As in NumPy, a vector is a row on the left and a column on the right, and batches broadcast. */
export function multiplyDense(operation: string, a: Dense, b: Dense, product: DenseProduct): Dense {
  const { dtype, shape, alpha, beta, out } = product;

  function multiplyInto(job: Job, result: Strided): DeviceBuffer<DType> {
    let [left, right] = [a, b].map((operand): Strided => {
      const buffer = converted(job, operand.data.value, dtype);
      return { ...stridedOf(operand), buffer: buffer.block === result.buffer.block ? job.clone(buffer) : buffer };
    });
    if (b.shape.length === 1) [right, result] = [withUnitAxis(right, 0), withUnitAxis(result, 0)];
    if (a.shape.length === 1) [left, result] = [withUnitAxis(left, 1), withUnitAxis(result, 1)];
    gemm(job, left, right, result, alpha, out ? beta : 0);
    return result.buffer;
  }

  if (out) {
    perform(operation, a.device, (job) => void multiplyInto(job, stridedOf(out)), product);
    return out;
  }
  const body = (job: Job): DeviceBuffer<DType> =>
    multiplyInto(job, { buffer: job.alloc(dtype, sizeOf(shape)), shape, strides: stridesOf(shape) });
  return makeDense(operation, { device: a.device, dtype, shape }, body, product);
}

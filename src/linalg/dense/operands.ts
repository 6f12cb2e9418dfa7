/** How the factorisations, which work on the host in double precision, take arrays in and hand them back. */
import { type DenseArray, Opener } from '../../api/arrays.js';
import { from } from '../../api/dense.js';
import type { Tensor } from '../../arrays/array.js';
import { type DType, isComplex, realOf } from '../../core/dtype.js';
import { ArgumentError, DeviceError, LimitError } from '../../core/errors.js';
import { checkMatrix } from '../../ops/checks.js';
import { checkSquare, inexactOf } from '../../ops/dense/checks.js';
import type { Device } from '../../runtime/device.js';
import { Matrix } from './matrix.js';

export { checkSquare, inexactOf };

export function isOnHost({ device }: Tensor): boolean {
  return device.capabilities.schedule === 'cpu' && !device.capabilities.isAsync;
}

export function checkOnHost(operation: string, array: Tensor, name = 'the matrix'): void {
  if (isOnHost(array)) return;
  const { device } = array;
  const place = device.capabilities.schedule === 'cpu' ? 'a background CPU' : device.name;
  throw new DeviceError(
    `${operation}: runs on the CPU and returns at once, but ${name} is on ${place}. Use (await a.read()).to(cpu()).`,
  );
}

export function asDoubles(data: ArrayLike<number>): Float64Array {
  return data instanceof Float64Array ? data : Float64Array.from(data);
}

/** Each column is an object in JavaScript's heap, and filling that would end the process. */
const MOST_COLUMNS = 2 ** 18;

/** A finite dense matrix from the CPU. With `upright`, one that is wider than it is tall gives its transpose. */
export function matrixOf(operation: string, array: DenseArray, { upright = false } = {}): Matrix {
  const record = new Opener(operation).dense(array, 'the matrix');
  const [rows, cols] = checkMatrix(operation, record);
  checkOnHost(operation, record);
  const isTurned = upright && rows < cols;
  if (!isTurned && cols > MOST_COLUMNS) {
    const [most, given] = [MOST_COLUMNS, cols].map((count) => count.toLocaleString('en-US'));
    throw new LimitError(`${operation}: takes at most ${most} columns, not ${given}. Use svd.`);
  }
  const data = asDoubles(array.toTypedArray());
  const bad = data.findIndex((value) => !Number.isFinite(value));
  if (bad < 0) return Matrix.fromRowMajor(data, rows, cols, isComplex(record.dtype), isTurned);
  const at = isComplex(record.dtype) ? Math.floor(bad / 2) : bad;
  const place = `(${Math.floor(at / cols)}, ${at % cols})`;
  throw new ArgumentError(`${operation}: entry ${place} is ${data[bad]}. Every entry must be finite.`);
}

export interface Placement {
  readonly dtype: DType;
  readonly device: Device;
}

/** The matrix, or with `isTurned` its transpose. */
export function arrayOf(matrix: Matrix, { dtype, device }: Placement, isTurned = false): DenseArray {
  const shape = isTurned ? [matrix.cols, matrix.rows] : [matrix.rows, matrix.cols];
  return from(matrix.toRowMajor(isTurned), { shape, dtype: inexactOf(dtype), device });
}

export function realArrayOf(values: Float64Array, { dtype, device }: Placement): DenseArray {
  return from(values, { dtype: realOf(inexactOf(dtype)), device });
}

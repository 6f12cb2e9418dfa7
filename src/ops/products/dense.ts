import { type Dense, stridedOf } from '../../arrays/array.js';
import { promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { converted, type Strided } from '../../kernels/dense/strided.js';
import { batchShape, gemm } from '../../kernels/gemm/gemm.js';
import { commonDevice } from '../checks.js';
import { denseProduct, type ProductOptions } from './output.js';

/** The shape of a·b. As in NumPy, a vector is a row on the left and a column on the right, and batches broadcast. */
function productShape(operation: string, a: Shape, b: Shape): Shape {
  const refuse = (why: string): never => {
    throw new ShapeError(`${operation}: cannot multiply ${show(a)} by ${show(b)}: ${why}`);
  };
  if (a.length === 0 || b.length === 0) refuse('an operand has no axes. To scale an array, use mul().');
  const [rows, columns] = [a.slice(-2, -1), b.length > 1 ? b.slice(-1) : []];
  const [left, right] = [a[a.length - 1], b[Math.max(b.length - 2, 0)]];
  if (left !== right) {
    const culprit = a.length === 2 && rows[0] === right ? 'A' : b.length === 2 && columns[0] === left ? 'B' : undefined;
    refuse(`inner sizes ${left} and ${right} differ.${culprit ? ` Did you mean ${culprit}.T?` : ''}`);
  }
  return [...batchShape(operation, a, b), ...rows, ...columns];
}

/** A vector as one row or one column; anything else as it is. */
function asMatrices(array: Strided, unitAxis: 0 | 1): Strided {
  if (array.shape.length > 1) return array;
  return { ...array, shape: array.shape.toSpliced(unitAxis, 0, 1), strides: array.strides.toSpliced(unitAxis, 0, 0) };
}

/** alpha·a·b + beta·out. */
export function multiplyDense(operation: string, a: Dense, b: Dense, options: ProductOptions = {}): Dense {
  const device = commonDevice(operation, a, b);
  const result = { device, dtype: promote(a.dtype, b.dtype), shape: productShape(operation, a.shape, b.shape) };
  return denseProduct(operation, result, [a, b], options, (job, { y, alpha, beta }) => {
    const [left, right] = [a, b].map((array) => ({
      ...stridedOf(array),
      buffer: converted(job, array.data.value, y.type),
    }));
    return void gemm(job, asMatrices(left, 0), asMatrices(right, 1), y, { alpha, beta, ring: options.ring });
  });
}

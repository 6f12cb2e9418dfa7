import { type Dense, stridedOf } from '../../arrays/array.js';
import { promote } from '../../core/dtype.js';
import { converted, type Strided } from '../../kernels/dense/strided.js';
import { gemm } from '../../kernels/gemm/gemm.js';
import { commonDevice } from '../checks.js';
import { denseProduct, type ProductOptions } from './output.js';
import { productShape } from './shape.js';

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

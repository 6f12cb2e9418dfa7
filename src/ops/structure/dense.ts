import { type Dense, makeDense, rowMajor } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';

/** The array in `dtype`: itself, if it has it. */
export function castDense(operation: string, array: Dense, dtype: DType): Dense {
  const { device, shape } = array;
  return array.dtype === dtype
    ? array
    : makeDense(operation, { device, dtype, shape }, (job) => rowMajor(job, array, dtype));
}

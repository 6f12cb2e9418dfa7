import type { Tensor } from '../../arrays/array.js';
import { ArgumentError } from '../../core/errors.js';
import { checkMatrix, checkZeroFill } from '../checks.js';
import { spmv } from '../spmv/multiply.js';
import type { ProductOptions } from './output.js';

export function matmul(a: Tensor, b: Tensor, options: ProductOptions): Tensor {
  if (a.kind !== 'sparse' || b.kind !== 'dense')
    throw new ArgumentError('matmul: expected a sparse matrix and a dense vector.');
  checkMatrix('matmul', a);
  checkZeroFill('matmul', a);
  return spmv(a, b, options);
}

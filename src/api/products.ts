import { matmul as multiply } from '../ops/products/matmul.js';
import type { AnyArray, DenseArray } from './arrays.js';
import { call } from './call.js';
import type { ApplyOptions } from './plan.js';

/** alpha·a·b + beta·out. */
export function matmul(a: AnyArray, b: DenseArray, { alpha, beta, out, stream }: ApplyOptions = {}): DenseArray {
  return call('matmul', (open) =>
    multiply(open.array(a), open.array(b), { alpha, beta, out: open.out(out), stream }),
  ) as DenseArray;
}

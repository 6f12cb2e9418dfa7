import { type Dense, rowMajor } from '../../arrays/array.js';
import { computeOf } from '../../core/dtype.js';
import { isZero, realPart, imaginaryPart } from '../../core/scalar.js';
import { computeChecked, inOrder } from '../../kernels/map/compute.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Semiring } from '../../kernels/semiring.js';
import { denseProduct, type ProductOptions, type Result } from './output.js';

export interface MaskedOptions extends ProductOptions {
  readonly ring: Semiring;
  /** Bool, and of the result's shape. Where it is false, the product is the semiring's zero. */
  readonly allowed?: Dense;
}

/** Masks and scales a product that has been made whole, and perhaps in a wider dtype than the result's. */
export function deliver(operation: string, total: Dense, result: Result, options: MaskedOptions): Dense {
  const { allowed, ring } = options;
  const working = computeOf(result.dtype);
  return denseProduct(operation, result, [], options, (job, { y, alpha, beta }) => {
    const operands = [rowMajor(job, total), y, allowed && rowMajor(job, allowed)].map(inOrder);
    const build = (sum: Term, old: Term, flag: Term): Term => {
      const kept = allowed ? where(flag, sum.astype(working), ring.zero(working)) : sum.astype(working);
      const scaled = realPart(alpha) === 1 && imaginaryPart(alpha) === 0 ? kept : kept.mul(alpha);
      return (isZero(beta) ? scaled : scaled.add(old.astype(working).mul(beta))).astype(result.dtype);
    };
    return void job.copy(computeChecked(job, [y.length], operands, build), y);
  });
}

import { constant, type Expr, kernel, memo, output, type Value } from '../compiler/language.js';
import type { DType } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import type { Job } from '../runtime/job.js';
import { filled } from './dense/fill.js';

/** What a product takes for sum and times. Both work lane by lane, and `add` is associative, rounding aside. */
export interface Semiring {
  /** The identity of `add`: what a sum of no terms is. Kernels use `zeroOf`, and jobs `filledWithZero`. */
  zero(dtype: DType): Scalar;
  /** The zero inside a kernel, if it may change from call to call. */
  readonly varyingZero?: (dtype: DType) => Value;
  add(a: Value, b: Value): Value;
  /** An element of the left operand times one of the right. */
  mul(a: Value, b: Value): Value;
  /** Set if `mul` is known to commute. */
  readonly commutes?: true;
}

const I32 = { least: -(2 ** 31), most: 2 ** 31 - 1 };

/** On bools, this is or-and. */
export const PLUS_TIMES: Semiring = { zero: () => 0, add: (a, b) => a.add(b), mul: (a, b) => a.mul(b), commutes: true };

/** Among integers the largest stands for infinity, and so absorbs whatever is added to it. */
export const MIN_PLUS: Semiring = {
  zero: (dtype) => (dtype === 'i32' ? I32.most : Infinity),
  add: (a, b) => (a as Expr).min(b),
  mul: (a, b) => (a.type === 'i32' ? a.eq(I32.most).or(b.eq(I32.most)).select(I32.most, a.add(b)) : a.add(b)),
  commutes: true,
};

/** Among integers the smallest stands for minus infinity, and a product with it must not wrap round. */
export const MAX_TIMES: Semiring = {
  zero: (dtype) => (dtype === 'i32' ? I32.least : -Infinity),
  add: (a, b) => (a as Expr).max(b),
  mul: (a, b) => (a.type === 'i32' ? a.eq(I32.least).or(b.eq(I32.least)).select(I32.least, a.mul(b)) : a.mul(b)),
  commutes: true,
};

export function zeroOf(ring: Semiring, dtype: DType): Value {
  return ring.varyingZero?.(dtype) ?? constant(dtype, ring.zero(dtype));
}

const zeroKernel = memo((ring: Semiring, dtype: DType) =>
  kernel('fillWithZero', { out: output(dtype) }, ({ out }, at) => out.store(at, zeroOf(ring, dtype))),
);

/** A buffer with the semiring's zero in every element. */
export function filledWithZero(job: Job, ring: Semiring, dtype: DType, length: number): DeviceBuffer<DType> {
  if (!ring.varyingZero) return filled(job, dtype, length, ring.zero(dtype));
  const out = job.alloc(dtype, length);
  job.run(zeroKernel(ring, dtype), length, { out });
  return out;
}

/** The semiring in which Bᵀ·Aᵀ is the transpose of A·B in `ring`. */
export const opposite = memo((ring: Semiring): Semiring =>
  ring.commutes ? ring : { ...ring, mul: (a, b) => ring.mul(b, a) },
);

/** sum + a·b. With `fused`, the ordinary semiring rounds once, which CPU tiers could not all agree on. */
export function accumulate(ring: Semiring, sum: Value, a: Value, b: Value, fused: boolean): Value {
  return fused && ring === PLUS_TIMES ? b.mulAdd(a, sum) : ring.add(sum, ring.mul(a, b));
}

/** alpha·value. A complex 1 must change nothing either, though 0·∞ is NaN. */
export function scaled(alpha: Value, value: Value): Value {
  return value.parts.length === 1 ? (value as Expr).mul(alpha) : alpha.eq(1).select(value, value.mul(alpha));
}

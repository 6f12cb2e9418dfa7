import type { Expr, Value } from '../compiler/language.js';
import type { DType } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';

/** What a product takes for sum and times. Both work lane by lane, and `add` is associative, rounding aside. */
export interface Semiring {
  /** The identity of `add`: what a sum of no terms is. */
  zero(dtype: DType): Scalar;
  add(a: Value, b: Value): Value;
  mul(a: Value, b: Value): Value;
}

export const PLUS_TIMES: Semiring = { zero: () => 0, add: (a, b) => a.add(b), mul: (a, b) => a.mul(b) };

/** alpha·value. A complex 1 must change nothing either, though 0·∞ is NaN. */
export function scaled(alpha: Value, value: Value): Value {
  return value.parts.length === 1 ? (value as Expr).mul(alpha) : alpha.eq(1).select(value, value.mul(alpha));
}

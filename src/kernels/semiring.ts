import { constant, type Expr, kernel, memo, output, type Value, type Variable } from '../compiler/language.js';
import { I32, marked, markingAdd, markingMul } from '../compiler/math/integer.js';
import { forTerms } from '../compiler/math/sum.js';
import type { DType } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import type { Job } from '../runtime/job.js';
import { filled } from './dense/fill.js';

/**
 * What a product takes for sum and times. Both work lane by lane, and `add` is associative, rounding aside. In i32 both
 * mark an overflow, so a kernel that does all its arithmetic through them and `scaled` never wraps.
 */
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
  /** Whether `add` is known to be ordinary addition. */
  readonly sums?: boolean;
}

/** On bools, this is or-and. */
export const PLUS_TIMES: Semiring = { zero: () => 0, add: markingAdd, mul: markingMul, commutes: true, sums: true };

/** Among integers, one end of the range stands for the infinite zero. It absorbs, and no finite term may land on it. */
function tropical(add: 'min' | 'max', mul: Semiring['mul']): Semiring {
  const [infinity, end] = add === 'min' ? [Infinity, I32.most] : [-Infinity, I32.least];
  return {
    zero: (dtype) => (dtype === 'i32' ? end : infinity),
    add(a, b) {
      const best = (a as Expr)[add](b);
      return a.type === 'i32' ? marked(best, [a, b]) : best;
    },
    mul(a, b) {
      const term = mul(a, b) as Expr;
      return a.type === 'i32'
        ? a
            .eq(end)
            .or(b.eq(end))
            .select(end, marked(term, [], term.eq(end)))
        : term;
    },
    commutes: true,
  };
}

export const MIN_PLUS = tropical('min', markingAdd);
export const MAX_TIMES = tropical('max', markingMul);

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
  return fused && ring === PLUS_TIMES && sum.type !== 'i32' ? b.mulAdd(a, sum) : ring.add(sum, ring.mul(a, b));
}

/** `forRange`, for a body that adds terms to `sums` in `ring`. However long an ordinary sum is, it does not drift. */
export function forTermsIn(
  ring: Semiring,
  sums: readonly Variable<Value>[],
  begin: Expr | number,
  end: Expr | number,
  body: (index: Expr) => void,
  step = 1,
): void {
  forTerms(ring.sums ? sums : [], begin, end, body, { step });
}

/** alpha·value. A complex 1 must change nothing either, though 0·∞ is NaN. */
export function scaled(alpha: Value, value: Value): Value {
  return value.parts.length === 1 ? markingMul(value, alpha) : alpha.eq(1).select(value, value.mul(alpha));
}

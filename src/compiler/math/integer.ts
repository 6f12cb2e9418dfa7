/**
 * Integer arithmetic that never wraps unnoticed. The instructions wrap, and index arithmetic uses them bare; arithmetic
 * on users' values comes through here.
 *
 * A long sum cannot refuse on the spot, since kernels also add up padding and parts of other rows, and throw those away.
 * So there an overflow gives a mark, which spreads as NaN does, and whoever keeps the result refuses the marked values.
 */
import { cast, type Expr, refuseOverflow, type Value, type ValueOf, variable, whileLoop } from '../language.js';
import type { DType } from '../../core/dtype.js';

export const I32 = { least: -(2 ** 31), most: 2 ** 31 - 1 };

/**
 * The mark in i32. A sum that truly comes to this is refused too, so it is a number with no other claim to notice: the
 * ends of the range stand for the infinities. Whole numbers that are summed in f64 have NaN.
 */
const MARK = -2_147_459_347;

/** Each takes the wrapped result, and then the operands. */
export const overflows = {
  add: (sum: Expr, a: Expr, b: Expr): Expr => sum.xor(a).and(sum.xor(b)).lt(0),
  sub: (difference: Expr, a: Expr, b: Expr): Expr => a.xor(b).and(a.xor(difference)).lt(0),
  /** Wrapping moves a product by 2³² or more, and rounding to f32 moves one that fits by under 2¹⁰. */
  mul: (product: Expr, a: Expr, b: Expr): Expr =>
    a
      .to('f32')
      .mul(b.to('f32'))
      .sub(product.to('f32'))
      .abs()
      .gt(2 ** 30),
  neg: (_: Expr, x: Expr): Expr => x.eq(I32.least),
  floorDiv: (_: Expr, a: Expr, b: Expr): Expr => a.eq(I32.least).and(b.eq(-1)),
  /** The sizes only grow, so 32 factors settle it. A negative power is a fraction, unless it is of ±1. */
  pow(_: Expr, x: Expr, n: Expr): Expr {
    const [power, left, failed] = [
      variable(1),
      variable(x.abs().to('u32').gt(1).select(n, 0)),
      variable(n.lt(0).and(x.abs().ne(1))),
    ];
    whileLoop(
      () => left.gt(0).and(failed.not()),
      () => {
        const next = power.mul(x);
        failed.set(overflows.mul(next, power, x));
        power.set(next);
        left.set(left.sub(1));
      },
    );
    return failed.get();
  },
  /** Of a float to i32. The infinities become the ends of the range, which stand for them. */
  cast(_: Expr, x: Expr): Expr {
    const whole = x.trunc();
    return whole
      .ge(I32.least)
      .and(whole.lt(2 ** 31))
      .or(x.abs().eq(Infinity))
      .not();
  },
};

/** `cast`, which refuses a float that i32 cannot hold. */
export function checkedCast<T extends DType>(value: Value, type: T): ValueOf<T> {
  const result = cast(value, type);
  if (type === 'i32' && value.parts[0].isFloat) refuseOverflow(overflows.cast(result as Expr, value.parts[0]));
  return result;
}

function checked(name: 'add' | 'mul'): (a: Value, b: Value) => Value {
  return (a, b) => {
    const result = a[name](b);
    if (a.type === 'i32') refuseOverflow(overflows[name](result as Expr, a as Expr, b as Expr));
    return result;
  };
}

/** a + b and a·b in any type. An i32 that does not fit is refused on the spot. */
export const [checkedAdd, checkedMul] = [checked('add'), checked('mul')];

export function isMarked(x: Expr): Expr {
  return x.isFloat ? x.isNaN() : x.eq(MARK);
}

/** An i32 `result`; or the mark, if it `failed` or an operand is marked. */
export function marked(result: Expr, operands: readonly Value[], failed?: Expr): Expr {
  const flags = operands.map((operand) => isMarked(operand as Expr));
  return [...flags, ...(failed ? [failed] : [])].reduce((any, flag) => any.or(flag)).select(MARK, result);
}

function marking(name: 'add' | 'mul'): (a: Value, b: Value) => Value {
  return (a, b) => {
    const result = a[name](b);
    return a.type === 'i32'
      ? marked(result as Expr, [a, b], overflows[name](result as Expr, a as Expr, b as Expr))
      : result;
  };
}

/** a + b and a·b in any type. An i32 that does not fit is marked. */
export const [markingAdd, markingMul] = [marking('add'), marking('mul')];

/** A whole number that is held in a float: marked, if it is too large to be sure of its last digit. */
export function markInexact(x: Expr): Expr {
  return x.isFloat ? x.abs().le(Number.MAX_SAFE_INTEGER).select(x, NaN) : x;
}

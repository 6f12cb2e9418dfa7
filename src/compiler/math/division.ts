/** Floored division and its remainder, which has the divisor's sign, as NumPy defines them. */
import { type Expr, variable, when, whileLoop } from '../language.js';
import { copySign, decompose, exactProduct, formatOf, minus, powerOfTwo, scaleBy } from './float.js';

/** |a| mod |b| exactly, by long division on the fractions, a few digits at a time. NaN unless a is finite and b ≠ 0. */
function remainderOfSizes(a: Expr, b: Expr): Expr {
  const [top, bottom] = [a.abs(), b.abs()];
  const defined = top.lt(Infinity).and(bottom.gt(0));
  const result = variable(defined.select(top, NaN));
  when(defined.and(top.ge(bottom)), () => {
    const [dividend, divisor] = [decompose(top), decompose(bottom)];
    const [rest, gap] = [variable(dividend.fraction), variable(dividend.exponent.sub(divisor.exponent))];
    const reduce = (): void => {
      // A quotient of under half the digits makes the product exact. Rounding can leave it out by one.
      const digits = gap.min(Math.floor(formatOf(a).digits / 2) - 2);
      const shifted = rest.mul(powerOfTwo(a, digits));
      const [high, low] = exactProduct(shifted.div(divisor.fraction).round(), divisor.fraction);
      const left = minus(minus(shifted, high), low);
      rest.set(left.lt(0).select(left.add(divisor.fraction), left));
      gap.set(gap.sub(digits));
    };
    reduce();
    whileLoop(() => gap.gt(0), reduce);
    result.set(scaleBy(rest.get(), divisor.exponent));
  });
  return result.get();
}

function floatDivision(a: Expr, b: Expr): { quotient: Expr; remainder: Expr } {
  const truncated = copySign(remainderOfSizes(a, b), a);
  const wraps = truncated.ne(0).and(truncated.lt(0).ne(b.lt(0)));
  const whole = a.sub(truncated).div(b).sub(wraps.to(a.type)).round();
  return {
    quotient: b.eq(0).select(a.div(b), whole.eq(0).select(copySign(whole, a.div(b)), whole)),
    remainder: copySign(wraps.select(truncated.add(b), truncated), b),
  };
}

/** Both are 0 for a zero divisor. Dividing by −1 is done apart, since the least integer would trap. */
function integerDivision(a: Expr, b: Expr): { quotient: Expr; remainder: Expr } {
  const special = b.eq(0).or(b.eq(-1));
  const divisor = special.select(1, b);
  const truncated = a.div(divisor);
  const left = a.sub(truncated.mul(divisor));
  const wraps = left.ne(0).and(left.xor(b).lt(0));
  return {
    quotient: special.select(a.mul(b), truncated.sub(wraps.to('i32'))),
    remainder: wraps.select(left.add(b), left),
  };
}

export function floorDiv(a: Expr, b: Expr): Expr {
  return (a.isFloat ? floatDivision : integerDivision)(a, b).quotient;
}

export function mod(a: Expr, b: Expr): Expr {
  return (a.isFloat ? floatDivision : integerDivision)(a, b).remainder;
}

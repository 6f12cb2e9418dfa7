/** Elementary functions of complex numbers, on their principal branches. The sign of a zero picks the side of a cut. */
import { ComplexExpr, type Expr, variable, when } from '../language.js';
import { atan2, sinCos } from './circular.js';
import * as real from './exponential.js';
import { copySign, exactProduct, exactSum, formatOf, hypot } from './float.js';

type Complex = ComplexExpr;

const complex = (re: Expr, im: Expr): Complex => new ComplexExpr(re, im);

/** size·factor, but 0 where the factor is, even if the size is infinite or NaN: a real argument has a real result. */
const along = (size: Expr, factor: Expr): Expr => factor.eq(0).select(factor, size.mul(factor));

export function abs({ re, im }: Complex): Expr {
  return hypot(re, im);
}

/** A power of two, an even one, that brings z away from overflow and from the subnormals. */
function safeScale({ re, im }: Complex): Expr {
  const { bias } = formatOf(re);
  const larger = re.abs().max(im.abs());
  return larger.gt(2 ** (bias - 2)).select(1 / 4, larger.lt(2 ** (4 - bias)).select(re.like(2 ** 64), 1));
}

export function sqrt(z: Complex): Complex {
  const scale = safeScale(z);
  const scaled = z.mul(scale);
  const larger = scaled.re.abs().add(abs(scaled)).mul(0.5).sqrt().div(scale.sqrt());
  const smaller = z.im.eq(0).select(0, z.im.abs().div(larger.mul(2)));
  const [re, im] = [z.re.lt(0).select(smaller, larger), z.re.lt(0).select(larger, smaller)];
  return z.im
    .abs()
    .eq(Infinity)
    .select(complex(re.like(Infinity), z.im), complex(re, copySign(im, z.im)));
}

export function exp({ re, im }: Complex): Complex {
  const size = real.exp(re);
  const [sine, cosine] = sinCos(im);
  return size.eq(0).select(0, complex(size.mul(cosine), along(size, sine)));
}

/** The real part is (eˣ − 1)·cos y − 2·sin²(y/2), which keeps its digits near 0. */
export function expm1({ re, im }: Complex): Complex {
  const [sine, cosine] = sinCos(im);
  const versine = cosine.gt(0).select(sine.abs2().div(cosine.add(1)), cosine.neg().add(1));
  return complex(real.expm1(re).mul(cosine).sub(versine), along(real.exp(re), sine));
}

/** x² + y² + rest, rounded once or so, where the three nearly cancel. */
function squaresPlus({ re, im }: Complex, rest: Expr): Expr {
  const [[xx, xxLow], [yy, yyLow]] = [exactProduct(re, re), exactProduct(im, im)];
  const [partial, partialLow] = exactSum(rest, xx);
  const [sum, sumLow] = exactSum(partial, yy);
  return sum.add(sumLow.add(partialLow).add(xxLow).add(yyLow));
}

/** ln z, given |z|² − 1, which is used near the unit circle. */
function logWith(z: Complex, excess: Expr): Complex {
  const scale = safeScale(z);
  const far = real.log(abs(z.mul(scale))).sub(real.log(scale));
  const near = excess.gt(-0.5).and(excess.lt(3));
  return complex(near.select(real.log1p(excess).mul(0.5), far), atan2(z.im, z.re));
}

export function log(z: Complex): Complex {
  return logWith(z, squaresPlus(z, z.re.like(-1)));
}

export function log1p(z: Complex): Complex {
  return logWith(complex(z.re.add(1), z.im), squaresPlus(z, z.re.mul(2)));
}

/** Whole powers below this are products, so that i² is exactly −1. */
const SMALL_POWER = 100;

export function pow(z: Complex, w: Complex): Complex {
  const result = variable(z.like(1));
  const count = w.re.abs();
  when(
    w.im.eq(0).and(count.floor().eq(count)).and(count.lt(SMALL_POWER)),
    () => {
      const product = real.repeatedProduct(z, count.to('i32'));
      result.set(w.re.lt(0).select(z.like(1).div(product), product));
    },
    () => result.set(exp(log(z).mul(w))),
  );
  const ofZero = w.re.gt(0).select(0, complex(count.like(NaN), count.like(NaN)));
  return z.eq(0).and(w.ne(0)).select(ofZero, result.get());
}

export function sinh({ re, im }: Complex): Complex {
  const [sine, cosine] = sinCos(im);
  return complex(along(cosine, real.sinh(re)), along(real.cosh(re), sine));
}

export function cosh({ re, im }: Complex): Complex {
  const [sine, cosine] = sinCos(im);
  return complex(real.cosh(re).mul(cosine), re.eq(0).select(re, along(real.sinh(re), sine)));
}

/** (tanh x + i·sin y·cos y·sech² x) / (tanh² x + cos² y·sech² x), in which nothing cancels or overflows. */
export function tanh({ re, im }: Complex): Complex {
  const [sine, cosine] = sinCos(im);
  const [slope, secant] = [real.tanh(re), re.like(1).div(real.cosh(re))];
  const damped = cosine.mul(secant);
  const divisor = slope.abs2().add(damped.abs2());
  const general = complex(slope.div(divisor), along(damped.mul(secant).div(divisor), sine));
  return secant.eq(0).select(complex(slope, secant), general);
}

/** f(iz) / i, which turns a hyperbolic function into its circular one, and back. */
function turned(fn: (z: Complex) => Complex): (z: Complex) => Complex {
  return ({ re, im }) => {
    const result = fn(complex(im.neg(), re));
    return complex(result.im, result.re.neg());
  };
}

export const sin = turned(sinh);
export const tan = turned(tanh);

export function cos({ re, im }: Complex): Complex {
  return cosh(complex(im.neg(), re));
}

/** √(1 − z) and √(1 + z), from which Kahan ("Branch cuts for complex elementary functions") builds the inverses. */
function roots({ re, im }: Complex): [Complex, Complex] {
  return [sqrt(complex(re.neg().add(1), im.neg())), sqrt(complex(re.add(1), im))];
}

export function asin(z: Complex): Complex {
  const [below, above] = roots(z);
  return complex(atan2(z.re, below.mul(above).re), real.asinh(below.conj().mul(above).im));
}

export function acos(z: Complex): Complex {
  const [below, above] = roots(z);
  return complex(atan2(below.re, above.re).mul(2), real.asinh(above.conj().mul(below).im));
}

export const asinh = turned(asin);

export function acosh(z: Complex): Complex {
  const { re, im } = acos(z);
  return complex(im.abs(), copySign(re, z.im));
}

/** ¼·ln(1 + 4x / |1 − z|²) + ½·i·arg((1 − x)(1 + x) − y² + 2iy), taken at x ≥ 0, since the function is odd. */
export function atanh({ re, im }: Complex): Complex {
  const x = re.abs();
  const gap = x.neg().add(1);
  const distance = hypot(gap, im);
  const ratio = x.div(distance).mul(4).div(distance);
  const size = ratio.eq(Infinity).select(real.log(distance).sub(Math.LN2).mul(-0.5), real.log1p(ratio).mul(0.25));
  const angle = atan2(im.mul(2), gap.mul(x.add(1)).sub(im.abs2())).mul(0.5);
  const far = distance.eq(Infinity);
  return complex(copySign(far.select(0, size), re), far.select(copySign(x.like(Math.PI / 2), im), angle));
}

export const atan = turned(atanh);

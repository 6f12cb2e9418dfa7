/** Elementary functions of complex numbers, on their principal branches. The sign of a zero picks the side of a cut. */
import { ComplexExpr, type Expr, variable, when } from '../language.js';
import { atan2, sinCos } from './circular.js';
import * as real from './exponential.js';
import { copySign, decompose, exactProduct, exactSum, formatOf, hypot, scaleBy } from './float.js';

type Complex = ComplexExpr;

const complex = (re: Expr, im: Expr): Complex => new ComplexExpr(re, im);

/** A product, but 0 if that factor is, even if the other is NaN: a real argument has a real result. */
const keepZero = (product: Expr, factor: Expr): Expr => factor.eq(0).and(product.isNaN()).select(factor, product);

const isInfinite = (x: Expr): Expr => x.abs().eq(Infinity);

export function abs({ re, im }: Complex): Expr {
  return hypot(re, im);
}

/** A power of two, an even one, that brings z away from overflow and from the subnormals. */
function safeScale({ re, im }: Complex): Expr {
  const { bias } = formatOf(re);
  const larger = re.abs().max(im.abs());
  return larger.gt(2 ** (bias - 2)).select(1 / 4, larger.lt(2 ** (4 - bias)).select(re.like(2 ** 64), 1));
}

/** z / |z|, and 0 for 0. Beside an infinite part, a finite one counts as 0. */
export function sign(z: Complex): Complex {
  const scaled = z.mul(safeScale(z));
  const size = abs(scaled);
  const unit = scaled.mapParts((part) => isInfinite(part).select(copySign(part.like(1), part), part.div(size)));
  return z.eq(0).select(z, isInfinite(z.re).and(isInfinite(z.im)).select(z.mul(NaN), unit));
}

export function sqrt(z: Complex): Complex {
  const scale = safeScale(z);
  const scaled = z.mul(scale);
  const larger = scaled.re.abs().add(abs(scaled)).mul(0.5).sqrt().div(scale.sqrt());
  const smaller = z.im.eq(0).select(0, z.im.abs().div(larger.mul(2)));
  const [re, im] = [z.re.lt(0).select(smaller, larger), z.re.lt(0).select(larger, smaller)];
  return isInfinite(z.im).select(complex(re.like(Infinity), z.im), complex(re, copySign(im, z.im)));
}

/** The sine and cosine of y. If x is infinite the result's size is known without them, so a NaN cosine becomes 1. */
function turnOf({ re, im }: Complex): [sin: Expr, cos: Expr] {
  const [sine, cosine] = sinCos(im);
  return [sine, isInfinite(re).and(cosine.isNaN()).select(1, cosine)];
}

export function exp(z: Complex): Complex {
  const [[sine, cosine], grown] = [turnOf(z), real.expTimes(z.re)];
  return complex(grown(cosine), keepZero(grown(sine), z.re.eq(-Infinity).select(0, sine)));
}

/** The real part is (eˣ − 1)·cos y − 2·sin²(y/2), which keeps its digits near 0. */
export function expm1(z: Complex): Complex {
  const [[sine, cosine], grown] = [turnOf(z), real.expTimes(z.re)];
  const versine = cosine.gt(0).select(sine.abs2().div(cosine.add(1)), cosine.neg().add(1));
  const near = real.expm1(z.re).mul(cosine).sub(versine);
  return complex(z.re.gt(1).select(grown(cosine).sub(1), near), keepZero(grown(sine), sine));
}

/** x² + y² + rest, rounded once or so, where the three nearly cancel. */
function squaresPlus({ re, im }: Complex, rest: Expr): Expr {
  const [[xx, xxLow], [yy, yyLow]] = [exactProduct(re, re), exactProduct(im, im)];
  const [partial, partialLow] = exactSum(rest, xx);
  const [sum, sumLow] = exactSum(partial, yy);
  return sum.add(sumLow.add(partialLow).add(xxLow).add(yyLow));
}

/** ln |z|, away from the unit circle. */
function logOfSize(z: Complex): Expr {
  const scale = safeScale(z);
  return real.log(abs(z.mul(scale))).sub(real.log(scale));
}

/** ln z, given |z|² − 1, which is used near the unit circle. */
function logWith(z: Complex, excess: Expr): Complex {
  const near = excess.gt(-0.5).and(excess.lt(3));
  return complex(near.select(real.log1p(excess).mul(0.5), logOfSize(z)), atan2(z.im, z.re));
}

export function log(z: Complex): Complex {
  return logWith(z, squaresPlus(z, z.re.like(-1)));
}

export function log1p(z: Complex): Complex {
  return logWith(complex(z.re.add(1), z.im), squaresPlus(z, z.re.mul(2)));
}

/** Whole powers below this are products, so that i² is exactly −1. */
const SMALL_POWER = 100;

/** x·2ⁿ for any n. */
function scaleFar(x: Expr, n: Expr): Expr {
  const reach = 2 * (formatOf(x).bias - 1);
  const first = n.max(-reach).min(reach);
  return scaleBy(scaleBy(x, first), n.sub(first).max(-reach).min(reach));
}

/** zⁿ for a small whole n. A power of two is taken out of z and put back at the end, so that no step overflows. */
function wholePow(z: Complex, n: Expr): Complex {
  const larger = z.re.abs().max(z.im.abs());
  const isScaled = larger.gt(0).and(larger.lt(Infinity));
  const exponent = isScaled.select(decompose(larger, Math.SQRT1_2).exponent, 0);
  const near = z.mapParts((part) => scaleBy(part, exponent.neg()));
  const product = real.repeatedProduct(near, n.abs());
  const power = n.lt(0).select(z.like(1).div(product), product);
  const scaled = power.mapParts((part) => scaleFar(part, exponent.mul(n)));
  // Scaling may lose a part that is far smaller than the other, so the plain product is preferred where it is normal.
  const plain = real.repeatedProduct(z, n.abs());
  const size = plain.re.abs().max(plain.im.abs());
  const { bias } = formatOf(size);
  const isNormal = size.gt(2 ** (2 - bias)).and(size.lt(2 ** (bias - 2)));
  const result = isNormal.select(n.lt(0).select(z.like(1).div(plain), plain), scaled);
  return n.eq(1).select(
    z,
    n
      .lt(0)
      .and(isInfinite(z.re).or(isInfinite(z.im)))
      .select(0, result),
  );
}

export function pow(z: Complex, w: Complex): Complex {
  const result = variable(z.like(1));
  const count = w.re.abs();
  const isWhole = w.im.eq(0).and(count.floor().eq(count)).and(count.lt(SMALL_POWER));
  when(
    isWhole,
    () => result.set(wholePow(z, w.re.to('i32'))),
    () => result.set(exp(log(z).mul(w))),
  );
  const ofZero = w.re.gt(0).select(0, complex(count.like(NaN), count.like(NaN)));
  return z.eq(0).and(w.ne(0)).select(ofZero, result.get());
}

/** a·sinh x and b·cosh x, for factors in [−1, 1]. */
function hyperbolas(x: Expr, a: Expr, b: Expr): [Expr, Expr] {
  const [far, half] = [x.abs().gt(real.ONE_SIDED), real.expTimes(x.abs(), -1)];
  return [
    keepZero(far.select(half(x.lt(0).select(a.neg(), a)), real.sinh(x).mul(a)), x),
    far.select(half(b), real.cosh(x).mul(b)),
  ];
}

export function sinh(z: Complex): Complex {
  const [sine, cosine] = turnOf(z);
  const [re, im] = hyperbolas(z.re, cosine, sine);
  return complex(re, keepZero(im, sine));
}

export function cosh(z: Complex): Complex {
  const [sine, cosine] = turnOf(z);
  const [im, re] = hyperbolas(z.re, sine, cosine);
  return complex(re, keepZero(im, sine));
}

/** (tanh x + i·sin y·cos y·sech² x) / (tanh² x + cos² y·sech² x), in which nothing cancels or overflows. */
export function tanh(z: Complex): Complex {
  const [sine, cosine] = turnOf(z);
  const [slope, secant] = [real.tanh(z.re), z.re.like(1).div(real.cosh(z.re))];
  const damped = cosine.mul(secant);
  const divisor = slope.abs2().add(damped.abs2());
  const im = damped.mul(secant).div(divisor).mul(sine);
  return complex(keepZero(slope.div(divisor), z.re), keepZero(im, isInfinite(z.re).select(0, sine)));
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

/** Whether the product of those roots may overflow. Out there, asin z is atan(x / |y|) ± i·ln 2|z|. */
function isHuge({ re, im }: Complex): Expr {
  const edge = 2 ** (formatOf(re).bias - 2);
  return re.abs().gt(edge).or(im.abs().gt(edge));
}

const farHeight = (z: Complex): Expr => copySign(logOfSize(z).add(Math.LN2), z.im);

export function asin(z: Complex): Complex {
  const [[below, above], far] = [roots(z), isHuge(z)];
  const angle = atan2(z.re, far.select(z.im.abs(), below.mul(above).re));
  return complex(keepZero(angle, z.re), far.select(farHeight(z), real.asinh(below.conj().mul(above).im)));
}

export function acos(z: Complex): Complex {
  const [below, above] = roots(z);
  const near = complex(atan2(below.re, above.re).mul(2), real.asinh(above.conj().mul(below).im));
  return isHuge(z).select(complex(atan2(z.im.abs(), z.re), farHeight(z).neg()), near);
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
  const angle = atan2(im, gap.mul(x.add(1)).sub(im.abs2()).mul(0.5)).mul(0.5);
  const far = distance.eq(Infinity);
  const isQuarter = far.and(im.isNaN().not());
  return complex(copySign(far.select(0, size), re), isQuarter.select(copySign(x.like(Math.PI / 2), im), angle));
}

export const atan = turned(atanh);

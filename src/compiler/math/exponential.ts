/**
 * Exponentials, logarithms, powers and hyperbolic functions of f32 and f64. Each reduces its argument exactly and sums
 * a Taylor series, cut off below half an ulp. All take vectors, and none fuses, so they round alike everywhere.
 */
import { type Expr, type Value, variable, when, whileLoop } from '../language.js';
import {
  asRounded,
  byPrecision,
  copySign,
  decompose,
  exactProduct,
  exactSum,
  factorial,
  formatOf,
  inAnyLane,
  minus,
  type Pair,
  powerOfTwo,
  scaleBy,
  series,
  signBit,
} from './float.js';

/** ln 2 in two parts, the first so short that its product with any exponent is exact. */
function ln2(x: Expr): readonly [number, number] {
  return byPrecision(x, [0.693145751953125, 1.4286068203094173e-6], [0.6931471803691238, 1.9082149292705877e-10]);
}

/** e^(x + tail) as 2ⁿ·(1 + rest), with |rest| below 0.42. n stops a little past `ranges` times the largest exponent. */
function splitExp(x: Expr, tail: Expr | number = 0, ranges = 1): { n: Expr; rest: Expr } {
  const { bias, digits } = formatOf(x);
  const limit = (ranges * bias + digits + 4) * Math.LN2;
  const bounded = x.min(limit).max(-limit);
  const steps = bounded.mul(Math.LOG2E).round();
  const [high, low] = ln2(x);
  const r = minus(minus(bounded, steps.mul(high)), steps.mul(low).sub(tail));
  const curve = series(r, byPrecision(x, 7, 12), (k) => 1 / factorial(k + 2));
  return { n: steps.to('i32'), rest: r.add(r.mul(r).mul(curve)) };
}

/** 2^shift·e^(x + tail), for a shift of −1, 0 or 1 and a tail far below 1. */
function shiftedExp(x: Expr, shift: number, tail?: Expr): Expr {
  const { n, rest } = splitExp(x, tail);
  return scaleBy(rest.add(1), n.add(shift));
}

export function exp(x: Expr): Expr {
  return shiftedExp(x, 0);
}

/** Multiplies a factor in [−1, 1] by 2^shift·eˣ. It overflows only if the product does, though eˣ alone may. */
export function expTimes(x: Expr, shift = 0): (factor: Expr) => Expr {
  const { n, rest } = splitExp(x, 0, 2);
  const half = n.shr(1);
  return (factor) => scaleBy(scaleBy(factor, half).mul(rest.add(1)), n.sub(half).add(shift));
}

export function expm1(x: Expr): Expr {
  const { n, rest } = splitExp(x);
  const reach = formatOf(x).digits + 1;
  const scale = powerOfTwo(x, n.min(reach).max(-reach));
  const near = minus(scale, 1).add(scale.mul(rest));
  return copySign(n.gt(reach).select(scaleBy(rest.add(1), n), near), x);
}

/** What a logarithm gives outside (0, ∞). */
function logOfEdges(x: Expr, inside: Expr): Expr {
  return x.gt(0).select(x.lt(Infinity).select(inside, x), x.eq(0).select(x.like(-Infinity), NaN));
}

/** ln x as exponent·ln 2 + rest. With f = fraction − 1 and s = f / (2 + f), the rest is 2·atanh s = f − s·f + 2s³/3 + …. */
function splitLog(x: Expr): { exponent: Expr; rest: Expr } {
  const { fraction, exponent } = decompose(x, Math.SQRT1_2);
  const f = minus(fraction, 1);
  const s = f.div(f.add(2));
  const square = s.mul(s);
  const curve = series(square, byPrecision(x, 4, 10), (k) => 2 / (2 * k + 3)).mul(square);
  return { exponent: exponent.to(x.type), rest: f.sub(s.mul(f.sub(curve))) };
}

export function log(x: Expr): Expr {
  const { exponent, rest } = splitLog(x);
  const [high, low] = ln2(x);
  return logOfEdges(x, exponent.mul(high).add(exponent.mul(low).add(rest)));
}

export function log2(x: Expr): Expr {
  const { exponent, rest } = splitLog(x);
  return logOfEdges(x, exponent.add(rest.mul(Math.LOG2E)));
}

/** Rounded from twice the precision, so that a power of ten gives a whole number. */
export function log10(x: Expr): Expr {
  const [high, low] = preciseLog(x);
  const [product, error] = exactProduct(high, x.like(Math.LOG10E));
  const missed = byPrecision(x, Math.LOG10E - Math.fround(Math.LOG10E), 1.098319650216765e-17);
  return logOfEdges(x, product.add(error.add(low.mul(Math.LOG10E)).add(high.mul(missed))));
}

/** ln(1 + x): the logarithm of the rounded sum, and a first-order term for what the rounding lost. */
export function log1p(x: Expr): Expr {
  const sum = asRounded(x.add(1));
  const lost = x.sub(minus(sum, 1)).div(sum);
  return copySign(log(sum).add(lost.abs().lt(1).select(lost, 0)), x);
}

/** ln x for a positive finite x, with some 14 bits to spare: 2s + ⅔s³ is kept in pairs, and the later terms are small. */
function preciseLog(x: Expr): Pair {
  const { fraction, exponent } = decompose(x, Math.SQRT1_2);
  const f = minus(fraction, 1);
  const [divisor, divisorLow] = exactSum(x.like(2), f);
  const s = f.div(divisor);
  const [back, backLow] = exactProduct(s, divisor);
  const sLow = minus(f, back).sub(backLow).sub(s.mul(divisorLow)).div(divisor);

  const [square, squareLow] = exactProduct(s, s);
  const [cube, cubeLow] = exactProduct(square, s);
  const later = series(square, byPrecision(x, 5, 11), (k) => 2 / (2 * k + 5)).mul(square);
  const [factor, factorLow] = exactSum(x.like(2 / 3), later);
  const missed = byPrecision(x, 2 / 3 - Math.fround(2 / 3), 2 ** -53 / 3);
  const [curve, curveLow] = exactProduct(cube, factor);
  const curveRest = cubeLow
    .add(squareLow.mul(s))
    .mul(factor)
    .add(cube.mul(factorLow.add(missed)));
  const shift = sLow.mul(2).div(square.neg().add(1));

  const [ln2High, ln2Low] = ln2(x).map((part) => exponent.to(x.type).mul(part));
  const [rest, restLow] = exactSum(s.mul(2), curve);
  const [sum, sumLow] = exactSum(ln2High, rest);
  return exactSum(sum, asRounded(sumLow.add(restLow.add(shift.add(curveLow.add(curveRest)))).add(ln2Low)));
}

function generalPow(x: Expr, y: Expr): Expr {
  const size = x.abs();
  const [high, low] = preciseLog(size);
  const [product, error] = exactProduct(logOfEdges(size, high), y);
  const tail = error.add(low.mul(y));
  const general = shiftedExp(
    product,
    0,
    tail
      .abs()
      .lt(2 ** -8)
      .select(tail, 0),
  );
  const whole = y.floor().eq(y);
  const odd = whole.and(y.mul(0.5).floor().ne(y.mul(0.5)));
  const magnitude = size.eq(1).and(y.eq(y)).select(1, general);
  const signed = odd.and(signBit(x)).select(magnitude.neg(), magnitude);
  const undefinedRoot = x.lt(0).and(size.lt(Infinity)).and(whole.not());
  return y.eq(0).or(x.eq(1)).select(1, undefinedRoot.select(NaN, signed));
}

/** xʸ with the special cases of IEEE 754. Squares, roots and reciprocals match the plain operations, and cost no more. */
export function pow(x: Expr, y: Expr): Expr {
  const isRoot = y.eq(0.5).and(x.gt(0));
  const isPlain = isRoot.or(y.eq(2)).or(y.abs().eq(1));
  const result = variable(y.eq(2).select(x.mul(x), x));
  when(inAnyLane(y.eq(2).not()), () => result.set(isRoot.select(x.sqrt(), y.eq(-1).select(x.like(1).div(x), result))));
  when(inAnyLane(isPlain.not()), () => result.set(isPlain.select(result, generalPow(x, y))));
  return result.get();
}

/** xⁿ by repeated squaring, for an i32 n that is not negative. */
export function repeatedProduct<V extends Value>(x: V, n: Expr): V {
  const [result, base, rest] = [variable(x.like(1)), variable(x), variable(n)];
  whileLoop(
    () => rest.gt(0),
    () => {
      result.set(rest.and(1).eq(1).select(result.mul(base), result));
      base.set(base.mul(base));
      rest.set(rest.shr(1));
    },
  );
  return result.get();
}

/** xⁿ on integers, modulo 2³². A negative power is truncated: 0, unless x is ±1. */
export function integerPow(x: Expr, n: Expr): Expr {
  const power = repeatedProduct(x, n.lt(0).select(n.and(1), n));
  return n.lt(0).and(x.abs().ne(1)).select(0, power);
}

/** From here on, e⁻ˣ is lost beside eˣ. */
export const ONE_SIDED = 20;

export function sinh(x: Expr): Expr {
  const size = x.abs();
  const t = expm1(size);
  const [result, isFar] = [variable(t.add(t.div(t.add(1))).mul(0.5)), size.gt(ONE_SIDED)];
  when(inAnyLane(isFar), () => result.set(isFar.select(shiftedExp(size, -1), result)));
  return copySign(result.get(), x);
}

export function cosh(x: Expr): Expr {
  const half = shiftedExp(x.abs(), -1);
  return half.add(x.like(0.25).div(half));
}

export function tanh(x: Expr): Expr {
  const t = expm1(x.abs().min(ONE_SIDED).mul(2));
  return copySign(t.div(t.add(2)), x);
}

/** From here on, 1 is lost beside x², and asinh x and acosh x are ln 2x. */
const LARGE = 2 ** 28;

export function asinh(x: Expr): Expr {
  const [size, square] = [x.abs(), x.abs2()];
  const large = size.gt(LARGE);
  const logarithm = log1p(large.select(size.sub(1), size.add(square.div(square.add(1).sqrt().add(1)))));
  return copySign(large.select(logarithm.add(Math.LN2), logarithm), x);
}

export function acosh(x: Expr): Expr {
  const [t, large] = [minus(x, 1), x.gt(LARGE)];
  const logarithm = log1p(large.select(t, t.add(t.mul(t.add(2)).sqrt())));
  return x.lt(1).select(NaN, large.select(logarithm.add(Math.LN2), logarithm));
}

export function atanh(x: Expr): Expr {
  const size = x.abs();
  return copySign(log1p(size.mul(2).div(size.neg().add(1))).mul(0.5), x);
}

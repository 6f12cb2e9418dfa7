/** The bits of f32 and f64, and the exact steps that the elementary functions are built from. */
import { constant, type Expr, fromWords, unpack } from '../language.js';

export interface FloatFormat {
  /** Bits of the significand, the hidden one included. */
  readonly digits: number;
  /** The exponent's bias, which is also the largest exponent. */
  readonly bias: number;
  /** Where the exponent starts in the word that holds it. */
  readonly shift: number;
}

const FORMATS = { f32: { digits: 24, bias: 127, shift: 23 }, f64: { digits: 53, bias: 1023, shift: 20 } };

export function formatOf(x: Expr): FloatFormat {
  return FORMATS[x.type as 'f32' | 'f64'];
}

/** One of two things, by the precision of `x`. */
export function byPrecision<T>(x: Expr, single: T, double: T): T {
  return x.type === 'f32' ? single : double;
}

/** The u32 with the sign, the exponent and the first bits of the fraction. */
function topWord(x: Expr): Expr {
  return x.type === 'f32' ? x.bitcast('u32') : x.highWord();
}

function withTopWord(x: Expr, word: Expr): Expr {
  return x.type === 'f32' ? word.bitcast('f32') : fromWords(word, x.lowWord());
}

const SIGN = 0x80000000;

export function signBit(x: Expr): Expr {
  return topWord(x).ge(SIGN);
}

export function copySign(size: Expr, sign: Expr): Expr {
  const magnitude = topWord(size).and(SIGN - 1);
  return withTopWord(size, magnitude.or(topWord(sign).and(SIGN)));
}

/** 2ⁿ in the type of `model`, for an i32 n in the normal range. */
export function powerOfTwo(model: Expr, n: Expr): Expr {
  const { bias, shift } = formatOf(model);
  const word = n.add(bias).shl(shift).to('u32');
  return model.type === 'f32' ? word.bitcast('f32') : fromWords(word, constant('u32', 0));
}

/** x·2ⁿ for n up to twice the normal range, in two steps so that it overflows and underflows as it should. */
export function scaleBy(x: Expr, n: Expr): Expr {
  const half = n.shr(1);
  return x.mul(powerOfTwo(x, half)).mul(powerOfTwo(x, n.sub(half)));
}

/** A positive finite x as fraction·2^exponent, with the fraction in [least, 2·least), for a `least` in (½, 1]. */
export function decompose(x: Expr, least = 1): { fraction: Expr; exponent: Expr } {
  const { digits, bias, shift } = formatOf(x);
  const subnormal = x.lt(2 ** (1 - bias));
  const normal = subnormal.select(x.mul(2 ** digits), x);
  const wordOfLeast = (bias - 1) * 2 ** shift + Math.round((2 * least - 1) * 2 ** shift);
  const word = topWord(normal).to('i32');
  const exponent = word.sub(wordOfLeast).shr(shift);
  const fraction = withTopWord(normal, word.sub(exponent.shl(shift)).to('u32'));
  return { fraction, exponent: subnormal.select(exponent.sub(digits), exponent) };
}

/** `x` with only the first half of its digits, so that the product of two such numbers is exact. */
function upperHalf(x: Expr): Expr {
  if (x.type === 'f32') return x.bitcast('u32').and(0xfffff000).bitcast('f32');
  return fromWords(x.highWord(), x.lowWord().and(0xf8000000));
}

/**
 * `x` itself, out of the compiler's sight. WGSL may reassociate floats, and so turn (a + b) − a into b, which would
 * undo every correction here. This changes only one NaN, into another. WebGPU has no f64 to guard.
 */
export function asRounded(x: Expr): Expr {
  return x.type === 'f32' ? x.bitcast('u32').min(0xfffffffe).bitcast('f32') : x;
}

/** a − b, as one step that stays where it is written. */
export function minus(a: Expr, b: Expr | number): Expr {
  return asRounded(a.sub(b));
}

/** A number held as an unevaluated sum, for about twice the precision. */
export type Pair = readonly [high: Expr, low: Expr];

/** a + b exactly (Knuth). */
export function exactSum(a: Expr, b: Expr): Pair {
  const sum = asRounded(a.add(b));
  const fromB = minus(sum, a);
  return [sum, minus(a, minus(sum, fromB)).add(minus(b, fromB))];
}

/** a·b to twice the precision (Dekker), with no fused multiply-add, which not every target has. */
export function exactProduct(a: Expr, b: Expr): Pair {
  const [aHigh, bHigh] = [upperHalf(a), upperHalf(b)];
  const [aLow, bLow] = [minus(a, aHigh), minus(b, bHigh)];
  const product = asRounded(a.mul(b));
  const smaller = [aHigh.mul(bLow), aLow.mul(bHigh), aLow.mul(bLow)];
  return [product, smaller.reduce((error, term) => asRounded(error.add(term)), minus(aHigh.mul(bHigh), product))];
}

/** Σ coefficient(k)·xᵏ for k below `terms`, by Horner's rule. */
export function series(x: Expr, terms: number, coefficient: (k: number) => number): Expr {
  let sum = x.like(coefficient(terms - 1));
  for (let k = terms - 2; k >= 0; k--) sum = sum.mul(x).add(coefficient(k));
  return sum;
}

export function factorial(n: number): number {
  return n <= 1 ? 1 : n * factorial(n - 1);
}

/** √(x² + y²), with no overflow or underflow on the way. */
export function hypot(x: Expr, y: Expr): Expr {
  const { bias, digits } = formatOf(x);
  const [a, b] = [x.abs(), y.abs()];
  const [larger, edge] = [a.max(b), (bias + 1) / 2];
  const far = 2 ** (edge + digits);
  const scale = larger
    .gt(2 ** (edge - 2))
    .select(x.like(1 / far), larger.lt(2 ** (digits - edge)).select(x.like(far), 1));
  const length = a.mul(scale).abs2().add(b.mul(scale).abs2()).sqrt().div(scale);
  return a.eq(Infinity).or(b.eq(Infinity)).select(Infinity, length);
}

/** The f16 nearest to a number, rounded once, as a float that holds it. */
export function roundToHalf(value: Expr): Expr {
  const x = value.isFloat ? value : value.to('f32');
  const gap = powerOfTwo(x, decompose(x.abs()).exponent.max(-14).min(16).sub(10));
  const rounded = x.div(gap).round().mul(gap);
  return rounded
    .abs()
    .gt(65504)
    .select(copySign(x.like(Infinity), x), rounded);
}

/** For skipping, with a whole vector, what none of its lanes needs. */
export function inAnyLane(condition: Expr): Expr {
  return unpack(condition).reduce((any, one) => any.or(one));
}

/** Trigonometric functions of f32 and f64, and their inverses. All take vectors. */
import { sequence } from '../../core/shape.js';
import { constant, type Expr, forRange, localArray, pack, splat, unpack, variable, when } from '../language.js';
import {
  byPrecision,
  copySign,
  decompose,
  exactSum,
  factorial,
  formatOf,
  inAnyLane,
  minus,
  series,
  signBit,
} from './float.js';

/** Bits that the constants below are worked out to: enough for the largest f64, and a margin. */
const BITS = 1280n;

/** atan(1/n)·2^BITS. */
function arccotangent(n: bigint): bigint {
  let sum = 0n;
  for (let [term, k] = [(1n << BITS) / n, 1n]; term !== 0n; term /= -n * n, k += 2n) sum += term / k;
  return sum;
}

let knownHalfPi: bigint | undefined;

/** (π/2)·2^BITS, by Machin's formula. */
function halfPi(): bigint {
  return (knownHalfPi ??= 8n * arccotangent(5n) - 2n * arccotangent(239n));
}

/** π/2 as a sum of `count` numbers, each but the last of `width` bits. */
function halfPiParts(width: number, count: number): number[] {
  let rest = halfPi();
  return Array.from({ length: count }, (_, k) => {
    const places = k < count - 1 ? (k + 1) * width - 1 : k * width + 64;
    const part = rest >> (BITS - BigInt(places));
    rest -= part << (BITS - BigInt(places));
    return Number(part) * 2 ** -places;
  });
}

/** x as quarter·π/2 + angle, with the angle within π/4 or so. Only the last two bits of `quarter` mean anything. */
interface Reduced {
  readonly quarter: Expr;
  readonly angle: Expr;
}

/** Arguments below 2 to this power have a quotient so short that its products with the parts of π/2 are exact. */
const moderateBits = (x: Expr): number => byPrecision(x, 12, 20);

/** Cody and Waite's reduction. */
function reduceModerate(x: Expr): Reduced {
  const quotient = x.mul(2 / Math.PI).round();
  const [first, ...later] = halfPiParts(formatOf(x).digits - moderateBits(x), byPrecision(x, 5, 4));
  let [angle, lost] = [minus(x, quotient.mul(first)), x.like(0)];
  for (const part of later) {
    const [sum, error] = exactSum(angle, quotient.mul(-part));
    [angle, lost] = [sum, lost.add(error)];
  }
  return { quarter: quotient.to('i32'), angle: angle.add(lost) };
}

/** The digits of a number in [1, 2) as an integer, in u32 words from the lowest. */
function significandWords(fraction: Expr): Expr[] {
  if (fraction.type === 'f32') return [fraction.mul(2 ** 23).to('u32')];
  return [fraction.lowWord(), fraction.highWord().and(0xfffff).or(0x100000)];
}

/** The low words of a product of long integers, as many as `long` has. */
function lowProduct(long: readonly Expr[], short: readonly Expr[]): Expr[] {
  const sum = long.map(() => constant('u32', 0));
  short.forEach((factor, shift) => {
    let carry = constant('u32', 0);
    for (let k = shift; k < long.length; k++) {
      const low = long[k - shift].mul(factor).add(carry);
      const overflow = low.lt(carry).to('u32');
      sum[k] = sum[k].add(low);
      carry = long[k - shift].mulHigh(factor).add(overflow).add(sum[k].lt(low).to('u32'));
    }
  });
  return sum;
}

/**
 * Payne and Hanek's reduction of a large positive x = m·2ᵉ. Bits of 2/π above 2^(1 − e) add whole turns, so m times a
 * window of the bits from there on is x·2/π mod 4, in fixed point.
 */
function reduceLarge(x: Expr): Reduced {
  const { digits, bias } = formatOf(x);
  const [window, padding] = [byPrecision(x, 4, 6), 2];
  const length = padding + window + Math.ceil((bias - digits) / 32);
  const bits = (1n << (BITS + BigInt(32 * (length - padding)))) / halfPi();
  const table = localArray('u32', length);
  for (let k = 0; k < length; k++) table.store(k, Number(BigInt.asUintN(32, bits >> BigInt(32 * (length - 1 - k)))));

  const { fraction, exponent } = decompose(x);
  const skipped = exponent.add(32 * padding - digits - 1);
  const [first, shift] = [skipped.shr(5), skipped.and(31)];
  const words = Array.from({ length: window }, (_, k) => {
    const at = first.add(window - 1 - k);
    return table
      .at(at)
      .shl(shift)
      .or(table.at(at.add(1)).shr(1).shr(shift.xor(31)));
  });
  const turns = lowProduct(words, significandWords(fraction));

  // Round to the nearest quarter. The words of a negative rest are complemented, so that nothing cancels.
  const top = turns[window - 1];
  const negative = top.and(2 ** 29).ne(0);
  const sizes = turns.map((word) => negative.select(word.not(), word));
  sizes[window - 1] = sizes[window - 1].and(2 ** 30 - 1);
  const rest = sizes.reduce((sum, word) => sum.mul(2 ** -32).add(word.to(x.type)), x.like(0));
  const angle = rest.mul(Math.PI * 2 ** -31);
  return {
    quarter: top
      .add(2 ** 29)
      .shr(30)
      .to('i32'),
    angle: negative.select(angle.neg(), angle),
  };
}

/** The sine and cosine of quarter·π/2 + angle. */
function sinCosOf({ quarter, angle }: Reduced): [sin: Expr, cos: Expr] {
  const square = angle.mul(angle);
  const tail = (first: number): Expr =>
    series(square, byPrecision(angle, 5, 9), (k) => (k % 2 === 0 ? -1 : 1) / factorial(2 * k + first)).mul(square);
  const [sine, cosine] = [angle.add(angle.mul(tail(3))), tail(2).add(1)];
  const odd = quarter.and(1).eq(1);
  const signed = (value: Expr, turn: Expr): Expr => turn.and(2).eq(2).select(value.neg(), value);
  return [signed(odd.select(cosine, sine), quarter), signed(odd.select(sine, cosine), quarter.add(1))];
}

export function sinCos(x: Expr): [sin: Expr, cos: Expr] {
  const size = x.abs();
  const moderate = reduceModerate(size);
  const [quarter, angle] = [variable(moderate.quarter), variable(moderate.angle)];
  const isLarge = (value: Expr): Expr => value.ge(2 ** moderateBits(x)).and(value.lt(Infinity));
  // Large arguments are rare, and their reduction is long, so the lanes take turns at one copy of it.
  when(inAnyLane(isLarge(size)), () =>
    forRange(0, x.lanes, (turn) => {
      const one = unpack(size).reduce((chosen, value, lane) => turn.eq(lane).select(value, chosen));
      when(isLarge(one), () => {
        const large = reduceLarge(one);
        const isOwn = pack(sequence(x.lanes).map((lane) => turn.eq(lane)));
        quarter.set(isOwn.select(splat(large.quarter, x.lanes), quarter));
        angle.set(isOwn.select(splat(large.angle, x.lanes), angle));
      });
    }),
  );
  const [sine, cosine] = sinCosOf({ quarter, angle });
  return [signBit(x).select(sine.neg(), sine), cosine];
}

/** The sine and cosine of 2π·turns, for a small number of turns. */
export function sinCosOfTurns(turns: Expr): [sin: Expr, cos: Expr] {
  const quarter = turns.mul(4).round();
  return sinCosOf({
    quarter: quarter.to('i32'),
    angle: turns
      .mul(4)
      .sub(quarter)
      .mul(Math.PI / 2),
  });
}

export function tan(x: Expr): Expr {
  const [sine, cosine] = sinCos(x);
  return sine.div(cosine);
}

/** atan t for t in [0, 1], as atan c + atan((t − c) / (1 + t·c)) about the nearest c of 0, ½ and 1. */
function atanOfFraction(t: Expr): Expr {
  const pick = (low: number, middle: number, high: number): Expr =>
    t.lt(0.3).select(low, t.lt(0.72).select(t.like(middle), high));
  const centre = pick(0, 0.5, 1);
  const u = t.sub(centre).div(t.mul(centre).add(1));
  const square = u.mul(u);
  const tail = series(square, byPrecision(t, 6, 14), (k) => (k % 2 === 0 ? -1 : 1) / (2 * k + 3)).mul(square);
  return pick(0, 0.4636476090008061, Math.PI / 4).add(u.add(u.mul(tail)));
}

/** The angle of the point (x, y), in [−π, π]. */
export function atan2(y: Expr, x: Expr): Expr {
  const [across, up] = [x.abs(), y.abs()];
  const ratio = across.eq(up).select(up.ne(0).to(x.type), across.min(up).div(across.max(up)));
  const small = atanOfFraction(ratio);
  const acute = up.gt(across).select(small.neg().add(Math.PI / 2), small);
  return copySign(signBit(x).select(acute.neg().add(Math.PI), acute), y);
}

export function atan(x: Expr): Expr {
  return atan2(x, x.like(1));
}

/** √(1 − x²), with no cancellation near ±1. */
function otherLeg(x: Expr): Expr {
  return x.neg().add(1).mul(x.add(1)).sqrt();
}

export function asin(x: Expr): Expr {
  return atan2(x, otherLeg(x));
}

export function acos(x: Expr): Expr {
  return atan2(otherLeg(x), x);
}

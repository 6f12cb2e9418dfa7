/**
 * Lengths of paths as long integers, in two's complement with the lowest word first. With weights of both signs, rounded
 * sums drift round a cycle of 0, and lose a small negative one beside a large distance. These sums are exact.
 */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  variable,
  when,
} from '../../compiler/language.js';
import { scaleBy } from '../../compiler/math/float.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

type Float = 'f32' | 'f64';

/** Each length has so many words, and counts in units of 2^unit. */
export interface FixedPoint {
  readonly words: number;
  readonly unit: number;
}

/** The top word of an infinite length, which no finite one comes near. */
export const INFINITE_WORD = 2 ** 31 - 1;

const FORMATS = { f32: { digits: 24, bias: 127 }, f64: { digits: 53, bias: 1023 } };

const word = (value: number): Expr => constant('u32', value);

/** |x| = (high·2³² + low)·2^exponent, where 2^exponent is the last place of x. */
function digitsOf(x: Expr): { high: Expr; low: Expr; exponent: Expr } {
  const { digits, bias } = FORMATS[x.type as Float];
  const isDouble = x.type === 'f64';
  const top = (isDouble ? x.highWord().to('u32') : x.bitcast('u32')).and(2 ** 31 - 1);
  const width = (digits - 1) % 32;
  const field = top.shr(width).to('i32');
  const leading = top.and(2 ** width - 1).or(field.gt(0).to('u32').shl(width));
  const exponent = field.max(1).sub(bias + digits - 1);
  return isDouble ? { high: leading, low: x.lowWord().to('u32'), exponent } : { high: word(0), low: leading, exponent };
}

const findRange = memo((type: Float) =>
  kernel('rangeOfWeights', { weights: input(type), range: output('i32') }, ({ weights, range }, edge) => {
    const weight = weights.at(edge);
    when(weight.ne(0).and(weight.lt(Infinity)), () => {
      const { exponent } = digitsOf(weight);
      range.atomic('min', 0, exponent);
      range.atomic('max', 1, exponent);
    });
  }),
);

/** A format that holds half the last place of any weight, and any sum of `terms` of them. Some weight must be negative. */
export function* fixedPointFor(job: Job, weights: DeviceBuffer, terms: number): Steps<FixedPoint> {
  const type = weights.type as Float;
  const range = job.upload('i32', Int32Array.of(2 ** 30, -(2 ** 30)));
  job.run(findRange(type), weights.length, { weights, range });
  const [least, most] = yield* job.read(range);
  // One bit for the half, one for the sign, and one to stay clear of infinity.
  const bits = most - least + FORMATS[type].digits + Math.ceil(Math.log2(terms)) + 3;
  return { words: Math.ceil(bits / 32), unit: least - 1 };
}

/** Word k of a number, negated if `isNegative`. It is called for k = 0, 1, … in turn. */
function negator(isNegative: Expr): (next: Expr) => Expr {
  const carry = variable(isNegative.to('u32'));
  return (next) => {
    const result = isNegative.select(next.not(), next).add(carry);
    carry.set(carry.and(result.eq(0).to('u32')));
    return result;
  };
}

const widen = memo((type: Float) =>
  kernel(
    'toFixedPoint',
    { values: input(type), words: int, unit: int, roundsUp: int, out: output('u32') },
    ({ values, words, unit, roundsUp, out }, at) => {
      const value = values.at(at);
      const { high, low, exponent } = digitsOf(value);
      const isNegative = value.lt(0);
      // 2·m ± 1 is |x| in halves of its last place, with x raised by one of them.
      const half = roundsUp.ne(0).and(value.ne(value.trunc()));
      const borrows = half.and(isNegative);
      const upper = high.sub(borrows.and(low.eq(0)).to('u32'));
      const lower = low.sub(borrows.to('u32'));
      const doubled = [lower.shl(1).or(half.to('u32')), upper.shl(1).or(lower.shr(31))];
      const shift = exponent.sub(1).sub(unit).max(0);
      const [first, bits] = [shift.shr(5), shift.and(31)];
      const spill = (from: Expr): Expr => from.shr(1).shr(bits.neg().add(31));
      const shifted = [doubled[0].shl(bits), doubled[1].shl(bits).or(spill(doubled[0])), spill(doubled[1])];
      const signed = negator(isNegative);
      forRange(0, words, (k) => {
        const magnitude = shifted.reduce((other, part, j) => k.eq(first.add(j)).select(part, other), word(0));
        const infinite = k.eq(words.sub(1)).select(word(INFINITE_WORD), word(0));
        out.store(at.mul(words).add(k), value.eq(Infinity).select(infinite, signed(magnitude)));
      });
    },
  ),
);

/** With `roundsUp`, each value with a fraction is taken as the greatest that could have been rounded to it. */
export function toFixedPoint(
  job: Job,
  values: DeviceBuffer,
  format: FixedPoint,
  roundsUp = false,
): DeviceBuffer<'u32'> {
  const out = job.alloc('u32', values.length * format.words);
  job.run(
    widen(values.type as Float),
    values.length,
    { values, ...format, roundsUp: Number(roundsUp), out },
    out.length,
  );
  return out;
}

/** The top word of length `at`, which has its sign. */
export function topWord(lengths: Source, at: Expr, words: Expr): Expr {
  return lengths.at(at.add(1).mul(words).sub(1)).to('i32');
}

const narrow = memo((type: Float) =>
  kernel(
    'fromFixedPoint',
    { lengths: input('u32'), words: int, unit: int, out: output(type) },
    ({ lengths, words, unit, out }, at) => {
      const top = topWord(lengths, at, words);
      const [magnitude, sum] = [negator(top.lt(0)), variable(constant(type, 0))];
      forRange(0, words, (k) => {
        const part = magnitude(lengths.at(at.mul(words).add(k))).to(type);
        sum.set(sum.add(scaleBy(part, k.mul(32).add(unit))));
      });
      out.store(at, top.eq(INFINITE_WORD).select(constant(type, Infinity), top.lt(0).select(sum.neg(), sum)));
    },
  ),
);

/** A length that `out`'s dtype holds comes out exactly, and any other within two units of its last place. */
export function fromFixedPoint(job: Job, lengths: DeviceBuffer, format: FixedPoint, out: DeviceBuffer): void {
  job.run(narrow(out.type as Float), out.length, { lengths, ...format, out }, lengths.length);
}

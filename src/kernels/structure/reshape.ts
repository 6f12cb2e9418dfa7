/**
 * Coordinates in another shape of the same size. Coordinates are the digits of the flat index in a mixed radix, so
 * this is a change of base, by Horner's rule. The flat index itself, which may need hundreds of bits, is never formed.
 */
import { constant, type Expr, forRange, int, kernel, output, variable, when } from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { ravel, unravel } from '../levels/coordinates.js';

export function exactSize(shape: Shape): bigint {
  return shape.reduce((size, length) => size * BigInt(length), 1n);
}

/** ⌊(high·2³² + low) / divisor⌋, for high < divisor < 2³¹, by long division. */
function wideQuotient(high: Expr, low: Expr, divisor: Expr): Expr {
  const [rest, quotient] = [variable(high), variable(low)];
  when(
    high.eq(0),
    () => quotient.set(low.div(divisor)),
    () =>
      forRange(0, 32, () => {
        const doubled = rest.shl(1).or(quotient.shr(31));
        const fits = doubled.ge(divisor);
        rest.set(doubled.sub(fits.select(divisor, constant('u32', 0))));
        quotient.set(quotient.shl(1).or(fits.to('u32')));
      }),
  );
  return quotient.get();
}

/** (carry, digit) = divmod(digit·factor + carry, radix). The carry stays below the factor. */
const hornerKernel = kernel(
  'changeBase',
  { digits: output('i32'), carries: output('i32'), factor: int, radix: int },
  ({ digits, carries, factor, radix }, at) => {
    const [digit, carry, by, base] = [digits.at(at), carries.at(at), factor, radix].map((word) => word.to('u32'));
    const low = digit.mul(by).add(carry);
    const quotient = wideQuotient(digit.mulHigh(by).add(low.lt(carry).to('u32')), low, base);
    carries.store(at, quotient.to('i32'));
    digits.store(at, low.sub(quotient.mul(base)).to('i32'));
  },
);

function changeBase(job: Job, lists: readonly Indices[], from: Shape, to: Shape, count: number): Indices[] {
  if (sizeOf(from) <= MAX_AXIS) return unravel(job, ravel(job, lists, from, count), to);
  const digits = to.map(() => job.zeros('i32', count));
  lists.forEach((list, axis) => {
    const carries = job.clone(list);
    for (let k = to.length - 1; k >= 0; k--) {
      job.run(hornerKernel, count, { digits: digits[k], carries, factor: from[axis], radix: to[k] });
    }
    job.free(carries);
  });
  return digits;
}

/** Row-major order is kept. Axes are converted in the shortest runs that have equal sizes; one that stays is shared. */
export function reshapedCoordinates(
  job: Job,
  lists: readonly Indices[],
  from: Shape,
  to: Shape,
  count: number,
): Indices[] {
  if (count === 0) return to.map(() => job.alloc('i32', 0));
  const reshaped: Indices[] = [];
  for (let begin = 0; reshaped.length < to.length;) {
    const first = reshaped.length;
    let [end, last] = [begin, first + 1];
    for (;;) {
      const excess = exactSize(from.slice(begin, end)) - exactSize(to.slice(first, last));
      if (excess === 0n) break;
      if (excess < 0n) end++;
      else last++;
    }
    reshaped.push(...changeBase(job, lists.slice(begin, end), from.slice(begin, end), to.slice(first, last), count));
    begin = end;
  }
  return reshaped;
}

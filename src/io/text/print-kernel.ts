/**
 * Prints lines of numbers on every core, each double with the fewest digits that read back to it, as JavaScript spells it.
 *
 * x·10^(16 − e), for x's decimal exponent e, is found in double-double arithmetic. It is rounded to 15, 16 and 17 digits,
 * and the first that lies nearer than half the gap to the next double is taken. 17 always does.
 */
import {
  constant,
  type Expr,
  forRange,
  fromWords,
  input,
  int,
  kernel,
  list,
  localArray,
  type Memory,
  memo,
  output,
  type Source,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { LETTER_E, LF, MINUS, POINT, ZERO } from './ascii.js';
import { productError } from './decimals.js';
import { LEAST_POWER } from './powers.js';

/** Lines for one item. */
export const SEGMENT_LINES = 512;

/** Room for an index and for a double, each with what follows it. */
export const [INDEX_BYTES, NUMBER_BYTES] = [11, 26];

/** The sizes that the kernel prints. Below them the table of powers ends; above them, ties between doubles begin. */
const [SMALLEST, LARGEST] = [1e-240, 1e15];

const DIGITS = 17;
/** The digits are kept as two integers, of which the lower has eight. */
const [LOWER_DIGITS, LOWER] = [8, 1e8];
/** Allows for the error of the double-double product. */
const CAUTION = 1 - 2 ** -20;

class Printer {
  readonly at;
  private readonly digits = localArray('i32', DIGITS);

  constructor(
    private readonly text: Memory,
    start: Expr,
    private readonly powers: Source,
  ) {
    this.at = variable(start);
  }

  put(byte: Expr | number): void {
    this.text.store(this.at, byte);
    this.at.set(this.at.add(1));
  }

  /** An i32 that is 0 or more. */
  whole(value: Expr): void {
    const count = sequence(9).reduce(
      (sum, k) => sum.add(value.ge(10 ** (k + 1)).to('i32')),
      constant('i32', 1) as Expr,
    );
    const rest = variable(value.bitcast('u32'));
    this.at.set(this.at.add(count));
    forRange(1, count.add(1), (back) => {
      const tenth = rest.mulHigh(0xcccccccd).shr(3);
      this.text.store(this.at.sub(back), rest.sub(tenth.mul(10)).add(ZERO).bitcast('i32'));
      rest.set(tenth);
    });
  }

  /** Returns whether it could print `value`. */
  number(value: Expr): Expr {
    const size = value.abs();
    const isWhole = size.lt(2 ** 31).and(size.eq(size.floor()));
    const isInRange = size.ge(SMALLEST).and(size.lt(LARGEST));
    when(value.highWord().shr(31).ne(0), () => this.put(MINUS));
    when(
      isWhole,
      () => this.whole(size.to('i32')),
      () => when(isInRange, () => this.layOut(this.findDigits(size))),
    );
    return isWhole.or(isInRange);
  }

  /** Fills `digits`, and returns the decimal exponent of the first. */
  private findDigits(x: Expr): Expr {
    const tenTo = (power: Expr, part = 0): Expr => this.powers.at(power.sub(LEAST_POWER).mul(2).add(part));
    const binary = x.highWord().shr(20).bitcast('i32');
    // 78913 / 2¹⁸ is log₁₀ 2.
    const estimate = binary.sub(1023).mul(78913).shr(18);
    const exponent = estimate.add(x.ge(tenTo(estimate.add(1))).to('i32'));
    const [ten, tenRest] = [0, 1].map((part) => tenTo(exponent.neg().add(DIGITS - 1), part));
    const head = x.mul(ten);
    const upper = head.mul(1 / LOWER).floor();
    const lower = head.sub(upper.mul(LOWER)).add(productError(x, ten).add(x.mul(tenRest)));

    // Below a power of two the doubles are twice as close.
    const power = fromWords(binary.shl(20).bitcast('u32'), constant('u32', 0));
    const reach = power.mul(ten).mul(x.eq(power).select(constant('f64', CAUTION * 2 ** -54), CAUTION * 2 ** -53));
    const nearest = [10, 100].reduce((longer, step) => {
      const shorter = lower
        .mul(1 / step)
        .add(0.5)
        .floor()
        .mul(step);
      return shorter.sub(lower).abs().lt(reach).select(shorter, longer);
    }, lower.add(0.5).floor());
    const carry = nearest.ge(LOWER).to('f64').sub(nearest.lt(0).to('f64'));
    this.spread(upper.add(carry), 0, DIGITS - LOWER_DIGITS);
    this.spread(nearest.sub(carry.mul(LOWER)), DIGITS - LOWER_DIGITS, LOWER_DIGITS);
    return exponent;
  }

  private spread(value: Expr, first: number, count: number): void {
    let rest = value.to('i32').bitcast('u32');
    for (let place = first + count - 1; place >= first; place--) {
      const tenth = rest.mulHigh(0xcccccccd).shr(3);
      this.digits.store(place, rest.sub(tenth.mul(10)).bitcast('i32'));
      rest = tenth;
    }
  }

  /** As 12.5, 0.00125 or 1.25e-7. */
  private layOut(exponent: Expr): void {
    const { digits } = this;
    const isScientific = exponent.lt(-6);
    const beforePoint = isScientific.select(constant('i32', 1), exponent.add(1).max(0));
    const count = variable(DIGITS);
    whileLoop(
      () => digits.at(count.sub(1)).eq(0),
      () => count.set(count.sub(1)),
    );
    const putDigit = (place: Expr): void => this.put(digits.at(place).add(ZERO));
    forRange(0, beforePoint, putDigit);
    when(beforePoint.eq(0), () => this.put(ZERO));
    when(count.gt(beforePoint), () => this.put(POINT));
    when(beforePoint.eq(0), () => forRange(exponent, -1, () => this.put(ZERO)));
    forRange(beforePoint, count, putDigit);
    when(isScientific, () => {
      this.put(LETTER_E);
      this.put(MINUS);
      this.whole(exponent.neg());
    });
  }
}

/**
 * One item a segment of lines, each `rank` indices counted from `least` and then `parts` numbers. A segment has `room`
 * bytes of `text`. It gives how many it used, or −1 if it met a number that it cannot print.
 */
export const printLines = memo((rank: number, parts: number) =>
  kernel(
    'printLines',
    {
      coords: list(sequence(rank).map(() => input('i32'))),
      values: input('f64'),
      powers: input('f64'),
      lines: int,
      least: int,
      delimiter: int,
      room: int,
      text: output('u8'),
      lengths: output('i32'),
    },
    ({ coords, values, powers, lines, least, delimiter, room, text, lengths }, segment) => {
      const [first, start] = [segment.mul(SEGMENT_LINES), segment.mul(room)];
      const printer = new Printer(text, start, powers);
      const isComplete = variable(constant('bool', true));
      forRange(first, first.add(SEGMENT_LINES).min(lines), (line) => {
        for (let field = 0; field < rank + parts; field++) {
          if (field < rank) printer.whole(coords[field].at(line).add(least));
          else isComplete.set(isComplete.and(printer.number(values.at(line.mul(parts).add(field - rank)))));
          printer.put(field + 1 < rank + parts ? delimiter : LF);
        }
      });
      lengths.store(segment, isComplete.select(printer.at.sub(start), -1));
    },
  ),
);

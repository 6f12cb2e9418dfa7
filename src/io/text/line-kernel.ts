/**
 * Parses lines of numbers on every core. It takes only what programs write, and stops at anything else (a comment,
 * `nan`, a mistake, a number that it cannot round), which the scanner then reads or explains.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  loop,
  memo,
  output,
  reduceTree,
  type Source,
  splat,
  unpack,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { CR, LETTER_D, LETTER_E, LF, LOWER_CASE, MINUS, PLUS, POINT, SPACE, TAB, ZERO } from './ascii.js';
import { GREATEST_POWER, LEAST_POWER, MARGIN, SPLITTER } from './powers.js';

/** A place in a line. No step passes the line's end, and a load looks at most four bytes beyond it. */
class Cursor {
  readonly at: Variable;
  /** Whether the line is still of the kind that the kernel takes. */
  readonly plain = variable(constant('bool', true));

  constructor(
    private readonly text: Source,
    start: Expr,
  ) {
    this.at = variable(start);
  }

  byte(ahead = 0): Expr {
    return this.text.at(this.at.add(ahead)).to('i32');
  }

  step(count: Expr | number = 1): void {
    this.at.set(this.at.add(count));
  }

  require(condition: Expr): void {
    this.plain.set(this.plain.and(condition));
  }

  /** Steps past `byte` if it is next, and says whether it was. */
  accept(byte: Expr | number): Expr {
    const found = this.byte().eq(byte);
    when(found, () => this.step());
    return found;
  }

  skipBlanks(): void {
    whileLoop(
      () => this.byte().eq(SPACE).or(this.byte().eq(TAB)),
      () => this.step(),
    );
  }

  /** Returns the number of digits. */
  eachDigit(take: (digit: Expr) => void): Expr {
    const start = this.at.get();
    loop(() => {
      const digit = this.byte().sub(ZERO);
      breakIf(digit.bitcast('u32').gt(9));
      take(digit);
      this.step();
    });
    return this.at.sub(start);
  }

  /** −1 or 1. Signs come at random, so this does not branch. */
  sign(): Expr {
    const byte = this.byte();
    this.step(byte.eq(MINUS).or(byte.eq(PLUS)).to('i32'));
    return byte.eq(MINUS).select(-1, 1);
  }

  /** One to nine digits. */
  whole(): Expr {
    const value = variable(constant('u32', 0));
    const digits = this.eachDigit((digit) => value.set(value.mul(10).add(digit.bitcast('u32'))));
    this.require(digits.gt(0).and(digits.le(9)));
    return value.bitcast('i32');
  }
}

function productError(a: Expr, b: Expr): Expr {
  const [aHigh, bHigh] = [a, b].map((x) => x.mul(SPLITTER).sub(x.mul(SPLITTER).sub(x)));
  const [aLow, bLow] = [a.sub(aHigh), b.sub(bHigh)];
  return aHigh.mul(bHigh).sub(a.mul(b)).add(aHigh.mul(bLow)).add(aLow.mul(bHigh)).add(aLow.mul(bLow));
}

/** The double-double path of `scanNumber`. */
function decimal(cursor: Cursor, powers: Source): Expr {
  const sign = cursor.sign();
  const [high, low, lowScale] = [0, 0, 1].map((initial) => variable(constant('f64', initial)));
  const take = (digit: Expr): void =>
    when(
      high.lt(1e14),
      () => high.set(high.mul(10).add(digit.to('f64'))),
      () => {
        low.set(low.mul(10).add(digit.to('f64')));
        lowScale.set(lowScale.mul(10));
      },
    );
  const wholeDigits = cursor.eachDigit(take);
  const decimals = variable(0);
  when(cursor.accept(POINT), () => {
    const start = cursor.at.get();
    loop(() => {
      const word = [1, 2, 3].reduce((sum, k) => sum.or(cursor.byte(k).shl(8 * k)), cursor.byte()).bitcast('u32');
      const four = word.sub(0x30303030);
      breakIf(four.or(word.add(0x46464646)).and(0x80808080).ne(0).or(high.ge(1e11)));
      const pairs = four.mul(10).add(four.shr(8)).and(0x00ff00ff);
      high.set(
        high.mul(1e4).add(
          pairs
            .mul((100 << 16) + 1)
            .shr(16)
            .bitcast('i32')
            .to('f64'),
        ),
      );
      cursor.step(4);
    });
    cursor.eachDigit(take);
    decimals.set(cursor.at.sub(start));
  });
  const power = variable(decimals.neg());
  const letter = cursor.byte().or(LOWER_CASE);
  when(letter.eq(LETTER_E).or(letter.eq(LETTER_D)), () => {
    cursor.step();
    const exponentSign = cursor.sign();
    power.set(power.add(exponentSign.mul(cursor.whole().and(0x3fffffff))));
  });
  const inRange = power.ge(LEAST_POWER).and(power.le(GREATEST_POWER));
  cursor.require(wholeDigits.add(decimals).gt(0).and(lowScale.le(1e15)).and(inRange));

  const size = variable(high.get());
  when(inRange.and(power.ne(0).or(lowScale.ne(1))), () => {
    const [ten, tenRest] = [0, 1].map((part) => powers.at(power.sub(LEAST_POWER).mul(2).add(part)));
    const shifted = high.mul(lowScale);
    const digits = shifted.add(low);
    const digitsRest = low.sub(digits.sub(shifted)).add(productError(high, lowScale));
    const head = digits.mul(ten);
    const rest = productError(digits, ten).add(digits.mul(tenRest).add(digitsRest.mul(ten)));
    size.set(head.add(rest.add(head.mul(MARGIN))));
    cursor.require(size.eq(head.add(rest.sub(head.mul(MARGIN)))));
  });
  return size.mul(sign.to('f64'));
}

const LANES = 8;

/** The line feeds in each segment: the most entries that it can hold, unless its lines end otherwise. */
export const countLines = kernel(
  'countLines',
  { text: input('u8'), starts: input('i32'), counts: output('i32') },
  ({ text, starts, counts }, segment) => {
    const [start, end] = [starts.at(segment), starts.at(segment.add(1))];
    const tail = end.sub(end.sub(start).rem(LANES));
    const lanes = variable(splat(constant('i32', 0), LANES));
    forRange(start, tail, (at) => lanes.set(lanes.add(text.vectorAt(at, LANES).eq(LF).to('i32'))), LANES);
    const count = variable(reduceTree(unpack(lanes), (a, b) => a.add(b)));
    forRange(tail, end, (at) => count.set(count.add(text.at(at).eq(LF).to('i32'))));
    counts.store(segment, count);
  },
);

/**
 * One item a segment of whole lines, each `rank` indices in [least, least + size) and then `parts` numbers, with blanks
 * or `delimiter` between them. Entries go to the segment's own slots. It gives how many it took, and where it stopped.
 */
export const parseLines = memo((rank: number, parts: number) =>
  kernel(
    'parseLines',
    {
      text: input('u8'),
      starts: input('i32'),
      slots: input('i32'),
      powers: input('f64'),
      delimiter: int,
      least: int,
      sizes: list(sequence(rank).map(() => int)),
      coords: list(sequence(rank).map(() => output('i32'))),
      values: output('f64'),
      outcomes: output('i32'),
    },
    ({ text, starts, slots, powers, delimiter, least, sizes, coords, values, outcomes }, segment) => {
      const [lineStart, end] = [variable(starts.at(segment)), starts.at(segment.add(1))];
      const [firstSlot, endSlot] = [slots.at(segment), slots.at(segment.add(1))];
      const slot = variable(firstSlot);
      loop(() => {
        breakIf(lineStart.ge(end).or(slot.ge(endSlot)));
        const cursor = new Cursor(text, lineStart);
        const fields = sequence(rank + parts).map((field) => {
          const previousEnd = cursor.at.get();
          if (field > 0) cursor.require(cursor.accept(delimiter).or(delimiter.eq(SPACE)));
          when(delimiter.ne(TAB), () => cursor.skipBlanks());
          if (field > 0) cursor.require(cursor.at.gt(previousEnd));
          if (field >= rank) return decimal(cursor, powers);
          const index = cursor.whole();
          cursor.require(index.ge(least));
          const fromZero = index.max(0).sub(least);
          cursor.require(fromZero.lt(sizes[field]));
          return fromZero;
        });
        cursor.skipBlanks();
        const hasReturn = cursor.accept(CR);
        breakIf(cursor.plain.and(cursor.accept(LF).or(hasReturn)).not());
        coords.forEach((axis, field) => axis.store(slot, fields[field]));
        fields.slice(rank).forEach((part, k) => values.store(slot.mul(parts).add(k), part));
        if (parts === 0) values.store(slot, 1);
        slot.set(slot.add(1));
        lineStart.set(cursor.at);
      });
      outcomes.store(segment.mul(2), slot.sub(firstSlot));
      outcomes.store(segment.mul(2).add(1), lineStart);
    },
  ),
);

/** Steps through a line of text, in a kernel. */
import {
  breakIf,
  constant,
  type Expr,
  loop,
  type Source,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { EACH_BYTE, MINUS, PLUS, SPACE, TAB, ZERO } from './ascii.js';

/** A place in a line. No step passes the line's end, and a load looks at most eight bytes beyond it. */
export class TextCursor {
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

  isDigit(ahead = 0): Expr {
    return this.byte(ahead).sub(ZERO).bitcast('u32').le(9);
  }

  step(count: Expr | number = 1): void {
    this.at.set(this.at.add(count));
  }

  require(condition: Expr): void {
    this.plain.set(this.plain.and(condition));
  }

  /** Steps past `byte` if it is next, and says whether it was. */
  accept(byte: number): Expr {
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

  /** The digits that start the four bytes from `ahead` on: how many there are, and their value. It does not branch. */
  fourDigits(ahead: number): { count: Expr; value: Expr } {
    const bytes = [0, 1, 2, 3].map((k) =>
      this.byte(ahead + k)
        .bitcast('u32')
        .shl(8 * k),
    );
    const digits = bytes.reduce((word, byte) => word.or(byte)).xor(ZERO * EACH_BYTE);
    const overNine = digits.add(0x76 * EACH_BYTE).or(digits);
    const stops = overNine.and(0x80 * EACH_BYTE);
    const count = stops.sub(1).and(stops.not()).popcount().bitcast('i32').shr(3);
    // Two shifts, since one cannot be by 32.
    const half = count.mul(-4).add(16);
    const aligned = digits.shl(half).shl(half);
    const pairs = aligned.mul(10).add(aligned.shr(8)).and(0x00ff00ff);
    const joined = pairs.mul((100 << 16) + 1);
    return { count, value: joined.shr(16).bitcast('i32') };
  }

  /** −1 or 1. Signs come at random, so this does not branch. */
  sign(): Expr {
    const byte = this.byte();
    this.step(byte.eq(MINUS).or(byte.eq(PLUS)).to('i32'));
    return byte.eq(MINUS).to('i32').mul(-2).add(1);
  }

  /** One to nine digits. */
  whole(): Expr {
    const value = variable(constant('u32', 0));
    const digits = this.eachDigit((digit) => value.set(value.mul(10).add(digit.bitcast('u32'))));
    this.require(digits.sub(1).bitcast('u32').lt(9));
    return value.bitcast('i32');
  }
}

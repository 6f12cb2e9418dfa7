/**
 * The double-double path of `scanNumber`, in a kernel. Rounding one number is a long chain of dependent steps, so a
 * block of numbers is scanned first, and then rounded in vectors.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  localArray,
  loop,
  type Memory,
  type Source,
  variable,
  when,
} from '../../compiler/language.js';
import { LETTER_D, LETTER_E, LOWER_CASE, POINT } from './ascii.js';
import type { TextCursor } from './cursor.js';
import { GREATEST_POWER, LEAST_POWER, MARGIN, SPLITTER } from './powers.js';

const LANES = 8;

/** sign · (high·lowScale + low) · (ten + tenRest), where `high` and `lowScale` are at most 10¹⁵. */
const FIELDS = ['sign', 'high', 'low', 'lowScale', 'ten', 'tenRest'] as const;
type Decimal<T> = Record<(typeof FIELDS)[number], T>;

function decimalOf<T>(field: (name: keyof Decimal<T>) => T): Decimal<T> {
  return Object.fromEntries(FIELDS.map((name) => [name, field(name)])) as Decimal<T>;
}

function scanDecimal(cursor: TextCursor, powers: Source): Decimal<Expr> {
  const tenTo = (power: Expr, part = 0): Expr => powers.at(power.sub(LEAST_POWER).mul(2).add(part));
  const sign = cursor.sign().to('f64');
  const [high, low, lowScale] = [0, 0, 1].map((initial) => variable(constant('f64', initial)));
  const append = (digits: Expr, scale: Expr | number, roomInHigh: number): void =>
    when(
      high.lt(roomInHigh),
      () => high.set(high.mul(scale).add(digits)),
      () => {
        low.set(low.mul(scale).add(digits));
        lowScale.set(lowScale.mul(scale));
      },
    );
  const wholeDigits = cursor.eachDigit((digit) => append(digit.to('f64'), 10, 1e14));
  const decimals = variable(0);
  when(cursor.accept(POINT), () => {
    const start = cursor.at.get();
    loop(() => {
      const [first, second] = [0, 4].map((ahead) => cursor.fourDigits(ahead));
      const [moreCount, moreValue] = [second.count, second.value].map((more) => more.and(first.count.shr(2).neg()));
      const count = first.count.add(moreCount);
      append(first.value.to('f64').mul(tenTo(moreCount)).add(moreValue.to('f64')), tenTo(count), 1e7);
      const isLast = count.lt(8).or(cursor.isDigit(8).not());
      when(isLast, () => cursor.step(count));
      breakIf(isLast);
      // A constant step lets the processor run ahead.
      cursor.step(8);
    });
    decimals.set(cursor.at.sub(start));
  });
  const power = variable(decimals.neg());
  const letter = cursor.byte().or(LOWER_CASE);
  when(letter.eq(LETTER_E).or(letter.eq(LETTER_D)), () => {
    cursor.step();
    const exponentSign = cursor.sign();
    power.set(power.add(exponentSign.mul(cursor.whole().and(0x3fffffff))));
  });
  const tabulated = power.max(LEAST_POWER).min(GREATEST_POWER);
  cursor.require(wholeDigits.add(decimals).gt(0).and(lowScale.le(1e15)).and(power.eq(tabulated)));
  return { sign, high, low, lowScale, ten: tenTo(tabulated), tenRest: tenTo(tabulated, 1) };
}

/** a·b − fl(a·b), exactly. */
export function productError(a: Expr, b: Expr): Expr {
  const [aHigh, bHigh] = [a, b].map((x) => x.mul(SPLITTER).sub(x.mul(SPLITTER).sub(x)));
  const [aLow, bLow] = [a.sub(aHigh), b.sub(bHigh)];
  return aHigh.mul(bHigh).sub(a.mul(b)).add(aHigh.mul(bLow)).add(aLow.mul(bHigh)).add(aLow.mul(bLow));
}

/** The nearest double, or NaN if this precision cannot tell. */
function nearest({ sign, high, low, lowScale, ten, tenRest }: Decimal<Expr>): Expr {
  const shifted = high.mul(lowScale);
  const digits = shifted.add(low);
  const digitsRest = low.sub(digits.sub(shifted)).add(productError(high, lowScale));
  const head = digits.mul(ten);
  const rest = productError(digits, ten).add(digits.mul(tenRest).add(digitsRest.mul(ten)));
  const above = head.add(rest.add(head.mul(MARGIN)));
  return above.eq(head.add(rest.sub(head.mul(MARGIN)))).select(above.mul(sign), NaN);
}

/** A block of numbers. `capacity` is a multiple of the lanes. */
export class Decimals {
  readonly rounded: Memory;
  private readonly scanned: Decimal<Memory>;

  constructor(
    private readonly powers: Source,
    capacity: number,
  ) {
    this.rounded = localArray('f64', capacity);
    this.scanned = decimalOf(() => localArray('f64', capacity));
  }

  scan(cursor: TextCursor, place: Expr): void {
    const decimal = scanDecimal(cursor, this.powers);
    for (const name of FIELDS) this.scanned[name].store(place, decimal[name]);
  }

  /** Fills the first `count` places of `rounded`. */
  round(count: Expr): void {
    const roundLanes = (at: Expr): void =>
      this.rounded.store(at, nearest(decimalOf((name) => this.scanned[name].vectorAt(at, LANES))));
    forRange(0, count, roundLanes, LANES);
  }
}

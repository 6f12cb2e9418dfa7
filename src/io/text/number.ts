/**
 * Decimal text to the nearest double, straight from bytes.
 *
 * Up to 15 digits times a power of ten up to 10²² is one exact operation (Clinger, 1990). Longer numbers are
 * multiplied out in double-double arithmetic (Dekker, 1971), good to 2⁻⁹⁵, which settles the rounding unless the
 * number lies almost halfway between two doubles. Those, and the far ends of the range, go to the engine's parser.
 */
import { isDigit, LETTER_D, LETTER_E, LOWER_CASE, MINUS, PLUS, POINT, ZERO } from './ascii.js';
import { GREATEST_POWER, LEAST_POWER, MARGIN, powersOfTen, SPLITTER } from './powers.js';

/** Bytes that must follow a number in its buffer, since digits are read several at a time. */
export const LOOKAHEAD = 12;

const EXACT_POWERS = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const [LETTER_I, LETTER_N] = [105, 110];

/** a·b − fl(a·b), exactly. */
function productError(a: number, b: number): number {
  const aHigh = SPLITTER * a - (SPLITTER * a - a);
  const bHigh = SPLITTER * b - (SPLITTER * b - b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  return aHigh * bHigh - a * b + aHigh * bLow + aLow * bHigh + aLow * bLow;
}

/** The double nearest to (high·lowScale + low)·10^power, or NaN if this precision cannot tell. */
function roundProduct(high: number, low: number, lowScale: number, power: number): number {
  if (power < LEAST_POWER || power > GREATEST_POWER) return NaN;
  const slot = 2 * (power - LEAST_POWER);
  const powers = powersOfTen();
  const shifted = high * lowScale;
  const digits = shifted + low;
  const digitsRest = low - (digits - shifted) + productError(high, lowScale);
  const head = digits * powers[slot];
  const rest = productError(digits, powers[slot]) + (digits * powers[slot + 1] + digitsRest * powers[slot]);
  const above = head + (rest + head * MARGIN);
  return above === head + (rest - head * MARGIN) ? above : NaN;
}

function textOf(text: DataView, start: number, end: number): string {
  return new TextDecoder().decode(new Uint8Array(text.buffer, text.byteOffset + start, end - start));
}

function scanWord(text: DataView, start: number, sign: number, out: Float64Array, slot: number): number {
  const initial = text.getUint8(start) | LOWER_CASE;
  if (initial !== LETTER_I && initial !== LETTER_N) return -1;
  const word = /^(inf(inity)?|nan)/i.exec(textOf(text, start, start + LOOKAHEAD))?.[0];
  if (word === undefined) return -1;
  out[slot] = /^n/i.test(word) ? NaN : sign * Infinity;
  return start + word.length;
}

/**
 * Parses the number at `start` into `out[slot]`, and returns where it ends, or −1 if there is none. It takes a sign,
 * `inf`, `nan` and Fortran's `D` exponent. The result goes to an array because a returned double would be boxed.
 */
export function scanNumber(text: DataView, start: number, out: Float64Array, slot: number, point = POINT): number {
  let byte = text.getUint8(start);
  const sign = byte === MINUS ? -1 : 1;
  const first = byte === MINUS || byte === PLUS ? start + 1 : start;
  let at = first;
  // The digits are high·lowScale + low, with up to 15 in each; any more cannot move the result past the margin.
  let high = 0;
  let low = 0;
  let lowScale = 1;
  let dropped = 0;
  let pointAt = -1;
  for (; ; at++) {
    byte = text.getUint8(at);
    if (isDigit(byte)) {
      if (high < 1e14) high = high * 10 + (byte - ZERO);
      else if (lowScale < 1e15) {
        low = low * 10 + (byte - ZERO);
        lowScale *= 10;
      } else dropped++;
    } else if (byte === point && pointAt < 0) {
      pointAt = at;
      for (; high < 1e11; at += 4) {
        const word = text.getInt32(at + 1, true);
        const four = (word - 0x30303030) | 0;
        if (((four | (word + 0x46464646)) & 0x80808080) !== 0) break;
        const pairs = (Math.imul(four, 10) + (four >>> 8)) & 0x00ff00ff;
        high = high * 1e4 + (Math.imul(pairs, (100 << 16) + 1) >>> 16);
      }
    } else break;
  }
  if (at === first) return scanWord(text, first, sign, out, slot);
  if (at === first + 1 && pointAt >= 0) return -1;

  let power = pointAt < 0 ? dropped : dropped - (at - pointAt - 1);
  if ((byte | LOWER_CASE) === LETTER_E || (byte | LOWER_CASE) === LETTER_D) {
    const mark = text.getUint8(++at);
    if (mark === MINUS || mark === PLUS) at++;
    if (!isDigit(text.getUint8(at))) return -1;
    let exponent = 0;
    for (; isDigit((byte = text.getUint8(at))); at++) exponent = Math.min(exponent * 10 + (byte - ZERO), 1e9);
    power += mark === MINUS ? -exponent : exponent;
  }

  let size: number;
  if (lowScale === 1 && power >= -22 && power <= 22) {
    size = power < 0 ? high / EXACT_POWERS[-power] : high * EXACT_POWERS[power];
  } else {
    size = roundProduct(high, low, lowScale, power);
    if (Number.isNaN(size)) size = Number(textOf(text, first, at).replace(/d/i, 'e').replace(',', '.'));
  }
  out[slot] = sign * size;
  return at;
}

const SPELLING = /^[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)$/;

/** The number that all of `word` spells, or undefined. It is slower, and also takes typeset minus signs and spaces. */
export function parseNumber(word: string, point = POINT): number | undefined {
  if (point !== POINT && word.includes('.')) return undefined;
  const plain = word
    .trim()
    .toLowerCase()
    .replaceAll('−', '-')
    .replace('d', 'e')
    .replace(String.fromCharCode(point), '.');
  return SPELLING.test(plain) ? Number(plain.replace(/inf(inity)?/, 'Infinity')) : undefined;
}

/**
 * Whether `word` is an integer that `value` only comes near. The shortest spelling of a double, such as
 * 123456789012345680000, stands for that double, unless the file says that it holds integers.
 */
export function isRounded(word: string, value: number, isInteger: boolean): boolean {
  if (Number.isSafeInteger(value) || !/^[-+]?\d+$/.test(word)) return false;
  return !Number.isFinite(value) || (BigInt(word) !== BigInt(value) && (isInteger || word !== String(value)));
}

/** The parts of `1+2i` as MATLAB and R write it, or of `(1+2j)` or `2j` as Python does. A real number has them too. */
export function parseComplex(word: string, point = POINT): [re: number, im: number] | undefined {
  const bare = word.replaceAll(' ', '').replace(/^\((.*)\)$/, '$1');
  const isReal = !/[ij]$/.test(bare);
  // The imaginary part starts at the last sign that is not an exponent's.
  const signs = bare.replace(/[ed][+-]/gi, 'ee');
  const split = isReal ? bare.length : Math.max(signs.lastIndexOf('+'), signs.lastIndexOf('-'), 0);
  const re = split === 0 && !isReal ? 0 : parseNumber(bare.slice(0, split), point);
  const im = isReal ? 0 : parseNumber(bare.slice(split, -1), point);
  return re === undefined || im === undefined ? undefined : [re, im];
}

/** The shortest text that reads back to the same double. */
export function formatNumber(value: number): string {
  if (Number.isFinite(value)) return Object.is(value, -0) ? '-0' : String(value);
  return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
}

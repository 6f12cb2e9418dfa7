/** The bytes that text formats give a meaning to. */

export const TAB = 9;
export const LF = 10;
export const CR = 13;
export const SPACE = 32;
export const QUOTE = 34;
export const HASH = 35;
export const PERCENT = 37;
export const PLUS = 43;
export const MINUS = 45;
export const POINT = 46;
export const ZERO = 48;
export const COLON = 58;
export const LETTER_D = 100;
export const LETTER_E = 101;
/** The bit that makes a letter lower case. */
export const LOWER_CASE = 0x20;
/** Times a byte, it gives a word of four of them. */
export const EACH_BYTE = 0x01010101;

const FORM_FEED = 12;
/** Control-Z, with which DOS programs end a file. */
const END_OF_FILE = 26;

export function isBlank(byte: number): boolean {
  return byte === SPACE || byte === TAB || byte === FORM_FEED || byte === END_OF_FILE;
}

export function isLineEnd(byte: number): boolean {
  return byte === LF || byte === CR;
}

export function isDigit(byte: number): boolean {
  return (byte - ZERO) >>> 0 < 10;
}

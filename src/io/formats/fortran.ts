/** Lists of numbers written by a Fortran format such as (16I5) or (1P,3D24.15). */
import { show } from '../../core/show.js';
import { parseNumber } from '../text/number.js';
import type { Scanner } from '../text/scanner.js';

export interface FortranFormat {
  perLine: number;
  width: number;
  /** Digits after the point, in a field that is written without one. */
  decimals: number;
  /** The power of ten that a field without an exponent was multiplied by. */
  scale: number;
}

const DESCRIPTOR =
  /^\((?:([-+]?\d+)P,?)?(\d*)\(?(?:([-+]?\d+)P,?)?(?:(\d*)X,)?(I|E[SN]?|[DFG])(\d+)(?:\.(\d+))?(?:E\d+)?\)+$/;

export function parseFortranFormat(text: Scanner, spelling: string): FortranFormat {
  const match = DESCRIPTOR.exec(spelling.toUpperCase().replace(/\s/g, ''));
  if (match) {
    const [, outerScale, repeat, innerScale, gap, letter, width, decimals] = match;
    const format = {
      perLine: Number(repeat || 1),
      width: Number(width) + (gap === undefined ? 0 : Number(gap || 1)),
      decimals: letter === 'I' ? 0 : Number(decimals ?? 0),
      scale: letter === 'I' ? 0 : Number(outerScale ?? innerScale ?? 0),
    };
    if (format.perLine > 0 && format.width > 0) return format;
  }
  throw text.error(`${show(spelling)} is not a Fortran format of the kind (16I5) or (1P4E20.12).`);
}

function parseField(field: string, { decimals, scale }: FortranFormat): number | undefined {
  const match = /^([-+]?(?:\d+(?:\.\d*)?|\.\d+))(?:[edq]([-+]?\d+)|([-+]\d+))?$/i.exec(field.replaceAll(' ', ''));
  if (!match) return parseNumber(field);
  // An exponent of three digits pushes out the letter: 1.0-100.
  const [, digits, exponent = match[3]] = match;
  const power = (exponent === undefined ? -scale : Number(exponent)) - (digits.includes('.') ? 0 : decimals);
  return power === 0 ? Number(digits) : parseNumber(`${digits}e${power}`);
}

/**
 * Fields may touch, so they are cut by width. Some writers do not keep to the widths that they declare (SciPy's values
 * are a column short), so a line that blanks divide into just the right count of numbers is taken that way.
 */
function parseLine(text: Scanner, format: FortranFormat, count: number, what: string): number[] {
  const line = text.restOfLine();
  const words = line
    .trim()
    .replace(/(e[-+]\d+)-(?=\d\.\d+e)/gi, '$1 -')
    .split(/\s+/);
  const { width, perLine } = format;
  const used = line.trimEnd().length;
  const mayBeCut = text.lacksLastLineEnd && used !== count * (width - 1);
  if (words.length === count && !mayBeCut) {
    const numbers = words.map((word) => parseField(word, format));
    if (numbers.every((number) => number !== undefined)) return numbers;
  }
  // Numbers end at the right of their fields. Past the last field, a card may hold a sequence number.
  if (used < count * width || line.slice(count * width, perLine * width).trim() !== '') {
    throw text.error(`expected ${count} ${what}, each ${width} characters wide, but the line has ${used} characters.`);
  }
  return Array.from({ length: count }, (_, k) => {
    const field = line.slice(k * width, (k + 1) * width).trim();
    const number = /\d \d/.test(field) ? undefined : parseField(field, format);
    if (number === undefined)
      throw text.error(`field ${k + 1} of these ${what} should be a number, not ${show(field)}.`);
    return number;
  });
}

/** Reads `count` numbers from the lines at the cursor, passing over empty lines and comments. */
export async function readFortranList(
  text: Scanner,
  format: FortranFormat,
  count: number,
  what: string,
  take: (number: number, k: number) => void,
): Promise<void> {
  for (let k = 0; k < count; text.skipLine()) {
    if (text.at === text.end && !(await text.more())) throw text.truncated(`after ${k} of its ${count} ${what}`);
    const start = text.at;
    if (!text.hasField()) continue;
    text.at = start;
    for (const number of parseLine(text, format, Math.min(format.perLine, count - k), what)) take(number, k++);
  }
}

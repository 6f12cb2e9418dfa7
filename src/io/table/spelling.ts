/** What a cell, or a table's first rows, could be taken for. The writer asks too, so that its files leave no doubt. */
import { parseComplex, parseNumber } from '../text/number.js';
import { SPREADSHEET_ERROR } from './cells.js';

export type Rows = readonly (readonly string[])[];

/** Lists of entries with more columns than this are too rare to ask about. */
export const WIDEST_LIST = 6;

/** However wide a table is, its sample has so many rows. */
export const FEWEST_ROWS = 8;

const DRESSED_NUMBER = /^\s*[-+−(]?[$€£]?(\d+([.,'’\u00a0\u202f]\d+)*|,\d+)(e[-+]?\d+)?\s?[%€)-]?\s*$/i;

export function isMissing(cell: string): boolean {
  return /^(n\/?a|null|none|\?|)$/i.test(cell.trim()) || SPREADSHEET_ERROR.test(cell);
}

/** An integer with no point or exponent. */
export function isBare(cell: string): boolean {
  return /^-?\d+$/.test(cell);
}

/** A number with both parts. An imaginary part alone, such as `2j`, could be a name. */
export function looksComplex(cell: string): boolean {
  return /.[+-]/.test(cell) && /[ij]\)?$/.test(cell) && parseComplex(cell.replaceAll(',', '.')) !== undefined;
}

/** Generous: a number with a currency or thousands marks is data to be refused, not a label or a title. */
export function looksNumeric(cell: string): boolean {
  return DRESSED_NUMBER.test(cell.replace(/[．０-９]/g, '0')) || parseNumber(cell) !== undefined || looksComplex(cell);
}

/** Row or column numbers, as pandas and R write them. */
export function countsUp(cells: readonly string[]): boolean {
  return [0, 1].some((from) => cells.every((cell, k) => cell === String(from + k)));
}

/** Whether one of a row's two names comes again below it, as the name of a column would not. */
export function recurs([top, ...rest]: Rows, first: number): boolean {
  return rest.some((row) => row.slice(first, first + 2).some((name) => name !== '' && top.includes(name)));
}

/** Whether a column could hold ids. A few bad ones must lead to a message about them, not to another kind of table. */
export function mayHoldIds(rows: Rows, column: number): boolean {
  const isOther = (cell = ''): boolean => {
    const value = parseNumber(cell.replace(',', '.')) ?? 0;
    // Nothing writes an id as `2.`, so that is how a dense table says what it is.
    return !Number.isInteger(value) || value < 0 || value > 2 ** 64 || /\d\.$/.test(cell) || looksComplex(cell);
  };
  return 4 * rows.filter((row) => isOther(row[column])).length <= rows.length;
}

/** Whether the first of these rows of numbers could name the columns, as years, wavelengths or ids do. */
export function mayNameColumns(rows: Rows, isLabelled = false): boolean {
  const [top, below] = [rows[0], rows.slice(1, FEWEST_ROWS).flat()];
  if (below.length === 0 || top.some((cell) => cell.endsWith('.'))) return false;
  const [names, next, rest] = [top, rows[1], below].map((row) => row.map((cell) => Number(cell.replace(',', '.'))));
  const areYears = (row: number[]): boolean => row.every((year) => year >= 1800 && year < 2200);
  const isWhole = top.every(isBare);
  if (isWhole && areYears(names)) return !areYears(next);
  const isSpeltApart = isWhole && new Set(top).size === top.length && !below.some(isBare);
  if (top.length === 1) return isSpeltApart && top[0] === '0';
  if (isSpeltApart || (top[0] === '0' && countsUp(top))) return true;
  const isOrdered = (row: number[]): boolean =>
    [1, -1].some((sign) => row.every((x, k) => k === 0 || sign * (x - row[k - 1]) > 0));
  if (top.length < 3 || !isOrdered(names)) return false;
  const least = Math.min(names[0], names[names.length - 1]);
  const isEven = isWhole && names[2] - names[1] === names[1] - names[0];
  return rest.every((x) => 2 * Math.abs(x) < least) || (!isOrdered(next) && (top.length > 4 || isLabelled || isEven));
}

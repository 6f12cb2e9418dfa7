/** What a cell, or a table's first rows, could be taken for. The writer asks too, so that its files leave no doubt. */
import { parseComplex, parseNumber } from '../text/number.js';
import { SPREADSHEET_ERROR } from './cells.js';

export type Rows = readonly (readonly string[])[];

/** Lists of entries with more columns than this are too rare to ask about. */
export const WIDEST_LIST = 6;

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
  if (/^-?\d+(\.\d+)?$/.test(cell)) return true;
  return (
    parseNumber(cell) !== undefined ||
    looksComplex(cell) ||
    /^\s*[-+−(]?[$€£]?(\d+([.,'’\u00a0\u202f]\d+)*|,\d+)(e[-+]?\d+)?\s?[%€)-]?\s*$/i.test(
      cell.replace(/[．０-９]/g, (wide) => wide.normalize('NFKC')),
    )
  );
}

export function usedCells(cells: readonly string[]): number {
  return cells.findLastIndex((cell) => cell !== '') + 1;
}

/** Whether a column could hold ids. A few bad ones must lead to a message about them, not to another kind of table. */
export function mayHoldIds(rows: Rows, column: number): boolean {
  const isOther = (cell = ''): boolean => {
    const value = parseNumber(cell.replace(',', '.')) ?? 0;
    // Nothing writes an id as `2.`, so that is how a dense table says what it is.
    return !Number.isInteger(value) || value < 0 || /\d\.$/.test(cell) || looksComplex(cell);
  };
  return 4 * rows.filter((row) => isOther(row[column])).length <= rows.length;
}

/** Whether the first of these rows of numbers could name the columns: it counts them, holds years, rises evenly, or is spelt apart. */
export function mayNameColumns([top, ...rest]: Rows): boolean {
  if (rest.length === 0 || top.length === 0 || !top.every(isBare)) return false;
  const isOnlyBare = rest.every((row) => !row.some(isBare));
  if (top.every((cell, k) => cell === String(k))) return top.length > 1 || isOnlyBare;
  const holdsYears = (row: readonly string[]): boolean => row.every((cell) => /^(1[89]|2[01])\d\d$/.test(cell));
  const risesEvenly = (row: readonly string[]): boolean =>
    row.length > 2 && +row[1] > +row[0] && row.every((cell, k) => +cell === +row[0] + k * (+row[1] - +row[0]));
  if (holdsYears(top)) return !holdsYears(rest[0]);
  const rises = top.length > 2 && top.every((cell, k) => k === 0 || +cell > +top[k - 1]);
  if (rises && rest.every((row) => 2 * row.filter(isBare).length < row.length)) return true;
  return (
    top.length > 1 && new Set(top).size === top.length && (isOnlyBare || (risesEvenly(top) && !risesEvenly(rest[0])))
  );
}

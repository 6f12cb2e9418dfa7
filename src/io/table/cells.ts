import { sequence } from '../../core/shape.js';
import { COLON, CR, HASH, isBlank, isLineEnd, LF, PERCENT, QUOTE, SPACE } from '../text/ascii.js';
import { roughText } from '../text/encoding.js';
import type { Scanner } from '../text/scanner.js';

/** What spreadsheets write in a cell that has no value. These start like a comment, and are not one. */
export const SPREADSHEET_ERROR = /^#(N\/A|DIV\/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)/;

/** What a spreadsheet may run as a formula, behind any blanks that it trims, and the apostrophes that keep it as text. */
export const FORMULA = /^['\s\p{Cc}\p{Cf}]*[=+\-@＝＋－＠\t\r]/u;

export type Row = Pick<Cells, 'used' | 'line' | 'marked'> & { cells: string[]; isQuoted: boolean };

/** Cuts a scanner's lines into cells, as RFC 4180 does, without making strings of them. */
export class Cells {
  /** The cells of the current row, and the same less the empty ones at its end. */
  count = 0;
  used = 0;
  /** The line that the row starts on. */
  line = 0;
  /** The whole line, if it starts with `#` or `%`, and so may be a comment. */
  marked: string | undefined;
  /** Where each cell's text lies in the scanner's block, inside any blanks and quotes. */
  readonly starts: number[] = [];
  readonly ends: number[] = [];

  constructor(
    readonly scanner: Scanner,
    /** A space stands for any run of blanks, and a colon for two. */
    private readonly delimiter: number,
  ) {}

  /** Takes the block's next line that is not blank, and more if a quote runs on. False if no whole row is left. */
  next(): boolean {
    const { scanner } = this;
    while (scanner.at < scanner.end) {
      this.marked = this.atMark() ? scanner.restOfLine().trim() : undefined;
      if (!this.split()) return false;
      if (this.used > 0 || this.count > 1 || this.marked || this.isQuoted(0)) return true;
    }
    return false;
  }

  text(cell: number): string {
    return this.unquoted(cell, this.scanner.text(this.starts[cell], this.ends[cell], this.line));
  }

  /** The row, stray bytes and all: to judge it by, and not to keep. */
  row(): Row {
    const { scanner, starts, ends, used, line, marked } = this;
    const rough = (k: number): string => this.unquoted(k, roughText(scanner.bytes.subarray(starts[k], ends[k])));
    return { cells: sequence(this.count).map(rough), used, line, marked, isQuoted: this.isQuoted(0) };
  }

  private isQuoted(cell: number): boolean {
    return cell < this.count && this.scanner.bytes[this.starts[cell] - 1] === QUOTE;
  }

  private unquoted(cell: number, text: string): string {
    if (!this.isQuoted(cell)) return text;
    const inner = text.replaceAll('""', '"');
    return inner.startsWith("'") && FORMULA.test(inner) ? inner.slice(1) : inner;
  }

  private isMark(at: number): boolean {
    const { bytes, origin } = this.scanner;
    return (bytes[at] === HASH || bytes[at] === PERCENT) && origin.settings.comments !== false;
  }

  private atMark(): boolean {
    const { bytes } = this.scanner;
    let { at } = this.scanner;
    while (isBlank(bytes[at])) at++;
    return this.isMark(at) && !SPREADSHEET_ERROR.test(roughText(bytes.subarray(at, at + 8)));
  }

  /** Takes the row at the cursor, unless one of its quotes is still open at the end of the block. */
  private split(): boolean {
    const { scanner, delimiter, starts, ends } = this;
    const { bytes } = scanner;
    const byBlanks = delimiter === SPACE;
    let { at } = scanner;
    let count = 0;
    let used = 0;
    let innerLines = 0;
    for (; ; at++) {
      while (isBlank(bytes[at]) && (byBlanks || bytes[at] !== delimiter)) at++;
      if (byBlanks && (isLineEnd(bytes[at]) || (this.isMark(at) && bytes[at + 1] <= SPACE))) break;
      const start = at;
      if (bytes[at] === QUOTE) {
        for (at++; bytes[at] !== QUOTE || bytes[at + 1] === QUOTE; at += bytes[at] === QUOTE ? 2 : 1) {
          if (at >= scanner.end) return false;
          // A quote in a comment need not close.
          if (this.marked && isLineEnd(bytes[at])) break;
          if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) innerLines++;
        }
        if (at >= scanner.end) return false;
      }
      const closingQuote = at > start && bytes[at] === QUOTE ? at : -1;
      for (; bytes[at] !== delimiter || (delimiter === COLON && bytes[at + 1] !== COLON); at++) {
        if (bytes[at] < SPACE && (isLineEnd(bytes[at]) || (byBlanks && isBlank(bytes[at])))) break;
      }
      let end = at;
      while (end > start && isBlank(bytes[end - 1])) end--;
      const quotes = closingQuote >= 0 && closingQuote === end - 1 ? 1 : 0;
      starts[count] = start + quotes;
      ends[count++] = end - quotes;
      if (end - start > 2 * quotes) used = count;
      if (isLineEnd(bytes[at])) break;
      if (delimiter === COLON) at++;
    }
    this.count = count;
    this.used = used;
    this.line = scanner.line;
    scanner.at = at;
    scanner.line += innerLines;
    scanner.skipLine();
    return true;
  }
}

import { decodeText, HASH, isBlank, isLineEnd, CR, LF, PERCENT, QUOTE, SPACE } from '../text/ascii.js';
import type { Scanner } from '../text/scanner.js';

/** What spreadsheets write in a cell that has no value. These start like a comment, and are not one. */
export const SPREADSHEET_ERROR = /^#(N\/A|DIV\/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)/;

/** What a spreadsheet would take for a formula, perhaps behind the apostrophes that keep it as text. */
export const FORMULA = /^'*[=+\-@\t\r]/;

/** Cuts a scanner's lines into cells, as RFC 4180 does, without making strings of them. */
export class Cells {
  /** The cells of the current row. */
  count = 0;
  /** The same, less the empty ones at its end. */
  used = 0;
  /** The line that the row starts on. */
  line = 0;
  /** Where each cell's text lies in the scanner's block, inside any blanks and quotes. */
  readonly starts: number[] = [];
  readonly ends: number[] = [];

  constructor(
    readonly scanner: Scanner,
    /** A space stands for any run of blanks. */
    private readonly delimiter: number,
  ) {}

  /** Takes the block's next row that is not empty or a comment. False if the block has no whole one left. */
  next(): boolean {
    const { scanner } = this;
    while (scanner.at < scanner.end) {
      if (this.atComment()) scanner.skipLine();
      else if (!this.split()) return false;
      else if (this.used > 0) return true;
    }
    return false;
  }

  text(cell: number): string {
    if (cell >= this.count) return '';
    const { bytes } = this.scanner;
    const text = decodeText(bytes.subarray(this.starts[cell], this.ends[cell]));
    if (bytes[this.starts[cell] - 1] !== QUOTE) return text;
    const unquoted = text.replaceAll('""', '"');
    return unquoted.startsWith("'") && FORMULA.test(unquoted) ? unquoted.slice(1) : unquoted;
  }

  private atComment(): boolean {
    const { scanner } = this;
    let { at } = scanner;
    while (scanner.bytes[at] === SPACE) at++;
    const byte = scanner.bytes[at];
    return byte === PERCENT || (byte === HASH && !SPREADSHEET_ERROR.test(scanner.text(at, at + 8)));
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
      if (byBlanks && (isLineEnd(bytes[at]) || this.atTrailingComment(at))) break;
      let start = at;
      if (bytes[at] === QUOTE) {
        for (at++; bytes[at] !== QUOTE || bytes[at + 1] === QUOTE; at += bytes[at] === QUOTE ? 2 : 1) {
          if (at >= scanner.end) return false;
          if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) innerLines++;
        }
        if (at >= scanner.end) return false;
      }
      const closingQuote = at > start ? at : -1;
      for (let byte = bytes[at]; byte !== delimiter; byte = bytes[++at]) {
        if (byte < SPACE && (isLineEnd(byte) || (byBlanks && isBlank(byte)))) break;
      }
      let end = at;
      while (end > start && isBlank(bytes[end - 1])) end--;
      if (closingQuote >= 0 && closingQuote === end - 1) {
        start++;
        end--;
      }
      starts[count] = start;
      ends[count++] = end;
      if (end > start) used = count;
      if (isLineEnd(bytes[at])) break;
    }
    this.count = count;
    this.used = used;
    this.line = scanner.line;
    scanner.at = at;
    scanner.line += innerLines;
    scanner.skipLine();
    return true;
  }

  private atTrailingComment(at: number): boolean {
    const { bytes } = this.scanner;
    return (bytes[at] === HASH || bytes[at] === PERCENT) && (isBlank(bytes[at + 1]) || isLineEnd(bytes[at + 1]));
  }
}

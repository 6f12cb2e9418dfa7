import type { FormatError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { type ByteInput, viewOf } from '../bytes/input.js';
import { Lender, MARGIN_BYTES } from '../bytes/lender.js';
import type { Origin } from '../origin.js';
import { CR, HASH, isBlank, isDigit, isLineEnd, LF, PERCENT, SPACE, ZERO } from './ascii.js';
import { exactText, roughText } from './encoding.js';
import { isRounded, LOOKAHEAD, parseNumber, scanNumber } from './number.js';

/**
 * A cursor over text, for every line-based format. It holds a block of whole lines at a time, each with its line end
 * (LF, CRLF or CR), so scanning within a line needs no test for the end of the buffer, and no string is ever made of
 * more than one line.
 */
export class Scanner {
  readonly origin: Origin;
  bytes: Uint8Array = new Uint8Array(LOOKAHEAD);
  view = viewOf(this.bytes);
  /** The next byte to look at. */
  at = 0;
  /** Where the block's whole lines end. */
  end = 0;
  /** The line that `at` is in, from 1. */
  line = 1;
  /** The block is the file's last line, which had no line end of its own. */
  lacksLastLineEnd = false;
  private filled = 0;
  private dropped = 0;
  private readonly scratch = new Float64Array(1);

  constructor(readonly input: ByteInput) {
    this.origin = input.origin;
  }

  /** The bytes of the input before the cursor. */
  get offset(): number {
    return this.dropped + this.at;
  }

  /** Drops what is before the cursor and adds at least one more line. False at the end of the file. */
  async extend(): Promise<boolean> {
    if (this.at > 0) this.bytes.copyWithin(0, this.at, this.filled);
    this.dropped += this.at;
    this.filled -= this.at;
    this.end -= this.at;
    this.at = 0;
    for (;;) {
      const start = this.filled;
      const chunk = await this.input.next();
      if (!chunk && start === this.end) return false;
      this.lacksLastLineEnd = !chunk && this.bytes[start - 1] !== CR;
      this.append(chunk ?? Uint8Array.of(LF));
      const { bytes, filled } = this;
      this.checkLineLengths();
      // A last CR waits for the next chunk, which may start with its LF.
      const floor = Math.max(this.end, start - 1);
      let end = bytes[filled - 1] === CR ? filled - 1 : filled;
      while (end > floor && !isLineEnd(bytes[end - 1])) end--;
      if (end === floor) continue;
      this.end = end;
      return true;
    }
  }

  /** Each stretch as long as the limit must hold a line end. */
  private checkLineLengths(): void {
    const { bytes, origin } = this;
    const most = origin.settings.limits.maxLineBytes;
    for (let start = this.end; start + most < this.filled;) {
      const last = bytes.subarray(start, start + most + 1).findLastIndex(isLineEnd);
      if (last < 0) origin.checkLimit('maxLineBytes', most + 1);
      start += last + 1;
    }
  }

  /** A lent chunk becomes the block, with what is left of the old one in front of it. Any other is copied. */
  private append(chunk: Uint8Array): void {
    const { filled } = this;
    const isLent = Lender.isLent(chunk);
    if (isLent && filled <= MARGIN_BYTES) this.moveTo(new Uint8Array(chunk.buffer, chunk.byteOffset - filled));
    else {
      const needed = filled + chunk.length + LOOKAHEAD;
      if (needed > this.bytes.length) this.moveTo(this.origin.allocate('u8', 2 * needed));
      this.bytes.set(chunk, filled);
      if (isLent) Lender.giveBack(chunk);
    }
    this.filled += chunk.length;
  }

  private moveTo(bytes: Uint8Array): void {
    bytes.set(this.bytes.subarray(0, this.filled));
    Lender.giveBack(this.bytes);
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }

  /** Whether there is a line at the cursor, reading on if need be. */
  async more(): Promise<boolean> {
    return this.at < this.end || this.extend();
  }

  /** Moves to the start of the next line. */
  skipLine(): void {
    const { bytes } = this;
    let { at } = this;
    while (!isLineEnd(bytes[at])) at++;
    this.at = bytes[at] === CR && bytes[at + 1] === LF ? at + 2 : at + 1;
    this.line++;
  }

  /** Skips blanks, and says whether the line holds anything more than a comment. */
  hasField(): boolean {
    const { bytes } = this;
    while (isBlank(bytes[this.at])) this.at++;
    const byte = bytes[this.at];
    return !isLineEnd(byte) && byte !== HASH && byte !== PERCENT;
  }

  /** Moves past empty lines and comments. False if the block holds nothing else. */
  seekInBlock(): boolean {
    while (this.at < this.end && !this.hasField()) this.skipLine();
    return this.at < this.end;
  }

  /** Moves past empty lines and comments. False if the file holds nothing else. */
  async seek(): Promise<boolean> {
    while (await this.more()) if (this.seekInBlock()) return true;
    return false;
  }

  /** Calls `visit` at the first field of each remaining line that has one. */
  async eachLine(visit: () => void): Promise<void> {
    while (await this.more()) {
      for (; this.seekInBlock(); this.skipLine()) visit();
    }
  }

  /** The text of some bytes of the block, which must decode. */
  text(start: number, end: number, line = this.line): string {
    const text = exactText(this.bytes.subarray(start, end));
    if (text !== undefined) return text;
    throw this.origin.undecodable(line);
  }

  lineEnd(): number {
    let end = this.at;
    while (!isLineEnd(this.bytes[end])) end++;
    return end;
  }

  /** The text from the cursor to the end of its line, stray bytes and all. The cursor stays. */
  restOfLine(): string {
    return roughText(this.bytes.subarray(this.at, this.lineEnd()));
  }

  private endsWord(at: number): boolean {
    const byte = this.bytes[at];
    return byte === SPACE || byte === HASH || isLineEnd(byte) || isBlank(byte);
  }

  /** The text up to the next blank. `what` names it if it is missing. */
  word(what: string): string {
    if (!this.hasField()) throw this.error(`the line ends before ${what}.`);
    const start = this.at;
    while (!this.endsWord(this.at)) this.at++;
    return this.text(start, this.at);
  }

  /** Reads the next field into `out[slot]`. `spelling` is what the file says that its numbers are. */
  number(what: string, out: Float64Array, slot: number, spelling?: 'integer' | 'float'): void {
    const end = this.hasField() ? scanNumber(this.view, this.at, out, slot) : -1;
    if (end >= 0 && this.endsWord(end) && Math.abs(out[slot]) <= Number.MAX_SAFE_INTEGER) {
      this.at = end;
      return;
    }
    const word = this.word(what);
    const value = parseNumber(word);
    if (value === undefined) {
      const hint = /\d[,;]/.test(word) ? ' This format takes decimal points, and blanks between fields.' : '';
      throw this.error(`${what} should be a number, not ${show(word)}.${hint}`);
    }
    if (spelling !== 'float' && isRounded(word, value, spelling === 'integer'))
      this.origin.allowRounding(word, this.line);
    out[slot] = value;
  }

  /** The next field, a whole number that is 0 or more. */
  whole(what: string): number {
    this.hasField();
    const { bytes, scratch } = this;
    let { at } = this;
    let value = 0;
    for (; isDigit(bytes[at]); at++) value = value * 10 + (bytes[at] - ZERO);
    if (at > this.at && this.endsWord(at)) {
      this.at = at;
      return value;
    }
    this.number(what, scratch, 0);
    if (Number.isInteger(scratch[0]) && scratch[0] >= 0) return Math.abs(scratch[0]);
    throw this.error(`${what} should be a whole number, 0 or more, not ${scratch[0]}.`);
  }

  /** Refuses anything more on this line. `expected` says what the line should have held. */
  finishLine(expected: string): void {
    if (this.hasField()) throw this.error(`${show(this.restOfLine())} is left over after ${expected}.`);
  }

  error(problem: string): FormatError {
    return this.origin.error(problem, this.line);
  }

  /** An error for a file that has ended too soon, at its last line. */
  truncated(problem: string): FormatError {
    return this.origin.error(`the file ends ${problem}. It may be truncated.`, Math.max(this.line - 1, 1));
  }
}

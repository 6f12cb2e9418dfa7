import type { FormatError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import { offering } from '../choices.js';
import type { EntryList } from '../entries.js';
import type { Origin } from '../origin.js';
import { isDigit, POINT, QUOTE } from '../text/ascii.js';
import { readEntries } from '../text/bulk.js';
import { isRounded, parseNumber, scanNumber } from '../text/number.js';
import { Scanner } from '../text/scanner.js';
import { type IndexRange, statedShape } from '../text/unstated-shape.js';
import { Cells } from './cells.js';
import { isTotalName } from './column-names.js';
import { type Dialect, sniffDialect } from './dialect.js';
import { isRow } from './marked.js';
import { isMissing, looksComplex } from './spelling.js';

const OPEN_QUOTE = 'a quote opens here and is never closed.';
const scratch = new Float64Array(1);

/** Settings for a format that is a table of numbers under its comments. */
export const NUMBERS_FROM_ONE = { indexBase: 1, header: false, comments: true, relabel: false } as const;

/** The rows of data in a delimited file, with their cells as numbers or text. */
export class Table {
  readonly origin: Origin;
  readonly cells: Cells;
  readonly point: number;
  /** The shape that the caller or a comment gave. */
  readonly shape: Shape | undefined;
  /** A row of empty cells is a row of missing values, and not a gap between rows. */
  keepsEmptyRows = false;

  private constructor(
    scanner: Scanner,
    readonly dialect: Dialect,
  ) {
    this.origin = scanner.origin;
    this.cells = new Cells(scanner, dialect.delimiter.charCodeAt(0));
    this.point = dialect.point.charCodeAt(0);
    this.shape = statedShape(this.origin, dialect.comments);
  }

  static async open(input: ByteInput): Promise<Table> {
    const scanner = new Scanner(input);
    const table = new Table(scanner, await sniffDialect(scanner));
    if (table.dialect.rows.length > 0 || table.dialect.header || table.shape) return table;
    if ((await scanner.seek()) && scanner.bytes.includes(QUOTE, scanner.at)) throw scanner.error(OPEN_QUOTE);
    const hint = table.dialect.comments.length > 0 ? ' If its comments are rows, pass { comments: false }.' : '';
    throw input.origin.error(`it is not a matrix: it holds no rows of data.${hint}`);
  }

  /** Calls `visit` on each row. If each is just an index for each of `ranges` and perhaps a value, plain ones are added without it. */
  async eachRow(entries: EntryList, visit: () => void, ranges?: readonly IndexRange[]): Promise<void> {
    const { cells, dialect, origin } = this;
    const { first, width, delimiter, declared } = dialect;
    const plain = ranges && {
      delimiter: delimiter.charCodeAt(0),
      least: 0,
      sizes: ranges.map(() => MAX_AXIS),
      hasValue: width > ranges.length,
      onRun: (start: number, line: number) =>
        entries.coords.forEach((indices, axis) => {
          for (let k = start; k < entries.count; k++) ranges[axis].see(indices[k], line + k - start);
        }),
    };
    await readEntries(cells.scanner, entries, this.point === POINT && delimiter !== '::' ? plain : undefined, () => {
      if (!cells.next()) return false;
      const { count, used } = cells;
      const isGap = used === 0 && !(count === width && (this.keepsEmptyRows || declared));
      if (cells.marked ? !isRow(origin, cells.row(), dialect) : isGap) return true;
      if (count < width || used > width) throw this.error(`this row has ${count} cells, and the others have ${width}.`);
      for (let cell = 0; cell < first; cell++) if (cells.text(cell)) throw this.error('it starts left of the table.');
      visit();
      return true;
    });
    if (cells.scanner.at < cells.scanner.end) throw cells.scanner.error(OPEN_QUOTE);
  }

  /** Whether to leave out a row or a column that may be a total. */
  skipsTotal(what: string, line?: number): boolean {
    const totals = this.dialect.declared ? 'keep' : this.origin.settings.totals;
    if (totals) return totals === 'skip';
    throw this.origin.doubt(
      `${what} could be data, or made from the rest`,
      [{ totals: 'skip' }, { totals: 'keep' }],
      line,
    );
  }

  /** The same for the current row, by a cell that is most often a number. */
  skipsRow(cell: number): boolean {
    const { cells } = this;
    const name = isDigit(cells.scanner.bytes[cells.starts[cell]]) ? '' : cells.text(cell);
    return name !== '' && isTotalName(name) && this.skipsTotal(show(name), cells.line);
  }

  private parse(cell: number, out: Float64Array, slot: number): boolean {
    const { cells, point } = this;
    if (scanNumber(cells.scanner.view, cells.starts[cell], out, slot, point) === cells.ends[cell]) return true;
    const value = parseNumber(cells.text(cell), point);
    if (value !== undefined) out[slot] = value;
    return value !== undefined;
  }

  /** Reads a cell of the current row into `out[slot]`. */
  number(cell: number, out: Float64Array, slot: number): void {
    const isNumber = this.parse(cell, out, slot);
    if (isNumber && Math.abs(out[slot]) <= Number.MAX_SAFE_INTEGER) return;
    const text = this.cells.text(cell);
    if (isNumber && isRounded(text, out[slot], false)) this.origin.allowRounding(text, this.cells.line);
    if (isNumber) return;
    const { missing } = this.origin.settings;
    if (isMissing(text) && missing !== undefined) return void (out[slot] = missing);
    const problem = `column ${cell + 1} is ${text ? show(text) : 'empty'}, not a number. ${this.hintFor(text)}`;
    throw offering(this.error(problem), isMissing(text) ? [{ missing: 0 }, { missing: NaN }] : []);
  }

  private hintFor(text: string): string {
    const header = this.dialect.header ? '' : ' If this row names the columns, pass { header: true }.';
    if (isMissing(text)) return `Say what that means with { missing: 0 } or { missing: NaN }.${header}`;
    if (looksComplex(text)) return 'Complex values are read from dense tables that start with some, and Matrix Market.';
    if (text.startsWith('{')) return 'From NetworkX, save with write_weighted_edgelist, or with data=False.';
    if (!/\d[.,'’\s]\d|%|[$€£]/.test(text)) return `For an edge list, { columns } says which to read.${header}`;
    return `Remove units and thousands marks. The mark for { decimal } here is '${this.dialect.point}'.`;
  }

  /** A cell of the current row as a whole number that is 0 or more. `hint` ends the message if it is not one. */
  index(cell: number, hint: string): number {
    if (this.parse(cell, scratch, 0) && Number.isInteger(scratch[0]) && scratch[0] >= 0) return scratch[0];
    throw this.error(`column ${cell + 1} is ${show(this.cells.text(cell))}, not a whole number, 0 or more.${hint}`);
  }

  error(problem: string): FormatError {
    return this.origin.error(problem, this.cells.line);
  }
}

import type { FormatError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Input } from '../bytes/input.js';
import type { Entries } from '../entries.js';
import type { Origin } from '../origin.js';
import { COMMA, isDigit, POINT, QUOTE } from '../text/ascii.js';
import { type PlainLines, readEntries } from '../text/bulk.js';
import { isRounded, parseComplex, parseNumber, scanNumber } from '../text/number.js';
import { Scanner } from '../text/scanner.js';
import { type IndexRange, statedShape } from '../text/unstated-shape.js';
import { Cells } from './cells.js';
import { isTotalName } from './column-names.js';
import { type Dialect, sniffDialect } from './dialect.js';
import { isRow } from './marked.js';
import { isMissing, looksComplex } from './spelling.js';

const OPEN_QUOTE = 'a quote opens here and is never closed.';

/** Matches no byte. */
const NO_POINT = -1;

/** Settings for a format that is a table of numbers under its comments. */
export const NUMBERS_FROM_ONE = {
  indexBase: 1,
  header: false,
  comments: true,
  relabel: false,
  columns: undefined,
} as const;

/** The rows of data in a delimited file, with their cells as numbers or text. */
export class Table {
  readonly origin: Origin;
  readonly cells: Cells;
  /** A row of empty cells is a row of missing values, and not a gap between rows. */
  keepsEmptyRows = false;
  private point: number | undefined;
  private readonly scratch = new Float64Array(1);

  private constructor(
    private readonly scanner: Scanner,
    readonly dialect: Dialect,
    /** The shape that the caller or a comment gave. */
    readonly shape: Shape | undefined,
  ) {
    this.origin = scanner.origin;
    this.cells = new Cells(scanner, dialect.delimiter.charCodeAt(0));
    this.point = dialect.point;
  }

  static async open(input: Input): Promise<Table> {
    const scanner = new Scanner(input);
    const dialect = await sniffDialect(scanner);
    const shape = statedShape(input.origin, dialect.comments);
    if (dialect.rows.length === 0 && !dialect.header && !shape) {
      if ((await scanner.seek()) && scanner.bytes.subarray(scanner.at, scanner.end).includes(QUOTE))
        throw scanner.error(OPEN_QUOTE);
      const hint =
        dialect.comments.length > 0
          ? ' Say what the lines that start with # or % are: { comments: true } or { comments: false }.'
          : '';
      throw input.origin.error(`it is not a matrix: it holds no rows of data.${hint}`);
    }
    return new Table(scanner, dialect, shape);
  }

  /**
   * Calls `visit` on each row, to add to `entries`. If each row is just an index for each of `ranges` and then perhaps
   * a value, plain rows are added without it.
   */
  async eachRow(entries: Entries, visit: () => void, ranges?: readonly IndexRange[]): Promise<void> {
    const { cells, scanner } = this;
    await readEntries(scanner, entries, ranges && this.plainLines(entries, ranges), () => {
      if (!cells.next()) return false;
      if (!this.holdsRow()) return true;
      this.checkWidth();
      visit();
      return true;
    });
    if (scanner.at < scanner.end) throw scanner.error(OPEN_QUOTE);
  }

  private holdsRow(): boolean {
    const { cells, dialect } = this;
    if (cells.marked) return isRow(this.origin, { cells: cells.rough(), line: cells.line }, dialect);
    return cells.used > 0 || (cells.count === dialect.width && (this.keepsEmptyRows || dialect.declared !== undefined));
  }

  /** Whether to leave out the row or column that has this name. */
  skipsTotal(name: string, line?: number): boolean {
    const { totals } = this.origin.settings;
    if (totals === 'keep' || this.dialect.declared || !isTotalName(name)) return false;
    if (totals === 'skip') return true;
    throw this.origin.error(
      `${show(name)} could be data, or made from the rest. Pass { totals: 'skip' } or { totals: 'keep' }.`,
      line,
    );
  }

  /** The same for the current row, by a cell that is most often a number. */
  skipsRow(cell: number): boolean {
    const { cells } = this;
    return !isDigit(this.scanner.bytes[cells.starts[cell]]) && this.skipsTotal(cells.text(cell), cells.line);
  }

  private plainLines(entries: Entries, ranges: readonly IndexRange[]): PlainLines | undefined {
    const { first, width, delimiter } = this.dialect;
    if (first > 0 || this.point !== POINT || delimiter.length > 1) return undefined;
    return {
      delimiter: delimiter.charCodeAt(0),
      least: 0,
      sizes: ranges.map(() => MAX_AXIS),
      hasValue: width > ranges.length,
      onRun: (start, line) =>
        entries.coords.forEach((indices, axis) => {
          for (let k = start; k < entries.count; k++) ranges[axis].see(indices[k], line + k - start);
        }),
    };
  }

  private checkWidth(): void {
    const { cells } = this;
    const { width, first } = this.dialect;
    if (cells.count < width || cells.used > width) {
      const found = cells.count < width ? cells.count : cells.used;
      const hint =
        this.dialect.delimiter === ' ' && !this.dialect.header
          ? " For lists of neighbours, pass { format: 'metis' }."
          : '';
      throw this.error(`this row has ${found} ${found === 1 ? 'cell' : 'cells'}, and the others have ${width}.${hint}`);
    }
    for (let cell = 0; cell < first; cell++) {
      if (cells.text(cell) !== '') throw this.error(`${show(cells.text(cell))} is to the left of the table.`);
    }
  }

  private parse(cell: number, out: Float64Array, slot: number): boolean {
    const { cells, point } = this;
    const end = scanNumber(this.scanner.view, cells.starts[cell], out, slot, point ?? NO_POINT);
    if (end === cells.ends[cell]) return true;
    const text = cells.text(cell);
    // The first mark that turns up settles it for the file.
    if (/[.,]/.test(text)) this.point ??= text.includes(',') ? COMMA : POINT;
    const value = parseNumber(text, this.point);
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
    if (!isMissing(text)) {
      throw this.error(`column ${cell + 1} should be a number, not ${show(text)}.${this.hintFor(text)}`);
    }
    if (missing === undefined) {
      const what = text === '' ? 'empty' : show(text);
      const hint = cell === 0 && !this.dialect.header ? ' If this row names the columns, pass { header: true }.' : '';
      throw this.error(
        `column ${cell + 1} is ${what}. Say what that means with { missing: 0 } or { missing: NaN }.${hint}`,
      );
    }
    out[slot] = missing;
  }

  /** Reads a cell of the current row into `out[slot]` and `out[slot + 1]`. */
  complex(cell: number, out: Float64Array, slot: number): void {
    const parts = parseComplex(this.cells.text(cell), this.point);
    if (parts) out.set(parts, slot);
    else this.number(cell, out.fill(0, slot, slot + 2), slot);
  }

  private hintFor(text: string): string {
    if (looksComplex(text))
      return ' Complex values are read from dense tables that start with some, and Matrix Market.';
    if (text.startsWith('{')) return ' From NetworkX, save with write_weighted_edgelist, or with data=False.';
    if (/\d[.,'’\s]\d|%|[$€£]/.test(text)) {
      return ` The decimal mark here is a ${this.point === COMMA ? 'comma' : 'point'}; remove units and thousands marks.`;
    }
    const header = this.dialect.header ? '' : ' If this row names the columns, pass { header: true }.';
    return `${header} For an edge list, { columns } says which to read.`;
  }

  /** A cell of the current row as a whole number that is 0 or more. `hint` ends the message if it is not one. */
  index(cell: number, hint = ''): number {
    const { scratch } = this;
    if (this.parse(cell, scratch, 0) && Number.isInteger(scratch[0]) && scratch[0] >= 0) return scratch[0];
    throw this.error(
      `column ${cell + 1} should be a whole number, 0 or more, not ${show(this.cells.text(cell))}.${hint}`,
    );
  }

  error(problem: string): FormatError {
    return this.origin.error(problem, this.cells.line);
  }
}

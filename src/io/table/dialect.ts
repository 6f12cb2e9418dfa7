/** Works out from a table's first rows how it is laid out: titles, header, columns and decimal mark. */
import { show } from '../../core/show.js';
import { sequence } from '../../core/shape.js';
import type { Origin } from '../origin.js';
import type { Labels } from '../record.js';
import { COMMA, POINT } from '../text/ascii.js';
import type { Scanner } from '../text/scanner.js';
import { readComments } from '../text/unstated-shape.js';
import { Cells } from './cells.js';
import { idColumns, isCornerName } from './column-names.js';
import { declaredLabels, DENSE_COMMENT } from './declarations.js';
import { commentedHeader, isRow } from './marked.js';
import { type Row, takeSample, TEXT_VOTE } from './sample.js';
import { isBare, isMissing, looksNumeric, usedCells } from './spelling.js';

export interface Layout {
  /** The table's columns are the cells from `first` to before `width`: margins of empty cells are left out. */
  first: number;
  width: number;
  /** By cell, like the rest. */
  header: string[] | undefined;
  numeric: boolean[];
  /** The first rows of data. */
  rows: string[][];
  /** The line of the header or the last title, or 0. */
  top: number;
}

export interface Dialect extends Layout {
  delimiter: string;
  /** The decimal mark, or undefined if the first rows have none and either is likely. */
  point: number | undefined;
  /** Those above the first row. */
  comments: string[];
  /** What those comments say, in a file from `write`. */
  declared: Labels | 'dense' | undefined;
}

/** Which columns hold numbers, by a vote in which titles and the header count for little. */
function numericColumns(rows: Row[], width: number): boolean[] {
  const full = rows.filter((row) => row.cells.length === width);
  const voters = full.length > 1 ? full.slice(1) : full;
  return Array.from({ length: width }, (_, column) => {
    let vote = 0;
    for (const { cells, numeric } of voters) {
      if (!isMissing(cells[column])) vote += (TEXT_VOTE + numeric) * (looksNumeric(cells[column]) ? 1 : -1);
    }
    return vote >= 0;
  });
}

/** A damaged row must count as data, so that it is refused and not passed over as a title. */
function looksLikeData({ cells }: Row, numeric: boolean[], width: number): boolean {
  if (!numeric.includes(true)) return usedCells(cells) === width;
  const filled = cells.filter((cell, column) => numeric[column] && cell !== '');
  const numbers = filled.filter((cell) => looksNumeric(cell) || isMissing(cell)).length;
  return numbers > 0 && 2 * numbers >= filled.length;
}

/** Row numbers, as pandas and R write them. */
function countsUp(cells: readonly string[]): boolean {
  return [0, 1].some((from) => cells.every((cell, k) => cell === String(from + k)));
}

/** Column numbers, as pandas writes them: they are bare, where a whole number among the data is `2.0`. */
function numbersColumns(top: readonly string[], rest: readonly string[][]): boolean {
  const data = rest.flat();
  const isSpeltApart = data.every((cell) => !isBare(cell)) && data.some((cell) => cell.endsWith('.0'));
  return top.length > 1 && top[0] === '0' && countsUp(top) && isSpeltApart;
}

/** Whether a row that could be data names the columns instead: `,0,1,2`, `gene,2019,2020` or `source,target`. */
function isDisguisedHeader(rows: string[][], numeric: boolean[], first: number): boolean {
  const [top, ...rest] = rows;
  if (!numeric.includes(true)) return idColumns(top, rest) !== undefined;
  if (top[first] !== '') return isCornerName(top[first]) || numbersColumns(top, rest);
  return rest.length > 0 && (!numeric[first] || countsUp(rest.map((row) => row[first])));
}

/** Names that come again further down belong to an edge, whatever has happened to its value. */
function sharesLabels(rows: Row[], k: number, numeric: boolean[], width: number): boolean {
  const labelsOf = ({ cells }: Row): string[] => cells.filter((cell, column) => !numeric[column] && cell !== '');
  const own = new Set(labelsOf(rows[k]));
  if (own.size < 2 || usedCells(rows[k].cells) !== width || idColumns(rows[k].cells, [])) return false;
  return rows.slice(k + 1).some((row) => labelsOf(row).some((label) => own.has(label)));
}

/** The row that names the columns, or −1. `firstData` is the first row that looks like data. */
function findHeader(
  rows: string[][],
  firstData: number,
  { numeric, first, width }: Pick<Layout, 'numeric' | 'first' | 'width'>,
  wanted: boolean | undefined,
): number {
  if (wanted === false) return -1;
  const [above, data] = [rows.slice(0, firstData), rows.slice(firstData)];
  // R leaves out the header's first cell, above the row names.
  const hasRowNames = !numeric[0] || countsUp(data.map((cells) => cells[0]));
  const spans = (cells: string[]): boolean =>
    usedCells(cells) === width || (hasRowNames && width > 2 && cells.length === width - 1 && !cells.includes(''));
  // Below a header that is beyond doubt, a row of text is damaged data, not a better header.
  const certain = above.findIndex(
    (cells) => spans(cells) && (idColumns(cells, data) || cells[first] === '' || isCornerName(cells[first])),
  );
  const row = certain >= 0 ? certain : above.findLastIndex(spans);
  if (row >= 0 || data.length === 0) return row;
  return (wanted ?? isDisguisedHeader(data, numeric, first)) ? firstData : -1;
}

function choosePoint(origin: Origin, delimiter: string, rows: Row[], numeric: boolean[]): number | undefined {
  const { decimal } = origin.settings;
  if (decimal) return decimal.charCodeAt(0);
  const numbers = rows.flatMap(({ cells, line }) =>
    cells.filter((cell, column) => numeric[column] && looksNumeric(cell)).map((cell) => ({ cell, line })),
  );
  const withComma = numbers.filter(({ cell }) => cell.includes(','));
  if (withComma.length === 0) {
    return delimiter !== ';' || numbers.some(({ cell }) => cell.includes('.')) ? POINT : undefined;
  }
  const mayBeThousands = withComma.every(({ cell }) => /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(cell));
  if (delimiter === ';' || !mayBeThousands) return COMMA;
  const [{ cell, line }] = withComma;
  throw origin.error(
    `the comma in ${show(cell)} may mark thousands or decimals. Remove thousands marks, or pass { decimal: ',' }.`,
    line,
  );
}

/** `count` is the usual number of cells in a row. */
function layOut(rows: Row[], count: number, wanted: boolean | undefined): Layout {
  const width = Math.max(0, ...rows.map(({ cells }) => (cells.length === count ? usedCells(cells) : 0)));
  const first = Math.min(width, ...rows.slice(rows.length > 2 ? 1 : 0).map((row) => row.cells.findIndex(Boolean)));
  const numeric = numericColumns(rows, count).map((isNumeric, cell) => isNumeric && cell >= first && cell < width);
  const found = rows.findIndex((row, k) => looksLikeData(row, numeric, width) || sharesLabels(rows, k, numeric, width));
  const firstData = found < 0 ? rows.length : found;
  const cells = rows.map((row) => row.cells);
  const headerRow = findHeader(cells, firstData, { numeric, first, width }, wanted);
  const start = headerRow < 0 ? firstData : headerRow + 1;
  return { first, width, numeric, header: cells[headerRow], rows: cells.slice(start), top: rows[start - 1]?.line ?? 0 };
}

/** A file from `write` starts with its header, whatever its labels look like. */
function layOutDeclared([{ cells: header, line: top }, ...rows]: Row[], labels: number): Layout {
  const numeric = header.map((_, cell) => cell >= labels);
  return { first: 0, width: header.length, numeric, header, rows: rows.map((row) => row.cells), top };
}

/** The layout of the rows, with those marked lines that are rows or a header. */
function layOutAll(origin: Origin, all: Row[], count: number): Layout {
  const wanted = origin.settings.header;
  const filled = all.filter(({ cells, marked }) => marked || usedCells(cells) > 0);
  const plain = filled.filter(({ marked }) => !marked);
  let layout = layOut(plain, count, wanted);
  const above = filled.findLast(({ line }) => line < plain[0]?.line);
  const header = above && layout.top === 0 && wanted !== false && commentedHeader(above, layout);
  if (header) layout = { ...layout, header, top: above.line };
  const rows = filled.filter((row) => !row.marked || (row.line > layout.top && isRow(origin, row, layout)));
  return rows.length === plain.length || header ? layout : layOut(rows, count, wanted);
}

/** Leaves the scanner after the titles and the header. */
export async function sniffDialect(text: Scanner): Promise<Dialect> {
  const { origin } = text;
  const skipped = origin.settings.comments ? await readComments(text) : [];
  const { delimiter, rows, width: count } = await takeSample(text);
  const start = rows.findIndex(({ marked }) => !marked);
  const comments = [...skipped, ...rows.slice(0, start < 0 ? undefined : start).map(({ marked = '' }) => marked)];
  const labels = declaredLabels(origin, comments);
  const isDense = comments.some((line) => line.startsWith(DENSE_COMMENT));
  const declared = start < 0 ? undefined : isDense ? 'dense' : (labels.rowLabels ?? labels.columnLabels) && labels;
  const layout = declared ? layOutDeclared(rows.slice(start), isDense ? 1 : 2) : layOutAll(origin, rows, count);

  const cells = new Cells(text, delimiter.charCodeAt(0));
  while (cells.line < layout.top && cells.next());
  // The header is kept, so it must decode.
  const names =
    layout.header &&
    (cells.marked && idColumns(layout.header, [])
      ? layout.header
      : sequence(cells.count).map((cell) => cells.text(cell)));
  const header = names?.slice(0, layout.width);
  if (header?.length === layout.width - 1) header.unshift('');
  const data = rows.filter(({ line, marked }) => line > layout.top && !marked);
  const point = choosePoint(origin, delimiter, data, layout.numeric);
  return { ...layout, header, delimiter, point, comments, declared };
}

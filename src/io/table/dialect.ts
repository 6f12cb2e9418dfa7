/** Works out from a table's first rows how it is laid out: titles, header, columns and decimal mark. */
import { sequence } from '../../core/shape.js';
import { offering } from '../choices.js';
import type { Origin } from '../origin.js';
import type { Scanner } from '../text/scanner.js';
import { readComments } from '../text/unstated-shape.js';
import { Cells, type Row } from './cells.js';
import { idColumns, isCornerName } from './column-names.js';
import { type Declaration, declarationOf } from './declarations.js';
import { commentedHeader, isRow, type TableLayout } from './marked.js';
import { takeSample } from './sample.js';
import { countsUp, isBare, isMissing, looksNumeric, recurs } from './spelling.js';

/** `comments` are those above the first row. */
export type Dialect = TableLayout & { delimiter: string; point: string; comments: string[]; declared?: Declaration };

/** Whether a row that could be data names the columns instead: `source,target`, `gene,2019`, `,0,1` or pandas's `0,1`. */
function isDisguisedHeader({ rows: [top, ...rest], numeric, first }: TableLayout): boolean {
  if (!numeric.includes(true)) return idColumns(top, rest) !== undefined;
  if (top[first] === '') return rest.length > 0 && (!numeric[first] || countsUp(rest.map((row) => row[first])));
  if (isCornerName(top[first])) return true;
  if (top.length < 2 || top[0] !== '0' || !countsUp(top)) return false;
  const below = rest.flat();
  return !below.some(isBare) && below.some((cell) => cell.endsWith('.0'));
}

/** `rows` have no marks. A damaged one must count as data, so that it is refused and not passed over as a title. */
function layOut(rows: Row[], count: number, wanted: boolean | undefined): TableLayout {
  const full = rows.filter(({ cells }) => cells.length === count);
  const width = Math.max(0, ...full.map(({ used }) => used));
  const first = Math.min(width, ...rows.slice(rows.length > 2 ? 1 : 0).map(({ cells }) => cells.findIndex(Boolean)));
  const numeric = sequence(width).map((cell) => {
    const column = full.slice(full.length > 1 ? 1 : 0).filter(({ cells }) => !isMissing(cells[cell]));
    return cell >= first && 2 * column.filter(({ cells }) => looksNumeric(cells[cell])).length >= column.length;
  });
  const all = rows.map(({ cells }) => cells);
  const found = rows.findIndex(({ cells, used }, k) => {
    const filled = cells.filter((text, cell) => numeric[cell] && text !== '');
    const numbers = filled.filter((text) => looksNumeric(text) || isMissing(text)).length;
    if (numbers > 0 && 2 * numbers >= filled.length) return true;
    const isEdge = !numeric[first] && numeric[first + 1] === false && !idColumns(cells) && recurs(all.slice(k), first);
    return used === width && (isEdge || !numeric.includes(true));
  });
  const start = found < 0 ? rows.length : found;
  const layout = { first, width, numeric, rows: all.slice(start), top: rows[start - 1]?.line ?? 0 };
  // R leaves out the header's first cell, above the row names.
  const hasRowNames = width > 2 ? !numeric[0] || countsUp(layout.rows.map(([name]) => name)) : rows[start]?.isQuoted;
  const spans = ({ cells, used }: Row): boolean => used === width || (!!hasRowNames && cells.length === width - 1);
  const above = rows.slice(0, start);
  // Below a row that names every column, a row of text is damaged data, not a better header.
  const spanning = above.find(
    ({ cells, used }) => width - first > 1 && used === width && !cells.slice(first + 1, used).includes(''),
  );
  const isDisguised = start < rows.length && (wanted ?? isDisguisedHeader(layout));
  const header = spanning ?? above.findLast(spans) ?? (isDisguised ? rows[start] : undefined);
  if (!header || wanted === false) return layout;
  return { ...layout, header: header.cells, rows: all.slice(rows.indexOf(header) + 1), top: header.line };
}

/** A file from `write` starts with its header, whatever its labels look like. */
function layOutDeclared([{ cells: header, line: top }, ...rows]: Row[], labels: number): TableLayout {
  const numeric = header.map((_, cell) => cell >= labels);
  return { first: 0, width: header.length, numeric, header, rows: rows.map(({ cells }) => cells), top };
}

/** The layout with those marked lines that are a header or rows. */
function layOutMarked(origin: Origin, rows: Row[], count: number): TableLayout {
  const { header: wanted } = origin.settings;
  const plain = rows.filter(({ marked }) => !marked);
  const layout = layOut(plain, count, wanted);
  const above = rows.findLast(({ line }) => line < plain[0]?.line);
  const header = above && layout.top === 0 && wanted !== false && commentedHeader(above, layout);
  if (header) return { ...layout, header, top: above.line };
  const kept = rows.filter((row) => !row.marked || (row.line > layout.top && isRow(origin, row, layout)));
  return kept.length === plain.length ? layout : layOut(kept, count, wanted);
}

function choosePoint(origin: Origin, delimiter: string, rows: Row[], { numeric, top }: TableLayout): string {
  const data = rows.filter(({ line, marked }) => line > top && !marked);
  const numbers = data.flatMap(({ cells }) => cells.filter((text, cell) => numeric[cell] && looksNumeric(text)));
  const withComma = numbers.filter((text) => text.includes(','));
  if (delimiter === ';') return withComma.length === 0 && numbers.some((text) => text.includes('.')) ? '.' : ',';
  if (withComma.length === 0) return '.';
  if (!withComma.every((text) => /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text))) return ',';
  const problem = `the comma in ${withComma[0]} may mark thousands or decimals. Remove it, or pass { decimal: ',' }.`;
  const line = data.find(({ cells }) => cells.includes(withComma[0]))?.line;
  throw offering(origin.error(problem, line), [{ decimal: ',' }]);
}

/** Leaves the scanner after the titles and the header. */
export async function sniffDialect(text: Scanner): Promise<Dialect> {
  const { origin } = text;
  const skipped = origin.settings.comments ? await readComments(text) : [];
  const { delimiter, rows, count } = await takeSample(text);
  const start = rows.findIndex(({ marked }) => !marked);
  const comments = [...skipped, ...rows.slice(0, start < 0 ? undefined : start).map(({ marked = '' }) => marked)];
  const declared = start < 0 ? undefined : declarationOf(origin, comments);
  const layout = declared?.labels
    ? layOutDeclared(rows.slice(start), declared.labels)
    : layOutMarked(origin, rows, count);

  const cells = new Cells(text, delimiter.charCodeAt(0));
  while (cells.line < layout.top && cells.next());
  // The header is kept, so it must decode.
  if (layout.header) sequence(cells.count).forEach((cell) => cells.text(cell));
  const header = layout.header?.slice(0, layout.width);
  if (header?.length === layout.width - 1) header.unshift('');
  const point = origin.settings.decimal ?? choosePoint(origin, delimiter, rows, layout);
  return { ...layout, header, delimiter, point, comments, declared };
}

import { sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { EntryList } from '../entries.js';
import type { DenseRecord } from '../record.js';
import { parseComplex } from '../text/number.js';
import { isCornerName } from './column-names.js';
import type { Dialect } from './dialect.js';
import { looksComplex } from './spelling.js';
import type { Table } from './table.js';

/** The column of row labels: the first, if it is text or its name says so; or else the only named column of text. */
export function labelColumn({ header, numeric, first, width, rows }: Dialect): number | undefined {
  if (width - first < 2) return undefined;
  if (header && (header[first] === '' || isCornerName(header[first]))) return first;
  const text = sequence(width).filter((cell) => cell >= first && !numeric[cell] && rows.length > 0);
  return text[0] === first || (header && text.length === 1 && rows.length > 2) ? text[0] : undefined;
}

function readComplex(table: Table, cell: number, out: Float64Array, slot: number): void {
  const parts = parseComplex(table.cells.text(cell), table.point);
  out.set(parts ?? [0, 0], slot);
  if (!parts) table.number(cell, out, slot);
}

/** A matrix with one row on each line, perhaps with a header and a column of labels. */
export async function readDenseTable(table: Table): Promise<DenseRecord> {
  const { cells, dialect } = table;
  const { first, width, header, rows } = dialect;
  const label = labelColumn(dialect);
  const columns = sequence(width).filter((cell) => cell >= first && cell !== label);
  // Beside one other column, or as a mean, it is more likely a measurement.
  const last = columns.length > 2 ? header?.[width - 1] : undefined;
  if (last && /^((grand|row) )?(total|sum)|^All$/i.test(last) && table.skipsTotal(show(last))) columns.pop();
  table.keepsEmptyRows = label === undefined && (width === 1 || table.origin.settings.missing !== undefined);
  const labels: string[] = [];
  const isComplex = rows.some((row) => columns.some((cell) => looksComplex(row[cell] ?? '')));
  const entries = new EntryList(table.origin, 0, isComplex ? 'c128' : 'f64');
  await table.eachRow(entries, () => {
    if (table.skipsRow(label ?? first)) return;
    const name = label === undefined ? undefined : cells.text(label);
    if (name === '' && table.skipsTotal('a row with no label', cells.line)) return;
    if (name !== undefined) labels.push(name);
    entries.reserve(entries.count + columns.length);
    if (isComplex) for (const cell of columns) readComplex(table, cell, entries.values, 2 * entries.count++);
    else for (const cell of columns) table.number(cell, entries.values, entries.count++);
  });
  const noRows = table.shape?.includes(0) ? table.shape : [0, columns.length];
  return {
    kind: 'dense',
    shape: entries.count === 0 ? noRows : [entries.count / columns.length, columns.length],
    dtype: entries.dtype,
    values: entries.usedValues(),
    rowLabels: label === undefined ? undefined : labels,
    columnLabels: header && columns.map((cell) => header[cell]),
  };
}

import { sequence } from '../../core/shape.js';
import { Entries } from '../entries.js';
import type { DenseRecord } from '../record.js';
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

/** A matrix with one row on each line, perhaps with a header and a column of labels. */
export async function readDenseTable(table: Table): Promise<DenseRecord> {
  const { first, width, header, rows } = table.dialect;
  const label = labelColumn(table.dialect);
  const columns = sequence(width).filter((cell) => cell >= first && cell !== label);
  // Beside one other column, or as a mean, it is more likely a measurement.
  const last = columns.length > 2 ? header?.[width - 1] : undefined;
  if (last && /^((grand|row) )?(total|sum)|^All$/i.test(last) && table.skipsTotal(last)) columns.pop();
  table.keepsEmptyRows = label === undefined && (width === 1 || table.origin.settings.missing !== undefined);
  const labels: string[] = [];
  const isComplex = rows.some((row) => columns.some((cell) => looksComplex(row[cell] ?? '')));
  const entries = new Entries(table.origin, 0, isComplex ? 'c128' : 'f64');
  await table.eachRow(entries, () => {
    if (table.skipsRow(label ?? first)) return;
    if (label !== undefined) labels.push(table.cells.text(label));
    entries.reserve(entries.count + columns.length);
    if (isComplex) for (const cell of columns) table.complex(cell, entries.values, 2 * entries.count++);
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

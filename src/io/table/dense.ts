import { Entries } from '../entries.js';
import type { DenseRecord } from '../record.js';
import { isCornerName } from './column-names.js';
import type { Dialect } from './dialect.js';
import type { Table } from './table.js';

export function hasRowLabels({ header, numeric, first, width, rows }: Dialect): boolean {
  if (width - first < 2) return false;
  return (
    (rows.length > 0 && !numeric[first]) ||
    (header !== undefined && (header[first] === '' || isCornerName(header[first])))
  );
}

/** A matrix with one row on each line, perhaps with a header and a first column of labels. */
export async function readDenseTable(table: Table): Promise<DenseRecord> {
  const { first, width, header } = table.dialect;
  const rowLabels: string[] | undefined = hasRowLabels(table.dialect) ? [] : undefined;
  const start = rowLabels ? first + 1 : first;
  const entries = new Entries(table.origin, 0);
  let rows = 0;
  await table.eachRow(entries, () => {
    rowLabels?.push(table.cells.text(first));
    entries.reserve(entries.count + width - start);
    for (let cell = start; cell < width; cell++) table.number(cell, entries.values, entries.count++);
    rows++;
  });
  const shape = entries.count === 0 && table.shape?.includes(0) ? table.shape : [rows, width - start];
  const columnLabels = header?.slice(start);
  return { kind: 'dense', shape, dtype: 'f64', values: entries.usedValues(), rowLabels, columnLabels };
}

import { Entries } from '../entries.js';
import type { CoordsRecord } from '../record.js';
import { baseOf, checkRank, IndexRange } from '../text/unstated-shape.js';
import type { Table } from './table.js';

/** FROSTT's `.tns`: an index for each axis, then a value, on each line. */
export async function readTensor(table: Table): Promise<CoordsRecord> {
  const { origin, shape, cells } = table;
  const { first, width, rows } = table.dialect;
  const rank = rows.length === 0 && shape ? shape.length : width - first - 1;
  if (rank < 1) throw origin.error('a tensor needs at least one index and a value on each line.');
  origin.checkShape(Array<number>(rank).fill(0));
  checkRank(origin, shape, rank);

  const entries = new Entries(origin, rank);
  const ranges = entries.coords.map(() => new IndexRange(origin));
  const readRow = (): void => {
    const k = entries.append();
    for (let axis = 0; axis < rank; axis++)
      entries.coords[axis][k] = ranges[axis].see(table.index(first + axis), cells.line);
    table.number(first + rank, entries.values, k);
  };
  await table.eachRow(entries, readRow, ranges);
  const base = baseOf(origin, ranges);
  return entries.toRecord(
    entries.usedCoords().map((indices, axis) => ranges[axis].settle(indices, base, shape?.[axis])),
  );
}

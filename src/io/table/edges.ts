/** Edge lists and triplet tables: a row id, a column id and perhaps a value on each line. */
import { LimitError } from '../../core/errors.js';
import { sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { Entries } from '../entries.js';
import { showCount } from '../origin.js';
import type { CoordsRecord } from '../record.js';
import { checkRank, IndexRange } from '../text/unstated-shape.js';
import { type IdColumns, idColumns, isRemarkName, isTotalName, isValueName } from './column-names.js';
import type { Table } from './table.js';

const CAPITAL_T = 84;

const RELABEL = ' To number the ids 0, 1, 2… and keep them as labels, pass { relabel: true }.';

/** All that V8 lets a Map hold. */
export const MAX_LABELS = 2 ** 24;

interface Columns extends IdColumns {
  value: number | undefined;
}

function chooseColumns({ origin, dialect }: Table, isGraph: boolean): Columns {
  const { header, rows, first, width, numeric } = dialect;
  const named = header && idColumns(header, rows);
  const given = origin.settings.columns?.map((column) => {
    const cell = typeof column === 'string' ? (header?.indexOf(column) ?? -1) : column;
    if (Number.isInteger(cell) && cell >= 0 && cell < width) return cell;
    throw origin.error(
      `it has no column ${show(column)}. It has ${header ? show(header) : `${width}, counted from 0`}.`,
    );
  });
  if (given) return { row: given[0], column: given[1], value: given.at(2), shared: named?.shared ?? isGraph };
  if (rows.length > 0 && width - first < 2) throw origin.error('an edge list needs two ids on each line.');

  const ids = named ?? { row: first, column: first + 1, shared: isGraph };
  const next = Math.max(ids.row, ids.column) + 1;
  const value = header?.findIndex((name, cell) => cell !== ids.row && cell !== ids.column && isValueName(name)) ?? -1;
  if (value >= 0) return { ...ids, value };
  if (!header) return { ...ids, value: next < width ? next : undefined };
  const values = sequence(width).filter((cell) => cell >= next && numeric[cell] && !isRemarkName(header[cell]));
  if (values.length < 2 || origin.settings.format) return { ...ids, value: values.at(0) };
  throw origin.error(
    `the values could be any of ${show(values.map((cell) => header[cell]))}. Choose, as in { columns: [${ids.row}, ${ids.column}, ${values[0]}] }.`,
  );
}

/** Turns the ids in a column into indices. */
interface Numbering {
  /** Only for ids that are their own indices. */
  range?: IndexRange;
  indexOf(cell: number): number;
  /** Completes `indices`, and gives the length of their axis. */
  finish(indices: Int32Array, stated: number | undefined): { length: number; labels?: string[] };
}

function asTheyStand(table: Table): Numbering {
  const range = new IndexRange(table.origin, RELABEL);
  return {
    range,
    indexOf: (cell) => range.see(table.index(cell, RELABEL), table.cells.line),
    finish: (indices, stated) => ({ length: range.settle(indices, table.origin.settings.indexBase ?? 0, stated) }),
  };
}

/** Labels that the file has `listed` come first, in that order. */
function byAppearance(table: Table, listed: readonly string[] = []): Numbering {
  const { origin, cells } = table;
  const known = new Map(listed.slice(0, MAX_LABELS).map((label, index) => [label, index]));
  return {
    indexOf(cell) {
      const label = cells.text(cell);
      const index = known.get(label);
      if (index !== undefined) return index;
      if (label === '') throw table.error(`column ${cell + 1} is empty, and should hold an id.`);
      if (known.size === MAX_LABELS) {
        throw new LimitError(origin.describe(`at most ${showCount(MAX_LABELS)} ids can be relabelled.`, cells.line));
      }
      return known.set(label, known.size).size - 1;
    },
    finish: () => ({ length: known.size, labels: [...known.keys()] }),
  };
}

/** Unless the header says otherwise, a graph has one set of ids, and triplets have one for each axis. */
export async function readEdges(table: Table, isGraph = true): Promise<CoordsRecord> {
  const { origin, shape, dialect } = table;
  const { row, column, value, shared } = chooseColumns(table, isGraph);
  const declared = dialect.declared === 'dense' ? undefined : dialect.declared;
  const numberingOf = (...columns: number[]): Numbering => {
    const listed = [declared?.rowLabels, declared?.columnLabels][columns[0]];
    if (listed) return byAppearance(table, listed);
    const named = !declared && dialect.rows.length > 0 && columns.some((cell) => !dialect.numeric[cell]);
    return ((origin.settings.relabel ?? named) ? byAppearance : asTheyStand)(table);
  };
  checkRank(origin, shape, 2);
  const square = shared && (shape === undefined || shape[0] === shape[1]);
  const rowIds = square ? numberingOf(row, column) : numberingOf(row);
  const columnIds = square ? rowIds : numberingOf(column);

  const entries = new Entries(origin, 2);
  // In a graph of words, `total` is a vertex like any other, and has a neighbour.
  const { cells } = table;
  const lacksNeighbour = (): boolean =>
    cells.starts[column] === cells.ends[column] ||
    (cells.scanner.bytes[cells.starts[column]] === CAPITAL_T && isTotalName(cells.text(column)));
  const isTotalRow = (): boolean => (rowIds.range !== undefined || lacksNeighbour()) && table.skipsRow(row);
  const readRow = (): void => {
    if (isTotalRow()) return;
    const k = entries.append();
    entries.coords[0][k] = rowIds.indexOf(row);
    entries.coords[1][k] = columnIds.indexOf(column);
    if (value === undefined) entries.values[k] = 1;
    else table.number(value, entries.values, k);
  };
  const isPlain = row === 0 && column === 1 && dialect.width === (value === undefined ? 2 : 3) && (value ?? 2) === 2;
  await table.eachRow(
    entries,
    readRow,
    isPlain && rowIds.range && columnIds.range ? [rowIds.range, columnIds.range] : undefined,
  );
  const [rows, cols] = [rowIds, columnIds].map((ids, axis) => ids.finish(entries.usedCoords()[axis], shape?.[axis]));
  return { ...entries.toRecord([rows.length, cols.length]), rowLabels: rows.labels, columnLabels: cols.labels };
}

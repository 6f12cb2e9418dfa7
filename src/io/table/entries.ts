/** Edge lists, triplet tables and tensors: some ids and perhaps a value on each line. */
import { LimitError } from '../../core/errors.js';
import { sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { offering } from '../choices.js';
import { EntryList } from '../entries.js';
import type { CoordsRecord } from '../record.js';
import { baseOf, checkRank, IndexRange } from '../text/unstated-shape.js';
import { idColumns, isTimeName, isTotalName, isValueName } from './column-names.js';
import type { Table } from './table.js';

const CAPITAL_T = 84;
const RELABEL = ' To number the ids 0, 1, 2… and keep them as labels, pass { relabel: true }.';

/** All that V8 lets a Map hold. */
export const MAX_LABELS = 2 ** 24;

/** The cells of the row, the column and any value. */
function chooseColumns({ origin, dialect: { header, rows, first, width, numeric } }: Table): number[] {
  const given = origin.settings.columns?.map((column) => {
    const cell = typeof column === 'string' ? (header?.indexOf(column) ?? -1) : column;
    if (Number.isInteger(cell) && cell >= 0 && cell < width) return cell;
    throw origin.error(`it has no column ${show(column)}. It has ${header ? show(header) : `${width}, from 0`}.`);
  });
  if (given) return given;
  if (rows.length > 0 && width - first < 2) throw origin.error('an edge list needs two ids on each line.');
  const ids = (header && idColumns(header, rows)?.cells) ?? [first, first + 1];
  const after = sequence(width).slice(Math.max(...ids) + 1);
  const named = header?.findIndex((name, cell) => !ids.includes(cell) && isValueName(name)) ?? -1;
  if (named >= 0) return [...ids, named];
  const values = header ? after.filter((cell) => numeric[cell] && !isTimeName(header[cell])) : after;
  if (!header || values.length < 2 || origin.settings.format) return [...ids, ...values.slice(0, 1)];
  const choices = values.map((cell) => ({ columns: [...ids, cell] }));
  const problem = `several columns could be the values. Choose, as in { columns: ${show(choices[0].columns)} }.`;
  throw offering(origin.error(problem), choices);
}

/** The ids of an axis: indices as they stand, or labels that are numbered as they appear. */
type Ids = IndexRange | Map<string, number>;

function indexOf(table: Table, ids: Ids, cell: number): number {
  const { origin, cells } = table;
  if (ids instanceof IndexRange) return ids.see(table.index(cell, ids.hint), cells.line);
  const label = cells.text(cell);
  const index = ids.get(label);
  if (index !== undefined) return index;
  if (label === '') throw table.error(`column ${cell + 1} is empty, and should hold an id.`);
  if (ids.size === MAX_LABELS) throw new LimitError(origin.describe('at most 2²⁴ ids can be relabelled.', cells.line));
  return ids.set(label, ids.size).size - 1;
}

async function readList(table: Table, axes: Ids[], columns: number[], skips?: () => boolean): Promise<EntryList> {
  const entries = new EntryList(table.origin, axes.length);
  const value = columns.at(axes.length);
  const isPlain = columns.length === table.dialect.width && columns.every((cell, k) => cell === k);
  const readRow = (): void => {
    if (skips?.()) return;
    const k = entries.append();
    for (let axis = 0; axis < axes.length; axis++) entries.coords[axis][k] = indexOf(table, axes[axis], columns[axis]);
    if (value === undefined) entries.values[k] = 1;
    else table.number(value, entries.values, k);
  };
  await table.eachRow(entries, readRow, isPlain && axes.every((ids) => ids instanceof IndexRange) ? axes : undefined);
  return entries;
}

/** Unless the header says otherwise, a graph has one set of ids, and triplets have one for each axis. */
export async function readEdges(table: Table, isGraph = true): Promise<CoordsRecord> {
  const { origin, shape, cells, dialect } = table;
  const { header, rows, numeric, declared } = dialect;
  const columns = chooseColumns(table);
  const [row, column] = columns;
  const idsOf = (...places: number[]): Ids => {
    const listed = declared?.lists[places[0]]?.slice(0, MAX_LABELS);
    const isNamed = origin.settings.relabel ?? (rows.length > 0 && !declared && places.some((cell) => !numeric[cell]));
    return listed || isNamed ? new Map(listed?.map((label, k) => [label, k])) : new IndexRange(origin, RELABEL);
  };
  checkRank(origin, shape, 2);
  const isSquare = ((header && idColumns(header, rows)?.shared) ?? isGraph) && shape?.[0] === shape?.[1];
  origin.found({ list: { cells: columns, isSquare } });
  const axes = isSquare ? Array<Ids>(2).fill(idsOf(row, column)) : [idsOf(row), idsOf(column)];
  // In a graph of words, `total` is a vertex like any other, and has a neighbour.
  const hasTotalAt = (cell: number): boolean =>
    cells.scanner.bytes[cells.starts[cell]] === CAPITAL_T && isTotalName(cells.text(cell));
  const mayBeTotal = (): boolean =>
    axes[0] instanceof IndexRange || cells.starts[column] === cells.ends[column] || hasTotalAt(column);
  const entries = await readList(table, axes, columns, () => mayBeTotal() && table.skipsRow(row));

  const [rowLabels, columnLabels] = axes.map((ids) => (ids instanceof Map ? [...ids.keys()] : undefined));
  if (rowLabels && columnLabels)
    for (const option of ['shape', 'indexBase'] as const) origin.refuse(option, 'numbered by its labels');
  const coords = entries.usedCoords();
  const base = origin.settings.indexBase ?? 0;
  const sizes = axes.map((ids, k) => (ids instanceof Map ? ids.size : ids.settle(coords[k], base, shape?.[k])));
  const ranges = axes.filter((ids) => ids instanceof IndexRange);
  if (ranges.length > 0) origin.found({ ids: { base, least: Math.min(...ranges.map(({ least }) => least)) } });
  // A first line such as `5 8`, above 8 edges among 5 vertices, gives sizes and is no edge.
  const countsRest = entries.count > 2 && Number(rows[0].at(-1)) === entries.count - 1;
  if (
    countsRest &&
    !header &&
    !shape &&
    !rowLabels &&
    origin.settings.header === undefined &&
    coords[0].every((id) => id <= coords[0][0])
  )
    throw origin.doubt('its first row could be an entry, or give the sizes', [
      { header: false },
      { header: true },
      { format: 'metis' },
    ]);
  return { ...entries.toRecord(sizes), rowLabels, columnLabels };
}

/** FROSTT's `.tns`: an index for each axis, then a value. */
export async function readTensor(table: Table): Promise<CoordsRecord> {
  const { origin, shape } = table;
  const { first, width, rows } = table.dialect;
  const rank = rows.length === 0 && shape ? shape.length : width - first - 1;
  if (rank < 1) throw origin.error('a tensor needs at least one index and a value on each line.');
  origin.checkShape(Array<number>(rank).fill(0));
  checkRank(origin, shape, rank);
  const ranges = sequence(rank).map(() => new IndexRange(origin));
  const entries = await readList(table, ranges, sequence(first + rank + 1).slice(first));
  const base = baseOf(origin, ranges);
  return entries.toRecord(entries.usedCoords().map((indices, k) => ranges[k].settle(indices, base, shape?.[k])));
}

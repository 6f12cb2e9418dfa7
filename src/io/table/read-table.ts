/** Decides what a delimited file holds, or asks. docs/files.md states these rules. */
import { MAX_RANK } from '../../core/limits.js';
import { sameList, sequence } from '../../core/shape.js';
import type { Input } from '../bytes/input.js';
import { baseName, type Format } from '../format-names.js';
import type { ArrayRecord, CoordsRecord } from '../record.js';
import { idColumns, isValueName } from './column-names.js';
import { labelColumn, readDenseTable } from './dense.js';
import type { Dialect } from './dialect.js';
import { readEdges } from './edges.js';
import { isBare, looksNumeric, mayHoldIds, mayNameColumns, WIDEST_LIST } from './spelling.js';
import { Table } from './table.js';
import { readTensor } from './tensor.js';

type Kind = 'dense' | 'edges' | 'triplets' | 'tns';

const DESCRIPTIONS: Record<Kind, string> = {
  dense: 'a dense matrix',
  edges: "a graph's edges",
  triplets: "a matrix's entries",
  tns: "a tensor's entries",
};

const TABLE_OPTIONS = ['encoding', 'header', 'delimiter', 'decimal', 'missing', 'comments'] as const;

const EDGE_LIST_NAME = /(?<![a-z])(edges?|edgelist|triplets?|links|coo)(?![a-z])/i;

/** A matrix that someone typed has fewer rows than this. */
const LONG_LIST = 32;

/** Whether a name in the first row comes again below it, as the name of a column would not. */
function firstRowRecurs({ rows: [top, ...rest], first }: Dialect): boolean {
  return rest.some((row) => row.slice(first, first + 2).some((name) => top.includes(name)));
}

/** Edges as collections of graphs keep them: many distinct pairs of ids between blanks, and perhaps a decimal weight. */
function isPlainEdgeList({ rows, first, width, header, delimiter }: Dialect): boolean {
  if (header || rows.length < LONG_LIST || !' \t'.includes(delimiter) || width - first > 3) return false;
  const distinct = (cells: number): number => new Set(rows.map((row) => row.slice(first, first + cells).join())).size;
  const isWeighted = !rows.every((row) => isBare(row[first + 2] ?? '0'));
  const hasBareIds = rows.every((row) => isBare(row[first]) && isBare(row[first + 1]));
  return hasBareIds && distinct(1) < rows.length && distinct(2) === rows.length && isWeighted === (width - first === 3);
}

/** For a table that starts with two columns of text. */
function kindsOfNames({ origin, dialect }: Table): Kind[] {
  const { rows, first, width, numeric, header } = dialect;
  if (
    rows
      .at(-1)
      ?.slice(first, width)
      .every((cell) => /^(true|false)$/i.test(cell))
  ) {
    throw origin.error('it holds TRUE and FALSE, not numbers. Save them as 1 and 0.');
  }
  const tails = new Set(rows.map((row) => row[first]));
  const isGraph = width - first <= 3 && rows.some((row) => tails.has(row[first + 1]));
  if (isGraph && (numeric[first + 2] || header || firstRowRecurs(dialect))) return ['edges'];
  if (numeric.includes(true) || isGraph) return ['edges', 'triplets'];
  throw origin.error(
    "it is not a matrix: it holds no numbers. If each line names an edge's ends, pass { format: 'edges' }.",
  );
}

/** For a table with no column of labels. */
function kindsOfNumbers({ origin, dialect, shape }: Table): Kind[] {
  const { header, rows, first, width, comments } = dialect;
  const { indexBase, kind, expectsRows } = origin.settings;
  const [count, name] = [width - first, baseName(origin.name)];
  const ids = sequence(count).map((k) => k <= MAX_RANK && mayHoldIds(rows, first + k));
  if (!ids[0] || !ids[1] || /dense/i.test(name) || header?.slice(first).every(looksNumeric)) return ['dense'];
  const mayBeTensor = count > 3 && !ids.slice(0, -1).includes(false);
  if (mayBeTensor && comments.some((line) => /\b(tns|tensor)\b/i.test(line))) return ['tns'];
  const hasShape = shape && (origin.settings.shape || !sameList(shape, [rows.length, count]));
  if (count <= 3 && (hasShape || indexBase !== undefined || EDGE_LIST_NAME.test(name))) return ['edges'];
  if (expectsRows) return ['dense'];
  if (isPlainEdgeList(dialect) && kind !== 'dense') return ['edges'];
  const mayBeList = count <= (header && !header.some(isValueName) ? 4 : WIDEST_LIST);
  const isTensorSpelling =
    !header && rows.every((row) => row.slice(first, width).every((cell, k) => isBare(cell) === k < count - 1));
  const lists: Kind[] = mayBeList ? ['edges', 'triplets'] : [];
  return ['dense', ...lists, ...(mayBeTensor && (mayBeList || isTensorSpelling) ? (['tns'] as const) : [])];
}

/** What the table could be. */
function kindsOf(table: Table): Kind[] {
  const { origin, dialect, shape } = table;
  const { header, rows, first, width, numeric, declared, delimiter, top } = dialect;
  if (declared) return [declared === 'dense' ? declared : 'edges'];
  if (origin.settings.columns || origin.settings.relabel) return ['edges'];
  if (header && idColumns(header, rows)) return /^i,j,k,/i.test(header.join()) ? ['tns', 'triplets'] : ['edges'];
  if (shape && shape.length !== 2) return ['tns'];
  if (rows.length === 0 && shape) return [shape.includes(0) ? 'dense' : 'edges'];
  const hasWords = (top > 0 || numeric.includes(false)) && header?.[first] !== 'index';
  const isProse = rows.length === 1 && delimiter === ' ' && hasWords;
  if (
    rows.length === 0 ||
    (width - first < 2 && !numeric[first]) ||
    (isProse && (numeric[first] || numeric[first + 1]))
  ) {
    throw origin.error("it is not a matrix, or too little of one to tell. If it is one, pass { format: 'dense' }.");
  }
  if (width - first < 2) return ['dense'];
  if (!numeric[first] && !numeric[first + 1]) return kindsOfNames(table);
  if (numeric[first] && numeric[first + 1] && labelColumn(dialect) === undefined) return kindsOfNumbers(table);
  // Row labels do not repeat, as the users in a list of ratings do.
  const repeats = new Set(rows.map((row) => row[first])).size < rows.length && header?.[first] !== '';
  const ids = numeric[first + 1] ? first + 1 : first;
  const mayBeList = width - first <= WIDEST_LIST && (repeats || !numeric[first + 1]) && mayHoldIds(rows, ids);
  return mayBeList ? ['dense', 'triplets'] : ['dense'];
}

function mayHaveHeader({ origin, dialect }: Table, kind: Kind): boolean {
  const { header, rows, numeric, delimiter } = dialect;
  if (header || origin.settings.header !== undefined || rows.length < 2) return false;
  if (kind === 'dense') return mayNameColumns(rows.map((row) => row.filter((_, cell) => numeric[cell])));
  return !numeric.includes(true) && delimiter !== ' ' && !firstRowRecurs(dialect);
}

/** The one kind that the table can be, or an error that gives the options for each way to read it. */
function settle(table: Table, kinds: Kind[]): Kind {
  const { origin, dialect } = table;
  const doubted = kinds.filter((kind) => mayHaveHeader(table, kind));
  if (kinds.length === 1 && doubted.length === 0) return kinds[0];
  const listed = (items: string[]): string => `${items.slice(0, -1).join(', ')} or ${items.at(-1)}`;
  const choices = kinds.flatMap((kind) => {
    const format = kinds.length > 1 ? [`format: '${kind}'`] : [];
    const sets = doubted.includes(kind) ? [true, false].map((has) => [...format, `header: ${has}`]) : [format];
    return sets.map((set) => `{ ${set.join(', ')} }`);
  });
  const { rows, header, width, delimiter } = dialect;
  const isMetis =
    !header &&
    delimiter === ' ' &&
    isBare(rows[0][0]) &&
    (+rows[0][0] === rows.length - 1 || rows.some((row) => row.length !== width));
  const doubts = [
    ...(kinds.length > 1 ? [`it could be ${listed(kinds.map((kind) => DESCRIPTIONS[kind]))}`] : []),
    ...(doubted.length > 0 ? ['its first row could be data, or name the columns'] : []),
  ];
  const metis = isMetis && kinds.length > 1 ? " For a METIS graph, pass { format: 'metis' }." : '';
  throw origin.error(`${doubts.join('; and ')}. Pass ${listed(choices)}.${metis}`);
}

/** A first line such as `5 8`, above 8 edges among 5 vertices, gives sizes and is no edge. */
function refuseSizeLine({ origin, dialect, shape }: Table, { coords: [rows], rowLabels }: CoordsRecord): void {
  if (dialect.header || shape || rowLabels || origin.settings.header !== undefined) return;
  const count = Number(dialect.rows[0]?.[dialect.width - 1]);
  if (count < 2 || count !== rows.length - 1 || rows.some((row) => row > rows[0])) return;
  throw origin.error(
    "its first row could be an entry, or give the sizes. Pass { header: false }, { header: true } to skip it, or { format: 'metis' }.",
  );
}

export async function readTable(input: Input, format: Format | undefined): Promise<ArrayRecord> {
  const { origin } = input;
  const table = await Table.open(input);
  const kind = settle(table, format && format in DESCRIPTIONS ? [format as Kind] : kindsOf(table));
  if (kind === 'dense') {
    origin.takes('a dense table', [...TABLE_OPTIONS, 'totals']);
    return readDenseTable(table);
  }
  const listing = [...TABLE_OPTIONS, 'duplicates', 'shape', 'indexBase'] as const;
  origin.takes(
    `a list of ${DESCRIPTIONS[kind]}`,
    kind === 'tns' ? listing : [...listing, 'relabel', 'columns', 'totals'],
  );
  if (kind === 'tns') return readTensor(table);
  const record = await readEdges(table, kind === 'edges');
  if (record.rowLabels && record.columnLabels) {
    for (const option of ['shape', 'indexBase'] as const) origin.refuse(option, 'numbered by its labels');
  }
  refuseSizeLine(table, record);
  return record;
}

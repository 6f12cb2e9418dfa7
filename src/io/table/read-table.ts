/** Decides what a delimited file holds, or asks. docs/files.md states these rules. */
import { sameList, sequence } from '../../core/shape.js';
import type { ByteInput } from '../bytes/input.js';
import { type Choices, either, offering, spell } from '../choices.js';
import { baseName, type Format } from '../format-names.js';
import type { ArrayRecord } from '../record.js';
import { idColumns, isValueName } from './column-names.js';
import { labelColumn, readDenseTable } from './dense.js';
import type { Dialect } from './dialect.js';
import { readEdges, readTensor } from './entries.js';
import { isBare, looksNumeric, mayHoldIds, mayNameColumns, recurs, WIDEST_LIST } from './spelling.js';
import { Table } from './table.js';

const KINDS = { dense: 'a dense matrix', edges: "a graph's edges", triplets: "a matrix's entries", tns: 'a tensor' };
type Kind = keyof typeof KINDS;

const OPTIONS = ['encoding', 'header', 'delimiter', 'decimal', 'missing', 'comments'] as const;
const LIST_OPTIONS = [...OPTIONS, 'duplicates', 'shape', 'indexBase'] as const;
const EDGE_LIST_NAME = /(?<![a-z])(edges?|edgelist|triplets?|links|coo)(?![a-z])/i;

/** A matrix that someone typed has fewer rows than this. */
const LONG_LIST = 32;

/** Edges as collections of graphs keep them: between blanks, each once, those of a vertex together, and no whole weights. */
function isAdjacencyList({ rows, width, header, delimiter }: Dialect): boolean {
  if (header || rows.length < LONG_LIST || !' \t'.includes(delimiter) || width > 3) return false;
  const distinct = (cells: number): number => new Set(rows.map((row) => row.slice(0, cells).join())).size;
  const runs = rows.filter(([tail], k) => tail !== rows[k - 1]?.[0]).length;
  const isSpelt = sequence(width).every((cell) => rows.every((row) => isBare(row[cell])) === cell < 2);
  return isSpelt && runs < rows.length && runs === distinct(1) && distinct(2) === rows.length;
}

/** For a table with no column of labels. */
function kindsOfNumbers({ origin, dialect, shape }: Table): Kind[] {
  const { header, rows, first, width, comments } = dialect;
  const [count, name] = [width - first, baseName(origin.name)];
  const holdsIds = (length: number): boolean => sequence(length).every((k) => mayHoldIds(rows, first + k));
  if (count < 2 || !holdsIds(2) || /dense/i.test(name) || header?.slice(first).every(looksNumeric)) return ['dense'];
  if (count > 3 && holdsIds(count - 1) && comments.some((line) => /\b(tns|tensor)\b/i.test(line))) return ['tns'];
  const hasShape = shape && (origin.settings.shape || !sameList(shape, [rows.length, count]));
  if (count <= 3 && (hasShape || origin.settings.indexBase !== undefined || EDGE_LIST_NAME.test(name)))
    return ['edges'];
  if (origin.settings.expectsRows) return ['dense'];
  if (isAdjacencyList(dialect) && origin.settings.kind !== 'dense') return ['edges'];
  if (count <= (header && !header.some(isValueName) ? 4 : WIDEST_LIST))
    return count > 3 && holdsIds(count - 1) ? ['dense', 'edges', 'triplets', 'tns'] : ['dense', 'edges', 'triplets'];
  const isSpeltAsTensor = rows.every((row) => row.every((text, cell) => isBare(text) === cell < width - 1));
  return isSpeltAsTensor && !header ? ['dense', 'tns'] : ['dense'];
}

/** What the table could be. */
function kindsOf(table: Table): Kind[] {
  const { origin, dialect, shape } = table;
  const { header, rows, first, width, numeric, declared, delimiter, top } = dialect;
  if (declared) return [declared.kind];
  if (origin.settings.columns || origin.settings.relabel) return ['edges'];
  if (header && idColumns(header, rows)) return /^i,j,k,/i.test(header.join()) ? ['tns', 'triplets'] : ['edges'];
  if (shape && shape.length !== 2) return ['tns'];
  if (rows.length === 0 && shape) return [shape.includes(0) ? 'dense' : 'edges'];
  if (rows.at(-1)?.every((text) => /^(true|false|)$/i.test(text)))
    throw origin.error('save TRUE and FALSE as 1 and 0.');
  const isNamed = !numeric[first] && numeric[first + 1] === false;
  const tails = new Set(rows.map((row) => row[first]));
  if (isNamed && width - first <= 3 && rows.some((row) => tails.has(row[first + 1]))) return ['edges'];
  const isRagged = isNamed && 2 * rows.filter(({ length }) => length !== width).length >= rows.length;
  const isProse = delimiter === ' ' && (isRagged || (rows.length === 1 && (top > 0 || numeric.includes(false))));
  if (rows.length === 0 || !numeric.includes(true) || isProse)
    throw origin.error(
      "it is not a matrix, or too little of one to tell. If it is, pass { format: 'dense' } or { format: 'edges' }.",
    );
  if (isNamed) return ['edges', 'triplets'];
  if (labelColumn(dialect) === undefined && numeric[first + 1] !== false) return kindsOfNumbers(table);
  // Row labels do not repeat, as the users in a list of ratings do.
  const mayBeList = !numeric[first + 1] || (tails.size < rows.length && header?.[first] !== '');
  const hasIds = mayHoldIds(rows, numeric[first + 1] ? first + 1 : first);
  return mayBeList && hasIds && width - first <= WIDEST_LIST ? ['dense', 'triplets'] : ['dense'];
}

/** The one kind that the table can be, or an error that gives the options for each way to read it. */
function settle({ origin, dialect }: Table, kinds: Kind[]): Kind {
  const { header, rows, first, numeric, delimiter, declared } = dialect;
  const isOpen = !header && !declared && origin.settings.header === undefined && rows.length > 1;
  const numbers = rows.map((row) => row.filter((_, cell) => numeric[cell]));
  const isBareList = delimiter === ' ' && origin.settings.format !== undefined;
  const mayBeHeader = (kind: Kind): boolean =>
    isOpen &&
    (kind === 'dense'
      ? mayNameColumns(numbers, !numeric[first])
      : !numeric.includes(true) && !isBareList && !recurs(rows, first));
  const choices = kinds.flatMap((kind) => {
    const format = kinds.length > 1 ? { format: kind } : {};
    return mayBeHeader(kind) ? [true, false].map((header) => ({ ...format, header })) : [format];
  });
  if (choices.length === 1) return kinds[0];
  const doubts = kinds.length > 1 ? [`it could be ${either(kinds.map((kind) => KINDS[kind]))}`] : [];
  if (kinds.some(mayBeHeader)) doubts.push('its first row could be data, or name the columns');
  const metis: Choices = kinds.length > 1 && delimiter === ' ' && !header ? [{ format: 'metis' }] : [];
  const more = metis.map((choice) => ` For a METIS graph, pass ${spell(choice)}.`).join('');
  throw offering(origin.error(`${doubts.join('; and ')}. Pass ${either(choices.map(spell))}.${more}`), [
    ...choices,
    ...metis,
  ]);
}

export async function readTable(input: ByteInput, format: Format | undefined): Promise<ArrayRecord> {
  const { origin } = input;
  const table = await Table.open(input);
  origin.found({ table: table.dialect });
  const kind = settle(table, format && format in KINDS ? [format as Kind] : kindsOf(table));
  if (kind === 'dense') origin.takes('a dense table', [...OPTIONS, 'totals']);
  else origin.takes(KINDS[kind], kind === 'tns' ? LIST_OPTIONS : [...LIST_OPTIONS, 'relabel', 'columns', 'totals']);
  if (kind === 'dense') return readDenseTable(table);
  return kind === 'tns' ? readTensor(table) : readEdges(table, kind === 'edges');
}

/** Decides whether a delimited file lists entries or rows. docs/files.md states these rules. */
import type { Input } from '../bytes/input.js';
import { baseName, type Format } from '../format-names.js';
import type { ArrayRecord } from '../record.js';
import { idColumns } from './column-names.js';
import { labelColumn, readDenseTable } from './dense.js';
import { readEdges } from './edges.js';
import { Table } from './table.js';
import { readTensor } from './tensor.js';

const READERS = { edges: readEdges, dense: readDenseTable, tns: readTensor };

const NOT_AN_INDEX = /^-\d|\d[.,e]|[.,]\d|inf|nan|\d[ij]/i;
const TRUTH_VALUE = /^(true|false)$/i;
const EDGE_LIST_NAME = /(?<![a-z])(edges?|edgelist|triplets?|links|coo)(?![a-z])/i;

function kindOf({ origin, dialect, shape }: Table): keyof typeof READERS {
  const { header, rows, first, width, numeric, delimiter } = dialect;
  const { columns, relabel, indexBase, kind: prefer } = origin.settings;
  if (columns || relabel || (header && idColumns(header, rows))) return 'edges';
  if (shape && shape.length !== 2) return 'tns';
  if (rows.length === 0) return shape && !shape.includes(0) ? 'edges' : 'dense';

  const count = width - first;
  if (count >= 2 && !numeric[first] && !numeric[first + 1]) {
    if (
      rows
        .at(-1)
        ?.slice(first, width)
        .every((cell) => TRUTH_VALUE.test(cell))
    ) {
      throw origin.error('it holds TRUE and FALSE, not numbers. Save them as 1 and 0.');
    }
    if (count <= 3) return 'edges';
    throw origin.error('it has two columns of text, then more. Say which to read: { columns: [row, column, value] }.');
  }
  if (count < 2 || labelColumn(dialect) !== undefined) return 'dense';

  // A few bad ids must lead to a message about them, not to another kind of table.
  const holdsIndices = (cell: number): boolean =>
    numeric[cell] && 4 * rows.filter((row) => NOT_AN_INDEX.test(row[cell] ?? '')).length <= rows.length;
  const leading = Array.from({ length: count }, (_, k) => holdsIndices(first + k)).indexOf(false);
  if (count > 3) return leading === count - 1 && delimiter === ' ' && !header && prefer !== 'dense' ? 'tns' : 'dense';

  const name = baseName(origin.name);
  if (/dense/i.test(name)) return 'dense';
  if (shape || indexBase !== undefined || (EDGE_LIST_NAME.test(name) && !/^-?\d*[.,]/.test(rows[0][first])))
    return 'edges';
  if (leading === 0 || leading === 1) return 'dense';
  if (prefer) return prefer === 'sparse' ? 'edges' : 'dense';
  if (!header && (count === 2 || leading === 2 || delimiter === ' ' || delimiter === '\t')) return 'edges';
  throw origin.error(
    `it could be a list of entries or a dense matrix of ${count} columns. Pass { format: 'edges' } or { format: 'dense' }.`,
  );
}

export async function readTable(input: Input, format: Format | undefined): Promise<ArrayRecord> {
  const table = await Table.open(input);
  if (format === 'edges' || format === 'triplets') return readEdges(table, format === 'edges');
  return READERS[format === 'dense' || format === 'tns' ? format : kindOf(table)](table);
}

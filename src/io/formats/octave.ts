/** What Octave's `save` writes by default: comments that describe a variable, then its rows, or its entries from 1. */
import type { ByteInput } from '../bytes/input.js';
import { showCount } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { readDenseTable } from '../table/dense.js';
import { readEdges } from '../table/entries.js';
import { NUMBERS_FROM_ONE, Table } from '../table/table.js';

export const OCTAVE_HEADER = /^(?:#.*\s+){0,4}?# name: .*\s+# type: (.*\S)\s+((?:# \w+: \d+\s+)*)/;

export async function readOctave(input: ByteInput, head: string): Promise<ArrayRecord> {
  const { origin } = input;
  const [, type = '', sizes = ''] = OCTAVE_HEADER.exec(head) ?? [];
  const [rows, cols, nnz] = ['rows', 'columns', 'nnz'].map((key) =>
    Number(sizes.split(`# ${key}: `)[1]?.split('#')[0]),
  );
  const isSparse = /^sparse (bool )?matrix$/.test(type);
  if (!(isSparse || /^(float )?matrix$/.test(type)) || Number.isNaN(rows + cols)) {
    throw origin.error(`it holds an Octave ${type}. Only real matrices are read: save others as Matrix Market.`);
  }
  const shape = origin.checkShape([rows, cols]);
  const table = await Table.open(input.with({ ...NUMBERS_FROM_ONE, shape, delimiter: ' ' }));
  const record = await (isSparse ? readEdges : readDenseTable)(table);

  const [found, stated] = [record.values.length, isSparse ? nnz : rows * cols];
  if (found === stated) return record;
  throw origin.error(
    `it has ${showCount(found)} values, and its header says ${showCount(stated)}. It may be truncated, or hold several variables.`,
  );
}

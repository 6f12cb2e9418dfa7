/** The Deep Learning Matrix Collection's patterns: `rows, columns, entries`, then CSR's two lists, counted from 0. */
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import type { CompressedRecord } from '../record.js';
import { Scanner } from '../text/scanner.js';

export const SMTX_START = /^\d+, \d+, \d+ *[\r\n]+0( [\d ]*)?([\r\n]|$)/;

async function readList(
  text: Scanner,
  what: string,
  count: number,
  check: (item: number, k: number) => void,
): Promise<Int32Array> {
  const list = new EntryList(text.origin.withoutLimits(), 1, 'f64', count);
  while (list.count < count) {
    if (!(await text.seek())) throw text.truncated(`after ${list.count} of its ${count} ${what}`);
    while (list.count < count && text.hasField()) {
      const item = text.whole(`each of the ${what}`);
      check(item, list.count);
      const k = list.append();
      list.coords[0][k] = item;
    }
  }
  if (count > 0) text.finishLine(`the ${count} ${what}`);
  return list.usedCoords()[0];
}

export async function readSmtx(input: ByteInput): Promise<CompressedRecord> {
  const text = new Scanner(input);
  const { origin } = text;
  const sizes = (await text.seek()) ? /^(\d+)[\s,;]+(\d+)[\s,;]+(\d+)[\s,;]*$/.exec(text.restOfLine()) : null;
  if (!sizes) throw text.error('expected "rows, columns, entries".');
  const [rows, cols, count] = sizes.slice(1).map(Number);
  const shape = origin.checkShape([rows, cols], text.line);
  origin.checkLimit('maxEntries', count, text.line);
  text.skipLine();

  let previous = 0;
  const indptr = await readList(text, 'row offsets', rows + 1, (offset, row) => {
    if (offset < previous || offset > count || (row === 0 && offset !== 0) || (row === rows && offset !== count)) {
      throw text.error(`row offset ${row} is ${offset}, but offsets must rise from 0 to ${count}.`);
    }
    previous = offset;
  });
  const indices = await readList(text, 'column indices', count, (column) => {
    if (column >= cols) throw text.error(`column ${column} is out of range for ${cols} columns, counted from 0.`);
  });
  if (await text.seek()) text.finishLine('the column indices');
  return { kind: 'csr', shape, dtype: 'f64', indptr, indices, values: origin.allocate('f64', count).fill(1) };
}

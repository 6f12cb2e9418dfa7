/** KONECT's networks: `% sym`, `% asym` or `% bip`, perhaps `% edges rows columns`, then `from to [weight [time]]` from 1. */
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import { showCount } from '../origin.js';
import type { CoordsRecord } from '../record.js';
import { readEdges } from '../table/entries.js';
import { NUMBERS_FROM_ONE, Table } from '../table/table.js';
import { mirrorEdges } from './symmetry.js';

export const KONECT_HEADER =
  /^[ \t]*%[ \t]*(sym|asym|bip)(?:[ \t,;]+[\w-]+)?[ \t,;]*[\r\n]\s*(?:%[ \t]*(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t,;]*[\r\n])?/im;

export async function readKonect(input: ByteInput, head: string): Promise<CoordsRecord> {
  const { origin } = input;
  const match = KONECT_HEADER.exec(head);
  if (!match) throw origin.error('expected "% sym", "% asym" or "% bip".', 1);
  const structure = match[1].toLowerCase();
  const [count, ...sizes] = match.slice(2).map(Number);
  const stated = structure === 'bip' ? sizes : sizes.map(() => Math.max(...sizes));
  const shape = match[2] ? origin.checkShape(stated, 2) : origin.settings.shape;
  if (match[2]) origin.refuse('shape', 'a KONECT file that states its shape');
  const record = await readEdges(await Table.open(input.with({ ...NUMBERS_FROM_ONE, shape })), structure !== 'bip');

  // Parallel edges may be on one line, with their number for its weight.
  const { values } = record;
  if (
    match[2] &&
    values.length !== count &&
    (values as Float64Array).reduce((sum, weight) => sum + weight, 0) !== count
  ) {
    throw origin.error(
      `it has ${showCount(values.length)} edges, and its header says ${showCount(count)}. It may be truncated.`,
    );
  }
  if (structure !== 'sym') return record;
  if (record.shape[0] !== record.shape[1]) throw origin.error('it is undirected, so its shape must be square.');
  const entries = EntryList.of(origin, record);
  mirrorEdges(entries);
  return entries.toRecord(record.shape);
}

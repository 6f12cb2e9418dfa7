/** Harwell-Boeing and Rutherford-Boeing: four or five header lines, then CSC's lists, counted from 1. */
import { partsOf } from '../../core/dtype.js';
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import { type CoordsRecord, expandPointers } from '../record.js';
import { Scanner } from '../text/scanner.js';
import { type FortranFormat, parseFortranFormat, readFortranList } from './fortran.js';
import { mirrorEntries, type Symmetry } from './symmetry.js';

/** The header's third line, and the start of its fourth. */
export const BOEING_HEADER = /^[ \t]*[rcpiq][suhzr][ae]([ \t]+\d+){3,4}\s+\(/im;

/** Lines of title to look through for the rest of the header. */
const MOST_HEADER_LINES = 20;

const SYMMETRY: Record<string, Symmetry> = { s: 'symmetric', h: 'hermitian', z: 'skew-symmetric' };

interface Header {
  /** Three letters: the field, the symmetry, and `a` for assembled. */
  type: string;
  rows: number;
  cols: number;
  count: number;
  formats: FortranFormat[];
  hasRightHandSides: boolean;
}

async function readHeader(text: Scanner): Promise<Header> {
  let previous = '';
  let match: RegExpExecArray | null = null;
  for (let lines = 0; !match; lines++) {
    if (lines === MOST_HEADER_LINES || !(await text.seek())) {
      throw text.origin.error('expected a type and sizes, such as "RUA 130 130 1282 0".', 3);
    }
    const line = text.restOfLine();
    match = /^([rcpiq][suhzr][ae])\s+(\d+)\s+(\d+)\s+(\d+)(\s|$)/.exec(line.toLowerCase());
    if (match) break;
    previous = line;
    text.skipLine();
  }
  const type = match[1];
  const [rows, cols, count] = match.slice(2, 5).map(Number);
  if (type[2] === 'e') throw text.error('it holds unassembled finite elements. Only assembled matrices are read.');
  if (type[1] in SYMMETRY && rows !== cols)
    throw text.error(`a ${SYMMETRY[type[1]]} matrix must be square, not ${rows} × ${cols}.`);
  text.origin.checkShape([rows, cols], text.line);
  text.origin.checkLimit('maxEntries', count, text.line);
  text.skipLine();

  if (!(await text.seek())) throw text.truncated('in its header');
  const needed = 'pq'.includes(type[0]) ? 2 : 3;
  const spellings =
    text
      .restOfLine()
      .slice(0, 200)
      .match(/\((?:[^()]|\([^()]*\))*\)/g) ?? [];
  if (spellings.length < needed)
    throw text.error(`expected ${needed} Fortran formats, not ${show(text.restOfLine())}.`);
  const formats = spellings.slice(0, needed).map((spelling) => parseFortranFormat(text, spelling));
  text.skipLine();

  const hasRightHandSides = Number(previous.trim().split(/\s+/)[4]) > 0;
  if (hasRightHandSides && (await text.seek())) text.skipLine();
  return { type, rows, cols, count, formats, hasRightHandSides };
}

export async function readHarwellBoeing(input: ByteInput): Promise<CoordsRecord> {
  const text = new Scanner(input);
  const { origin } = text;
  const { type, rows, cols, count, formats, hasRightHandSides } = await readHeader(text);
  const symmetry = SYMMETRY[type[1]] ?? 'general';

  const pointers = new EntryList(origin.withoutLimits(), 1, 'f64', cols + 1);
  await readFortranList(text, formats[0], cols + 1, 'column pointers', (pointer, col) => {
    const least = col === cols ? count + 1 : col === 0 ? 1 : pointers.coords[0][col - 1] + 1;
    if (!Number.isInteger(pointer) || pointer < least || pointer > (col === 0 ? 1 : count + 1)) {
      throw text.error(`column pointer ${col + 1} is ${pointer}, but pointers must rise from 1 to ${count + 1}.`);
    }
    pointers.append();
    pointers.coords[0][col] = pointer - 1;
  });

  const entries = new EntryList(origin, 2, type[0] === 'c' ? 'c128' : 'f64', count);
  await readFortranList(text, formats[1], count, 'row indices', (row, k) => {
    if (!Number.isInteger(row) || row < 1 || row > rows)
      throw text.error(`row ${row} is out of range: rows are 1 to ${rows}.`);
    entries.append();
    entries.coords[0][k] = row - 1;
  });
  expandPointers(pointers.usedCoords()[0], entries.coords[1]);

  const { values, dtype } = entries;
  if (formats.length < 3) values.fill(1);
  else
    await readFortranList(text, formats[2], count * partsOf(dtype), 'values', (value, k) => void (values[k] = value));
  if (!hasRightHandSides && (await text.seek())) text.finishLine(`the ${count} entries that the header promises`);
  mirrorEntries(origin, entries, symmetry);
  return entries.toRecord([rows, cols]);
}

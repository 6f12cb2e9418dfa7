/** A table's first rows, cut by the delimiter that makes the most sense of them. */
import { HASH, isLineEnd, PERCENT } from '../text/ascii.js';
import type { Scanner } from '../text/scanner.js';
import { MOST_COMMENTS } from '../text/unstated-shape.js';
import { Cells } from './cells.js';
import { idColumns, isCornerName } from './column-names.js';
import { isMissing, looksNumeric, usedCells } from './spelling.js';

/** Enough rows to outvote titles and oddities. A very wide table is judged on fewer. */
export const SAMPLE_ROWS = 200;
const FEWEST_ROWS = 8;
const SAMPLE_BYTES = 2 ** 18;

/** The vote of a row with no numbers, beside 1 more for a row of nothing else. */
export const TEXT_VOTE = 0.05;

export interface Row {
  cells: string[];
  line: number;
  /** The whole line, if it starts as a comment does. */
  marked: string | undefined;
  /** The share of its cells that are numbers. */
  numeric: number;
}

export interface Sample {
  delimiter: string;
  rows: Row[];
  /** The usual number of cells, and the votes of the rows that have it. */
  width: number;
  votes: number;
}

/** Reads until the scanner's block holds a sample. */
async function fill(text: Scanner): Promise<void> {
  let [counted, lines, marked] = [0, 0, 0];
  while (await text.extend()) {
    for (const { bytes } = text; counted < text.end; counted++) {
      if (isLineEnd(bytes[counted]) || (counted > 0 && !isLineEnd(bytes[counted - 1]))) continue;
      if (bytes[counted] === HASH || bytes[counted] === PERCENT) marked++;
      else lines++;
    }
    if (text.end >= SAMPLE_BYTES && (lines >= FEWEST_ROWS || marked >= MOST_COMMENTS)) return;
  }
}

function sampleWith(text: Scanner, delimiter: string): Sample {
  const start = { at: text.at, line: text.line };
  const splitter = new Cells(text, delimiter.charCodeAt(0));
  const rows: Row[] = [];
  const votes = new Map<number, number>();
  for (let [taken, bytes] = [0, 0]; taken < FEWEST_ROWS || (taken < SAMPLE_ROWS && bytes < SAMPLE_BYTES);) {
    const { at } = text;
    if (rows.length - taken === MOST_COMMENTS || !splitter.next()) break;
    const { line, marked, used } = splitter;
    const cells = splitter.rough();
    const numeric = cells.filter(looksNumeric).length / (cells.filter((cell) => !isMissing(cell)).length || 1);
    rows.push({ cells, line, marked, numeric });
    if (marked || used === 0) continue;
    [taken, bytes] = [taken + 1, bytes + text.at - at];
    // Later rows break ties, since titles come first.
    votes.set(cells.length, (votes.get(cells.length) ?? 0) + TEXT_VOTE + numeric + taken * 1e-9);
  }
  Object.assign(text, start);
  const [width, most] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? [0, 0];
  return { delimiter, rows, width, votes: most };
}

function hasKnownHeader({ rows, width }: Sample): boolean {
  const top = rows.find(({ marked }) => !marked)?.cells ?? [];
  return usedCells(top) === width && (idColumns(top, []) !== undefined || isCornerName(top[0]));
}

/**
 * A delimiter that yields a known header, or else the most rows of numbers. Labels such as `Route 66` hold blanks, so
 * blanks beat another delimiter only where they leave nothing but numbers.
 */
export async function takeSample(text: Scanner): Promise<Sample> {
  await fill(text);
  const { delimiter, decimal } = text.origin.settings;
  if (delimiter) return sampleWith(text, delimiter);
  const byBlanks = sampleWith(text, ' ');
  const divided = ['\t', ';', '|', ',', '::']
    .filter((mark) => text.bytes.subarray(0, text.end).includes(mark.charCodeAt(0)))
    .map((mark) => sampleWith(text, mark))
    .filter(({ width }) => width > 1);
  const known = [...divided, byBlanks].find((sample) => sample.width > 1 && hasKnownHeader(sample));
  const best = divided.toSorted((a, b) => b.votes - a.votes).at(0);
  if (!best || (known && known.delimiter !== '\t')) return known ?? byBlanks;
  const isNumbers = byBlanks.rows.findLast(({ marked }) => !marked)?.numeric === 1;
  const isRival =
    isNumbers &&
    (byBlanks.width === 1 ? decimal === ',' && best.delimiter === ',' : byBlanks.votes > best.votes + TEXT_VOTE / 2);
  return isRival ? byBlanks : (known ?? best);
}

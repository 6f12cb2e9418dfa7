/** A table's first rows, cut by the delimiter that makes the most sense of them. */
import type { Scanner } from '../text/scanner.js';
import { MOST_COMMENTS } from '../text/unstated-shape.js';
import { Cells, type Row } from './cells.js';
import { idColumns, isCornerName } from './column-names.js';
import { FEWEST_ROWS, looksNumeric } from './spelling.js';

/** Enough rows to outvote titles and oddities. A very wide table is judged on fewer. */
export const SAMPLE_ROWS = 200;
const SAMPLE_BYTES = 2 ** 18;

/** A row's vote is the share of its cells that are numbers, and this much more. */
const TEXT_VOTE = 0.05;

/** `count` is the usual number of cells in a row, and `votes` are those of the rows that have it. */
type Sample = { delimiter: string; rows: Row[]; count: number; votes: number };

function sampleWith(text: Scanner, delimiter: string): Sample {
  const { at, line } = text;
  const cells = new Cells(text, delimiter.charCodeAt(0));
  const rows: Row[] = [];
  const votes = new Map<number, number>();
  for (let taken = 0; taken < SAMPLE_ROWS && rows.length - taken < MOST_COMMENTS && cells.next();) {
    if (cells.used > 0 || cells.marked) rows.push(cells.row());
    if (cells.used === 0 || cells.marked) continue;
    const share = rows[rows.length - 1].cells.filter(looksNumeric).length / cells.used;
    // Later rows break ties, since titles come first.
    votes.set(cells.count, (votes.get(cells.count) ?? 0) + TEXT_VOTE + share + ++taken * 1e-9);
    if (taken >= FEWEST_ROWS && text.at > SAMPLE_BYTES) break;
  }
  Object.assign(text, { at, line });
  const [count, most] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? [0, 0];
  return { delimiter, rows, count, votes: most };
}

/** Labels such as `Route 66` hold blanks, so blanks beat another delimiter only where they leave nothing but numbers. */
function bestSample(text: Scanner): Sample {
  const { delimiter, decimal } = text.origin.settings;
  if (delimiter) return sampleWith(text, delimiter);
  const marks = ['\t', ';', '|', ',', '::'].filter((mark) => text.bytes.includes(mark.charCodeAt(0)));
  const samples = marks.map((mark) => sampleWith(text, mark)).filter(({ count }) => count > 1);
  const byBlanks = sampleWith(text, ' ');
  const isNumbers = byBlanks.rows.findLast(({ marked }) => !marked)?.cells.every(looksNumeric);
  if (isNumbers && byBlanks.count > 1) samples.push(byBlanks);
  else if (isNumbers && decimal === ',' && samples[0]?.delimiter === ',') return byBlanks;
  const hasHeader = ({ rows, count }: Sample): unknown => {
    const top = rows.find(({ marked }) => !marked)?.cells ?? [];
    return count > 1 && top.length === count && (idColumns(top) ?? isCornerName(top[0]));
  };
  return [...samples, byBlanks].find(hasHeader) ?? samples.sort((a, b) => b.votes - a.votes).at(0) ?? byBlanks;
}

export async function takeSample(text: Scanner): Promise<Sample> {
  for (let bytes = SAMPLE_BYTES; ; bytes = 2 * text.end) {
    while (text.end < bytes && (await text.extend()));
    const sample = bestSample(text);
    const plain = sample.rows.filter(({ marked }) => !marked).length;
    const isEnough = plain >= FEWEST_ROWS || sample.rows.length >= MOST_COMMENTS;
    if (isEnough || text.end < bytes || bytes > text.origin.settings.limits.maxLineBytes) return sample;
  }
}

/** How many entries a matrix's rows have. */
import type { AnyArray } from '../api/arrays.js';
import { callAsync, takes } from '../api/call.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { countByLength, outlined } from '../ops/structure/outline.js';
import type { Chart, ChartOptions } from './chart.js';
import { chartOf, COLOURS } from './figure.js';
import { checkTitle } from './markup.js';

/** The most bars of one length each. Lengths that are spread wider go in bins that double. */
const MOST_BARS = 32;

/** How many rows have each length that occurs, shortest first. */
export function countRowLengths(operation: string, matrix: AnyArray): Promise<{ length: number; rows: number }[]> {
  return callAsync(operation, [], takes(0), (open, task) =>
    countByLength(task, outlined(task, open.array(matrix, 'the matrix'))),
  );
}

/** Ranges of lengths, each from its first to its last, that cover `shortest` to `longest`. */
function binsOver(shortest: number, longest: number): [number, number][] {
  const bins: [number, number][] = [];
  const spread = longest - shortest;
  // Rows of much the same length are binned evenly, and a long tail by powers of two.
  const doubling = spread >= MOST_BARS && longest > 4 * shortest;
  const width = Math.floor(spread / MOST_BARS) + 1;
  for (let first = doubling ? shortest && 2 ** Math.floor(Math.log2(shortest)) : shortest; first <= longest;) {
    const next = doubling ? 2 * first || 1 : first + width;
    bins.push([first, next - 1]);
    first = next;
  }
  return bins;
}

/** A histogram of the number of entries in a row. Each bar carries its count, so that a lone long row is seen. */
export async function rowLengthHistogram(matrix: AnyArray, options: ChartOptions = {}): Promise<Chart> {
  const operation = 'rowLengthHistogram';
  checkArgumentCount(operation, arguments, 2);
  checkOptions(operation, options, ['title']);
  const title = checkTitle(operation, options.title) ?? 'Row lengths';
  const counts = await countRowLengths(operation, matrix);
  const bars = binsOver(counts[0]?.length ?? 0, counts.at(-1)?.length ?? 0).map(([first, last]) => ({
    lengths: first === last ? String(first) : `${first}–${last}`,
    rows: counts.reduce((sum, { length, rows }) => (length >= first && length <= last ? sum + rows : sum), 0),
  }));
  const crowded = bars.length * Math.max(...bars.map(({ lengths }) => lengths.length)) > 80;
  const x = {
    type: 'band',
    label: 'entries in a row',
    domain: bars.map(({ lengths }) => lengths),
    tickRotate: crowded ? -40 : 0,
  } as const;
  const place = { x: 'lengths', y: 'rows' };
  return chartOf(
    title,
    [],
    { x, y: { label: 'rows', grid: true, tickFormat: '~s' }, marginBottom: crowded ? 90 : 44 },
    [
      ['barY', bars, { ...place, fill: COLOURS[0] }],
      ['text', bars.filter(({ rows }) => rows > 0), { ...place, text: 'rows', dy: -8, fontSize: 10 }],
      ['ruleY', [0]],
    ],
  );
}

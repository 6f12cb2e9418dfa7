/** The DIMACS challenges' graphs: comments `c …`, a problem line `p kind vertices edges`, then `a from to length` or `e u v`, from 1. */
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import { showCount } from '../origin.js';
import type { CoordsRecord } from '../record.js';
import { isDigit } from '../text/ascii.js';
import { Scanner } from '../text/scanner.js';
import { mirrorEdges } from './symmetry.js';

export const PROBLEM_LINE = /^[ \t]*p[ \t]+(sp|max|edges?|col|tw)[ \t]+\d+[ \t]+\d+[ \t]*$/m;

const [ARC, COMMENT, EDGE, NODE, PROBLEM] = [...'acenp'].map((letter) => letter.charCodeAt(0));

async function readProblem(text: Scanner): Promise<{ kind: string; n: number; count: number }> {
  while ((await text.seek()) && text.bytes[text.at] !== PROBLEM && !/^[ae]?\s*\d/.test(text.restOfLine()))
    text.skipLine();
  const kind = (await text.seek()) && PROBLEM_LINE.exec(text.restOfLine())?.[1];
  if (!kind)
    throw text.error('expected a problem line such as "p sp 3353 8870", of the kind sp, max, edge, col or tw.');
  const [n, count] = text.restOfLine().trim().split(/\s+/).slice(2).map(Number);
  text.origin.checkShape([n, n], text.line);
  text.origin.checkLimit('maxEntries', count, text.line);
  text.skipLine();
  return { kind, n, count };
}

export async function readDimacs(input: ByteInput): Promise<CoordsRecord> {
  const text = new Scanner(input);
  const { kind, n, count } = await readProblem(text);
  const isDirected = kind === 'sp' || kind === 'max';
  const entries = new EntryList(text.origin, 2, 'f64', count);
  await text.eachLine(() => {
    const letter = text.bytes[text.at];
    if (letter === COMMENT || letter === NODE) return;
    if (letter === (isDirected ? ARC : EDGE)) text.at++;
    else if (kind !== 'tw' || !isDigit(letter))
      throw text.error(`expected ${isDirected ? 'an arc' : 'an edge'}, not ${show(text.restOfLine())}.`);
    const k = entries.append();
    for (const indices of entries.coords) {
      const vertex = text.whole('a vertex');
      if (vertex < 1 || vertex > n) throw text.error(`vertex ${vertex} is not from 1 to ${n}.`);
      indices[k] = vertex - 1;
    }
    if (isDirected || text.hasField()) text.number('the weight', entries.values, k, 'integer');
    else entries.values[k] = 1;
    text.finishLine('an edge');
  });
  // Some files of undirected edges count each one twice.
  if (entries.count !== count && (isDirected || 2 * entries.count !== count)) {
    throw text.origin.error(
      `it has ${showCount(entries.count)} edges, and its problem line says ${showCount(count)}. It may be truncated.`,
    );
  }
  if (!isDirected) mirrorEdges(entries);
  // Parallel capacities add up. Of parallel roads the shortest counts, and an edge may be listed from both its ends.
  return { ...entries.toRecord([n, n]), keepsLeast: kind !== 'max' };
}

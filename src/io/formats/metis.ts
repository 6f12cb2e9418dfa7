/** METIS graphs: `vertices edges [flags [constraints]]`, then a line for each vertex that lists its neighbours from 1. */
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import { showCount } from '../origin.js';
import type { CoordsRecord } from '../record.js';
import { isLineEnd } from '../text/ascii.js';
import { Scanner } from '../text/scanner.js';

const OTHERWISE = "If it is not a METIS graph, say what it is, as in { format: 'edges' }.";

/** Its sum over the entries is 0, modulo 2³², if each has a mirror image, and hardly ever otherwise. */
function imbalance(row: number, col: number): number {
  const mix = (a: number, b: number): number => {
    const first = Math.imul(a + 1, 0x9e3779b1);
    const second = Math.imul((first ^ (first >>> 15)) + b, 0x85ebca6b);
    return second ^ (second >>> 13);
  };
  return mix(row, col) - mix(col, row);
}

export async function readMetis(input: ByteInput): Promise<CoordsRecord> {
  const text = new Scanner(input);
  const { origin } = text;
  if (!(await text.seek())) throw text.truncated('before its size line');
  const [n, edges] = [text.whole('the number of vertices'), text.whole('the number of edges')];
  const flags = String(text.hasField() ? text.whole('the flags') : 0).padStart(3, '0');
  if (!/^[01]{3}$/.test(flags)) throw text.error(`the flags should be three binary digits, not ${flags}. ${OTHERWISE}`);
  const [hasSizes, hasVertexWeights, hasWeights] = [...flags].map(Number);
  const constraints = text.hasField() ? text.whole('the number of vertex weights') : 0;
  const skipped = hasSizes + hasVertexWeights * Math.max(constraints, 1);
  text.finishLine('the sizes');
  origin.checkShape([n, n], text.line);
  origin.checkLimit('maxEntries', 2 * edges, text.line);
  text.skipLine();

  const entries = new EntryList(origin, 2, 'f64', 2 * edges);
  let [vertex, loops, unmatched] = [0, 0, 0];
  const readNeighbours = (): void => {
    if (vertex >= n) throw text.error(`there are more lines than the ${showCount(n)} vertices. ${OTHERWISE}`);
    for (let field = 0; field < skipped; field++) text.word("the vertex's size and weights");
    while (text.hasField()) {
      const neighbour = text.whole('a neighbour') - 1;
      if (neighbour < 0 || neighbour >= n)
        throw text.error(`vertex ${neighbour + 1} is not from 1 to ${n}. ${OTHERWISE}`);
      const k = entries.append();
      entries.coords[0][k] = vertex;
      entries.coords[1][k] = neighbour;
      if (hasWeights) text.number("the edge's weight", entries.values, k, 'integer');
      else entries.values[k] = 1;
      loops += Number(neighbour === vertex);
      unmatched = (unmatched + imbalance(vertex, neighbour)) | 0;
    }
  };
  while (await text.more()) {
    for (; text.at < text.end; text.skipLine()) {
      if (text.hasField()) readNeighbours();
      else if (!isLineEnd(text.bytes[text.at])) continue;
      // An empty line is a vertex with no neighbours.
      vertex++;
    }
  }
  if (entries.count !== 2 * edges && entries.count + loops !== 2 * edges) {
    throw origin.error(
      `it lists ${showCount(entries.count)} neighbours, and ${showCount(edges)} edges make twice as many. It may be truncated. ${OTHERWISE}`,
    );
  }
  if (unmatched !== 0)
    throw origin.error(`an edge is listed at only one of its ends. An empty line counts as a vertex. ${OTHERWISE}`);
  return entries.toRecord([n, n]);
}

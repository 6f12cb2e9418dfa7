/** The reverse Cuthill–McKee order, which gathers a matrix's entries near its diagonal. */
import { listCount, type Lists } from '../../kernels/ordering/records.js';
import { groupedBy } from './graph.js';
import { LevelStructure } from './level-structure.js';

/** The same graph, with each list in ascending order of degree. */
function sortedByDegree({ ptr, idx }: Lists): Lists {
  const degrees = ptr.subarray(1).map((end, vertex) => end - ptr[vertex]);
  const next = ptr.slice();
  const sorted = new Int32Array(idx.length);
  for (const vertex of groupedBy(degrees, degrees.length + 1).idx) {
    for (let p = ptr[vertex]; p < ptr[vertex + 1]; p++) sorted[next[idx[p]]++] = vertex;
  }
  return { ptr, idx: sorted };
}

/** Each component is searched breadth first from its periphery, least degree first; then the whole is reversed. */
export function cuthillMcKeeReversed(graph: Lists): Int32Array {
  const order = new Int32Array(listCount(graph));
  const levels = new LevelStructure(sortedByDegree(graph));
  for (let seed = 0, placed = 0; seed < order.length; seed++) {
    if (levels.level[seed] >= 0) continue;
    levels.searchFromPeriphery(seed);
    order.set(levels.queue.subarray(0, levels.size), placed);
    placed += levels.size;
  }
  return order.reverse();
}

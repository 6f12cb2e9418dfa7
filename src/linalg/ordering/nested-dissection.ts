/** Nested dissection: a separator is eliminated after the two parts that it leaves, so no fill joins them. */
import { groupedBy, identityOrder, type Lists } from './graph.js';
import { LevelStructure } from './level-structure.js';
import { minimumDegree } from './minimum-degree.js';
import { findSeparator, SEPARATOR } from './separator.js';

/** A part is left to minimum degree when it is this small, or this share of the graph: the first cuts save the most. */
const SMALLEST_PART = 200;
const SMALLEST_SHARE = 1 / 64;

/** Lopsided cuts could go on for as many levels as there are vertices. */
const DEEPEST = 12;

/** The graph on `vertices`, numbered by their place in that list. `local` is scratch that holds −1 between calls. */
function subgraph(graph: Lists, vertices: Int32Array, local: Int32Array): Lists {
  let most = 0;
  for (let k = 0; k < vertices.length; k++) {
    local[vertices[k]] = k;
    most += graph.ptr[vertices[k] + 1] - graph.ptr[vertices[k]];
  }
  const ptr = new Int32Array(vertices.length + 1);
  const idx = new Int32Array(most);
  for (let k = 0, size = 0; k < vertices.length; k++) {
    for (let p = graph.ptr[vertices[k]], end = graph.ptr[vertices[k] + 1]; p < end; p++) {
      if (local[graph.idx[p]] >= 0) idx[size++] = local[graph.idx[p]];
    }
    ptr[k + 1] = size;
  }
  for (let k = 0; k < vertices.length; k++) local[vertices[k]] = -1;
  return { ptr, idx };
}

/** Separators fix only the stage at which a vertex goes. Minimum degree orders each stage, seeing the whole graph. */
export function nestedDissection(graph: Lists): Int32Array {
  const n = graph.ptr.length - 1;
  const smallest = Math.max(SMALLEST_PART, n * SMALLEST_SHARE);
  const stages = new Int32Array(n);
  const local = new Int32Array(n).fill(-1);

  const dissect = (vertices: Int32Array, stage: number): void => {
    if (vertices.length <= smallest || stage === 0) return;
    const part = subgraph(graph, vertices, local);
    const levels = new LevelStructure(part);
    for (let seed = 0; seed < vertices.length; seed++) {
      if (levels.level[seed] >= 0) continue;
      levels.searchFromPeriphery(seed);
      if (levels.size === vertices.length) split(vertices, findSeparator(part, levels), stage);
      else
        dissect(
          levels.queue
            .slice(0, levels.size)
            .sort()
            .map((k) => vertices[k]),
          stage,
        );
    }
  };
  const split = (vertices: Int32Array, side: Uint8Array | undefined, stage: number): void => {
    if (!side) return;
    const { ptr, idx } = groupedBy(new Int32Array(side), SEPARATOR + 1);
    const members = idx.map((k) => vertices[k]);
    for (const vertex of members.subarray(ptr[SEPARATOR])) stages[vertex] = stage;
    dissect(members.subarray(0, ptr[1]), stage - 1);
    dissect(members.subarray(ptr[1], ptr[SEPARATOR]), stage - 1);
  };
  dissect(identityOrder(n), DEEPEST);
  return minimumDegree(graph, 'degree', stages);
}

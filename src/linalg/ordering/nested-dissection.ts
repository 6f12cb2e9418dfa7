/** Nested dissection: a separator is eliminated after the two parts that it leaves, so no fill joins them. */
import { BREAK, listCount, type Lists } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';
import { gathered, groupedBy, identityOrder } from './graph.js';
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
export function* nestedDissection(job: Job, graph: Lists): Steps<Int32Array> {
  const n = listCount(graph);
  const smallest = Math.max(SMALLEST_PART, n * SMALLEST_SHARE);
  const stages = new Int32Array(n);
  const local = new Int32Array(n).fill(-1);
  const waiting: [vertices: Int32Array, stage: number][] = [];
  const offer = (vertices: Int32Array, stage: number): void => {
    if (vertices.length > smallest && stage > 0) waiting.push([vertices, stage]);
  };

  offer(identityOrder(n), DEEPEST);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [vertices, stage] = next;
    const part = subgraph(graph, vertices, local);
    const levels = new LevelStructure(part);
    for (let seed = 0; seed < vertices.length; seed++) {
      if (levels.level[seed] >= 0) continue;
      levels.searchFromPeriphery(seed);
      if (levels.size < vertices.length) offer(gathered(vertices, levels.queue.slice(0, levels.size).sort()), stage);
    }
    const side = levels.size === vertices.length && (yield* findSeparator(part, levels));
    yield BREAK;
    if (!side) continue;
    const { ptr, idx } = groupedBy(new Int32Array(side), SEPARATOR + 1);
    const members = gathered(vertices, idx);
    for (const vertex of members.subarray(ptr[SEPARATOR])) stages[vertex] = stage;
    offer(members.subarray(0, ptr[1]), stage - 1);
    offer(members.subarray(ptr[1], ptr[SEPARATOR]), stage - 1);
  }
  return yield* minimumDegree(job, graph, 'degree', stages);
}

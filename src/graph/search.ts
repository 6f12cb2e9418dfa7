/** Distances from a source: in edges, and in weights. */
import { call, type DenseArray, type SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import { where } from '../api/elementwise.js';
import { matmul } from '../api/products.js';
import { entriesIn } from '../arrays/convert.js';
import { CSR } from '../arrays/format.js';
import type { Dense, Sparse } from '../arrays/array.js';
import { deviceOf } from '../arrays/input.js';
import { ArgumentError } from '../core/errors.js';
import { pushFrontier, UNREACHED } from '../kernels/graph/frontier.js';
import { positionsOf, selectNonzero } from '../kernels/primitives/select.js';
import { workingType } from '../linalg/operator.js';
import type { Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { fetchFrom } from '../runtime/perform.js';
import {
  checkGraph,
  checkRealWeights,
  checkSources,
  edgesOf,
  type GraphOptions,
  numberIn,
  pacerFor,
  type Sources,
} from './adjacency.js';

/** A frontier of over one vertex in so many is pulled, by a masked product. So no search has more such rounds than this. */
const PULL_ABOVE_ONE_IN = 32;
/** Levels pushed between two chances to cancel. */
const PUSHES_AT_ONCE = 256;

interface Front {
  readonly level: number;
  readonly size: number;
}

/** Advances from the vertices that are `marked`, for as long as the frontier stays small. */
function* pushWhileSmall(job: Job, graph: Sparse, levels: Dense, marked: Dense, level: number): Steps<Front> {
  const { csr } = yield* entriesIn(job, graph, CSR);
  const lists = [job.alloc('i32', csr.rows), job.alloc('i32', csr.rows)];
  let frontier = positionsOf(job, yield* selectNonzero(job, marked.data.value));
  for (let round = 0; round < PUSHES_AT_ONCE && frontier.length > 0; round++) {
    const next = lists[round % 2];
    frontier = next.first(yield* pushFrontier(job, csr, frontier, ++level, levels.data.value as Indices, next));
    if (frontier.length * PULL_ABOVE_ONE_IN > csr.rows) break;
  }
  return { level, size: frontier.length };
}

/**
 * The fewest edges from `source`, or from the nearest of several, to each vertex: i32, with −1 where there is no way.
 * Small frontiers push along their edges and large ones are pulled (Beamer et al., 2012), so the work is linear.
 */
export async function bfs(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  const count = checkGraph('bfs', A);
  const sources = checkSources('bfs', source, count);
  const pause = pacerFor('bfs', options);
  const device = deviceOf('bfs', { device: A.device });
  using edges = edgesOf(A);
  using levels = dense.full([count], UNREACHED, { dtype: 'i32', device }).put(sources, 0);

  for (let front: Front = { level: 0, size: sources.length }; front.size > 0;) {
    await pause();
    const { level, size } = front;
    using frontier = levels.eq(level);
    if (size * PULL_ABOVE_ONE_IN <= count) {
      const [graph, target, marked] = call(
        'bfs',
        (open) => [open.sparse(edges), open.dense(levels), open.dense(frontier)] as const,
      );
      front = await fetchFrom('bfs', device, (job) => pushWhileSmall(job, graph, target, marked, level));
      continue;
    }
    const found = device.scope(() => {
      const reached = matmul(edges.T, frontier, { semiring: 'or-and', mask: levels.eq(UNREACHED) });
      where(reached, level + 1, levels, { out: levels });
      return reached.countNonzero();
    });
    front = { level: level + 1, size: await numberIn(found) };
  }
  return levels.to(device);
}

/**
 * The least total weight from `source`, or from the nearest of several, to each vertex, with Infinity where there is no
 * way. It is Bellman–Ford as min-plus products, so weights may be negative; a cycle that sums below 0 is an error.
 */
export async function shortestPaths(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  const operation = 'shortestPaths';
  const count = checkGraph(operation, A);
  checkRealWeights(operation, A);
  const sources = checkSources(operation, source, count);
  const pause = pacerFor(operation, options);
  const device = deviceOf(operation, { device: A.device });
  const dtype = workingType(device, [A.dtype]);
  using incoming = device.scope(() => A.T.astype(dtype));
  if ((await numberIn(device.scope(() => incoming.gt(-Infinity).not().countNonzero()))) > 0) {
    throw new ArgumentError(`${operation}: a weight is NaN or −Infinity.`);
  }
  using distances = dense.full([count], Infinity, { dtype, device }).put(sources, 0);

  // A shortest path has fewer edges than there are vertices, so a later round gains only by going round a cycle.
  for (let round = 1; ; round++) {
    await pause();
    using shortened = device.scope(() => {
      const offered = matmul(incoming, distances, { semiring: 'min-plus' });
      const isShorter = offered.lt(distances);
      distances.minimum(offered, { out: distances });
      return isShorter;
    });
    if ((await numberIn(shortened.countNonzero())) === 0) return distances.to(device);
    if (round < count) continue;
    const vertex = await numberIn(shortened.argmax());
    throw new ArgumentError(
      `${operation}: there is a negative cycle on the way to vertex ${vertex}, so no path to it is shortest.`,
    );
  }
}

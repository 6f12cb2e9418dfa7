import type { DenseArray, SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import { matmul } from '../api/products.js';
import { deviceOf } from '../arrays/input.js';
import { ArgumentError } from '../core/errors.js';
import { dijkstra, VISITS_A_LAUNCH } from '../kernels/graph/dijkstra.js';
import { relaxation, UNREACHED } from '../kernels/graph/frontier.js';
import { findNegativeCycle } from '../kernels/graph/negative-cycle.js';
import type { Real } from '../kernels/krylov/monitor.js';
import { bufferOf, buffersOf } from '../linalg/iterative/workspace.js';
import { workingType } from '../linalg/operator.js';
import type { Pause } from '../linalg/pacer.js';
import type { Indices } from '../runtime/buffer.js';
import {
  checkGraph,
  checkRealWeights,
  checkSources,
  type GraphOptions,
  numberIn,
  pacerFor,
  type Sources,
  withRows,
} from './adjacency.js';
import { type Push, Wave } from './wave.js';

const OPERATION = 'shortestPaths';

/** Rounds that are pulled whatever their size. A graph with hubs is done within them, and a hub is slow to push from. */
const FIRST_PULLS = 32;

/** The elements that Dijkstra's algorithm touches for each vertex and edge. */
const TOUCHES = 8;

interface Search {
  readonly graph: SparseArray;
  readonly sources: readonly number[];
  /** 0 at the sources, and Infinity elsewhere. It is updated in place. */
  readonly distances: DenseArray;
  readonly pause: Pause;
}

async function byDijkstra({ graph, sources, distances, pause }: Search): Promise<void> {
  const { dtype, device, shape } = distances;
  using keys = dense.zeros(shape, { dtype, device });
  using heap = dense.zeros(shape, { dtype: 'i32', device });
  using places = dense.zeros(shape, { dtype: 'i32', device });
  using size = dense.from([sources.length], { dtype: 'i32', device });
  heap.put([...sources.keys()], sources);
  for (let waiting = sources.length; waiting > 0;) {
    await pause();
    waiting = await withRows(OPERATION, graph, (job, { rows, nnz, ptr, idx, values: weights }) => {
      const args = { ptr, idx, weights, ...buffersOf({ distances, heap, keys, places, size }) };
      job.run(dijkstra(dtype as Real), 1, args, TOUCHES * Math.min(rows + nnz, VISITS_A_LAUNCH));
      return job.readInt(args.size as Indices, 0);
    });
  }
}

function negativeCycle(vertex: number): ArgumentError {
  return new ArgumentError(
    `${OPERATION}: there is a negative cycle on the way to vertex ${vertex}, so no path to it is shortest.`,
  );
}

async function byBellmanFord({ graph, sources, distances, pause }: Search, hasNegative: boolean): Promise<void> {
  const { dtype, device, shape } = distances;
  using incoming = graph.T;
  using wave = new Wave(OPERATION, graph, distances.eq(0), sources.length);
  const pull = (): DenseArray => {
    const offered = matmul(incoming, distances, { semiring: 'min-plus' });
    const isShorter = offered.lt(distances);
    distances.minimum(offered, { out: distances });
    return isShorter;
  };
  while (wave.size > 0 && wave.rounds < FIRST_PULLS) {
    await pause();
    await wave.pulled(device.scope(pull));
  }
  if (wave.size === 0) return;

  using firstOffer = dense.full(shape, UNREACHED, { dtype: 'i32', device });
  using nextOffer = dense.zeros([graph.nnz], { dtype: 'i32', device });
  using offers = dense.zeros([graph.nnz], { dtype, device });
  const push: Push = (job, edges, frontier, { work }) => {
    const args = { frontier, edges, weights: edges.values, ...buffersOf({ distances, firstOffer, nextOffer, offers }) };
    for (const step of Object.values(relaxation(dtype as Real))) job.run(step, frontier.items, args, work);
  };
  for (let nextLook = hasNegative ? wave.rounds : Infinity; wave.size > 0;) {
    await pause();
    if (wave.rounds >= nextLook) {
      nextLook *= 2;
      const vertex = await withRows(OPERATION, incoming, (job, csr) =>
        findNegativeCycle(job, csr, bufferOf(distances)),
      );
      if (vertex !== undefined) throw negativeCycle(vertex);
    }
    // A shortest path has fewer edges than there are vertices, so a later round gains only by going round a cycle.
    if (wave.rounds >= shape[0]) {
      using shortened = device.scope(pull);
      if ((await numberIn(shortened.countNonzero())) === 0) return;
      throw negativeCycle(await numberIn(shortened.argmax()));
    }
    await (wave.isSmall ? wave.push(push) : wave.pulled(device.scope(pull)));
  }
}

/**
 * The least total weight from `source`, or from the nearest of several, to each vertex, with Infinity where there is no
 * way. Weights may be negative; a cycle that sums below 0 is an error.
 */
export async function shortestPaths(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  const count = checkGraph(OPERATION, A);
  checkRealWeights(OPERATION, A);
  const sources = checkSources(OPERATION, source, count);
  const pause = pacerFor(OPERATION, options);
  const device = deviceOf(OPERATION, { device: A.device });
  const dtype = workingType(device, [A.dtype]);
  using graph = A.dtype === dtype ? A.to(device) : A.astype(dtype);
  const lightest = count === 0 ? 0 : await numberIn(graph.min());
  if (!(lightest > -Infinity)) throw new ArgumentError(`${OPERATION}: a weight is NaN or −Infinity.`);

  // Rounded addition is monotonic, so both methods find the same least sums, to the bit.
  using distances = dense.full([count], Infinity, { dtype, device });
  const search = { graph, sources, distances: distances.put(sources, 0), pause };
  const isSequential = device.capabilities.schedule === 'cpu' && lightest >= 0;
  await (isSequential ? byDijkstra(search) : byBellmanFord(search, lightest < 0));
  return distances.to(device);
}

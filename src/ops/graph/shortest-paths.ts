/** Shortest paths: Dijkstra's algorithm where it applies, and otherwise Bellman–Ford. */
import { type Dense, type Sparse, transposed } from '../../arrays/array.js';
import { ArgumentError, DTypeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { filled } from '../../kernels/dense/fill.js';
import { dijkstra, VISITS_A_LAUNCH } from '../../kernels/graph/dijkstra.js';
import { fixedPointFor, fromFixedPoint, toFixedPoint } from '../../kernels/graph/exact-lengths.js';
import { UNREACHED } from '../../kernels/graph/frontier.js';
import { findNegativeCycle, type LengthType, parentsBy, relaxation } from '../../kernels/graph/relaxation.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Task } from '../../runtime/task.js';
import { denseFull } from '../create-dense.js';
import { fuse, windowOf } from '../elementwise/dense.js';
import { applyNamed, astype, mapStored } from '../elementwise/map.js';
import { workingType } from '../krylov/operator.js';
import { matmul } from '../products/matmul.js';
import { reduce } from '../reduce/reduce.js';
import { countNonzero, extreme } from '../reduce/statistics.js';
import {
  checkGraph,
  checkRealWeights,
  checkSources,
  checkVertex,
  edgesOf,
  numberIn,
  withRows,
  zeroAt,
} from './adjacency.js';
import { type Pull, type Push, Wave } from './wave.js';

export interface PathOptions {
  /** The greatest distance that is wanted. The search stops there, and a vertex beyond it counts as having no way. */
  readonly limit?: number;
  /** The vertex that is wanted. Its distance is then a `limit`, unless some weight is negative. */
  readonly target?: number;
  /** Counts every edge as 1. */
  readonly unweighted?: boolean;
}

/** Rounds that are pulled whatever their size. A graph with hubs is done within them, and a hub is slow to push from. */
const FIRST_PULLS = 32;

/** After those, the share of the vertices above which a frontier is pulled. A pull reads every edge, and waits for the host. */
const PULL_ABOVE = 1 / 3;

/** Rounds before the first look for a negative cycle. The looks then come ever more rarely. */
const FIRST_LOOK = 32;

/** The elements that Dijkstra's algorithm touches for each vertex and edge. */
const TOUCHES = 8;

interface Search {
  readonly task: Task;
  readonly graph: Sparse;
  readonly sources: Int32Array;
  readonly bounds: { readonly limit: number; readonly target: number };
  /** 0 at the sources, and Infinity elsewhere. It is updated in place. */
  readonly distances: Dense;
  /** All `UNREACHED` at first, if they are wanted. */
  readonly parents: Dense | undefined;
}

async function byDijkstra({ task, graph, sources, bounds, distances, parents }: Search): Promise<void> {
  const method = dijkstra(distances.dtype as 'f32' | 'f64', parents !== undefined);
  const state = await withRows(task, graph, (job, { rows }) => {
    const [heap, places] = [job.alloc('i32', rows), job.alloc('i32', rows)];
    const keys = job.alloc(distances.dtype, rows);
    job.write(heap, sources);
    job.clear(keys.first(sources.length));
    return task.hold({ heap, places, keys, size: job.upload('i32', Int32Array.of(sources.length)) });
  });
  for (let waiting = sources.length; waiting > 0;) {
    await task.pause();
    waiting = await withRows(task, graph, (job, { rows, nnz, ptr, idx, values: weights }) => {
      const results = { distances: distances.data.value, parents: parents?.data.value as Indices };
      job.run(
        method,
        1,
        { ptr, idx, weights, ...state, ...results, ...bounds },
        TOUCHES * Math.min(rows + nnz, VISITS_A_LAUNCH),
      );
      return job.readInt(state.size, 0);
    });
  }
}

/** What the rounds of Bellman–Ford work on, for lengths of so many `words`. */
type Chains = Record<'weights' | 'distances' | 'offers', DeviceBuffer> &
  Record<'firstOffer' | 'nextOffer' | 'arrivals', Indices> & { readonly words: number };

function chainsFor(job: Job, weights: DeviceBuffer, distances: DeviceBuffer, words: number): Chains {
  const [firstOffer, arrivals] = [0, 1].map(() => filled(job, 'i32', distances.length / words, UNREACHED));
  const [nextOffer, offers] = [job.alloc('i32', weights.length / words), job.alloc(weights.type, weights.length)];
  return { weights, distances, firstOffer, arrivals, nextOffer, offers, words };
}

function pushing(chains: Chains, bounds: Search['bounds']): Push {
  return (job, edges, frontier, { work }) => {
    for (const step of relaxation(chains.weights.type as LengthType)) {
      job.run(step, frontier.items, { frontier, edges, ...chains, ...bounds }, work * chains.words);
    }
  };
}

async function storeParents({ task, graph, parents }: Search, arrivals: Indices): Promise<void> {
  if (parents) await withRows(task, graph, (job, rows) => job.copy(parentsBy(job, rows, arrivals), parents.data.value));
}

/** Rounded addition is monotonic, so this finds the sums that Dijkstra's algorithm does, to the bit. */
async function byRoundedSums(search: Search): Promise<void> {
  const { task, graph, sources, bounds, distances, parents } = search;
  const pull: Pull['round'] = () => {
    const offered = matmul(transposed(graph), distances, { semiring: 'min-plus' }, task.operation);
    const isShorter = applyNamed('lt', [offered, distances]) as Dense;
    applyNamed('minimum', [offered, distances], { out: distances });
    return isShorter;
  };
  // A product does not say which edge gave its least sum.
  const wave = new Wave(task, graph, sources, parents ? undefined : { round: pull, above: PULL_ABOVE });
  while (!parents && wave.size > 0 && wave.rounds < FIRST_PULLS) await wave.pull();
  if (wave.size === 0) return;
  const chains = await withRows(task, graph, (job, { values }) =>
    task.hold(chainsFor(job, values, distances.data.value, 1)),
  );
  while (wave.size > 0) await wave.advance(pushing(chains, bounds));
  await storeParents(search, chains.arrivals);
}

/** Finds the distances, or else a vertex on a negative cycle. */
async function byExactSums(search: Search, roundsUp: boolean): Promise<number | undefined> {
  const { task, graph, sources, distances } = search;
  // A cycle is seen by the first look after round n, which comes before round 2·n, or a batch of rounds later.
  const format = await withRows(task, graph, (job, { values, rows }) => fixedPointFor(job, values, 2 * rows + 1024));
  const chains = await withRows(task, graph, (job, { values }) => {
    const [weights, start] = [
      toFixedPoint(job, values, format, roundsUp),
      toFixedPoint(job, distances.data.value, format),
    ];
    return task.hold(chainsFor(job, weights, start, format.words));
  });
  const wave = new Wave(task, graph, sources);
  for (let nextLook = FIRST_LOOK; wave.size > 0;) {
    await wave.advance(pushing(chains, { limit: 0, target: UNREACHED }));
    if (wave.rounds < nextLook) continue;
    nextLook = 2 * wave.rounds;
    const vertex = await withRows(task, graph, (job, rows) => findNegativeCycle(job, rows, chains.arrivals));
    if (vertex === undefined) continue;
    task.free(chains);
    return vertex;
  }
  await task.fetch(graph.device, (job) => fromFixedPoint(job, chains.distances, format, distances.data.value));
  await storeParents(search, chains.arrivals);
  return undefined;
}

/** Half the last place of an f16, as a share of it; and the greatest i32 up to which f32 holds them all. */
const HALF_ROUNDING = 2 ** -11;
const MOST_WHOLE_SINGLE = 2 ** 24;

/** `given` has the weights as they were before they became the search's floats. */
async function withNegativeWeights(search: Search, given: Sparse): Promise<void> {
  const { task, graph } = search;
  const { operation } = task;
  if (given.dtype === 'i32' && graph.dtype === 'f32') {
    const isRounded = (weight: Term): Term => weight.gt(MOST_WHOLE_SINGLE).or(weight.lt(-MOST_WHOLE_SINGLE));
    if ((await numberIn(task, () => reduce(operation, mapStored(operation, [given], isRounded), countNonzero))) > 0) {
      throw new DTypeError(
        `${operation}: ${graph.device.name} would round a weight past 2²⁴, which could hide a negative cycle. Convert with astype('f32') to allow that.`,
      );
    }
  }
  if (search.bounds.limit < Infinity) {
    throw new ArgumentError(
      `${operation}: a weight is negative, so a path may come back within any limit. Leave it out.`,
    );
  }
  if ((await byExactSums(search, false)) === undefined) return;
  // 0.3 − 0.1 − 0.2 is below 0 only because its terms were rounded when they were stored.
  const raised = (weight: Term): Term =>
    where(weight.eq(weight.trunc()), weight, weight.add(weight.abs().mul(HALF_ROUNDING)));
  const doubtful = given.dtype === 'f16' ? task.run(() => mapStored(operation, [graph], raised)) : graph;
  const vertex = await byExactSums({ ...search, graph: doubtful }, true);
  if (vertex === undefined) return;
  throw new ArgumentError(
    `${operation}: there is a negative cycle on the way to vertex ${vertex}, so no path to it is shortest.`,
  );
}

/** Forgets the ways that were found past the bounds, which may not be the shortest. */
function trim({ task, bounds: { limit, target }, distances }: Search, parents: Dense): void {
  const { operation } = task;
  const cutoff = denseFull(operation, [], limit, distances);
  if (target !== UNREACHED)
    fuse(operation, [cutoff, windowOf(distances, target)], (a: Term, b: Term) => [a.minimum(b)], { outs: [cutoff] });
  const within = (distance: Term, parent: Term, most: Term): Term[] => [
    where(distance.le(most), distance, Infinity),
    where(distance.le(most), parent, UNREACHED),
  ];
  fuse(operation, [distances, parents, cutoff], within, { outs: [distances, parents] });
}

/** With `tree`, the parents are found too. */
export async function shortestPaths(
  task: Task,
  A: Sparse,
  source: unknown,
  tree?: PathOptions,
): Promise<Pick<Search, 'distances' | 'parents'>> {
  const { operation } = task;
  const { device } = A;
  const count = checkGraph(operation, A);
  const { limit = Infinity, unweighted = false } = tree ?? {};
  if (!unweighted) checkRealWeights(operation, A);
  if (typeof limit !== 'number' || !(limit >= 0))
    throw new ArgumentError(`${operation}: limit must be a number, 0 or more, not ${show(limit)}.`);
  const target = tree?.target === undefined ? UNREACHED : checkVertex(operation, 'target', tree.target, count);
  const sources = checkSources(operation, source, count);
  const dtype = workingType(device, [unweighted ? 'i32' : A.dtype]);

  const arrays = task.run(() => ({
    graph: astype(operation, unweighted ? edgesOf(operation, A) : A, dtype),
    distances: zeroAt(operation, A, sources, dtype, Infinity),
    parents: tree && denseFull(operation, [count], UNREACHED, { dtype: 'i32', device }),
  }));
  const { graph, distances, parents } = arrays;
  const lightest = count === 0 ? 0 : await numberIn(task, () => reduce(operation, graph, extreme('min')));
  if (!(lightest > -Infinity)) throw new ArgumentError(`${operation}: a weight is NaN or −Infinity.`);

  const search = { task, sources, bounds: { limit, target }, ...arrays };
  if (lightest < 0) await withNegativeWeights(search, A);
  else {
    await (device.capabilities.schedule === 'cpu' ? byDijkstra(search) : byRoundedSums(search));
    if (parents && (limit < Infinity || target !== UNREACHED)) task.run(() => trim(search, parents));
  }
  return { distances, parents };
}

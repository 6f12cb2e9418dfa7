/** `lacuna/graph`. A graph is a square sparse matrix: a stored entry (i, j) is an edge from i to j, of that weight. */
import type { DenseArray, SparseArray } from '../api/arrays.js';
import { call, callAsync, takes } from '../api/call.js';
import { listed } from '../api/operands.js';
import type { Values } from '../arrays/input.js';
import { isOperator, type LinearOperator, operatorFrom } from '../linalg/open-operator.js';
import { checkGraph } from '../ops/graph/adjacency.js';
import { bfs as levelsFrom } from '../ops/graph/bfs.js';
import { connectedComponents as labelComponents } from '../ops/graph/components.js';
import { laplacian as laplacianOf } from '../ops/graph/laplacian.js';
import { pagerank as rank } from '../ops/graph/pagerank.js';
import { type PathOptions, shortestPaths as searchFrom } from '../ops/graph/shortest-paths.js';
import { countTriangles as trianglesOf } from '../ops/graph/triangles.js';

export interface GraphOptions {
  /** Cancels the work, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

export interface PageRankOptions extends GraphOptions {
  /** The chance of following an edge, from 0 up to but not including 1. By default 0.85. */
  readonly damping?: number;
  /** A weight for each vertex, in proportion to which the walk restarts, and leaves a vertex with no edges. By default even. */
  readonly personalization?: DenseArray | Values;
  /** A bound on the sum of the scores' errors. By default 1e-10, or 1e-5 in single precision. */
  readonly tolerance?: number;
}

export interface PathTreeOptions extends GraphOptions, PathOptions {}

export interface PathTree {
  /** Infinity where there is no way. */
  readonly distances: DenseArray;
  /** The vertex before each on its way: i32, and −1 at a source or where there is no way. */
  readonly parents: DenseArray;
}

export interface ComponentOptions extends GraphOptions {
  /** Joins two vertices only if each can be reached from the other, along the edges' directions. */
  readonly strong?: boolean;
}

/** A vertex, or a list of them. */
type Sources = number | ArrayLike<number> | BigInt64Array | BigUint64Array;

const GRAPH = 'the graph';

/**
 * The share of its time that a random walk spends at each vertex: scores that sum to 1. It follows an edge in
 * proportion to its weight. `A` may also be an operator with `applyAdjoint`.
 */
export function pagerank(A: SparseArray | LinearOperator, options: PageRankOptions = {}): Promise<DenseArray> {
  return callAsync(
    'pagerank',
    arguments,
    takes(1, ['damping', 'personalization', 'tolerance', 'signal']),
    (open, task) => {
      if (!isOperator(A)) checkGraph('pagerank', open.sparse(A, GRAPH));
      const { damping, tolerance, personalization: given } = options;
      const personalization = given === undefined ? given : listed(open, given, 'personalization');
      return rank(task, operatorFrom(open, A, GRAPH), { damping, tolerance, personalization });
    },
  );
}

/** The fewest edges from `source`, or from the nearest of several, to each vertex: i32, with −1 where there is no way. */
export function bfs(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  return callAsync('bfs', arguments, takes(2, ['signal']), (open, task) =>
    levelsFrom(task, open.sparse(A, GRAPH), source),
  );
}

/**
 * The least total weight from `source`, or from the nearest of several, to each vertex, with Infinity where there is no
 * way. Weights may be negative; a cycle that sums below 0 is an error.
 */
export function shortestPaths(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  return callAsync('shortestPaths', arguments, takes(2, ['signal']), async (open, task) => {
    const { distances } = await searchFrom(task, open.sparse(A, GRAPH), source);
    return distances;
  });
}

/** As `shortestPaths`, with the ways themselves: follow `parents` from any vertex back to its source. */
export function shortestPathTree(A: SparseArray, source: Sources, options: PathTreeOptions = {}): Promise<PathTree> {
  return callAsync('shortestPathTree', arguments, takes(2, ['limit', 'target', 'unweighted', 'signal']), (open, task) =>
    searchFrom(task, open.sparse(A, GRAPH), source, options),
  ) as Promise<PathTree>;
}

/** Each vertex's component, by default ignoring directions: i32 labels from 0, in order of each component's first vertex. */
export function connectedComponents(A: SparseArray, options: ComponentOptions = {}): Promise<DenseArray> {
  return callAsync('connectedComponents', arguments, takes(1, ['strong', 'signal']), (open, task) => {
    const graph = open.sparse(A, GRAPH);
    return task.finish(graph.device, () => labelComponents(task.operation, graph, options.strong ?? false));
  });
}

/** The number of triangles, ignoring weights, directions and loops. */
export function countTriangles(A: SparseArray, options?: GraphOptions): Promise<number> {
  return callAsync('countTriangles', arguments, takes(1, ['signal']), (open, task) =>
    trianglesOf(task, open.sparse(A, GRAPH)),
  );
}

/**
 * D − A, where D holds each row's sum and loops are ignored. With `normalized`, D^(−1/2)·(D − A)·D^(−1/2), where a vertex
 * with no edges out has 0 on the diagonal.
 */
export function laplacian(A: SparseArray, options?: { readonly normalized?: boolean }): SparseArray {
  return call('laplacian', arguments, takes(1, ['normalized']), (open) =>
    laplacianOf('laplacian', open.sparse(A, GRAPH), options?.normalized ?? false),
  );
}

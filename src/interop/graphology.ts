import type { SparseArray } from '../api/arrays.js';
import * as sparse from '../api/sparse.js';
import type { CreateOptions } from '../arrays/input.js';
import { ArgumentError, DTypeError, ShapeError } from '../core/errors.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { sequence } from '../core/shape.js';
import { show } from '../core/show.js';
import { checkExportable, checkName } from './operand.js';

type Attributes = Record<string, unknown>;

/** What is used of a graphology `Graph`. */
export interface GraphologyGraph {
  readonly type: string;
  readonly size: number;
  readonly allowSelfLoops: boolean;
  nodes(): string[];
  forEachEdge(
    visit: (
      edge: string,
      attributes: Attributes,
      source: string,
      target: string,
      sourceAttributes: Attributes,
      targetAttributes: Attributes,
      undirected: boolean,
    ) => void,
  ): void;
  mergeNode(node: string): unknown;
  addEdge(source: string, target: string, attributes?: Attributes): unknown;
}

function checkGraph(operation: string, graph: GraphologyGraph): void {
  if (typeof graph?.forEachEdge === 'function') return;
  throw new ArgumentError(`${operation}: expected a graphology graph, such as new Graph(), not ${show(graph)}.`);
}

/**
 * The adjacency matrix, and the node of each row. Entry (i, j) is the `weight` attribute of the edge from i to j, or 1
 * if it has none. An undirected edge goes both ways, and parallel edges add up.
 */
export function fromGraphology(
  graph: GraphologyGraph,
  options: Omit<CreateOptions, 'stream'> & { readonly weight?: string } = {},
): { array: SparseArray; labels: string[] } {
  checkArgumentCount('fromGraphology', arguments, 2);
  checkOptions('fromGraphology', options, ['weight', 'dtype', 'device']);
  checkGraph('fromGraphology', graph);
  const { weight = 'weight', ...creation } = options;
  checkName('fromGraphology', 'weight', weight);
  const labels = graph.nodes();
  const indexOf = new Map(labels.map((label, index) => [label, index]));
  const [rows, cols, values]: number[][] = [[], [], []];
  const add = (source: string, target: string, value: number): void => {
    rows.push(indexOf.get(source) as number);
    cols.push(indexOf.get(target) as number);
    values.push(value);
  };
  graph.forEachEdge((...[, attributes, source, target, , , undirected]) => {
    const value = attributes[weight] ?? 1;
    if (typeof value !== 'number') {
      throw new DTypeError(
        `fromGraphology: the ${weight} from ${show(source)} to ${show(target)} is ${show(value)}, not a number.`,
      );
    }
    add(source, target, value);
    if (undirected && source !== target) add(target, source, value);
  });
  return {
    array: sparse.fromTriplets({ rows, cols, values, shape: [labels.length, labels.length] }, creation),
    labels,
  };
}

/**
 * Adds a node for each row and an edge for each stored entry to a graph that has no edges, and returns the graph.
 * An undirected graph needs a symmetric matrix. Nodes are named by `labels`, or else by their index.
 */
export function toGraphology<Graph extends GraphologyGraph>(
  array: SparseArray,
  graph: Graph,
  options: { readonly labels?: readonly string[]; readonly weight?: string } = {},
): Graph {
  checkArgumentCount('toGraphology', arguments, 3);
  checkOptions('toGraphology', options, ['labels', 'weight']);
  checkExportable('toGraphology', array, { complex: false });
  checkGraph('toGraphology', graph);
  const { labels, weight = 'weight' } = options;
  checkName('toGraphology', 'weight', weight);
  const { shape } = array;
  if (shape.length !== 2 || shape[0] !== shape[1])
    throw new ShapeError(`toGraphology: the matrix must be square, not ${show(shape)}.`);
  if (graph.size > 0) throw new ArgumentError('toGraphology: the graph has edges already. Pass a new one.');
  const nodes = Array.from(labels ?? sequence(shape[0]), String);
  if (nodes.length !== shape[0] || new Set(nodes).size !== shape[0]) {
    throw new ShapeError(`toGraphology: labels must be ${shape[0]} different names, not ${show(labels)}.`);
  }
  const {
    coords: [rows, cols],
    values,
  } = array.toCoords();
  const undirected = graph.type === 'undirected';
  if (undirected) checkSymmetric(array);
  if (!graph.allowSelfLoops && rows.some((row, k) => row === cols[k])) {
    throw new ArgumentError(
      'toGraphology: the matrix has entries on its diagonal, and the graph allows no self loops.',
    );
  }
  for (const node of nodes) graph.mergeNode(node);
  rows.forEach((row, k) => {
    if (!undirected || row <= cols[k]) graph.addEdge(nodes[row], nodes[cols[k]], { [weight]: values[k] });
  });
  return graph;
}

function checkSymmetric(array: SparseArray): void {
  using transposed = array.T;
  const [ours, theirs] = [array.toCsr(), transposed.toCsr()];
  const same = (key: 'indptr' | 'indices' | 'values'): boolean =>
    ours[key].every((value, k) => value === theirs[key][k] || Object.is(value, theirs[key][k]));
  if (same('indptr') && same('indices') && same('values')) return;
  throw new ArgumentError('toGraphology: an undirected graph needs a symmetric matrix. Use a directed graph.');
}

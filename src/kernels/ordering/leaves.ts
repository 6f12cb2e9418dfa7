/**
 * Orders the parts that nested dissection leaves uncut, each by minimum fill and all at once. A leaf's graph includes
 * the separator vertices that border it, since they count in its degrees (Pellegrini, Roman and Amestoy, 2000).
 */
import {
  type BoundOf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  struct,
  variable,
  when,
  workerIndex,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { denseLength, workOf } from './graph.js';
import { orderSubgraphs } from './minimum-degree.js';
import type { Dissection } from './parts.js';
import {
  advance,
  field,
  forList,
  ifGiven,
  lists,
  optional,
  prefetchList,
  recordAt,
  records,
  storeRecord,
} from './records.js';

export interface Leaf {
  /** Its run of the order. */
  readonly place: number;
  readonly count: number;
  /** The length of its vertices' lists in the whole graph. */
  readonly edges: number;
}

/**
 * Lists each leaf's vertices as the matrix numbers them, and makes each one's `home` its own place. Minimum fill breaks
 * ties by that order, and on a regular mesh leaves a tenth less fill if it is the mesh's own.
 */
const listKernel = kernel(
  'listLeaves',
  { n: int, home: field, listed: field, order: field },
  ({ n, home, listed, order }) =>
    forRange(0, n, (vertex) => {
      const start = home.at(vertex);
      when(start.ge(0), () => {
        const place = start.add(listed.advance(start));
        order.store(place, vertex);
        home.store(vertex, place);
      });
    }),
);

const LEAVES = records('place', 'count', 'listsAt', 'firstEdge');
const SIZES = records('variables', 'edges', 'weight');
const BORDER = records('metBy', 'node');

const PARAMS = {
  graph: lists,
  weights: optional,
  n: int,
  order: input('i32'),
  home: input('i32'),
  leaves: LEAVES,
  /** How many vertices are in separators. The first `dense` of them border nothing. */
  separated: int,
  dense: int,
  /** Each thread's record of each of them: one more than the last leaf that met it, and its node there. */
  border: BORDER,
  to: struct({ ptr: field, idx: field, weights: field, labels: field }),
  sizes: SIZES,
};

type Bound = BoundOf<typeof PARAMS>;

export const leafKernel = kernel('leafGraphs', PARAMS, (args: Bound, item) => {
  const { graph, order, border, to } = args;
  const { place, count, listsAt, firstEdge } = recordAt(args.leaves, item);
  const [nodes, end, weight] = [variable(count), variable(firstEdge), variable(0)];
  const weigh = (node: Expr, vertex: Expr): void => {
    to.weights.store(listsAt.add(node), args.weights(vertex, 1));
    advance(weight, to.weights.at(listsAt.add(node)));
  };
  // A border node's list is counted in the pointer after its own, which then serves as the cursor that fills it.
  const cursorOf = (node: Expr): Expr => listsAt.add(node).add(1);
  to.ptr.store(listsAt, end);
  forRange(0, count, (node) => {
    const vertex = order.at(place.add(node));
    prefetchList(graph, order, place.add(node), place.add(count));
    to.labels.store(listsAt.add(node), vertex);
    weigh(node, vertex);
    forList(graph, vertex, (other) => {
      const home = args.home.at(other);
      const number = home.add(args.n);
      const meetBorder = (): void => {
        const record = workerIndex().mul(args.separated).add(number);
        when(border.metBy.at(record).ne(item.add(1)), () => {
          border.metBy.store(record, item.add(1));
          border.node.store(record, nodes);
          to.ptr.store(cursorOf(nodes), 0);
          weigh(advance(nodes), other);
        });
        to.idx.store(advance(end), border.node.at(record));
        to.ptr.advance(cursorOf(border.node.at(record)));
      };
      when(
        home.ge(0),
        () => to.idx.store(advance(end), home.sub(place)),
        () => when(number.ge(args.dense), meetBorder),
      );
    });
    to.ptr.store(cursorOf(node), end);
  });
  forRange(count, nodes, (node) => to.ptr.store(cursorOf(node), advance(end, to.ptr.at(cursorOf(node)))));
  forRange(0, count, (node) =>
    forList({ ptr: to.ptr.table, idx: to.idx.table }, listsAt.add(node), (other) =>
      when(other.ge(count), () => to.idx.store(to.ptr.advance(cursorOf(other)), node)),
    ),
  );
  storeRecord(args.sizes, item, { variables: nodes, edges: end.sub(firstEdge), weight });
});

/** Reorders each leaf's run. `separated` vertices are in no leaf, and the first `dense` of those are ignored. */
export function* orderLeaves(
  job: Job,
  { graph, order, home }: Dissection,
  leaves: readonly Leaf[],
  { separated, dense }: Readonly<Record<'separated' | 'dense', number>>,
): Steps<void> {
  let [nodes, edges] = [0, 0];
  const shares = leaves.map((leaf) => {
    const share = { ...leaf, listsAt: nodes, firstEdge: edges };
    nodes += leaf.count + Math.min(leaf.edges, separated) + 1;
    edges += 2 * leaf.edges;
    return share;
  });
  const list = (length: number): Indices => job.alloc('i32', length);
  const to = { ptr: list(nodes), idx: list(edges), weights: list(nodes), labels: list(nodes) };
  const scratch = {
    leaves: LEAVES.upload(job, shares),
    border: job.zeros('i32', BORDER.size * separated * job.capabilities.workers),
    listed: job.zeros('i32', graph.rows),
    sizes: SIZES.alloc(job, leaves.length),
  };
  const [n, weights] = [graph.rows, ifGiven(job, graph.weights?.each)];
  job.run(listKernel, 1, { n, home, order, listed: scratch.listed }, n);
  job.run(
    leafKernel,
    leaves.length,
    { ...scratch, graph, weights, n, order, home, separated, dense, to },
    workOf(graph),
  );
  const subgraphs = (yield* SIZES.read(job, scratch.sizes)).map((sizes, k) => ({
    ...shares[k],
    ...sizes,
    inner: leaves[k].count,
    nodes: sizes.variables,
  }));
  yield* orderSubgraphs(job, { ...to, subgraphs, longest: denseLength(n) }, 'fill', order);
  job.free(...Object.values(to), ...Object.values(scratch));
}

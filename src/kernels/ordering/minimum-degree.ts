/** Orders graphs by eliminating a variable of least score at each step: an item a graph, in launches of bounded work. */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  int,
  kernel,
  loop,
  output,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { denseLength, type Graph, unknownsOf } from './graph.js';
import { COUNTERS, FILL_RESOLUTION, GRAPH_PARAMS, NODES, QuotientGraph, SHARE } from './quotient-graph.js';
import { advance, forList, ifGiven, lists, NONE, optional, recordAt, records } from './records.js';

/**
 * What the next pivot has least of: its degree, or the fill that it would cause for each variable that it stands for
 * (Rothberg and Eisenstat, 1998), which leaves far less fill on meshes.
 */
export type PivotScore = 'degree' | 'fill';

/** Room for new elements, as a multiple of the first lists' size. More room means fewer compactions. */
const POOL_GROWTH = 1.5;

/** Bits of the hash table's size. A larger table has shorter chains, and falls out of the cache. */
const MOST_HASH_BITS = 15;

/** Entries of lists that an item visits in one launch: a few hundredths of a second. */
const VISITS_A_LAUNCH = 2 ** 20;

/** Meshes take fewer visits than this for each entry and node. Graphs that fill in take ever more as they grow. */
const USUAL_VISITS = 8;

/** Past this many, a graph is taken as dense once its best pivot is joined to this share of what is left. */
const MANY_VISITS = 32;
const FULL_SHARE = 1 / 16;

/** The elements that a visit touches. */
const TOUCHES = 5;

/** A dense factor of more variables than this has more entries than an array can hold. */
const MOST_DENSE = 2 ** 16;

/**
 * A graph to order, as a run of `nodes` lists from `listsAt` on, which number them from 0. The `inner` variables come first, and are ordered; then
 * the rest of the `variables`, which only border them; and then any elements. A variable lists only variables if there
 * are no elements, and only elements if there are.
 */
export interface Subgraph {
  readonly listsAt: number;
  readonly inner: number;
  readonly variables: number;
  readonly nodes: number;
  /** The length of all its lists, and the weight of all its variables. */
  readonly edges: number;
  readonly weight: number;
  /** Where its order starts. */
  readonly place: number;
}

const SUBGRAPHS = records(...SHARE, 'listsAt', 'inner', 'variables', 'edges', 'weight', 'place');

const WHOLE = [...COUNTERS, 'placed', 'isDense'] as const;
const STATE = [...WHOLE, 'visits', 'entries'] as const;

const PARAMS = {
  ...GRAPH_PARAMS,
  graph: lists,
  weights: optional,
  /** What the order calls each variable. */
  labels: optional,
  subgraphs: SUBGRAPHS,
  /** A variable with a longer list is left out, and comes last. */
  longest: int,
  /** Each subgraph's `STATE`, kept between launches. */
  saved: output('f64'),
  isFirst: int,
  order: output('i32'),
};

type Bound = BoundOf<typeof PARAMS> & { readonly subgraph: Record<keyof Subgraph | (typeof SHARE)[number], Expr> };
type State = Readonly<Record<(typeof STATE)[number], Variable>>;

function load({ graph, weights, subgraph, longest, node, pool, firstOfHash }: Bound, state: State): void {
  const { poolEnd, remaining } = state;
  const { first, listsAt } = subgraph;
  const [variablesEnd, end] = [first.add(subgraph.variables), first.add(subgraph.nodes)];
  const lengthOf = (list: Expr): Expr => graph.ptr.at(list.add(1)).sub(graph.ptr.at(list));
  const isKept = (k: Expr): Expr => k.ge(subgraph.variables).or(lengthOf(listsAt.add(k)).le(longest));
  forRange(0, subgraph.buckets, (bucket) => firstOfHash.store(subgraph.firstBucket.add(bucket), NONE));
  poolEnd.set(subgraph.poolStart);
  forRange(0, subgraph.nodes, (k) => {
    const [i, start, degree] = [first.add(k), poolEnd.get(), variable(0)];
    when(isKept(k), () =>
      forList(graph, listsAt.add(k), (other) => {
        const counts = other.ne(k).and(isKept(other)).to('i32');
        pool.store(advance(poolEnd, counts), first.add(other));
        advance(degree, counts.mul(weights(listsAt.add(other), 1)));
      }),
    );
    const weight = i
      .lt(variablesEnd)
      .and(isKept(k))
      .select(weights(listsAt.add(k), 1), 0);
    node.start.store(i, start);
    node.length.store(i, poolEnd.sub(start));
    node.degree.store(i, degree);
    node.isInner.store(i, k.lt(subgraph.inner).to('i32'));
    node.weight.store(i, weight);
    node.members.store(i, 1);
    node.elementCount.store(i, 0);
    for (const field of [node.metBy, node.mergedInto, node.seenIn, node.place]) field.store(i, NONE);
    advance(remaining, weight);
  });
  forRange(first, end.gt(variablesEnd).select(variablesEnd, first), (i) => {
    const [start, length, bound] = [node.start.at(i), node.length.at(i), variable(0)];
    forRange(start, start.add(length), (p) =>
      bound.set(bound.add(node.degree.at(pool.at(p)).sub(1)).min(subgraph.variables.sub(1))),
    );
    node.elementCount.store(i, length);
    node.degree.store(i, bound);
  });
  state.placed.set(subgraph.place);
}

/**
 * Takes one pivot. A graph that has taken longer than a mesh, and whose best pivots are by now joined to much of the
 * rest, or to √n of very many, is filling in whatever the order. What is left of it goes by its present scores, which
 * keeps the time linear.
 */
function step({ node, subgraph }: Bound, state: State, graph: QuotientGraph): void {
  const { remaining, isDense } = state;
  const [pivot, before] = [graph.queue.take(), remaining.get()];
  advance(remaining, node.weight.at(pivot).neg());
  node.weight.store(pivot, 0);
  when(
    isDense.eq(0),
    () => advance(state.visits, graph.eliminate(pivot).to('f64')),
    () => node.degree.store(pivot, remaining),
  );
  node.place.store(pivot, advance(state.placed, node.members.at(pivot)));
  const [width, height] = [before.sub(remaining).to('f64'), node.degree.at(pivot).to('f64')];
  advance(state.entries, width.mul(width.add(1).mul(0.5).add(height)));
  const isLarge = height.mul(height).gt(subgraph.weight.to('f64'));
  const exceeds = (visits: number): Expr => state.visits.gt(subgraph.edges.add(subgraph.nodes).to('f64').mul(visits));
  const isNearlyFull = height.gt(remaining.to('f64').mul(FULL_SHARE)).and(exceeds(MANY_VISITS));
  when(isNearlyFull.or(isLarge.and(remaining.gt(MOST_DENSE)).and(exceeds(USUAL_VISITS))), () => isDense.set(1));
}

/** Each merged variable goes with its pivot, and those left out come last. */
function writeOrder({ node: { mergedInto, place }, subgraph, labels, order }: Bound, { placed }: State): void {
  const parentOf = (i: Expr): Expr => mergedInto.at(i).eq(NONE).select(i, mergedInto.at(i));
  forRange(subgraph.first, subgraph.first.add(subgraph.inner), (i) => {
    const root = variable(i);
    whileLoop(
      () => mergedInto.at(root).ne(NONE),
      () => {
        const above = parentOf(mergedInto.at(root));
        mergedInto.store(root, above);
        root.set(above);
      },
    );
    when(place.at(root).eq(NONE), () => place.store(root, advance(placed)));
    const k = i.sub(subgraph.first);
    order.store(place.advance(root), labels(subgraph.listsAt.add(k), k));
  });
}

export const eliminationKernel = kernel('minimumDegree', PARAMS, (params, item) => {
  const args = { ...params, subgraph: recordAt(params.subgraphs, item) };
  const { node, saved, subgraph, isFirst } = args;
  const placeOf = (k: number): Expr => item.mul(STATE.length).add(k);
  const restore = (k: number): Variable => variable(saved.at(placeOf(k)).to(k < WHOLE.length ? 'i32' : 'f64'));
  const state = Object.fromEntries(STATE.map((name, k) => [name, restore(k)])) as State;
  const graph = new QuotientGraph(args, subgraph, state);
  when(isFirst.or(state.waiting).ne(0), () => {
    when(isFirst.ne(0), () => {
      graph.queue.clear(subgraph.weight.mul(FILL_RESOLUTION));
      load(args, state);
      forRange(subgraph.first, subgraph.first.add(subgraph.inner), (i) =>
        when(node.weight.at(i).gt(0), () => graph.queue.add(i, node.degree.at(i))),
      );
    });
    const limit = state.visits.add(VISITS_A_LAUNCH);
    loop(() => {
      breakIf(state.waiting.eq(0).or(state.visits.gt(limit)));
      step(args, state, graph);
    });
    when(state.waiting.eq(0), () => writeOrder(args, state));
    STATE.forEach((name, k) => saved.store(placeOf(k), state[name].to('f64')));
  });
});

/** Lists that hold subgraphs. With no `weights` each variable is one unknown, and with no `labels` it is called by its number. */
export interface Subgraphs extends Pick<Graph, 'ptr' | 'idx'> {
  readonly weights?: Indices | undefined;
  readonly labels?: Indices;
  readonly subgraphs: readonly Subgraph[];
  /** A variable with a longer list than this is left out, and comes last in its subgraph. */
  readonly longest: number;
}

/** Writes each subgraph's part of `order`. Returns about how many entries their columns of the factor have. */
export function* orderSubgraphs(job: Job, graph: Subgraphs, criterion: PivotScore, order: Indices): Steps<number> {
  const { subgraphs, longest } = graph;
  const allNodes = subgraphs.reduce((sum, { nodes }) => sum + nodes, 0);
  let [nodesEnd, poolEnd, headsEnd, bucketsEnd] = [0, 0, NODES.size * allNodes, 0];
  const shares = subgraphs.map((subgraph) => {
    const buckets = 2 ** Math.min(32 - Math.clz32(subgraph.variables), MOST_HASH_BITS);
    const starts = { first: nodesEnd, poolStart: poolEnd, heads: headsEnd, firstBucket: bucketsEnd };
    nodesEnd += subgraph.nodes;
    poolEnd += Math.ceil(POOL_GROWTH * (subgraph.edges + subgraph.weight)) + 1;
    headsEnd += FILL_RESOLUTION * subgraph.weight;
    bucketsEnd += buckets;
    return { poolLimit: poolEnd, buckets, ...subgraph, ...starts };
  });
  const scratch = {
    node: job.alloc('i32', headsEnd),
    pool: job.alloc('i32', poolEnd),
    firstOfHash: job.alloc('i32', bucketsEnd),
    subgraphs: SUBGRAPHS.upload(job, shares),
    saved: job.zeros('f64', STATE.length * subgraphs.length),
  };
  const [weights, labels] = [ifGiven(job, graph.weights), ifGiven(job, graph.labels)];
  const args = { graph, weights, labels, longest, order, byFill: Number(criterion === 'fill'), ...scratch };
  const work = (TOUCHES * USUAL_VISITS * poolEnd) / POOL_GROWTH;
  for (let isFirst = 1; ; isFirst = 0) {
    job.run(eliminationKernel, subgraphs.length, { isFirst, ...args }, work);
    yield* job.pause();
    const saved = yield* job.read(scratch.saved);
    const totalOf = (name: keyof State): number =>
      subgraphs.reduce((sum, _, k) => sum + saved[k * STATE.length + STATE.indexOf(name)], 0);
    if (totalOf('waiting') > 0) continue;
    job.free(...Object.values(scratch));
    return totalOf('entries');
  }
}

/** An order for the Cholesky factor of a graph. */
export function* minimumDegree(job: Job, graph: Graph, criterion: PivotScore): Steps<Indices> {
  const { rows, ptr, idx, weights } = graph;
  const order = job.alloc('i32', rows);
  const sizes = { inner: rows, variables: rows, nodes: rows, edges: idx.length, weight: unknownsOf(graph) };
  const subgraphs = [{ listsAt: 0, place: 0, ...sizes }];
  yield* orderSubgraphs(
    job,
    { ptr, idx, weights: weights?.each, subgraphs, longest: denseLength(rows) },
    criterion,
    order,
  );
  return order;
}

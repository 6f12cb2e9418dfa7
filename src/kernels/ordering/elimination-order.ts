/** Orders a graph by eliminating a variable of least score at each step, in launches of bounded work. */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  loop,
  output,
  scalar,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Job, Steps } from '../../runtime/job.js';
import { COUNTERS, FILL_RESOLUTION, GRAPH_PARAMS, NODES, QuotientGraph } from './quotient-graph.js';
import { adoptAll, advance, BREAK, forList, listCount, type Lists, lists, NONE } from './records.js';

/**
 * What the next pivot has least of: its degree, or the fill that it would cause for each variable that it stands for
 * (Rothberg and Eisenstat, 1998), which leaves far less fill on meshes.
 */
export type Criterion = 'degree' | 'fill';

/** Room for new elements, as a multiple of the first lists' size. More room means fewer compactions. */
const POOL_GROWTH = 1.5;

/** Bits of the hash table's size. A larger table has shorter chains, and falls out of the cache. */
const MOST_HASH_BITS = 15;

/** Entries of lists that one launch visits: a few hundredths of a second. */
const VISITS_A_LAUNCH = 2 ** 20;

/** Meshes take fewer visits than this for each entry and node. Graphs that fill in take ever more as they grow. */
const USUAL_VISITS = 8;

/** The elements that a visit touches. */
const TOUCHES = 5;

/** A dense factor of more variables than this has more entries than an array can hold. */
const MOST_DENSE = 2 ** 16;

const WHOLE = [...COUNTERS, 'stage', 'total', 'isDense'] as const;
const STATE = [...WHOLE, 'visits', 'entries'] as const;

const PARAMS = {
  ...GRAPH_PARAMS,
  graph: lists,
  variables: int,
  stages: input('i32'),
  /** `STATE`, kept between launches. */
  saved: output('f64'),
  isFirst: int,
  usualVisits: scalar('f64'),
  order: output('i32'),
};

type Bound = BoundOf<typeof PARAMS>;
type State = Readonly<Record<(typeof STATE)[number], Variable>>;

function load({ graph, node, nodes, variables, stages, pool, ...tables }: Bound, state: State): void {
  const { poolEnd } = state;
  const stageOf = (i: Expr): Expr => i.lt(variables).select(stages.at(i.min(variables.sub(1))), 0);
  forRange(0, tables.buckets, (bucket) => tables.firstOfHash.store(bucket, NONE));
  forRange(0, nodes, (i) => {
    const [first, stage] = [poolEnd.get(), stageOf(i)];
    when(stage.ne(NONE), () =>
      forList(graph, i, (other) =>
        pool.store(advance(poolEnd, other.ne(i).and(stageOf(other).ne(NONE)).to('i32')), other),
      ),
    );
    const weight = i.lt(variables).and(stage.ne(NONE)).to('i32');
    node.start.store(i, first);
    node.stage.store(i, stage);
    node.weight.store(i, weight);
    node.elementCount.store(i, 0);
    for (const field of [node.length, node.degree]) field.store(i, poolEnd.sub(first));
    for (const field of [node.metBy, node.mergedInto, node.seenIn, node.place]) field.store(i, NONE);
    advance(state.total, weight);
  });
  forRange(0, nodes.gt(variables).select(variables, 0), (i) => {
    const [first, length, bound] = [node.start.at(i), node.length.at(i), variable(0)];
    forRange(first, first.add(length), (p) =>
      bound.set(bound.add(node.degree.at(pool.at(p)).sub(1)).min(variables.sub(1))),
    );
    node.elementCount.store(i, length);
    node.degree.store(i, bound);
  });
  state.remaining.set(state.total);
  state.stage.set(NONE);
}

/**
 * Takes one pivot. A graph that has taken longer than a mesh, and whose best pivots are by now joined to √n of very
 * many others, is filling in hopelessly. What is left of it goes by its present scores, which keeps the time linear.
 */
function step({ node, variables, usualVisits }: Bound, state: State, graph: QuotientGraph): void {
  const { remaining, isDense } = state;
  const [pivot, before] = [graph.queue.take(), remaining.get()];
  node.place.store(pivot, state.total.sub(before));
  advance(remaining, node.weight.at(pivot).neg());
  node.weight.store(pivot, 0);
  when(
    isDense.eq(0),
    () => advance(state.visits, graph.eliminate(pivot).to('f64')),
    () => node.degree.store(pivot, remaining),
  );
  const [width, height] = [before.sub(remaining).to('f64'), node.degree.at(pivot)];
  advance(state.entries, width.mul(width.add(1).mul(0.5).add(height.to('f64'))));
  const isLarge = height.to('f64').gt(variables.to('f64').sqrt());
  when(isLarge.and(remaining.gt(MOST_DENSE)).and(state.visits.gt(usualVisits)), () => isDense.set(1));
}

/** Each merged variable goes with its pivot, and those left out come last. */
function writeOrder({ node: { mergedInto, place }, variables, order }: Bound, total: Expr): void {
  const last = variable(total);
  const parentOf = (i: Expr): Expr => mergedInto.at(i).eq(NONE).select(i, mergedInto.at(i));
  forRange(0, variables, (i) => {
    const root = variable(i);
    whileLoop(
      () => mergedInto.at(root).ne(NONE),
      () => {
        const above = parentOf(mergedInto.at(root));
        mergedInto.store(root, above);
        root.set(above);
      },
    );
    when(
      place.at(root).eq(NONE),
      () => order.store(advance(last), i),
      () => order.store(place.advance(root), i),
    );
  });
}

const eliminateSome = kernel('minimumDegree', PARAMS, (args) => {
  const { node, saved, variables } = args;
  const restore = (k: number): Variable => variable(saved.at(k).to(k < WHOLE.length ? 'i32' : 'f64'));
  const state = Object.fromEntries(STATE.map((name, k) => [name, restore(k)])) as State;
  const graph = new QuotientGraph(args, state);
  const startStage = (): void => {
    advance(state.stage);
    forRange(0, variables, (i) =>
      when(node.stage.at(i).eq(state.stage).and(node.weight.at(i).gt(0)), () => graph.queue.add(i, node.degree.at(i))),
    );
  };
  when(args.isFirst.ne(0), () => {
    graph.queue.clear(variables.mul(FILL_RESOLUTION));
    load(args, state);
  });
  const limit = state.visits.add(VISITS_A_LAUNCH);
  loop(() => {
    breakIf(state.remaining.eq(0).or(state.visits.gt(limit)));
    when(state.waiting.eq(0), startStage, () => step(args, state, graph));
  });
  when(state.remaining.eq(0), () => writeOrder(args, state.total));
  STATE.forEach((name, k) => saved.store(k, state[name].to('f64')));
});

export interface Elimination {
  readonly order: Int32Array;
  /** About how many entries the factor has, without the variables that were left out. */
  readonly entries: number;
}

/**
 * `graph` holds a list for each variable and then for each element. A variable lists only variables if there are no
 * elements, and only elements if there are. It is eliminated after all those of an earlier stage; one of stage −1 is
 * left out, and comes last.
 */
export function* eliminationOrder(
  job: Job,
  graph: Lists,
  stages: Int32Array,
  criterion: Criterion,
): Steps<Elimination> {
  const [nodes, variables] = [listCount(graph), stages.length];
  const order = new Int32Array(variables);
  if (variables === 0) return { order, entries: 0 };
  const size = graph.ptr[nodes] + nodes;
  const poolSize = Math.ceil(POOL_GROWTH * size);
  const buckets = 2 ** Math.min(32 - Math.clz32(variables), MOST_HASH_BITS);
  const scratch = {
    node: job.alloc('i32', NODES.size * nodes + FILL_RESOLUTION * variables),
    pool: job.alloc('i32', poolSize),
    firstOfHash: job.alloc('i32', buckets),
  };
  const state = new Float64Array(STATE.length);
  const args = {
    ...scratch,
    ...adoptAll(job, { stages, order }),
    ...{ nodes, variables, poolSize, buckets },
    graph: adoptAll(job, graph),
    saved: job.adopt('f64', state),
    byFill: Number(criterion === 'fill'),
    usualVisits: USUAL_VISITS * size,
  };
  for (let isFirst = 1; isFirst || state[STATE.indexOf('remaining')] > 0; isFirst = 0) {
    job.run(eliminateSome, 1, { ...args, isFirst }, TOUCHES * USUAL_VISITS * size);
    yield BREAK;
  }
  job.free(...Object.values(scratch));
  return { order, entries: state[STATE.indexOf('entries')] };
}

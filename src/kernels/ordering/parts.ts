/** Splits parts of a graph along their separators. Each part is a run of the order, and an item writes one new run. */
import {
  type BoundOf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { costOf, SEPARATOR } from './cut.js';
import { denseLength, type Graph, workOf } from './graph.js';
import { advance, field, ifGiven, lists, NONE, optional, recordAt, records, storeRecord } from './records.js';

/** The graphs of parts, each numbered from 0 in breadth-first order, which keeps neighbours close in memory. */
export interface PartLists {
  readonly ptr: Indices;
  readonly idx: Indices;
  readonly weights: Indices;
}

export interface Part {
  /** Its run of the order. */
  readonly place: number;
  readonly count: number;
  /** Where its pointers and weights start. */
  readonly listsAt: number;
  readonly edges: number;
  readonly weight: number;
  /** The length of its longest list. */
  readonly degree: number;
  /** The most vertices that waited at once in the search that numbered it: a bound on its best separator. */
  readonly front: number;
  /** The best cut that the search passed through: the vertices that waited then separate those before from those after. */
  readonly sweep: Separation;
}

export type Half = Pick<Part, 'count' | 'edges' | 'weight'>;

/** A cut of a part. */
export interface Separation {
  /** The two parts that it leaves. Their edges include those to the separator. */
  readonly halves: readonly Half[];
  /** Where the sides of the vertices start. −1 for a sweep, whose halves are the first vertices and the last. */
  readonly sidesAt: number;
}

/** The sizes of the two halves, as the fields of a record. */
export const HALVES = ['count0', 'edges0', 'weight0', 'count1', 'edges1', 'weight1'] as const;

export function halvesIn(record: Readonly<Record<(typeof HALVES)[number], number>>): Half[] {
  return ([0, 1] as const).map((side) => ({
    count: record[`count${side}`],
    edges: record[`edges${side}`],
    weight: record[`weight${side}`],
  }));
}

/** The vertices of a part that are on some of its sides. */
export interface Portion {
  readonly from: Pick<Part, 'place' | 'count' | 'listsAt'>;
  readonly separation: Separation;
  /** Bit s is set if side s is wanted. */
  readonly mask: number;
  /** Where they go in the order. */
  readonly place: number;
  /** At least their number, and the length of their lists. */
  readonly count: number;
  readonly edges: number;
  /** If they are to be cut no further, the `home` of the first. */
  readonly home?: number;
}

/** All of a graph. Its side 0 is the vertices that are not dense, and its separator those that are. */
export function wholeOf({ rows: count, idx }: Graph): Omit<Portion, 'mask' | 'place'> {
  const [from, nothing] = [
    { place: 0, count, listsAt: 0 },
    { count: 0, edges: 0, weight: 0 },
  ];
  return { from, separation: { halves: [nothing, nothing], sidesAt: NONE }, count, edges: idx.length };
}

const TASKS = records(
  ...(['fromPlace', 'fromCount', 'fromListsAt', 'sidesAt', 'before', 'after', 'mask'] as const),
  ...(['place', 'isFinal', 'home', 'listsAt', 'firstEdge', 'numbersAt'] as const),
);
const SIZES = records('count', 'edges', 'weight', 'degree', 'front', ...HALVES);

const PARAMS = {
  tasks: TASKS,
  from: lists,
  weights: optional,
  /** The order so far. The whole graph has none. */
  oldOrder: optional,
  sides: input('u8'),
  isWhole: int,
  wholePtr: input('i32'),
  longest: int,
  /** Each item's new number for each vertex of the old part. */
  numbers: field,
  to: struct({ ptr: field, idx: field, weights: field }),
  order: field,
  home: field,
  sizes: SIZES,
};

type Bound = BoundOf<typeof PARAMS>;
type Task = Readonly<Record<keyof Bound['tasks'], Expr>>;

/** The number of a vertex that is wanted, and has not been reached. One that is not wanted has −1. */
const UNSEEN = -2;

/** Turns of a search by which it asks ahead for a vertex's pointer, its list, and its neighbours' numbers. */
const AHEAD = 4;

const startOf = ({ from }: Bound, task: Task, vertex: Expr): Expr => from.ptr.at(task.fromListsAt.add(vertex));
const degreeOf = (args: Bound, task: Task, vertex: Expr): Expr =>
  startOf(args, task, vertex.add(1)).sub(startOf(args, task, vertex));
const originalOf = ({ oldOrder }: Bound, task: Task, vertex: Expr): Expr =>
  oldOrder(task.fromPlace.add(vertex), vertex);

function isWanted(args: Bound, task: Task, vertex: Expr): Expr {
  const ofWhole = degreeOf(args, task, vertex).gt(args.longest).select(SEPARATOR, 0);
  const ofSweep = vertex.lt(task.before).select(0, vertex.lt(task.after).select(SEPARATOR, 1));
  const side = choose(
    task.sidesAt.ne(NONE),
    () => args.sides.at(task.sidesAt.add(vertex)),
    args.isWhole.eq(0).select(ofSweep, ofWhole),
  );
  return task.mask.shr(side).and(1).ne(0);
}

function listVertices(args: Bound, task: Task, item: Expr): void {
  const [count, edges] = [variable(0), variable(0)];
  forRange(0, task.fromCount, (vertex) =>
    when(isWanted(args, task, vertex), () => {
      const [original, k] = [originalOf(args, task, vertex), advance(count)];
      args.order.store(task.place.add(k), original);
      args.home.store(original, task.home.add(task.home.lt(0).select(k, 0)));
      advance(edges, args.wholePtr.at(original.add(1)).sub(args.wholePtr.at(original)));
    }),
  );
  args.sizes.count.store(item, count);
  args.sizes.edges.store(item, edges);
}

/** The search starts at a corner: in the whole graph a vertex of least degree, and after a sweep, an end of its cut. */
function writeGraph(args: Bound, task: Task, item: Expr): void {
  const { from, numbers, to, order } = args;
  const { place, listsAt } = task;
  const numberOf = (vertex: Expr): Expr => numbers.at(task.numbersAt.add(vertex));
  const [count, root, least] = [variable(0), variable(0), variable(args.longest)];
  forRange(0, task.fromCount, (vertex) => {
    const [wanted, key] = [isWanted(args, task, vertex), degreeOf(args, task, vertex).mul(args.isWhole)];
    numbers.store(task.numbersAt.add(vertex), wanted.select(UNSEEN, NONE));
    advance(count, wanted.to('i32'));
    when(wanted.and(key.le(least)), () => [root, least].forEach((kept, k) => kept.set([vertex, key][k])));
  });
  const [reached, unseen, end, weight, degree, front] = [0, 0, task.firstEdge, 0, 0, 0].map((start) => variable(start));
  const reach = (vertex: Expr): void =>
    when(numberOf(vertex).eq(UNSEEN), () => {
      order.store(place.add(reached), vertex);
      numbers.store(task.numbersAt.add(vertex), advance(reached));
      from.ptr.prefetch(task.fromListsAt.add(vertex));
    });
  const [best, head, tail] = [variable(constant('f64', Infinity)), variable(0), variable(0)];
  when(count.gt(0), () => reach(task.mask.eq(2).and(task.sidesAt.eq(NONE)).select(task.after, root)));
  forRange(0, count, (k) => {
    whileLoop(
      () => reached.eq(k),
      () => reach(advance(unseen)),
    );
    const [vertex, near, far] = [0, AHEAD, 2 * AHEAD].map((turns) =>
      order.at(place.add(k.add(turns).min(reached.sub(1)))),
    );
    from.idx.prefetch(startOf(args, task, far));
    forRange(startOf(args, task, near), startOf(args, task, near.add(args.isWhole)), (p) =>
      numbers.prefetch(task.numbersAt.add(from.idx.at(p))),
    );
    to.ptr.store(listsAt.add(k), end);
    forRange(startOf(args, task, vertex), startOf(args, task, vertex.add(1)), (p) => {
      reach(from.idx.at(p));
      const number = numberOf(from.idx.at(p));
      to.idx.store(advance(end, number.ne(NONE).and(number.ne(k)).to('i32')), number);
    });
    const own = args.weights(task.fromListsAt.add(vertex), 1);
    to.weights.store(listsAt.add(k), own);
    order.store(place.add(k), originalOf(args, task, vertex));
    advance(weight, own);
    degree.set(degree.max(end.sub(to.ptr.at(listsAt.add(k)))));
    const done = k.add(1);
    const cost = costOf(done, count.sub(reached), reached.sub(done));
    when(cost.lt(best), () => [best, head, tail].forEach((kept, which) => kept.set([cost, done, reached][which])));
    front.set(front.max(reached.sub(done)));
  });
  to.ptr.store(listsAt.add(count), end);
  const [[count0, edges0, weight0], [count1, edges1, weight1]] = [
    [listsAt, listsAt.add(head)],
    [listsAt.add(tail), listsAt.add(count)],
  ].map(([low, high]) => {
    const sum = variable(0);
    forRange(low, high, (vertex) => advance(sum, to.weights.at(vertex)));
    return [high.sub(low), to.ptr.at(high).sub(to.ptr.at(low)), sum];
  });
  const sizes = { count, edges: end.sub(task.firstEdge), weight, degree, front };
  storeRecord(args.sizes, item, { ...sizes, count0, edges0, weight0, count1, edges1, weight1 });
}

const splitKernel = kernel('splitParts', PARAMS, (args, item) => {
  const task = recordAt(args.tasks, item);
  when(
    task.isFinal.ne(0),
    () => listVertices(args, task, item),
    () => writeGraph(args, task, item),
  );
});

/** A dissection on its way. */
export interface Dissection {
  readonly graph: Graph;
  readonly order: Indices;
  /** For a vertex of a leaf, the leaf's place in the order. For one of a separator, its number among all such, minus n. */
  readonly home: Indices;
}

/** The parts of one depth, and the sides of their vertices. */
export interface CutParts {
  readonly lists: PartLists;
  readonly sides: DeviceBuffer<'u8'>;
}

/** Puts each portion in its place, and makes a part of each that is not final. With no `cuts`, they are of the whole. */
export function* split(
  job: Job,
  { graph, order, home }: Dissection,
  cuts: CutParts | undefined,
  portions: readonly Portion[],
): Steps<{ lists: PartLists; parts: Part[] }> {
  let [vertices, edges, numbered] = [0, 0, 0];
  const tasks = portions.map(({ from, separation: { sidesAt, halves }, home, ...portion }) => {
    const sides = { sidesAt, before: halves[0].count, after: from.count - halves[1].count };
    const task = { ...portion, ...sides, fromPlace: from.place, fromCount: from.count, fromListsAt: from.listsAt };
    const starts = { listsAt: vertices, firstEdge: edges, numbersAt: numbered };
    if (home === undefined) {
      vertices += portion.count + 1;
      edges += portion.edges + 1;
      numbered += from.count;
    }
    return { ...task, ...starts, isFinal: Number(home !== undefined), home: home ?? 0 };
  });
  const list = (length: number): Indices => job.alloc('i32', length);
  const to = { ptr: list(vertices), idx: list(edges), weights: list(vertices) };
  const scratch = {
    tasks: TASKS.upload(job, tasks),
    numbers: list(numbered),
    sizes: job.zeros('i32', SIZES.size * tasks.length),
  };
  const from = cuts?.lists ?? { ...graph, weights: graph.weights?.each };
  const [weights, oldOrder] = [ifGiven(job, from.weights), ifGiven(job, cuts && job.clone(order))];
  const whole = {
    isWhole: Number(!cuts),
    wholePtr: graph.ptr,
    longest: denseLength(graph.rows),
    sides: cuts?.sides ?? job.alloc('u8', 1),
  };
  job.run(splitKernel, tasks.length, { ...scratch, ...whole, from, weights, oldOrder, to, order, home }, workOf(from));
  yield* job.pause();
  const sizes = yield* SIZES.read(job, scratch.sizes);
  job.free(...Object.values(scratch), oldOrder.list);
  const parts = tasks.map(({ place, listsAt }, k) => ({
    ...sizes[k],
    place,
    listsAt,
    sweep: { halves: halvesIn(sizes[k]), sidesAt: NONE },
  }));
  return { lists: to, parts };
}

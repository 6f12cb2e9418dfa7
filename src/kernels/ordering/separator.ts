/**
 * Small vertex separators, by the multilevel method (Hendrickson and Rothberg, 1998; Karypis and Kumar, 1998). An item
 * is one trial on one part, in memory of its own.
 */
import {
  type BoundOf,
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  kernel,
  localArray,
  loop,
  output,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { coarsen, HIERARCHY, scrambled } from './coarsening.js';
import { CANDIDATES, Cut, CUT_PARAMS, SCORES } from './cut.js';
import { HALVES, halvesIn, type Part, type PartLists, type Separation } from './parts.js';
import { advance, recordAt, records, storeRecord } from './records.js';

/** Coarsening stops at this many vertices, and no vertex grows past this many times its share of them. */
const COARSEST = 60;
const HEAVIEST = 2;

/** So many graphs may be shrunk by stars, if they have more vertices than this. */
const STAR_LEVELS = 2;
const STARS_ABOVE = 500;

/** A trial makes several attempts from the first graph that has under this share of the part's vertices. */
const FORK_SHARE = 32;

/** Room for all the graphs of a hierarchy, and for making one more, as a multiple of the first. */
const ROOM = 3.5;
const MOST_LEVELS = 32;

/** The elements that a trial touches, for each edge and vertex. */
const TOUCHES = 40;

export interface CutTrial {
  readonly part: Part;
  readonly seed: number;
  /** How often the small graphs are made and cut afresh. */
  readonly attempts: number;
  /** Whether the largest graphs are shrunk by stars, and not by pairs. */
  readonly byStars: boolean;
}

const TRIALS = records(
  ...(['listsAt', 'count', 'weight', 'seed', 'attempts', 'starLevels'] as const),
  ...(['first', 'limit', 'firstEdge', 'edgeLimit', 'heads'] as const),
);

const OUTCOMES = records(...HALVES);

const PARAMS = {
  parts: struct({ ptr: input('i32'), idx: input('i32'), weights: input('i32') }),
  trials: TRIALS,
  graph: struct(HIERARCHY),
  ...CUT_PARAMS,
  /** The sides of the best attempt so far. */
  kept: output('u8'),
  outcomes: OUTCOMES,
};

type Bound = BoundOf<typeof PARAMS>;
type Task = Readonly<Record<keyof Bound['trials'], Expr>>;

function loadPart({ parts, graph }: Bound, { listsAt, count, first, firstEdge }: Task): void {
  const start = parts.ptr.at(listsAt);
  const shift = firstEdge.sub(start);
  forRange(0, count.add(1), (k) => graph.ptr.store(first.add(k), parts.ptr.at(listsAt.add(k)).add(shift)));
  forRange(0, count, (k) => graph.weight.store(first.add(k), parts.weights.at(listsAt.add(k))));
  forRange(start, parts.ptr.at(listsAt.add(count)), (p) => {
    graph.idx.store(p.add(shift), parts.idx.at(p).add(first));
    graph.strength.store(p.add(shift), 1);
  });
}

/** Each attempt goes down to a small graph, cuts it, and refines the cut up to the fork. The best goes on from there. */
function cutByLevels(args: Bound, task: Task): void {
  const { graph, side, kept } = args;
  const { first, count, attempts } = task;
  const starts = localArray('i32', MOST_LEVELS + 1);
  const [depth, fork, level] = [variable(0), variable(0), { low: variable(first), high: variable(first.add(count)) }];
  const { low, high } = level;
  const goTo = (to: Expr): void => {
    depth.set(to);
    low.set(starts.at(depth));
    high.set(starts.at(depth.add(1)));
  };
  [low, high].forEach((start, k) => starts.store(k, start));
  const cut = new Cut(graph, args, level, task);
  const heaviest = task.weight.div(COARSEST).add(1).mul(HEAVIEST);
  const best = variable(constant('f64', Infinity));
  forRange(0, attempts, (attempt) => {
    const seed = scrambled(task.seed.shl(8).add(attempt));
    loop(() => {
      const [size, edgesEnd] = [high.sub(low), graph.ptr.at(high)];
      const edges = edgesEnd.sub(graph.ptr.at(low));
      const isFull = size.ge(task.limit.sub(high)).or(edges.ge(task.edgeLimit.sub(edgesEnd)));
      breakIf(isFull.or(size.le(COARSEST)).or(depth.eq(MOST_LEVELS - 1)));
      const byStars = depth.lt(task.starLevels).and(size.gt(STARS_ABOVE));
      const end = coarsen(graph, level, { heaviest, seed, byStars });
      breakIf(end.sub(high).gt(size.sub(size.shr(3))));
      starts.store(depth.add(2), end);
      goTo(depth.add(1));
      when(size.gt(count.div(FORK_SHARE).max(4 * COARSEST)).and(attempt.eq(0)), () => fork.set(depth));
    });
    cut.sweepFrom(low.add(seed.rem(high.sub(low))));
    const isLast = attempt.add(1).eq(attempts);
    loop(() => {
      cut.refine();
      when(depth.eq(fork), () => {
        when(cut.cost.le(best), () => {
          best.set(cut.cost);
          forRange(low, high, (vertex) => kept.store(vertex, side.at(vertex)));
        });
        forRange(low, high, (vertex) => side.store(vertex, kept.at(vertex)));
      });
      breakIf(depth.eq(isLast.select(0, fork)));
      goTo(depth.sub(1));
      forRange(low, high, (vertex) => side.store(vertex, side.at(graph.image.at(vertex))));
    });
  });
}

export const separatorKernel = kernel('findSeparator', PARAMS, (args, item) => {
  const { graph, side } = args;
  const task = recordAt(args.trials, item);
  loadPart(args, task);
  cutByLevels(args, task);
  const sums = [0, 1].map(() => [0, 0, 0].map((zero) => variable(zero)));
  forRange(task.first, task.first.add(task.count), (vertex) => {
    const sizes = [1, graph.ptr.at(vertex.add(1)).sub(graph.ptr.at(vertex)), graph.weight.at(vertex)];
    sums.forEach((own, which) =>
      own.forEach((sum, k) => advance(sum, side.at(vertex).eq(which).to('i32').mul(sizes[k]))),
    );
  });
  const [[count0, edges0, weight0], [count1, edges1, weight1]] = sums;
  storeRecord(args.outcomes, item, { count0, count1, edges0, edges1, weight0, weight1 });
});

/** The cut that each trial finds, and the sides that they refer to. */
export function* findSeparators(
  job: Job,
  parts: PartLists,
  trials: readonly CutTrial[],
): Steps<{ sides: DeviceBuffer<'u8'>; separations: Separation[] }> {
  let [vertices, edges] = [0, 0];
  const shares = trials.map(({ part, byStars, ...trial }) => {
    const starts = { first: vertices, firstEdge: edges };
    vertices += Math.ceil(ROOM * part.count) + 1;
    edges += Math.ceil(ROOM * part.edges) + 1;
    return { ...part, ...trial, ...starts, limit: vertices, edgeLimit: edges, starLevels: byStars ? STAR_LEVELS : 0 };
  });
  const list = (length = vertices): Indices => job.alloc('i32', length);
  const graph = {
    ptr: list(),
    idx: list(edges),
    strength: list(edges),
    weight: list(),
    image: list(),
    firstMember: list(),
    nextMember: list(),
  };
  const headsOf = (k: number): number => CANDIDATES.size * vertices + k * SCORES;
  const scratch = {
    candidate: list(headsOf(trials.length)),
    members: list(),
    moves: list(),
    kept: job.alloc('u8', vertices),
    trials: TRIALS.upload(
      job,
      shares.map((share, k) => ({ ...share, heads: headsOf(k) })),
    ),
    outcomes: OUTCOMES.alloc(job, trials.length),
  };
  const sides = job.alloc('u8', vertices);
  const work = (TOUCHES * (vertices + edges)) / ROOM;
  job.run(separatorKernel, trials.length, { ...scratch, parts, graph, side: sides }, work);
  yield* job.pause();
  const outcomes = yield* OUTCOMES.read(job, scratch.outcomes);
  const separations = outcomes.map((found, k) => ({ halves: halvesIn(found), sidesAt: shares[k].first }));
  job.free(...Object.values(graph), ...Object.values(scratch));
  return { sides, separations };
}

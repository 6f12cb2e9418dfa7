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
import type { Part, PartLists } from './parts.js';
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

export interface Trial {
  readonly part: Part;
  readonly seed: number;
  /** How often the small graphs are made and cut afresh. With 0 there are none: the part is cut as it is, by a sweep. */
  readonly attempts: number;
  /** Whether the largest graphs are shrunk by stars, and not by pairs. */
  readonly byStars: boolean;
}

const TRIALS = records(
  ...(['listsAt', 'count', 'weight', 'seed', 'attempts', 'starLevels'] as const),
  ...(['first', 'limit', 'firstEdge', 'edgeLimit', 'heads'] as const),
);

/** The vertices of each side, the length of their lists, and their weight; and the cost, as the bits of an f32. */
const OUTCOMES = records('count0', 'count1', 'edges0', 'edges1', 'weight0', 'weight1', 'cost');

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
function cutByLevels(args: Bound, task: Task): Expr {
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
  forRange(0, attempts.max(1), (attempt) => {
    const seed = scrambled(task.seed.shl(8).add(attempt));
    loop(() => {
      const [size, edgesEnd] = [high.sub(low), graph.ptr.at(high)];
      const hasRoom = size
        .lt(task.limit.sub(high))
        .and(edgesEnd.sub(graph.ptr.at(low)).lt(task.edgeLimit.sub(edgesEnd)));
      breakIf(
        hasRoom
          .not()
          .or(size.le(COARSEST))
          .or(depth.eq(MOST_LEVELS - 1)),
      );
      const end = coarsen(graph, level, {
        heaviest,
        seed,
        byStars: depth.lt(task.starLevels).and(size.gt(STARS_ABOVE)),
      });
      breakIf(end.sub(high).gt(size.sub(size.shr(3))));
      starts.store(depth.add(2), end);
      goTo(depth.add(1));
      when(size.gt(count.div(FORK_SHARE).max(4 * COARSEST)).and(attempt.eq(0)), () => fork.set(depth));
    });
    // A part is numbered breadth first, so its last vertex is far from the rest.
    cut.sweepFrom(attempts.eq(0).select(high.sub(1), low.add(seed.rem(high.sub(low)))));
    const isLast = attempt.add(1).ge(attempts);
    loop(() => {
      cut.refine();
      when(depth.eq(fork).and(attempts.gt(1)), () => {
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
  return cut.cost;
}

const separatorKernel = kernel('findSeparator', PARAMS, (args, item) => {
  const { graph, side } = args;
  const task = recordAt(args.trials, item);
  loadPart(args, task);
  const cost = cutByLevels(args, task).to('f32').bitcast('i32');
  const sums = [0, 1].map(() => [0, 0, 0].map((zero) => variable(zero)));
  forRange(task.first, task.first.add(task.count), (vertex) => {
    const sizes = [1, graph.ptr.at(vertex.add(1)).sub(graph.ptr.at(vertex)), graph.weight.at(vertex)];
    sums.forEach((own, which) =>
      own.forEach((sum, k) => advance(sum, side.at(vertex).eq(which).to('i32').mul(sizes[k]))),
    );
  });
  const [[count0, edges0, weight0], [count1, edges1, weight1]] = sums;
  storeRecord(args.outcomes, item, { count0, count1, edges0, edges1, weight0, weight1, cost });
});

/** What a trial found. */
export interface Separation {
  readonly trial: Trial;
  /** Where the sides of the part's vertices start. */
  readonly sidesAt: number;
  /** The two parts that it leaves. Their edges include those to the separator. */
  readonly halves: readonly Readonly<Record<'count' | 'edges' | 'weight', number>>[];
  /** The separator's weight, and a number that is lower for a better cut of the same part. */
  readonly weight: number;
  readonly cost: number;
}

export function* findSeparators(
  job: Job,
  parts: PartLists,
  trials: readonly Trial[],
): Steps<{ sides: DeviceBuffer<'u8'>; separations: Separation[] }> {
  let [vertices, edges] = [0, 0];
  const shares = trials.map(({ part, seed, attempts, byStars }) => {
    const [first, firstEdge, room] = [vertices, edges, attempts > 0 ? ROOM : 1];
    vertices += Math.ceil(room * part.count) + 1;
    edges += Math.ceil(room * part.edges) + 1;
    return {
      ...part,
      seed,
      attempts,
      starLevels: byStars ? STAR_LEVELS : 0,
      first,
      firstEdge,
      limit: vertices,
      edgeLimit: edges,
    };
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
  job.run(
    separatorKernel,
    trials.length,
    { ...scratch, parts, graph, side: sides },
    (TOUCHES * (vertices + edges)) / ROOM,
  );
  yield* job.pause();
  const separations = (yield* OUTCOMES.read(job, scratch.outcomes)).map((found, k) => {
    const halves = ([0, 1] as const).map((side) => ({
      count: found[`count${side}`],
      edges: found[`edges${side}`],
      weight: found[`weight${side}`],
    }));
    const weight = trials[k].part.weight - found.weight0 - found.weight1;
    return {
      trial: trials[k],
      sidesAt: shares[k].first,
      halves,
      weight,
      cost: found.cost,
    };
  });
  job.free(...Object.values(graph), ...Object.values(scratch));
  return { sides, separations };
}

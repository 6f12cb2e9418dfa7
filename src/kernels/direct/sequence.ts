/**
 * The table of fronts: the sequence in which they are taken, and where their factors and rests are stored. For a CPU,
 * small subtrees come first, in runs that are one task each. The other fronts go level by level, from the deepest to the
 * roots. The kernel is sequential, for a CPU.
 */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  int,
  kernel,
  output,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { advance, field, forBackwards, NONE, records } from '../ordering/records.js';
import { FRONT_FIELDS, indices } from './fronts.js';

/** Front `s` has the steps from `first[s]` up to `first[s + 1]`. They are in postorder. */
export interface Forest {
  readonly first: Indices;
  readonly height: Indices;
  readonly parent: Indices;
}

/** A *place* is a front's row in the table. */
export interface Sequence {
  readonly table: Indices;
  /** The place of each step's front. */
  readonly owners: Indices;
  /** Where each run of subtrees starts, and the last ends. */
  readonly subtrees: Int32Array;
  /** Where each level starts and where its tall fronts do, and then where the last ends. */
  readonly levels: Int32Array;
  /** Side by side, about how many multiplications factor the fronts before each place, and how many sweep them. */
  readonly costs: Float64Array;
  /** The values of the factors, the most that the rests take at once, and the rows of all rests. */
  readonly stored: number;
  readonly scratch: number;
  readonly listed: number;
}

/** Multiplications that a launch must have before sharing it repays waking a CPU's threads. */
export const SMALLEST_SHARED = 400_000;

/** Multiplications for each thread in one launch, a few hundredths of a second: it can be cancelled between two. */
export const LARGEST_SHARE = 2 ** 29;

/** A front with more rows than this is *tall*: it may be worth sharing among teams. */
const TALLEST_WHOLE = 96;

/** Tasks for each thread among the subtrees. More even out the load, and leave more levels above them. */
const TASKS_PER_THREAD = 8;

/** What moving one value costs, in multiplications. */
const MOVE_COST = 8;

const TABLE = records(...FRONT_FIELDS);
const numbers = output('f64');

const PARAMS = {
  forest: struct({ first: indices, height: indices, parent: indices }),
  count: int,
  halves: int,
  /** A CPU's threads, or 0 for a GPU, which takes no subtrees. */
  threads: int,
  /** Scratch for each front: its depth and place, and the front at this place; its subtree's work; its children's rests. */
  front: records('depth', 'place', 'occupant'),
  below: numbers,
  freed: numbers,
  /** Scratch for each depth: its fronts, and the places for its next short one and tall one. */
  level: records('size', 'low', 'high'),
  table: TABLE,
  owners: field,
  subtrees: field,
  levels: field,
  costs: numbers,
  totals: numbers,
};

type Bound = BoundOf<typeof PARAMS>;

const zero = (): Expr => constant('f64', 0);

/** A front's sizes, as doubles, since they have not been checked yet. */
function sizesOf({ forest, halves }: Bound, s: Expr): Record<'width' | 'height' | 'factors' | 'rest' | 'work', Expr> {
  const [width, height] = [forest.first.at(s.add(1)).sub(forest.first.at(s)), forest.height.at(s)].map((size) =>
    size.to('f64'),
  );
  const [r, both] = [height.sub(width), halves.to('f64')];
  const triangle = (side: Expr): Expr => side.mul(side.add(1)).mul(0.5).mul(both);
  const cubes = height.abs2().mul(height).sub(r.abs2().mul(r));
  const work = cubes.div(6).add(height.abs2().mul(MOVE_COST)).mul(both);
  return { width, height, factors: triangle(height).sub(triangle(r)), rest: triangle(r), work };
}

function clamped(size: Expr): Expr {
  return size.min(MAX_AXIS).to('i32');
}

/** Finds each subtree's work, and returns the most of one that is a task. */
function measure(args: Bound): Expr {
  const { forest, count, threads, below, freed } = args;
  const total = variable(zero());
  forRange(0, count, (s) => [below, freed].forEach((sums) => sums.store(s, 0)));
  forRange(0, count, (s) => {
    const [{ work, rest }, parent] = [sizesOf(args, s), forest.parent.at(s)];
    total.set(total.add(work));
    below.update(s, (sum) => sum.add(work));
    when(parent.ne(NONE), () => {
      below.update(parent, (sum) => sum.add(below.at(s)));
      freed.update(parent, (sum) => sum.add(rest));
    });
  });
  const isShared = threads.gt(1).and(total.ge(TASKS_PER_THREAD * SMALLEST_SHARED));
  const grain = isShared.select(total.div(threads.mul(TASKS_PER_THREAD).to('f64')), total.mul(2));
  return threads.eq(0).select(0, grain.min(LARGEST_SHARE));
}

/** Gives each front its place. Returns how many runs of subtrees there are, and how many levels. */
function arrange(args: Bound, grain: Expr): [runs: Expr, depths: Expr] {
  const { forest, count, front, below, level, subtrees, levels } = args;
  const [depths, start] = [variable(0), variable(count)];
  forBackwards(count, (s) => {
    const parent = forest.parent.at(s);
    const depth = parent.eq(NONE).select(0, front.depth.at(parent.max(s)).add(1));
    front.depth.store(s, depth);
    when(below.at(s).gt(grain), () => {
      when(depth.eq(depths), () => level.size.store(advance(depths), 0));
      level.size.advance(depth);
    });
  });
  levels.store(depths.mul(2), count);
  forRange(0, depths, (depth) => {
    level.high.store(depth, advance(start, level.size.at(depth).neg()));
    level.low.store(depth, start);
    levels.store(depths.sub(depth).sub(1).mul(2), start);
  });

  const [placed, runs, sum] = [variable(0), variable(0), variable(zero())];
  subtrees.store(runs, 0);
  forRange(0, count, (s) => {
    const [depth, parent, place] = [front.depth.at(s), forest.parent.at(s), variable(0)];
    const inLevel = (): void =>
      when(
        forest.height.at(s).gt(TALLEST_WHOLE),
        () => place.set(level.high.advance(depth, -1).sub(1)),
        () => place.set(level.low.advance(depth)),
      );
    when(below.at(s).gt(grain), inLevel, () => {
      place.set(advance(placed));
      const isRoot = parent.eq(NONE).or(below.at(parent.max(s)).gt(grain));
      sum.set(sum.add(isRoot.select(below.at(s), 0)));
      when(isRoot.and(sum.gt(grain.mul(0.5)).or(placed.eq(start))), () => {
        subtrees.store(advance(runs).add(1), placed);
        sum.set(0);
      });
    });
    front.place.store(s, place);
    front.occupant.store(place, s);
  });
  forRange(0, depths, (depth) => levels.store(depths.sub(depth).mul(2).sub(1), level.low.at(depth)));
  return [runs.get(), depths.get()];
}

/**
 * A rest lives until its parent is assembled. So those of even and of odd depth make two stacks, which grow from the two
 * ends of one room. Each run of subtrees has a room, and the levels share one. Returns the size of all.
 */
function placeRests(args: Bound, runs: Expr, depths: Expr): Expr {
  const { count, front, freed, table, subtrees, levels } = args;
  const [start, room, even, odd] = [0, 1, 2, 3].map(() => variable(zero()));
  const isOdd = (place: Expr): Expr => front.depth.at(front.occupant.at(place)).and(1).ne(0);
  const push = (place: Expr): void => {
    const { rest } = sizesOf(args, front.occupant.at(place));
    table.scratch.store(place, clamped(isOdd(place).select(odd.add(rest), even)));
    even.set(even.add(isOdd(place).select(0, rest)));
    odd.set(odd.add(isOdd(place).select(rest, 0)));
    room.set(room.max(even.add(odd)));
  };
  const closeRoom = (begin: Expr, end: Expr): void => {
    forRange(begin, end, (place) => {
      const within = table.scratch.at(place).to('f64');
      table.scratch.store(place, clamped(start.add(isOdd(place).select(room.sub(within), within))));
    });
    start.set(start.add(room));
    for (const size of [room, even, odd]) size.set(0);
  };
  forRange(0, runs, (run) => {
    forRange(subtrees.at(run), subtrees.at(run.add(1)), (place) => {
      push(place);
      const children = freed.at(front.occupant.at(place));
      even.set(even.sub(isOdd(place).select(children, 0)));
      odd.set(odd.sub(isOdd(place).select(0, children)));
    });
    closeRoom(subtrees.at(run), subtrees.at(run.add(1)));
  });
  forRange(0, depths, (turn) => {
    const begin = levels.at(turn.mul(2));
    when(
      isOdd(begin),
      () => odd.set(0),
      () => even.set(0),
    );
    forRange(begin, levels.at(turn.add(1).mul(2)), push);
  });
  closeRoom(subtrees.at(runs), count);
  return start.get();
}

/** Fills in the rest of the table. Factors are stored, and rows are listed, in postorder. Returns how many there are. */
function tabulate(args: Bound): [stored: Expr, listed: Expr] {
  const { forest, count, front, table, owners, costs } = args;
  const [stored, listed] = [variable(zero()), variable(zero())];
  for (const at of [0, 1]) costs.store(at, 0);
  forRange(0, count, (place) => {
    const { work, width, height } = sizesOf(args, front.occupant.at(place));
    [work, width.add(1).mul(height)].forEach((cost, k) =>
      costs.store(place.mul(2).add(2 + k), costs.at(place.mul(2).add(k)).add(cost)),
    );
    table.child.store(place, NONE);
  });
  forRange(0, count, (s) => {
    const [{ width, height, factors }, place, parent] = [sizesOf(args, s), front.place.at(s), forest.parent.at(s)];
    table.first.store(place, forest.first.at(s));
    table.width.store(place, width.to('i32'));
    table.height.store(place, height.to('i32'));
    table.offset.store(place, clamped(advance(stored, factors)));
    table.listed.store(place, clamped(advance(listed, height.sub(width))));
    table.sibling.store(place, table.child.at(front.place.at(parent.max(s))));
    when(parent.ne(NONE), () => table.child.store(front.place.at(parent), place));
    forRange(forest.first.at(s), forest.first.at(s.add(1)), (step) => owners.store(step, place));
  });
  return [stored.get(), listed.get()];
}

const sequenceKernel = kernel('sequenceFronts', PARAMS, (args) => {
  const counts = arrange(args, measure(args));
  const totals = [placeRests(args, ...counts), ...tabulate(args), ...counts.map((count) => count.to('f64'))];
  totals.forEach((total, k) => args.totals.store(k, total));
});

/** The elements that the kernel touches for each front. */
const TOUCHES = 100;

/** The table is of use only if the factors and the rests each fit in a buffer. `device` is the one that will factor. */
export function* sequenceOf(
  job: Job,
  forest: Forest,
  n: number,
  halves: number,
  device: Pick<Capabilities, 'schedule' | 'workers'>,
): Steps<Sequence> {
  const count = forest.parent.length;
  const [table, owners] = [TABLE.alloc(job, count), job.alloc('i32', n)];
  const temporary = {
    front: PARAMS.front.alloc(job, count),
    level: PARAMS.level.alloc(job, count),
    below: job.alloc('f64', count),
    freed: job.alloc('f64', count),
    subtrees: job.alloc('i32', count + 1),
    levels: job.alloc('i32', 2 * count + 1),
    costs: job.alloc('f64', 2 * (count + 1)),
    totals: job.alloc('f64', 5),
  };
  const threads = device.schedule === 'cpu' ? device.workers : 0;
  job.run(sequenceKernel, 1, { forest, count, halves, threads, table, owners, ...temporary }, TOUCHES * count + n);
  const [scratch, stored, listed, runs, depths] = yield* job.read(temporary.totals);
  const subtrees = yield* job.read(temporary.subtrees, 0, runs + 1);
  const [levels, costs] = [yield* job.read(temporary.levels, 0, 2 * depths + 1), yield* job.read(temporary.costs)];
  job.free(...Object.values(temporary));
  return { table, owners, subtrees, levels, costs, stored, scratch, listed };
}

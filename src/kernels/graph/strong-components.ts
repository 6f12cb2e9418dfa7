/** Strongly connected components (Tarjan, 1972), as one item on a CPU, with the search's stack in memory. */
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
  type Variable,
  variable,
  when,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

/** Steps in one launch, a few hundredths of a second: it can be cancelled between two. */
const STEPS_A_LAUNCH = 2 ** 21;

/** The rank of a vertex whose component is known. It lowers nobody's reach. */
const CLOSED = MAX_AXIS;

const PARAMS = {
  count: int,
  ptr: input('i32'),
  idx: input('i32'),
  /** The vertices that have been seen and are not closed. */
  open: output('i32'),
  /** By vertex: 0 if it has not been seen, and otherwise its place in `open`, from 1. */
  ranks: output('i32'),
  /** For each vertex on the search's path: the vertex, its next edge, and the least rank that it is known to reach. */
  path: output('i32'),
  least: output('i32'),
  /** Between launches: the next root to try, the length of the path, and that of `open`. */
  state: output('i32'),
};

/** Closes the vertices from `first` on in `open`, which are one component. */
function close({ open, ranks, least }: BoundOf<typeof PARAMS>, first: Expr, opened: Variable): void {
  const lowest = variable(MAX_AXIS);
  forRange(first, opened, (k) => lowest.set(lowest.min(open.at(k))));
  forRange(first, opened, (k) => {
    ranks.store(open.at(k), CLOSED);
    least.store(open.at(k), lowest);
  });
  opened.set(first);
}

const search = kernel('strongComponents', PARAMS, (args) => {
  const { count, ptr, idx, open, ranks, path, state } = args;
  const [root, depth, opened] = [0, 1, 2].map((k) => variable(state.at(k)));
  const steps = variable(0);
  const [VERTEX, EDGE, REACH] = [0, 1, 2];
  const top = (field: number): Expr => depth.sub(1).mul(3).add(field);
  const lowerReach = (rank: Expr): void => path.update(top(REACH), (known) => known.min(rank));

  const enter = (vertex: Expr): void => {
    open.store(opened, vertex);
    opened.set(opened.add(1));
    ranks.store(vertex, opened);
    depth.set(depth.add(1));
    [vertex, ptr.at(vertex), opened].forEach((value, field) => path.store(top(field), value));
  };
  const follow = (edge: Expr): void => {
    const end = idx.at(edge);
    path.store(top(EDGE), edge.add(1));
    when(
      ranks.at(end).eq(0),
      () => enter(end),
      () => lowerReach(ranks.at(end)),
    );
  };
  const leave = (vertex: Expr): void => {
    const reach = path.at(top(REACH));
    depth.set(depth.sub(1));
    when(
      reach.eq(ranks.at(vertex)),
      () => close(args, reach.sub(1), opened),
      () => lowerReach(reach),
    );
  };
  const descend = (): void => {
    const [vertex, edge] = [path.at(top(VERTEX)), path.at(top(EDGE))];
    when(
      edge.lt(ptr.at(vertex.add(1))),
      () => follow(edge),
      () => leave(vertex),
    );
  };
  const tryRoot = (): void =>
    when(
      ranks.at(root).eq(0),
      () => enter(root),
      () => root.set(root.add(1)),
    );

  loop(() => {
    breakIf(root.eq(count).or(steps.eq(STEPS_A_LAUNCH)));
    when(depth.gt(0), descend, tryRoot);
    steps.set(steps.add(1));
  });
  [root, depth, opened].forEach((value, k) => state.store(k, value));
});

/** The least vertex that each one both reaches and is reached from. */
export function* leastStronglyConnected(job: Job, ptr: Indices, idx: Indices): Steps<Indices> {
  const count = ptr.length - 1;
  const [open, path, least] = [count, 3 * count, count].map((length) => job.alloc('i32', length));
  const [ranks, state] = [count, 3].map((length) => job.zeros('i32', length));
  const work = 4 * Math.min(3 * count + idx.length, STEPS_A_LAUNCH);
  while ((yield* job.readInt(state, 0)) < count) {
    yield* job.pause();
    job.run(search, 1, { count, ptr, idx, open, ranks, path, least, state }, work);
  }
  return least;
}

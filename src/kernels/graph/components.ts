/**
 * Components by union and find. Each vertex points to one of its component that is no higher, and pointers only ever
 * fall. The trees depend on the order in which threads meet them; their roots, the least vertices, do not.
 */
import { breakIf, forRange, input, int, kernel, loop, output, variable, when } from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { ranksOf, selector } from '../primitives/select.js';

/** The pointers that one thread follows before it gives up. A tall tree is flattened first, by all of them at once. */
const MOST_STEPS = 64;

/** Edges a vertex that are joined first. Once their trees are flat, most others find their ends joined (Sutton et al., 2018). */
const FIRST_EDGES = 4;

/** Rem's union with splicing: the higher pointer is turned to the lower, and what it left is joined in its turn. */
const joinEnds = kernel(
  'joinEnds',
  { from: input('i32'), to: input('i32'), first: int, parents: output('i32'), gaveUp: output('i32') },
  ({ from, to, first, parents, gaveUp }, edge) => {
    // A minimum that changes nothing is a load that sees other threads' work.
    const [a, b] = [from, to].map((ends) => variable(parents.atomic('min', ends.at(first.add(edge)), MAX_AXIS)));
    const steps = variable(0);
    loop(() => {
      breakIf(a.eq(b).or(steps.eq(MOST_STEPS)));
      const [high, low] = [a.max(b), a.min(b)];
      const left = parents.atomic('min', high, low);
      a.set(left.eq(high).select(low, left));
      b.set(low);
      steps.set(steps.add(1));
    });
    when(a.ne(b), () => gaveUp.atomic('max', 0, 1));
  },
);

const climb = kernel(
  'climbTrees',
  { parents: input('i32'), ancestors: output('i32'), gaveUp: output('i32') },
  ({ parents, ancestors, gaveUp }, vertex) => {
    const top = variable(parents.at(vertex));
    forRange(0, MOST_STEPS, () => {
      breakIf(parents.at(top).eq(top));
      top.set(parents.at(top));
    });
    ancestors.store(vertex, top);
    when(parents.at(top).ne(top), () => gaveUp.atomic('max', 0, 1));
  },
);

/** The least vertex that each of `count` is connected to, by edges that run either way. */
export function* leastConnected(job: Job, count: number, [from, to]: readonly Indices[]): Steps<Indices> {
  let [parents, spare] = [iota(job, count), job.alloc('i32', count)];
  const gaveUp = job.alloc('i32', 1);
  function* isFinishedBy(launch: () => void): Steps<boolean> {
    yield* job.pause();
    job.clear(gaveUp);
    launch();
    return (yield* job.readInt(gaveUp, 0)) === 0;
  }
  for (let first = 0; first < from.length;) {
    const edges = Math.min(from.length - first, first === 0 ? FIRST_EDGES * count : Infinity);
    const isJoined = yield* isFinishedBy(() =>
      job.run(joinEnds, edges, { from, to, first, parents, gaveUp }, 4 * edges),
    );
    // A splice that is given up may cut what earlier edges joined.
    first = isJoined ? first + edges : 0;
    for (let isFlat = false; !isFlat; [parents, spare] = [spare, parents]) {
      isFlat = yield* isFinishedBy(() => job.run(climb, count, { parents, ancestors: spare, gaveUp }, 4 * count));
    }
  }
  return parents;
}

const selectRoots = selector('selectRoots', { least: input('i32') }, ({ least }, vertex) =>
  least.at(vertex).eq(vertex),
);

/** Numbers components from 0, given the least vertex in each vertex's. */
export function* labelsOf(job: Job, least: Indices): Steps<Indices> {
  return ranksOf(job, yield* selectRoots(job, least.length, { least }), least);
}

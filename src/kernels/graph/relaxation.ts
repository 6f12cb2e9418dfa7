/**
 * Bellman–Ford. Lengths have no atomics, so a round is two launches. In `offer`, each edge that would shorten the way to
 * its end joins a chain there. In `accept`, each such vertex takes the least of its chain, and of equals the first edge.
 */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  type Source,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { gather } from '../primitives/move.js';
import { parentsOf } from '../primitives/search.js';
import { INFINITE_WORD, topWord } from './exact-lengths.js';
import { edges, frontier, UNREACHED } from './frontier.js';

/** Floats, or the words of exact-lengths.ts. */
export type LengthType = 'f32' | 'f64' | 'u32';

const parameters = memo((type: LengthType) => ({
  frontier,
  edges,
  weights: input(type),
  distances: output(type),
  /** By vertex, and all `UNREACHED` between rounds. */
  firstOffer: output('i32'),
  /** By edge. */
  nextOffer: output('i32'),
  offers: output(type),
  /** By vertex: the last edge of its way, or `UNREACHED`. */
  arrivals: output('i32'),
  /** Of an exact length. */
  words: int,
  /** No rounded length is offered that is past `limit`, or past the distance of `target` if that is a vertex. */
  limit: scalar(type),
  target: int,
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

interface Arithmetic {
  /** Sets the offer of an edge that leaves `vertex`, if that is less than the distance of its `end`, and says if it is. */
  offer(args: Bound, vertex: Expr, edge: Expr, end: Expr): Expr;
  isLess(args: Bound, edge: Expr, other: Expr): Expr;
  accept(args: Bound, vertex: Expr, edge: Expr): void;
}

/** The distance past which a search is not wanted. */
export function cutoffOf({ distances, limit, target }: { distances: Source; limit: Expr; target: Expr }): Expr {
  return target.lt(0).select(limit, limit.min(distances.at(target.max(0))));
}

const ROUNDED: Arithmetic = {
  offer(args, vertex, edge, end) {
    const { distances, weights, offers } = args;
    const length = distances.at(vertex).add(weights.at(edge));
    const isShorter = length.lt(distances.at(end)).and(length.le(cutoffOf(args)));
    when(isShorter, () => offers.store(edge, length));
    return isShorter;
  },
  isLess: ({ offers }, edge, other) => offers.at(edge).lt(offers.at(other)),
  accept: ({ distances, offers }, vertex, edge) => distances.store(vertex, offers.at(edge)),
};

/** Whether a < b, given the words of each. */
function isBelow(words: Expr, wordsAt: (k: Expr) => [a: Expr, b: Expr]): Expr {
  const isLess = variable(constant('bool', false));
  forRange(0, words, (k) => {
    const [a, b] = wordsAt(k);
    when(a.ne(b), () => isLess.set(k.eq(words.sub(1)).select(a.to('i32').lt(b.to('i32')), a.lt(b))));
  });
  return isLess.get();
}

const EXACT: Arithmetic = {
  offer({ distances, weights, offers, words }, vertex, edge, end) {
    const carry = variable(constant('u32', 0));
    const isShorter = isBelow(words, (k) => {
      const start = distances.at(vertex.mul(words).add(k));
      const partial = start.add(weights.at(edge.mul(words).add(k)));
      const sum = partial.add(carry);
      carry.set(partial.lt(start).or(sum.lt(partial)).to('u32'));
      offers.store(edge.mul(words).add(k), sum);
      return [sum, distances.at(end.mul(words).add(k))];
    });
    return isShorter.and(topWord(weights, edge, words).ne(INFINITE_WORD));
  },
  isLess: ({ offers, words }, edge, other) =>
    isBelow(words, (k) => [offers.at(edge.mul(words).add(k)), offers.at(other.mul(words).add(k))]),
  accept: ({ distances, offers, words }, vertex, edge) =>
    forRange(0, words, (k) => distances.store(vertex.mul(words).add(k), offers.at(edge.mul(words).add(k)))),
};

/** The two launches of a round. */
export const relaxation = memo((type: LengthType) => {
  const arithmetic = type === 'u32' ? EXACT : ROUNDED;
  const offer = kernel('offerDistances', parameters(type), (args, item) => {
    const { frontier, edges, firstOffer, nextOffer } = args;
    frontier.forEdges(item, edges, (vertex, edge) => {
      const end = edges.idx.at(edge);
      when(arithmetic.offer(args, vertex, edge, end), () => {
        const earlier = firstOffer.atomic('exchange', end, edge);
        nextOffer.store(edge, earlier);
        when(earlier.eq(UNREACHED), () => frontier.add(end));
      });
    });
  });
  const accept = kernel('acceptDistances', parameters(type), (args, item) => {
    const { frontier, firstOffer, nextOffer, arrivals } = args;
    frontier.forAdded(item, (vertex) => {
      const best = variable(firstOffer.at(vertex));
      const edge = variable(nextOffer.at(best));
      whileLoop(
        () => edge.ne(UNREACHED),
        () => {
          const [first, second] = [edge.min(best), edge.max(best)];
          best.set(arithmetic.isLess(args, second, first).select(second, first));
          edge.set(nextOffer.at(edge));
        },
      );
      arithmetic.accept(args, vertex, best);
      arrivals.store(vertex, best);
      firstOffer.store(vertex, UNREACHED);
    });
  });
  return [offer, accept];
});

const findParents = kernel(
  'findParents',
  { arrivals: input('i32'), starts: input('i32'), pointsToSelf: int, parents: output('i32') },
  ({ arrivals, starts, pointsToSelf, parents }, vertex) => {
    const edge = arrivals.at(vertex);
    when(
      edge.eq(UNREACHED),
      () => parents.store(vertex, pointsToSelf.ne(0).select(vertex, UNREACHED)),
      () => parents.store(vertex, starts.at(edge)),
    );
  },
);

/** The vertex that each one's way arrives from. With none, it is `UNREACHED`, or with `pointsToSelf` the vertex itself. */
export function parentsBy(job: Job, { ptr, nnz }: CsrIndex, arrivals: DeviceBuffer, pointsToSelf = false): Indices {
  const [starts, parents] = [parentsOf(job, ptr, nnz), job.alloc('i32', arrivals.length)];
  job.run(findParents, parents.length, { arrivals, starts, pointsToSelf: Number(pointsToSelf), parents });
  return parents;
}

const findCycle = kernel(
  'findCycle',
  { ancestors: input('i32'), arrivals: input('i32'), found: output('i32') },
  ({ ancestors, arrivals, found }, vertex) => {
    const ancestor = ancestors.at(vertex);
    when(arrivals.at(ancestor).ne(UNREACHED), () => found.atomic('min', 0, ancestor));
  },
);

/**
 * A vertex on a cycle of the ways so far, if there is one. With exact lengths such a cycle is negative, and a search
 * that meets a negative cycle has one after n rounds. Its vertices are someone's nth ancestor, and no source of a way.
 */
export function* findNegativeCycle(job: Job, graph: CsrIndex, arrivals: DeviceBuffer): Steps<number | undefined> {
  const count = arrivals.length;
  let ancestors = parentsBy(job, graph, arrivals, true);
  for (let steps = 1; steps < count; steps *= 2) {
    const nearer = ancestors;
    ancestors = gather(job, nearer, nearer);
    job.free(nearer);
  }
  const found = job.upload('i32', Int32Array.of(count));
  job.run(findCycle, count, { ancestors, arrivals, found });
  const vertex = yield* job.readInt(found, 0);
  return vertex < count ? vertex : undefined;
}

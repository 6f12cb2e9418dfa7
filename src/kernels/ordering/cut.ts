/** A vertex separator of one graph of a hierarchy: how a first one is found, and how it is made smaller. */
import {
  type BoundOf,
  breakIf,
  constant,
  type Expr,
  forRange,
  loop,
  output,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { forEdges, type Hierarchy, type VertexRange } from './coarsening.js';
import { advance, field, records } from './records.js';
import { ScoreQueue } from './score-queue.js';

/** The side of a vertex in the separator. The two parts are sides 0 and 1. */
export const SEPARATOR = 2;

/** Gains are queued in so many steps, of which this many make the weight of an average vertex. */
export const SCORES = 128;
const STEPS_A_VERTEX = 4;

/** A pass gives up after this many moves with no gain for each vertex of the separator. */
const PATIENCE = 1;

/** Refining ends when so many passes in a row have each taken less than this share off the cost. */
const MOST_FAILURES = 2;
const LEAST_GAIN = 0.01;
const MOST_PASSES = 20;

export const CANDIDATES = records(
  /** What moving this vertex out of the separator would add to the separator's weight. */
  'loss',
  'next',
  'link',
);

export const CUT_PARAMS = {
  side: output('u8'),
  /** A record for each vertex, and then the queues' heads. */
  candidate: CANDIDATES,
  /** The vertices of the separator, and those that have left it in this pass. */
  members: field,
  moves: field,
};

/** The separator's weight against the product of the parts', which favours balance without demanding it. */
export function costOf(first: Expr, second: Expr, separator: Expr): Expr {
  return separator
    .add(1)
    .to('f64')
    .div(first.to('f64').mul(second.to('f64')));
}

export class Cut {
  /** The weight of each side. */
  readonly totals = [0, 0, 0].map((zero) => variable(zero));
  private readonly membersEnd = variable(0);

  /** Its lists start at `first`, and its queue's heads at `heads`. */
  constructor(
    private readonly graph: Hierarchy,
    private readonly memory: BoundOf<typeof CUT_PARAMS>,
    private readonly level: VertexRange,
    private readonly share: Readonly<Record<'first' | 'heads' | 'weight', Expr>>,
  ) {}

  /** Infinite if a part is empty. */
  get cost(): Expr {
    const [first, second, separator] = this.totals;
    return costOf(first, second, separator);
  }

  /** The vertices that wait in a breadth-first search separate those done from those unseen. Takes the best such cut. */
  sweepFrom(root: Expr): void {
    const { side, moves: queue } = this.memory;
    const [{ low, high }, { first }, { weight }] = [this.level, this.share, this.graph];
    const [head, tail, unseen, done, waiting] = [first, first, low, 0, 0].map((start) => variable(start));
    const [best, bestHead, bestTail] = [variable(constant('f64', Infinity)), variable(first), variable(first)];
    const reach = (vertex: Expr): void =>
      when(side.at(vertex).ne(0), () => {
        side.store(vertex, 0);
        queue.store(advance(tail), vertex);
        advance(waiting, weight.at(vertex));
      });
    forRange(low, high, (vertex) => side.store(vertex, 1));
    reach(root);
    forRange(low, high, () => {
      whileLoop(
        () => head.eq(tail),
        () => reach(advance(unseen)),
      );
      const vertex = queue.at(advance(head));
      forEdges(this.graph, vertex, reach);
      advance(done, weight.at(vertex));
      advance(waiting, weight.at(vertex).neg());
      const cost = costOf(done, this.share.weight.sub(done).sub(waiting), waiting);
      when(cost.lt(best), () => [best, bestHead, bestTail].forEach((kept, k) => kept.set([cost, head, tail][k])));
    });
    forRange(bestHead, tail, (k) => side.store(queue.at(k), k.lt(bestTail).select(SEPARATOR, 1)));
  }

  /** Takes the sides as they are in memory, and runs passes towards each in turn until neither gains. */
  refine(): void {
    const { side, members } = this.memory;
    const { totals, membersEnd } = this;
    membersEnd.set(this.share.first);
    for (const total of totals) total.set(0);
    forRange(this.level.low, this.level.high, (vertex) => {
      const own = side.at(vertex);
      totals.forEach((total, k) => advance(total, own.eq(k).select(this.graph.weight.at(vertex), 0)));
      when(own.eq(SEPARATOR), () => members.store(advance(membersEnd), vertex));
    });
    const [into, failures, passes] = [variable(totals[1].lt(totals[0]).to('i32')), variable(0), variable(0)];
    loop(() => {
      const before = this.cost;
      this.pass(into.get());
      failures.set(this.cost.lt(before.mul(1 - LEAST_GAIN)).select(0, failures.add(1)));
      into.set(into.xor(1));
      breakIf(failures.eq(MOST_FAILURES).or(advance(passes).eq(MOST_PASSES)));
    });
  }

  /**
   * Moves separator vertices to side `into`, best first, each pulling its neighbours on the far side into the
   * separator, and keeps the best cut on the way (Fiduccia and Mattheyses, 1982; Karypis and Kumar, 1998).
   */
  private pass(into: Expr): void {
    const { graph, totals, membersEnd, level } = this;
    const { side, candidate, members, moves } = this.memory;
    const { first, heads } = this.share;
    const far = into.xor(1);
    const waiting = variable(0);
    const queue = new ScoreQueue(candidate, heads, { least: variable(SCORES), waiting });
    const steps = level.high.sub(level.low).to('f32').mul(STEPS_A_VERTEX).div(this.share.weight.to('f32'));
    const enqueue = (vertex: Expr, loss: Expr): void => {
      candidate.loss.store(vertex, loss);
      const score = loss
        .to('f32')
        .mul(steps)
        .add(SCORES / 4)
        .to('i32');
      queue.add(vertex, score.max(0).min(SCORES - 1));
    };
    const [near, beyond] = [into, far].map((which) => variable(which.eq(0).select(totals[0], totals[1])));
    const [inside, movesEnd, offered] = [variable(totals[SEPARATOR]), variable(first), variable(first)];
    const state = [near, beyond, inside, movesEnd, membersEnd];
    const kept = state.map((value) => variable(value));
    const [best, keptMoves, keptMembers] = [variable(this.cost), kept[3], kept[4]];
    const shift = (vertex: Expr, from: Variable, to: Variable, toSide: Expr | number): void => {
      side.store(vertex, toSide);
      advance(from, graph.weight.at(vertex).neg());
      advance(to, graph.weight.at(vertex));
    };
    const patience = membersEnd.sub(first).to('f32').mul(PATIENCE).to('i32');
    queue.clear(first.like(SCORES));
    loop(() => {
      // Those that have just been pulled in join the queue, and make it cheaper to move those that were in before.
      forRange(offered, membersEnd, (k) => {
        const vertex = members.at(k);
        const [own, loss] = [graph.weight.at(vertex), variable(0)];
        forEdges(graph, vertex, (other) => {
          advance(loss, side.at(other).eq(far).to('i32').mul(graph.weight.at(other)));
          when(side.at(other).eq(SEPARATOR).and(movesEnd.gt(first)), () => {
            queue.remove(other);
            enqueue(other, candidate.loss.at(other).sub(own));
          });
        });
        enqueue(vertex, loss.sub(own));
        when(movesEnd.gt(first), () => shift(vertex, beyond, inside, SEPARATOR));
      });
      offered.set(membersEnd);
      const cost = costOf(near, beyond, inside);
      when(cost.lt(best), () => {
        best.set(cost);
        kept.forEach((value, k) => value.set(state[k]));
      });
      breakIf(waiting.eq(0).or(movesEnd.sub(keptMoves).gt(patience)));
      const vertex = queue.take();
      shift(vertex, inside, near, into);
      moves.store(advance(movesEnd), vertex);
      forEdges(graph, vertex, (other) => when(side.at(other).eq(far), () => members.store(advance(membersEnd), other)));
    });
    forRange(keptMoves, movesEnd, (k) => side.store(moves.at(k), SEPARATOR));
    forRange(keptMembers, membersEnd, (k) => side.store(members.at(k), far));
    membersEnd.set(first);
    forRange(first, keptMembers, (k) =>
      when(side.at(members.at(k)).eq(SEPARATOR), () => members.store(advance(membersEnd), members.at(k))),
    );
    totals[0].set(into.eq(0).select(kept[0], kept[1]));
    totals[1].set(into.eq(0).select(kept[1], kept[0]));
    totals[SEPARATOR].set(kept[2]);
  }
}

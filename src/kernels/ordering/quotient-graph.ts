/**
 * Elimination on a quotient graph, with the approximate degrees of Amestoy, Davis and Duff (1996).
 *
 * A node is a variable, or an element: the clique that an eliminated variable leaves behind. An element lists its
 * variables. A variable lists its elements, then the variables it is joined to directly. Variables that have become
 * indistinguishable are merged into one, whose weight counts them.
 */
import {
  type BoundOf,
  type Expr,
  forRange,
  int,
  output,
  type Variable,
  variable,
  when,
} from '../../compiler/language.js';
import { advance, forChain, NONE, records } from './records.js';
import { ScoreQueue } from './score-queue.js';

/** The square root of the fill is rounded to this many scores a unit. More break fewer ties, and leave more to scan. */
export const FILL_RESOLUTION = 4;

export const NODES = records(
  'start',
  /** The length of a node's list; 0 once it has been absorbed or merged. */
  'length',
  'elementCount',
  /** How many unknowns this variable stands for; 0 if it is merged, eliminated or left out. */
  'weight',
  /** A bound on a variable's external degree; the total weight of an element's variables. */
  'degree',
  /** The pivot whose step last met this node: a variable in its element, or an element that overlaps it. */
  'metBy',
  /** The weight of an element's variables outside the pivot's element. */
  'outside',
  'mergedInto',
  /** 1 for a variable that is to be eliminated, and 0 for one that only borders those. */
  'isInner',
  /** Links in the queue; or out of it, in a chain of the hash table. */
  'next',
  'link',
  'hash',
  /** The last comparison of lists that met this node. */
  'seenIn',
  /** Where a pivot's variables start in the order. */
  'place',
  /** How many vertices of the graph this variable stands for. */
  'members',
  // This makes a record one cache line.
  'spare',
);

export const GRAPH_PARAMS = {
  /** A record for each node, and then the queues' heads. */
  node: NODES,
  /** Holds the lists, with gaps that are never negative. */
  pool: output('i32'),
  /** Candidates for merging meet in a hash table of their lists, whose size is a power of two. */
  firstOfHash: output('i32'),
  /** Whether the next pivot is of least fill, and not of least degree. */
  byFill: int,
};

export const COUNTERS = ['poolEnd', 'remaining', 'comparisons', 'least', 'waiting'] as const;

type Memories = BoundOf<typeof GRAPH_PARAMS>;

/** Where one graph lies in memories that it shares with others. */
export const SHARE = ['first', 'nodes', 'poolStart', 'poolLimit', 'heads', 'firstBucket', 'buckets'] as const;

export class QuotientGraph {
  readonly queue: ScoreQueue;
  private readonly node: Memories['node'];

  constructor(
    private readonly memory: Memories,
    private readonly share: Readonly<Record<(typeof SHARE)[number], Expr>>,
    private readonly counters: Readonly<Record<(typeof COUNTERS)[number], Variable>>,
  ) {
    this.node = memory.node;
    this.queue = new ScoreQueue(memory.node, share.heads, counters);
  }

  /** Eliminates a variable that has left the queue and given up its weight. Returns the total length of the lists that it updated. */
  eliminate(pivot: Expr): Expr {
    const { poolEnd, remaining } = this.counters;
    when(remaining.ge(this.share.poolLimit.sub(poolEnd)), () => this.compact());
    this.formElement(pivot);
    const visits = variable(0);
    this.forMembers(pivot, (i) => {
      when(this.node.isInner.at(i).ne(0), () => this.queue.remove(i));
      advance(visits, this.node.length.at(i));
      this.measureOverlaps(i, pivot);
    });
    this.forMembers(pivot, (i) => this.updateVariable(i, pivot));
    this.forMembers(pivot, (i) => when(this.node.weight.at(i).gt(0), () => this.mergeAlike(i)));
    this.requeue(pivot);
    return visits.get();
  }

  private forRun(from: Expr, to: Expr, body: (member: Expr) => void): void {
    forRange(from, to, (p) => body(this.memory.pool.at(p)));
  }

  /** The first `count` of a node's list, which by default is all of it. */
  private forMembers(owner: Expr, body: (member: Expr) => void, count = this.node.length.at(owner)): void {
    const first = this.node.start.at(owner);
    this.forRun(first, first.add(count), body);
  }

  /** Closes the gaps between the live lists, which never total more than the first lists did. */
  private compact(): void {
    const { pool } = this.memory;
    const { poolStart } = this.share;
    const { start, length } = this.node;
    const { poolEnd } = this.counters;
    // Each list's first member waits in `start`, and a negative mark of its owner stands in for it.
    forRange(this.share.first, this.share.first.add(this.share.nodes), (owner) =>
      when(length.at(owner).gt(0), () => {
        const first = start.at(owner);
        start.store(owner, pool.at(first));
        pool.store(first, owner.not());
      }),
    );
    const end = variable(poolStart);
    forRange(poolStart, poolEnd, (p) =>
      when(pool.at(p).lt(0), () => {
        const owner = pool.at(p).not();
        pool.store(p, start.at(owner));
        start.store(owner, end);
        this.forRun(p, p.add(length.at(owner)), (member) => pool.store(advance(end), member));
      }),
    );
    poolEnd.set(end);
  }

  /** The pivot becomes the element that holds its neighbours and absorbs its elements. */
  private formElement(pivot: Expr): void {
    const { start, length, elementCount, weight, degree, metBy } = this.node;
    const { poolEnd } = this.counters;
    const [first, total] = [poolEnd.get(), variable(0)];
    const collect = (i: Expr): void => {
      const size = metBy.at(i).eq(pivot).select(0, weight.at(i));
      metBy.store(i, size.gt(0).select(pivot, metBy.at(i)));
      this.memory.pool.store(advance(poolEnd, size.min(1)), i);
      this.memory.pool.prefetch(start.at(i));
      advance(total, size);
    };
    const [begin, elements] = [start.at(pivot), elementCount.at(pivot)];
    this.forMembers(pivot, (member) => start.prefetch(member));
    this.forRun(begin, begin.add(elements), (element) => {
      this.forMembers(element, collect);
      length.store(element, 0);
    });
    this.forRun(begin.add(elements), begin.add(length.at(pivot)), collect);
    start.store(pivot, first);
    length.store(pivot, poolEnd.sub(first));
    degree.store(pivot, total);
  }

  /** Once this is done for each variable of the pivot's element, outside[e] = |Lₑ \ Lₚ| for all their elements. */
  private measureOverlaps(i: Expr, pivot: Expr): void {
    const { elementCount, metBy, outside, degree } = this.node;
    const weight = this.node.weight.at(i);
    const subtract = (element: Expr): void => {
      outside.store(element, metBy.at(element).eq(pivot).select(outside.at(element), degree.at(element)).sub(weight));
      metBy.store(element, pivot);
    };
    this.forMembers(i, subtract, elementCount.at(i));
  }

  /** Drops from a variable's list whatever the new element covers, and bounds its degree outside that element. */
  private updateVariable(i: Expr, pivot: Expr): void {
    const { pool, firstOfHash } = this.memory;
    const { start, length, elementCount, weight, degree, outside, metBy, isInner, next } = this.node;
    const first = start.at(i);
    const elementsEnd = first.add(elementCount.at(i));
    const [end, external, hash] = [variable(first), variable(0), variable(0)];
    // Whether a member stays is as good as random, so there is no branch on it.
    const keepIf = (stays: Expr, member: Expr, size: Expr): void => {
      const count = stays.to('i32');
      pool.store(advance(end, count), member);
      advance(external, size.mul(count));
      advance(hash, member.mul(count));
    };
    this.forRun(first, elementsEnd, (element) => {
      const size = outside.at(element);
      const left = length.at(element).mul(size.min(1));
      length.store(element, left);
      keepIf(left.gt(0), element, size);
    });
    const elements = end.sub(first);
    this.forRun(elementsEnd, first.add(length.at(i)), (j) =>
      keepIf(weight.at(j).gt(0).and(metBy.at(j).ne(pivot)), j, weight.at(j)),
    );

    // With no neighbour outside the element, it can go with the pivot at no cost in fill.
    const goWithPivot = (): void => {
      degree.advance(pivot, weight.at(i).neg());
      advance(this.counters.remaining, weight.at(i).neg());
      this.merge(i, pivot);
    };
    when(end.eq(first).and(isInner.at(i).ne(0)), goWithPivot, () => {
      // There is room, since the list has lost the pivot or an element that the pivot absorbed.
      pool.store(end, pool.at(first.add(elements)));
      pool.store(first.add(elements), pool.at(first));
      pool.store(first, pivot);
      elementCount.store(i, elements.add(1));
      length.store(i, end.sub(first).add(1));
      degree.store(i, degree.at(i).to('u32').min(external.to('u32')).to('i32'));
      this.node.hash.store(i, hash);
      next.store(i, firstOfHash.at(this.bucketOf(i)));
      firstOfHash.store(this.bucketOf(i), i);
    });
  }

  private bucketOf(i: Expr): Expr {
    return this.node.hash.at(i).and(this.share.buckets.sub(1)).add(this.share.firstBucket);
  }

  private merge(i: Expr, into: Expr): void {
    const { mergedInto, members, weight, length } = this.node;
    members.advance(into, members.at(i));
    mergedInto.store(i, into);
    weight.store(i, 0);
    length.store(i, 0);
  }

  /** Merges the variables with equal lists in the hash bucket of `member`, and empties it. */
  private mergeAlike(member: Expr): void {
    const { firstOfHash } = this.memory;
    const { next, weight, hash, length, isInner, seenIn } = this.node;
    const mergeIfAlike = (i: Expr, j: Expr): void => {
      const [mark, shared] = [advance(this.counters.comparisons), variable(0)];
      this.forMembers(i, (one) => seenIn.store(one, mark));
      this.forMembers(j, (one) => advance(shared, seenIn.at(one).eq(mark).to('i32')));
      when(shared.eq(length.at(i)), () => {
        weight.advance(i, weight.at(j));
        this.merge(j, i);
      });
    };
    const bucket = this.bucketOf(member);
    forChain(firstOfHash.at(bucket), next, (i) =>
      forChain(weight.at(i).gt(0).select(next.at(i), NONE), next, (j) => {
        const agree = [hash, length, isInner].map((field) => field.at(i).eq(field.at(j)));
        when(agree[0].and(agree[1]).and(agree[2]), () => mergeIfAlike(i, j));
      }),
    );
    firstOfHash.store(bucket, NONE);
  }

  /** Adds the new element to its variables' degrees, and lets them be chosen again. */
  private requeue(pivot: Expr): void {
    const { start, length, weight, degree, isInner } = this.node;
    const { poolEnd, remaining } = this.counters;
    const [first, size] = [start.at(pivot), degree.at(pivot)];
    poolEnd.set(first);
    this.forMembers(pivot, (i) =>
      when(weight.at(i).gt(0), () => {
        const bound = degree.at(i).add(size).min(remaining).sub(weight.at(i));
        degree.store(i, bound);
        when(isInner.at(i).ne(0), () => this.queue.add(i, this.scoreOf(bound, size.sub(weight.at(i)), weight.at(i))));
        this.memory.pool.store(advance(poolEnd), i);
      }),
    );
    length.store(pivot, poolEnd.sub(first));
  }

  /**
   * The score of a variable, `clique` of whose neighbours have just been joined. Until that first happens its score is
   * its degree, which is low beside a score for fill: so the first pivots spread over the whole graph.
   */
  private scoreOf(degree: Expr, clique: Expr, weight: Expr): Expr {
    const fill = degree.sub(clique).to('f32').mul(degree.add(clique).to('f32')).div(weight.to('f32'));
    return this.memory.byFill
      .ne(0)
      .select(fill.sqrt().mul(FILL_RESOLUTION).to('i32').min(degree.mul(FILL_RESOLUTION)), degree);
  }
}

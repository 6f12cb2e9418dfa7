/** Groups the columns of a Cholesky factor into supernodes: runs of columns that share their rows. */
import {
  type BoundOf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  output,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type OrderingName, orderedTree } from './choice.js';
import { compressGraph, expand } from './compress.js';
import { treeKernel } from './elimination-tree.js';
import { type Graph, workOf } from './graph.js';
import { eliminationKernel } from './minimum-degree.js';
import { advance, field, forBackwards, forChain, ifGiven, NONE, optional, records } from './records.js';

/** A supernode may store this many zeros, and this share of its size besides: arithmetic traded for fewer panels. */
const FREE_ZEROS = 32;
const ZERO_SHARE = 0.1;

/** They are in postorder: each subtree is a run that ends at its root. */
export interface Supernodes {
  readonly count: number;
  /** The unknown of each column, and the column of each unknown. */
  readonly order: Indices;
  readonly position: Indices;
  /** Supernode `s` has the columns from `first[s]` up to `first[s + 1]`. */
  readonly first: Indices;
  /** How many rows it has, its own columns among them. */
  readonly height: Indices;
  /** −1 at a root. */
  readonly parent: Indices;
  /** The entries of L, without the zeros that supernodes add, and the sum of the squares of its columns' counts. */
  readonly entries: number;
  readonly flops: number;
}

const PARAMS = {
  n: int,
  unknowns: int,
  weights: optional,
  tree: struct({ order: input('i32'), parent: input('i32'), counts: input('i32') }),
  /** `width` and `zeros` are those of the supernode that ends at this column. `owner` is at first whether it does. */
  column: records('width', 'firstChild', 'sibling', 'owner'),
  zeros: output('f64'),
  found: struct({ order: field, position: field, first: field, height: field, parent: field }),
  count: output('i32'),
};

type Bound = BoundOf<typeof PARAMS>;

/** The entries of a vertex's last column. */
function lastCount({ tree, weights }: Bound, j: Expr): Expr {
  return tree.counts
    .at(j)
    .sub(weights(tree.order.at(j), 1))
    .add(1);
}

/** Joins each column's supernode to its parent's, from the leaves up, wherever that stores few zeros. */
function joinColumns(args: Bound): Expr {
  const { n, tree, weights, column, zeros } = args;
  const { parent } = tree;
  const { firstChild, sibling } = column;
  const count = variable(n);
  forRange(0, n, (j) => firstChild.store(j, NONE));
  forRange(0, n, (j) => {
    const height = lastCount(args, j).to('f64');
    const [width, stored] = [variable(weights(tree.order.at(j), 1).to('f64')), variable(height.like(0))];
    forChain(firstChild.at(j), sibling, (child) => {
      const own = column.width.at(child).to('f64');
      const joined = width.add(own);
      const added = own.mul(width.add(height).sub(lastCount(args, child).to('f64')));
      const total = stored.add(zeros.at(child)).add(added);
      const size = joined.mul(height.add(joined.sub(1).mul(0.5)));
      when(added.le(0).or(total.le(size.mul(ZERO_SHARE).add(FREE_ZEROS))), () => {
        width.set(joined);
        stored.set(total);
        column.owner.store(child, 0);
        advance(count, -1);
      });
    });
    column.width.store(j, width.to('i32'));
    column.owner.store(j, 1);
    zeros.store(j, stored);

    when(parent.at(j).ne(NONE), () => {
      // The child with the longest column adds the fewest zeros, so it goes first.
      const head = firstChild.at(parent.at(j));
      const followsHead = lastCount(args, head.eq(NONE).select(j, head)).gt(lastCount(args, j));
      sibling.store(j, followsHead.select(sibling.at(head.max(0)), head));
      when(
        followsHead,
        () => sibling.store(head, j),
        () => firstChild.store(parent.at(j), j),
      );
    });
  });
  return count.get();
}

/** Numbers the supernodes by their last columns, and brings the columns of each together. */
function renumber(args: Bound, count: Expr): void {
  const { n, unknowns, weights, tree, column, found } = args;
  const { width, owner } = column;
  const [unnumbered, unplaced] = [variable(count), variable(unknowns)];
  found.first.store(count, unknowns);
  forBackwards(n, (j) => {
    const above = tree.parent.at(j);
    const s = variable(above.eq(NONE).select(above, owner.at(above.max(0))));
    when(owner.at(j).ne(0), () => {
      advance(unnumbered, -1);
      found.parent.store(unnumbered, s);
      found.height.store(unnumbered, width.at(j).add(lastCount(args, j)).sub(1));
      found.first.store(unnumbered, advance(unplaced, width.at(j).neg()));
      s.set(unnumbered);
    });
    owner.store(j, s);
    const weight = weights(tree.order.at(j), 1);
    const place = found.first.advance(s, weight.neg()).sub(weight);
    found.order.store(place, tree.order.at(j));
    found.position.store(tree.order.at(j), place);
  });
}

const supernodeKernel = kernel('findSupernodes', PARAMS, (args) => {
  const count = joinColumns(args);
  renumber(args, count);
  args.count.store(0, count);
});

/** The elements that the kernel touches for each column. */
const TOUCHES = 40;

/** The whole symbolic analysis of a graph: its order, by name or as given, and the supernodes of its factor. */
export function* supernodesOf(job: Job, whole: Graph, ordering: OrderingName | Int32Array): Steps<Supernodes> {
  const reducesFill = typeof ordering === 'string' && ordering !== 'natural' && ordering !== 'rcm';
  job.prepare([...(reducesFill ? [eliminationKernel] : []), treeKernel, supernodeKernel], workOf(whole));
  const compression = reducesFill ? yield* compressGraph(job, whole) : undefined;
  const graph = compression?.graph ?? whole;
  const tree = yield* orderedTree(job, graph, ordering);
  const [n, unknowns] = [graph.rows, whole.rows];
  const list = (length = n): Indices => job.alloc('i32', length);
  const found = { order: list(unknowns), position: list(), first: list(n + 1), height: list(), parent: list() };
  const scratch = { column: PARAMS.column.alloc(job, n), zeros: job.alloc('f64', n), count: list(1) };
  const weights = ifGiven(job, graph.weights?.each);
  job.run(supernodeKernel, 1, { n, unknowns, weights, tree, found, ...scratch }, TOUCHES * n);
  const count = yield* job.readInt(scratch.count, 0);
  job.free(...Object.values(scratch), tree.order, tree.parent, tree.counts);
  return {
    count,
    ...(compression ? expand(job, compression, found.position) : { order: found.order, position: found.position }),
    first: found.first.first(count + 1),
    height: found.height.first(count),
    parent: found.parent.first(count),
    entries: tree.entries,
    flops: tree.flops,
  };
}

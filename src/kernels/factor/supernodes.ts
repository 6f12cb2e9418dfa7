/** Groups the columns of a Cholesky factor into supernodes: runs of columns that share their rows. */
import {
  type BoundOf,
  type Expr,
  forRange,
  int,
  kernel,
  output,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import type { EliminationTree } from '../ordering/elimination-tree.js';
import { adoptAll, advance, field, forBackwards, NONE, records } from '../ordering/records.js';
import { indices } from './panels.js';

/** A supernode may store this many zeros, and this share of its size besides: arithmetic traded for fewer panels. */
const FREE_ZEROS = 32;
const ZERO_SHARE = 0.1;

export interface Supernodes {
  /** The vertex of each column, and the column of each vertex. */
  readonly order: Int32Array;
  readonly position: Int32Array;
  /** Supernode `s` has the columns from `first[s]` up to `first[s + 1]`. */
  readonly first: Int32Array;
  /** How many rows it has, its own columns among them. */
  readonly height: Int32Array;
  readonly parent: Int32Array;
}

const PARAMS = {
  n: int,
  tree: struct({ order: indices, parent: indices, counts: indices }),
  /** `width` and `zeros` are those of the supernode that ends at this column. `owner` is at first whether it does. */
  column: records('width', 'firstChild', 'sibling', 'owner'),
  zeros: output('f64'),
  found: struct({ order: field, position: field, first: field, height: field, parent: field }),
  count: output('i32'),
};

type Bound = BoundOf<typeof PARAMS>;

/** Joins each column's supernode to its parent's, from the leaves up, wherever that stores few zeros. */
function joinColumns({ n, tree: { parent, counts }, column, zeros }: Bound): Expr {
  const { firstChild, sibling } = column;
  const count = variable(n);
  forRange(0, n, (j) => firstChild.store(j, NONE));
  forRange(0, n, (j) => {
    const height = counts.at(j).to('f64');
    const [width, stored, child] = [variable(height.like(1)), variable(height.like(0)), variable(firstChild.at(j))];
    whileLoop(
      () => child.ne(NONE),
      () => {
        const own = column.width.at(child).to('f64');
        const joined = width.add(own);
        const added = own.mul(width.add(height).sub(counts.at(child).to('f64')));
        const total = stored.add(zeros.at(child)).add(added);
        const size = joined.mul(height.add(joined.sub(1).mul(0.5)));
        when(added.le(0).or(total.le(size.mul(ZERO_SHARE).add(FREE_ZEROS))), () => {
          width.set(joined);
          stored.set(total);
          column.owner.store(child, 0);
          advance(count, -1);
        });
        child.set(sibling.at(child));
      },
    );
    column.width.store(j, width.to('i32'));
    column.owner.store(j, 1);
    zeros.store(j, stored);

    when(parent.at(j).ne(NONE), () => {
      // The child with the longest column adds the fewest zeros, so it goes first.
      const head = firstChild.at(parent.at(j));
      const followsHead = counts.at(head.eq(NONE).select(j, head)).gt(counts.at(j));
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
function renumber({ n, tree, column: { width, owner }, found }: Bound, count: Expr): void {
  const [unnumbered, unplaced] = [variable(count), variable(n)];
  found.first.store(count, n);
  forBackwards(n, (j) => {
    const above = tree.parent.at(j);
    const s = variable(above.eq(NONE).select(above, owner.at(above.max(0))));
    when(owner.at(j).ne(0), () => {
      advance(unnumbered, -1);
      found.parent.store(unnumbered, s);
      found.height.store(unnumbered, width.at(j).add(tree.counts.at(j)).sub(1));
      found.first.store(unnumbered, advance(unplaced, width.at(j).neg()));
      s.set(unnumbered);
    });
    owner.store(j, s);
    const place = found.first.advance(s, -1).sub(1);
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

export function findSupernodes(job: Job, { order, parent, counts }: EliminationTree): Supernodes {
  const n = order.length;
  const list = (length = n): Int32Array => new Int32Array(length);
  const [found, count] = [
    { order: list(), position: list(), first: list(n + 1), height: list(), parent: list() },
    list(1),
  ];
  const scratch = { column: PARAMS.column.alloc(job, n), zeros: job.alloc('f64', n) };
  const args = { n, tree: adoptAll(job, { order, parent, counts }), found: adoptAll(job, found), ...scratch };
  job.run(supernodeKernel, 1, { ...args, count: job.adopt('i32', count) }, TOUCHES * n);
  job.free(scratch.column, scratch.zeros);
  const [size] = count;
  return {
    ...found,
    first: found.first.subarray(0, size + 1),
    height: found.height.subarray(0, size),
    parent: found.parent.subarray(0, size),
  };
}

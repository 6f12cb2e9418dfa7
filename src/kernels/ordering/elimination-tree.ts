/** The elimination tree of an ordered graph, and the size of each column of its Cholesky factor, in nearly linear time. */
import {
  type BoundOf,
  constant,
  forRange,
  input,
  int,
  kernel,
  output,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Graph, workOf } from './graph.js';
import {
  advance,
  field,
  forBackwards,
  forList,
  ifGiven,
  lists,
  NONE,
  optional,
  prefetchList,
  records,
} from './records.js';

/** Columns are numbered by their place in `order`, which is a postorder: each subtree is a run ending at its root. */
export interface EliminationTree {
  readonly order: Indices;
  /** −1 at a root. */
  readonly parent: Indices;
  /** The entries in each vertex's first column of L, with its diagonal. A vertex has a column for each unit of weight. */
  readonly counts: Indices;
  /** The entries of L, and of its longest column. */
  readonly entries: number;
  readonly longest: number;
  /** Σ counts², about the arithmetic of a Cholesky factorisation. */
  readonly flops: number;
}

const PARAMS = {
  graph: lists,
  weights: optional,
  n: int,
  firstOrder: input('i32'),
  /** Each vertex's column: in the first order, and then in the postorder. */
  position: field,
  /** Each column's link towards the root of its subtree so far. */
  shortcut: field,
  /** By the columns of the first order, and one more above all the roots. */
  first: records('parent', 'size', 'place', 'free'),
  /** Each row's last entry so far. */
  lastEntry: field,
  order: field,
  parent: field,
  counts: field,
  totals: output('f64'),
};

type Bound = BoundOf<typeof PARAMS>;

/** Liu's algorithm: each entry left of the diagonal joins the root of its column's subtree to its row. */
function findParents({ graph, n, firstOrder, position, shortcut, first }: Bound): void {
  forRange(0, n, (row) => position.store(firstOrder.at(row), row));
  forRange(0, n, (row) => {
    shortcut.store(row, row);
    first.parent.store(row, n);
    const size = variable(1);
    prefetchList(graph, firstOrder, row, n);
    forList(graph, firstOrder.at(row), (neighbour) => {
      const column = variable(position.at(neighbour).min(row));
      whileLoop(
        () => shortcut.at(column).ne(row),
        () => {
          const above = shortcut.at(column);
          shortcut.store(column, row);
          when(above.eq(column), () => {
            first.parent.store(column, row);
            advance(size, first.size.at(column));
          });
          column.set(above);
        },
      );
    });
    first.size.store(row, size);
  });
}

/** A node takes the last place of its run, and hands out the rest to its children from the back. */
function postorder({ n, firstOrder, position, first, order, parent }: Bound): void {
  first.free.store(n, n);
  first.place.store(n, NONE);
  forBackwards(n, (j) => {
    const above = first.parent.at(j);
    const place = first.free.advance(above, first.size.at(j).neg()).sub(1);
    first.place.store(j, place);
    first.free.store(j, place);
    order.store(place, firstOrder.at(j));
    position.store(firstOrder.at(j), place);
    parent.store(place, first.place.at(above));
  });
}

/**
 * After Gilbert, Ng and Peyton (1994). Row i of L is the union of the paths from its entries in A up to i. Put +1 on
 * each entry, −1 on the common ancestor of each two in a row, and −1 above i: the sum over the subtree of j is then 1
 * if the row has column j, and otherwise 0.
 */
function countColumns({ graph, weights, n, position, shortcut, lastEntry, order, parent, counts }: Bound): void {
  forRange(0, n, (j) => {
    shortcut.store(j, j);
    lastEntry.store(j, NONE);
    counts.store(j, 0);
  });
  forRange(0, n, (j) => {
    const own = weights(order.at(j), 1);
    const count = variable(lastEntry.at(j).eq(NONE).select(own, 0));
    prefetchList(graph, order, j, n);
    forList(graph, order.at(j), (neighbour) => {
      const row = position.at(neighbour);
      when(row.gt(j), () => {
        const [ancestor, weight] = [variable(lastEntry.at(row)), weights(neighbour, 1)];
        lastEntry.store(row, j);
        advance(count, weight);
        when(ancestor.ne(NONE), () => {
          whileLoop(
            () => shortcut.at(ancestor).ne(ancestor),
            () => {
              const above = shortcut.at(shortcut.at(ancestor));
              shortcut.store(ancestor, above);
              ancestor.set(above);
            },
          );
          counts.advance(ancestor, weight.neg());
        });
      });
    });
    counts.advance(j, count);
    when(parent.at(j).ne(NONE), () => {
      shortcut.store(j, parent.at(j));
      counts.advance(parent.at(j), counts.at(j).sub(own));
    });
  });
}

export const treeKernel = kernel('eliminationTree', PARAMS, (args) => {
  findParents(args);
  postorder(args);
  countColumns(args);
  const [entries, flops, longest] = [0, 0, 0].map(() => variable(constant('f64', 0)));
  forRange(0, args.n, (j) => {
    const count = args.counts.at(j).to('f64');
    forRange(0, args.weights(args.order.at(j), 1), (k) => {
      const left = count.sub(k.to('f64'));
      advance(entries, left);
      advance(flops, left.mul(left));
    });
    longest.set(longest.max(count));
  });
  [entries, flops, longest].forEach((total, k) => args.totals.store(k, total));
});

export function* eliminationTree(job: Job, graph: Graph, firstOrder: Indices): Steps<EliminationTree> {
  const n = graph.rows;
  const list = (): Indices => job.alloc('i32', n);
  const tree = { order: list(), parent: list(), counts: list() };
  const scratch = { position: list(), shortcut: list(), lastEntry: list(), first: PARAMS.first.alloc(job, n + 1) };
  const [totals, weights] = [job.alloc('f64', 3), ifGiven(job, graph.weights?.each)];
  job.run(treeKernel, 1, { graph, weights, n, firstOrder, totals, ...scratch, ...tree }, workOf(graph));
  job.free(...Object.values(scratch));
  yield* job.pause();
  const [entries, flops, longest] = yield* job.read(totals);
  return { entries, flops, longest, ...tree };
}

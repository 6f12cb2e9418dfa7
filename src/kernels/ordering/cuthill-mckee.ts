/** The reverse Cuthill–McKee order, which gathers a matrix's entries near its diagonal. */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  int,
  kernel,
  loop,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type Graph, workOf } from './graph.js';
import { advance, field, forList, lists, NONE } from './records.js';

const PARAMS = {
  graph: lists,
  n: int,
  /** The graph's lists, each in ascending order of degree. */
  sorted: field,
  /** Each vertex's distance from the root of the last search of its component; −1 if there was none. */
  level: field,
  queue: field,
  order: field,
};

type Bound = BoundOf<typeof PARAMS>;

const degreeOf = ({ graph: { ptr } }: Bound, vertex: Expr): Expr => ptr.at(vertex.add(1)).sub(ptr.at(vertex));

/** Sorts the vertices by counting, and hands each in turn to its neighbours' lists. `level` holds the cursors. */
function sortByDegree(args: Bound): void {
  const { graph, n, sorted, level: next, queue } = args;
  const before = variable(0);
  forRange(0, n.add(1), (degree) => next.store(degree, 0));
  forRange(0, n, (vertex) => next.advance(degreeOf(args, vertex)));
  forRange(0, n.add(1), (degree) => next.store(degree, advance(before, next.at(degree))));
  forRange(0, n, (vertex) => queue.store(next.advance(degreeOf(args, vertex)), vertex));
  forRange(0, n, (vertex) => next.store(vertex, graph.ptr.at(vertex)));
  forRange(0, n, (k) => forList(graph, queue.at(k), (other) => sorted.store(next.advance(other), queue.at(k))));
}

/** Lists a component breadth first in `queue`, and returns its size. */
function search({ graph: { ptr }, sorted, level, queue }: Bound, root: Expr): Expr {
  const [done, size] = [variable(0), variable(1)];
  queue.store(done, root);
  level.store(root, 0);
  whileLoop(
    () => done.lt(size),
    () => {
      const vertex = queue.at(advance(done));
      forList({ ptr, idx: sorted.table }, vertex, (other) =>
        when(level.at(other).eq(NONE), () => {
          level.store(other, level.at(vertex).add(1));
          queue.store(advance(size), other);
        }),
      );
    },
  );
  return size.get();
}

/** Searches from a vertex that is nearly as far as any from the rest of its component (George and Liu, 1979). */
function searchFromPeriphery(args: Bound, seed: Expr): Expr {
  const { level, queue } = args;
  const [root, depth, size] = [variable(seed), variable(0), variable(0)];
  loop(() => {
    size.set(search(args, root));
    root.set(queue.at(size.sub(1)));
    breakIf(level.at(root).le(depth));
    depth.set(level.at(root));
    forRange(0, size, (k) => {
      const vertex = queue.at(size.sub(k).sub(1));
      when(
        level
          .at(vertex)
          .eq(depth)
          .and(degreeOf(args, vertex).le(degreeOf(args, root))),
        () => root.set(vertex),
      );
      level.store(vertex, NONE);
    });
  });
  return size.get();
}

const orderKernel = kernel('cuthillMcKee', PARAMS, (args) => {
  const { n, level, queue, order } = args;
  const last = variable(n.sub(1));
  sortByDegree(args);
  forRange(0, n, (vertex) => level.store(vertex, NONE));
  forRange(0, n, (seed) =>
    when(level.at(seed).eq(NONE), () =>
      forRange(0, searchFromPeriphery(args, seed), (k) => order.store(advance(last, -1), queue.at(k))),
    ),
  );
});

/** Each component is searched breadth first from its periphery, least degree first; then the whole is reversed. */
export function cuthillMcKeeReversed(job: Job, graph: Graph): Indices {
  const { rows: n, idx } = graph;
  const [sorted, level, queue, order] = [idx.length, n + 1, n, n].map((length) => job.alloc('i32', length));
  job.run(orderKernel, 1, { graph, n, sorted, level, queue, order }, workOf(graph));
  job.free(sorted, level, queue);
  return order;
}

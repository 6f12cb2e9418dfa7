/**
 * An order of the columns of A for the Cholesky factor of AᵀA, which bounds R, and L and U under any row exchanges.
 * AᵀA is never formed: each row is a clique of columns, so it enters minimum degree as an element.
 */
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
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { denseLength, type Graph, workOf } from './graph.js';
import { orderSubgraphs } from './minimum-degree.js';
import { advance, field, forList, lists, NONE } from './records.js';

const PARAMS = {
  rows: lists,
  columns: lists,
  m: int,
  n: int,
  longest: int,
  /** Each row's node, and each column's, or −1 if it has none. */
  rowNode: field,
  columnNode: field,
  cliques: struct({ ptr: field, idx: field }),
  labels: field,
  order: field,
  /** The cliques' variables, nodes and edges. */
  sizes: output('i32'),
};

type Bound = BoundOf<typeof PARAMS>;

const lengthOf = ({ ptr }: Bound['rows'], i: Expr): Expr => ptr.at(i.add(1)).sub(ptr.at(i));

/**
 * Starts the order with the columns that have just one entry once the rows of those before them are gone. Each is its
 * own pivot, and causes no fill; a triangular matrix has no others. They and their rows get no node.
 */
function peelSingletons({ rows, columns, m, n, rowNode, columnNode, labels: left, order }: Bound): void {
  const [found, done] = [variable(0), variable(0)];
  const setLeft = (j: Expr, count: Expr): void => {
    left.store(j, count);
    when(count.eq(1), () => order.store(advance(found), j));
  };
  forRange(0, m, (i) => rowNode.store(i, 0));
  forRange(0, n, (j) => {
    columnNode.store(j, 0);
    setLeft(j, lengthOf(columns, j));
  });
  whileLoop(
    () => done.lt(found),
    () => {
      const singleton = order.at(advance(done));
      columnNode.store(singleton, NONE);
      forList(columns, singleton, (i) =>
        when(rowNode.at(i).ne(NONE), () => {
          rowNode.store(i, NONE);
          forList(rows, i, (j) => setLeft(j, left.at(j).sub(1)));
        }),
      );
    },
  );
}

/** The other columns as variables, and after them, as elements, the other rows that are not dense. */
const cliqueKernel = kernel('columnCliques', PARAMS, (args) => {
  const { rows, columns, m, n, longest, rowNode, columnNode, cliques, labels, sizes } = args;
  peelSingletons(args);
  const [nodes, edges] = [variable(0), variable(0)];
  forRange(0, n, (j) =>
    when(columnNode.at(j).ne(NONE), () => {
      labels.store(nodes, j);
      columnNode.store(j, advance(nodes));
    }),
  );
  sizes.store(0, nodes);
  forRange(0, m, (i) => {
    const isKept = rowNode.at(i).ne(NONE).and(lengthOf(rows, i).le(longest));
    rowNode.store(i, isKept.select(advance(nodes, isKept.to('i32')), NONE));
  });
  cliques.ptr.table.store(0, 0);
  for (const [count, own, nodeOf, other] of [
    [n, columns, columnNode, rowNode],
    [m, rows, rowNode, columnNode],
  ] as const) {
    forRange(0, count, (k) =>
      when(nodeOf.at(k).ne(NONE), () => {
        forList(own, k, (member) =>
          when(other.at(member).ne(NONE), () => cliques.idx.store(advance(edges), other.at(member))),
        );
        cliques.ptr.store(nodeOf.at(k).add(1), edges);
      }),
    );
  }
  sizes.store(1, nodes);
  sizes.store(2, edges);
});

export interface ColumnOrder {
  readonly order: Indices;
  /** About how many entries the factor of AᵀA has, leaving out singletons and whatever is dense. */
  readonly entries: number;
}

/** `rows` is the pattern of A, and `columns` that of Aᵀ. */
export function* columnOrder(job: Job, rows: Graph, columns: Graph): Steps<ColumnOrder> {
  const [m, n, nnz] = [rows.rows, columns.rows, rows.idx.length];
  const lengths = [m, n, m + n + 1, 2 * nnz, n, 3];
  const scratch = lengths.map((length) => job.alloc('i32', length));
  const [rowNode, columnNode, ptr, idx, labels, sizes] = scratch;
  const order = job.alloc('i32', n);
  const args = { rows, columns, m, n, rowNode, columnNode, cliques: { ptr, idx }, labels, order, sizes };
  job.run(cliqueKernel, 1, { ...args, longest: denseLength(n) }, workOf(rows));
  const [variables, nodes, edges] = yield* job.read(sizes);
  const subgraphs = [
    { listsAt: 0, inner: variables, variables, nodes, edges, weight: variables, place: n - variables },
  ];
  const entries = yield* orderSubgraphs(job, { ptr, idx, labels, subgraphs, longest: denseLength(m) }, 'degree', order);
  job.free(...scratch);
  return { order, entries };
}

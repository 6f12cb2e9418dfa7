/**
 * An order of the columns of A for the Cholesky factor of AᵀA, which bounds R, and L and U under any row exchanges.
 * AᵀA is never formed: each row is a clique of columns, so it enters minimum degree as an element.
 */
import { type Expr, forRange, int, kernel, output, struct, variable, when } from '../../compiler/language.js';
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
  /** Each row's node, or −1 if it has none. */
  nodeOf: field,
  cliques: struct({ ptr: field, idx: field }),
  /** The cliques' nodes and edges. */
  sizes: output('i32'),
};

/** The columns as variables, and after them, as elements, the rows that are not dense. */
const cliqueKernel = kernel('columnCliques', PARAMS, ({ rows, columns, m, n, longest, nodeOf, cliques, sizes }) => {
  const [nodes, edges] = [variable(n), variable(0)];
  const link = (node: Expr): void => cliques.idx.store(advance(edges), node);
  forRange(0, m, (i) => {
    const isKept = rows.ptr.at(i.add(1)).sub(rows.ptr.at(i)).le(longest);
    nodeOf.store(i, isKept.select(advance(nodes, isKept.to('i32')), NONE));
  });
  forRange(0, n, (j) => {
    cliques.ptr.store(j, edges);
    forList(columns, j, (i) => when(nodeOf.at(i).ne(NONE), () => link(nodeOf.at(i))));
  });
  forRange(0, m, (i) =>
    when(nodeOf.at(i).ne(NONE), () => {
      cliques.ptr.store(nodeOf.at(i), edges);
      forList(rows, i, link);
    }),
  );
  cliques.ptr.store(nodes, edges);
  [nodes, edges].forEach((size, k) => sizes.store(k, size));
});

export interface ColumnOrder {
  readonly order: Indices;
  /** About how many entries the factor of AᵀA has, leaving out whatever is dense. */
  readonly entries: number;
}

/** `rows` is the pattern of A, and `columns` that of Aᵀ. */
export function* columnOrder(job: Job, rows: Graph, columns: Graph): Steps<ColumnOrder> {
  const [m, n, nnz] = [rows.rows, columns.rows, rows.idx.length];
  const scratch = [m, m + n + 1, 2 * nnz, 2].map((length) => job.alloc('i32', length));
  const [nodeOf, ptr, idx, sizes] = scratch;
  const order = job.alloc('i32', n);
  const args = { rows, columns, m, n, nodeOf, cliques: { ptr, idx }, sizes };
  job.run(cliqueKernel, 1, { ...args, longest: denseLength(n) }, workOf(rows));
  const [nodes, edges] = yield* job.read(sizes);
  const subgraphs = [{ listsAt: 0, inner: n, variables: n, nodes, edges, weight: n, place: 0 }];
  const entries = yield* orderSubgraphs(job, { ptr, idx, subgraphs, longest: denseLength(m) }, 'degree', order);
  job.free(...scratch);
  return { order, entries };
}

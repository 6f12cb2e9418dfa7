/**
 * Keeps matched unknowns in one front, where they can make a 2 × 2 pivot (Duff and Pralet, 2005). The cycles of a matching
 * are cut into pairs, each of which is ordered as a single vertex. These kernels are sequential, for a CPU.
 */
import { type Expr, forRange, int, kernel, struct, variable, when, whileLoop } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { advance, field, forBackwards, forList, lists, NONE } from '../ordering/records.js';
import { indices } from './fronts.js';
import type { Grouping } from './structure.js';

/** A graph with a vertex for each pair, and each vertex's unknowns. */
export interface Pairs {
  readonly graph: CsrIndex;
  readonly members: { readonly ptr: Indices; readonly idx: Indices };
}

const written = struct({ ptr: field, idx: field });

/** The elements that a kernel touches for each edge or unknown. */
const TOUCHES = 8;

const pairKernel = kernel(
  'pairUnknowns',
  {
    graph: lists,
    n: int,
    rowOf: indices,
    pairOf: field,
    seenBy: field,
    members: written,
    joined: written,
    sizes: field,
  },
  ({ graph, n, rowOf, pairOf, seenBy, members, joined, sizes }) => {
    const [count, placed, edges] = [variable(0), variable(0), variable(0)];
    forRange(0, n, (i) => [pairOf, seenBy].forEach((list) => list.store(i, NONE)));
    forRange(0, n, (start) => {
      const [i, taken] = [variable(start), variable(0)];
      whileLoop(
        () => pairOf.at(i).eq(NONE),
        () => {
          // The last of an odd cycle joins the pair before it.
          const isFirst = taken.eq(0).or(taken.and(1).eq(0).and(rowOf.at(i).ne(start)));
          when(isFirst, () => members.ptr.store(advance(count), placed));
          members.idx.store(advance(placed), i);
          pairOf.store(i, count.sub(1));
          advance(taken);
          i.set(rowOf.at(i));
        },
      );
    });
    members.ptr.store(count, n);

    const forNeighbours = (pair: Expr, mark: Expr, body: (other: Expr) => void): void =>
      forRange(members.ptr.at(pair), members.ptr.at(pair.add(1)), (member) =>
        forList(graph, members.idx.at(member), (neighbour) => {
          const other = pairOf.at(neighbour);
          when(seenBy.at(other).ne(mark), () => {
            seenBy.store(other, mark);
            body(other);
          });
        }),
      );
    // Each list is filled from its end, by its neighbours from the last, which leaves it sorted.
    forRange(0, count, (pair) => {
      forNeighbours(pair, pair, () => advance(edges));
      joined.ptr.store(pair, edges);
    });
    joined.ptr.store(count, edges);
    forBackwards(count, (pair) =>
      forNeighbours(pair, pair.add(count), (other) => joined.idx.store(joined.ptr.advance(other, -1).sub(1), pair)),
    );
    [count, edges].forEach((size, k) => sizes.table.store(k, size));
  },
);

/** `rowOf` is a matching. If it is the diagonal, there are no pairs. */
export function* pairsOf(job: Job, graph: CsrIndex, rowOf: Indices): Steps<Pairs | undefined> {
  const n = graph.rows;
  const list = (length = n): Indices => job.alloc('i32', length);
  const [members, joined] = [n, graph.nnz].map((length) => ({ ptr: list(n + 1), idx: list(length) }));
  const sizes = list(2);
  job.run(
    pairKernel,
    1,
    { graph, n, rowOf, pairOf: list(), seenBy: list(), members, joined, sizes },
    TOUCHES * graph.nnz,
  );
  const [count, nnz] = yield* job.read(sizes);
  if (count === n) return undefined;
  return {
    graph: { rows: count, cols: count, nnz, ptr: joined.ptr.first(count + 1), idx: joined.idx.first(nnz) },
    members,
  };
}

const unpairKernel = kernel(
  'unpairUnknowns',
  { members: lists, paired: struct({ order: indices, first: indices }), count: int, order: field, first: field },
  ({ members, paired, count, order, first }) => {
    const placed = variable(0);
    forRange(0, count, (s) => {
      first.store(s, placed);
      forRange(paired.first.at(s), paired.first.at(s.add(1)), (k) =>
        forList(members, paired.order.at(k), (unknown) => order.store(advance(placed), unknown)),
      );
    });
    first.store(count, placed);
  },
);

/** The fronts of the pairs' graph, as fronts of unknowns. */
export function unpaired(job: Job, { members }: Pairs, paired: Grouping): Grouping {
  const [order, first] = [job.alloc('i32', members.idx.length), job.alloc('i32', paired.first.length)];
  job.run(unpairKernel, 1, { members, paired, count: paired.parent.length, order, first }, TOUCHES * order.length);
  return { order, first, parent: paired.parent };
}

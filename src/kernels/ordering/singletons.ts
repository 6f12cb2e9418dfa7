/**
 * A row or column with one entry is a pivot that changes no other entry, so it causes no fill and is stable at any size
 * (Davis, 2004). Taking it out may leave more of them: a triangular matrix has nothing else. What stays is the core.
 */
import {
  type BoundOf,
  type Expr,
  forRange,
  int,
  kernel,
  output,
  struct,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { gather } from '../primitives/move.js';
import { type Graph, takeLists, workOf } from './graph.js';
import { advance, field, forList, lists, NONE } from './records.js';

/** The rows of a square matrix, or its columns. */
interface Side {
  readonly pattern: Graph;
  /** Those of the singletons, in the order of elimination. */
  readonly pivots: Indices;
  /** The others, ascending. */
  readonly core: Indices;
  /** The place of each in `core`, or −1. */
  readonly places: Indices;
}

export interface Singletons {
  readonly rows: Side;
  readonly columns: Side;
  /** Of the matrix, in the singletons' rows and columns. */
  readonly entries: number;
}

/** Until the core is listed, `core` is a queue, and `places` counts the entries that each line has left. */
const side = struct({ pattern: lists, pivots: field, core: field, places: field });

const PARAMS = { rows: side, columns: side, n: int, sizes: output('i32') };

type BoundSide = BoundOf<typeof PARAMS>['rows'];

/** Takes out one side's singletons. The other side's lines that stay lose no entry, so it can take its turn after. */
function peel(own: BoundSide, other: BoundSide, n: Expr, count: Variable): void {
  const { core: queue, places: left } = own;
  const [queued, done] = [variable(0), variable(0)];
  const take = (line: Expr, partner: Expr): void => {
    own.pivots.store(count, line);
    other.pivots.store(advance(count), partner);
    left.store(line, NONE);
    other.places.store(partner, NONE);
    forList(other.pattern, partner, (crossed) =>
      when(left.at(crossed).ne(NONE), () =>
        when(left.advance(crossed, -1).eq(2), () => queue.store(advance(queued), crossed)),
      ),
    );
  };
  forRange(0, n, (line) => when(left.at(line).eq(1), () => queue.store(advance(queued), line)));
  whileLoop(
    () => done.lt(queued),
    () => {
      const line = queue.at(advance(done));
      forList(own.pattern, line, (partner) => when(other.places.at(partner).ne(NONE), () => take(line, partner)));
    },
  );
}

/** Numbers the lines that stay, and returns how many entries they have left. */
function listCore({ core, places }: BoundSide, n: Expr): Expr {
  const [size, entries] = [variable(0), variable(0)];
  forRange(0, n, (line) =>
    when(places.at(line).ne(NONE), () => {
      advance(entries, places.at(line));
      core.store(size, line);
      places.store(line, advance(size));
    }),
  );
  return entries.get();
}

const singletonKernel = kernel('findSingletons', PARAMS, ({ rows, columns, n, sizes }) => {
  const count = variable(0);
  for (const { pattern, places } of [rows, columns])
    forRange(0, n, (line) => places.store(line, pattern.ptr.at(line.add(1)).sub(pattern.ptr.at(line))));
  peel(columns, rows, n, count);
  peel(rows, columns, n, count);
  listCore(columns, n);
  [count, listCore(rows, n)].forEach((size, k) => sizes.store(k, size));
});

/** `rows` is the pattern of a square matrix, and `columns` that of its transpose. It runs on a CPU. */
export function* singletonsOf(job: Job, rows: Graph, columns: Graph): Steps<Singletons> {
  const [n, sizes] = [rows.rows, job.alloc('i32', 2)];
  const list = (): Indices => job.alloc('i32', n);
  const sides = [rows, columns].map((pattern) => ({ pattern, pivots: list(), core: list(), places: list() }));
  job.run(singletonKernel, 1, { rows: sides[0], columns: sides[1], n, sizes }, workOf(rows));
  const [count, inCore] = yield* job.read(sizes);
  const found = sides.map((one) => ({ ...one, pivots: one.pivots.first(count), core: one.core.first(n - count) }));
  return { rows: found[0], columns: found[1], entries: rows.idx.length - inCore };
}

/** The core by rows, which are in the order of `lines` if that is given. With the sides exchanged, it is by columns. */
export function corePattern(job: Job, { rows, columns, entries }: Singletons, lines = rows.core): CsrIndex {
  return takeLists(job, rows.pattern, lines, { places: columns.places, nnz: rows.pattern.idx.length - entries });
}

/** An order of all the columns, from one of the core's. */
export function singletonsFirst(job: Job, { columns: { pivots, core } }: Singletons, coreOrder: Indices): Indices {
  const order = job.alloc('i32', pivots.length + core.length);
  job.copy(pivots, order);
  job.copy(gather(job, core, coreOrder), order, { to: pivots.length });
  return order;
}

/**
 * Matches rows to columns so that the product of the matched entries is largest (Duff and Koster, 2001), by shortest
 * augmenting paths. Which matching that is does not depend on the matrix's units, and the dual solution gives scales
 * under which the matched entries are about 1, and no other is larger. It sees only exponents, and runs on a CPU.
 */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  loop,
  memo,
  output,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { exchange } from '../dense/pivoting.js';
import type { FactorType } from '../dense/trapezoid.js';
import type { CsrIndex } from '../levels/csr.js';
import { advance, lists, NONE, records } from '../ordering/records.js';
import { siftDown, siftUp } from '../primitives/heap.js';
import { indices } from './fronts.js';
import { exponentOf, mostExponent, scaleOf, type Scales } from './scaling.js';
import { forLine, realTypeOf } from './system.js';

/** The exponent of an entry that is zero, which cannot be matched. */
const ABSENT = -MAX_AXIS;

const exponentKernel = memo((type: FactorType) =>
  kernel('exponents', { values: input(type), exponents: output('i32') }, ({ values, exponents }, q) =>
    exponents.store(
      q,
      values
        .at(q)
        .eq(0)
        .select(ABSENT, exponentOf(values.at(q))),
    ),
  ),
);

export function exponentsOf(job: Job, values: DeviceBuffer<FactorType>): Indices {
  const exponents = job.alloc('i32', values.length);
  job.run(exponentKernel(values.type), values.length, { values, exponents });
  return exponents;
}

export interface Matching {
  /** The row of each column. */
  readonly rowOf: Indices;
  /** Entry (i, j) is scaled by two to the power rowShifts[i] + columnShifts[j]. */
  readonly rowShifts: Indices;
  readonly columnShifts: Indices;
}

/** Of a column, in the search from row `seenBy`: its distance, and the row before it. `settled` lists columns. */
const SEARCH = records('seenBy', 'distance', 'before', 'settled');

/** The places in `progress`: the next row to match, and a column that cannot be matched. */
const [NEXT_ROW, UNMATCHED] = [0, 1];

const integers = output('i32');

const PARAMS = {
  A: lists,
  n: int,
  exponents: indices,
  rowOf: integers,
  columnOf: integers,
  rowShifts: integers,
  columnShifts: integers,
  search: SEARCH,
  heap: integers,
  keys: integers,
  places: integers,
  progress: integers,
};

type Bound = BoundOf<typeof PARAMS>;

/** Visits a row's entries, with how many halvings each is below 1 under the shifts so far. */
function forEntries(args: Bound, row: Expr, body: (column: Expr, slack: Expr) => void): void {
  const shift = args.rowShifts.at(row);
  forLine(args.A, row, (q) => {
    const [column, exponent] = [args.A.idx.at(q), args.exponents.at(q)];
    when(exponent.ne(ABSENT), () => body(column, exponent.add(shift).add(args.columnShifts.at(column)).neg()));
  });
}

/** Brings the largest entry of each row, and then of each column, to 1, and matches those greedily, the diagonal first. */
function start(args: Bound): void {
  const { A, n, exponents, rowOf, columnOf, rowShifts, columnShifts, search } = args;
  forRange(0, n, (i) => {
    const largest = variable(ABSENT);
    forLine(A, i, (q) => largest.set(largest.max(exponents.at(q))));
    rowShifts.store(i, largest.neg());
    columnShifts.store(i, 0);
    search.distance.store(i, MAX_AXIS);
    for (const list of [rowOf, columnOf, search.seenBy]) list.store(i, NONE);
  });
  forRange(0, n, (i) => forEntries(args, i, (j, slack) => search.distance.store(j, search.distance.at(j).min(slack))));
  forRange(0, n, (j) => columnShifts.store(j, search.distance.at(j)));
  const matchIf = (i: Expr, j: Expr, isTight: Expr): void =>
    when(isTight.and(rowOf.at(j).eq(NONE)).and(columnOf.at(i).eq(NONE)), () => {
      rowOf.store(j, i);
      columnOf.store(i, j);
    });
  forRange(0, 2, (pass) =>
    forRange(0, n, (i) => forEntries(args, i, (j, slack) => matchIf(i, j, slack.eq(0).and(j.eq(i).or(pass.eq(1)))))),
  );
}

/** Matches `root` by the shortest path to a free column, if there is one. Returns the entries that it looked at. */
function augment(args: Bound, root: Expr): Expr {
  const { A, rowOf, columnOf, rowShifts, columnShifts, search, heap, keys, places } = args;
  const [row, reached, shortest, end] = [variable(root), variable(0), variable(MAX_AXIS), variable(NONE)];
  const [size, settled, work] = [variable(0), variable(0), variable(0)];
  loop(() => {
    advance(work, A.ptr.at(row.add(1)).sub(A.ptr.at(row)));
    forEntries(args, row, (j, slack) => {
      const [distance, isNew] = [reached.add(slack), search.seenBy.at(j).ne(root)];
      when(distance.lt(shortest).and(isNew.or(distance.lt(search.distance.at(j)))), () => {
        search.seenBy.store(j, root);
        search.distance.store(j, distance);
        search.before.store(j, row);
        when(
          rowOf.at(j).eq(NONE),
          () => [shortest.set(distance), end.set(j)],
          () => siftUp(args, isNew.select(advance(size, isNew.to('i32')), places.at(j)), j, distance),
        );
      });
    });
    breakIf(size.eq(0));
    breakIf(keys.at(0).ge(shortest));
    reached.set(keys.at(0));
    row.set(rowOf.at(heap.at(0)));
    search.settled.store(advance(settled), heap.at(0));
    advance(size, -1);
    when(size.gt(0), () => siftDown(args, size));
  });

  when(end.ne(NONE), () => {
    rowShifts.update(root, (shift) => shift.add(shortest));
    forRange(0, settled, (k) => {
      const j = search.settled.at(k);
      const gain = shortest.sub(search.distance.at(j));
      columnShifts.update(j, (shift) => shift.sub(gain));
      rowShifts.update(rowOf.at(j), (shift) => shift.add(gain));
    });
  });
  whileLoop(
    () => end.ne(NONE),
    () => {
      const [j, i] = [end.get(), search.before.at(end)];
      end.set(columnOf.at(i));
      rowOf.store(j, i);
      columnOf.store(i, j);
    },
  );
  return work.get();
}

/** Entries in one launch, a few hundredths of a second: it can be cancelled between two. */
const WORK_A_LAUNCH = 2 ** 22;

const matchKernel = kernel('matchRows', PARAMS, (args) => {
  const { n, rowOf, columnOf, progress } = args;
  const [row, budget] = [variable(progress.at(NEXT_ROW)), variable(WORK_A_LAUNCH)];
  when(row.eq(0), () => start(args));
  whileLoop(
    () => row.lt(n).and(budget.gt(0)),
    () => {
      when(columnOf.at(row).eq(NONE), () => advance(budget, augment(args, row).neg()));
      when(columnOf.at(row).eq(NONE), () => {
        forRange(0, n, (j) => when(rowOf.at(j).eq(NONE), () => progress.store(UNMATCHED, j)));
        row.set(n);
      });
      advance(row);
    },
  );
  progress.store(NEXT_ROW, row);
});

/** The elements that a matching touches for each entry, if few rows need a search. */
const TOUCHES = 16;

/** If the entries that are not zero have no matching, the matrix is singular, and the result is a column left over. */
export function* matchRows(job: Job, A: CsrIndex, exponents: Indices): Steps<Matching | number> {
  const n = A.rows;
  const list = (): Indices => job.alloc('i32', n);
  const found = { rowOf: list(), rowShifts: list(), columnShifts: list() };
  const scratch = { columnOf: list(), heap: list(), keys: list(), places: list(), search: SEARCH.alloc(job, n) };
  const progress = job.upload('i32', Int32Array.of(0, NONE));
  for (;;) {
    job.run(matchKernel, 1, { A, n, exponents, ...found, ...scratch, progress }, TOUCHES * A.nnz);
    const state = yield* job.read(progress);
    if (state[UNMATCHED] !== NONE) return state[UNMATCHED];
    if (state[NEXT_ROW] >= n) break;
    yield* job.pause();
  }
  job.free(...Object.values(scratch));
  return found;
}

/** A scale leaves this many doublings of room for a right-hand side. */
const HEADROOM = 16;

const scalesKernel = memo((type: FactorType, isHermitian: boolean) => {
  const scales = output(realTypeOf(type));
  const params = { rowShifts: indices, columnShifts: indices, rows: scales, columns: scales, overflows: integers };
  return kernel('matchedScales', params, (args, i) => {
    const given = [args.rowShifts.at(i), args.columnShifts.at(i)];
    const shifts = isHermitian ? [given[0].add(given[1]).shr(1)] : given;
    shifts.forEach((shift, side) => {
      [args.rows, args.columns][side].store(i, scaleOf(type, shift));
      when(shift.abs().gt(mostExponent(type) - HEADROOM), () => args.overflows.atomic('max', 0, 1));
    });
  });
});

/** A matching's shifts as scales, unless they pass the range of `type`. A Hermitian matrix gets their geometric mean. */
export function* scalesOf(
  job: Job,
  { rowShifts, columnShifts }: Omit<Matching, 'rowOf'>,
  type: FactorType,
  isHermitian: boolean,
): Steps<Scales | undefined> {
  const [rows, overflows] = [job.alloc(realTypeOf(type), rowShifts.length), job.zeros('i32', 1)];
  const columns = isHermitian ? rows : job.alloc(rows.type, rows.length);
  job.run(scalesKernel(type, isHermitian), rows.length, { rowShifts, columnShifts, rows, columns, overflows });
  return (yield* job.readInt(overflows, 0)) ? undefined : { rows, columns };
}

/**
 * An error of ε in the scaled matrix is at most ε·2ᵏ of the given one's largest entry, and this is k. Each row and column
 * is scaled for its matched entry, so two that share no entry may be far apart.
 */
export function* hiddenDoublings(job: Job, { rowOf, rowShifts, columnShifts }: Matching): Steps<number> {
  const [matched, rows, columns] = [yield* job.read(rowOf), yield* job.read(rowShifts), yield* job.read(columnShifts)];
  let [leastRow, leastColumn, leastPair] = [Infinity, Infinity, Infinity];
  for (let j = 0; j < matched.length; j++) {
    leastRow = Math.min(leastRow, rows[j]);
    leastColumn = Math.min(leastColumn, columns[j]);
    leastPair = Math.min(leastPair, rows[matched[j]] + columns[j]);
  }
  return leastPair - leastRow - leastColumn;
}

const parityKernel = kernel('parity', { order: integers, n: int, parity: integers }, ({ order, n, parity }) => {
  const exchanges = variable(0);
  forRange(0, n, (i) =>
    whileLoop(
      () => order.at(i).ne(i),
      () => {
        exchange(order, i, order.at(i));
        advance(exchanges);
      },
    ),
  );
  parity.store(0, exchanges.and(1));
});

/** Whether a permutation takes an odd number of exchanges, which is found by sorting a copy on a CPU. */
export function* isOdd(job: Job, permutation: Indices): Steps<boolean> {
  const [order, parity] = [job.clone(permutation), job.alloc('i32', 1)];
  job.run(parityKernel, 1, { order, n: order.length, parity }, 4 * order.length);
  return (yield* job.readInt(parity, 0)) === 1;
}

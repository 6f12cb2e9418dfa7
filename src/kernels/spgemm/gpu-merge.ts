/**
 * Short rows of a sparse product on a GPU, a thread each. It merges its few rows of B with their cursors in registers
 * (RMerge, by Gremse et al., 2015), so the columns come in order, and each sum is finished before the next begins.
 */
import {
  breakIf,
  choose,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  loop,
  memo,
  output,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import {
  type Arithmetic,
  type BoundPatterns,
  type Numeric,
  type Patterns,
  patternsParam,
  REACHED,
  termArguments,
  termsParam,
} from './factors.js';
import { type RowBins, MERGED, recordAt } from './gpu-bins.js';
import { unitAt, type Units } from './gpu-units.js';

/** The column of a row that has run out. No real one is so large. */
const PAST = MAX_AXIS;

/** A place in one row of B. */
interface Cursor {
  readonly at: Expr;
  readonly column: Expr;
  advance(): void;
}

function cursorsOf({ a, b }: BoundPatterns, begin: Expr, end: Expr): Cursor[] {
  const isUsed = sequence(MERGED.ways).map((k) => end.sub(begin).gt(k));
  const inners = isUsed.map((used, k) => choose(used, () => a.idx.at(begin.add(k)), 0));
  const ranges = inners.map((inner, k) => [0, 1].map((side) => choose(isUsed[k], () => b.ptr.at(inner.add(side)), 0)));
  return ranges.map(([from, to]) => {
    const at = variable(from);
    const peek = (): Expr => choose(at.lt(to), () => b.idx.at(at), PAST);
    const column = variable(peek());
    function advance(): void {
      at.set(at.add(1));
      column.set(peek());
    }
    return { at, column, advance };
  });
}

const nextColumn = (cursors: readonly Cursor[]): Expr => cursors.map(({ column }) => column).reduce((a, b) => a.min(b));

const countParams = { ...patternsParam, records: input('i32'), counts: output('i32') };

const countKernel = kernel('countMergedRows', countParams, (args, item) => {
  const { row } = recordAt(args.records, item);
  const [cursors, count] = [cursorsOf(args, args.a.ptr.at(row), args.a.ptr.at(row.add(1))), variable(0)];
  loop(() => {
    const column = nextColumn(cursors);
    breakIf(column.eq(PAST));
    for (const cursor of cursors) when(cursor.column.eq(column), cursor.advance);
    count.set(count.add(1));
  });
  args.counts.store(row, count);
});

export function countMergedRows(job: Job, patterns: Patterns, { records, merged }: RowBins, counts: Indices): void {
  job.run(countKernel, merged, { ...patterns, records, counts });
}

const GROUP = 64;
/** Entries that a thread finds before the workgroup writes them side by side. More leave less of the cache for B. */
const BATCH = 8;

/** Finds the columns, unless they are `given`; and with `arithmetic`, the values. */
const fillKernel = memo((arithmetic: Arithmetic | undefined, given: boolean) => {
  const typed = arithmetic ?? REACHED;
  const work = { units: input('i32'), count: int };
  const params = { ...patternsParam, ...work, idx: output('i32'), terms: termsParam(typed) };
  return groupKernel('fillMergedRows', GROUP, params, (args, group) => {
    const [{ units, idx, terms }, { thread }] = [args, group];
    const number = group.index.mul(GROUP).add(thread);
    const { fromA, toA, begin, end } = unitAt(units, number.min(args.count.sub(1)));
    const length = number.lt(args.count).select(end.sub(begin), 0);
    const [begins, lengths, longest] = [group.shared('i32', GROUP), group.shared('i32', GROUP), group.shared('i32', 1)];
    const columns = given ? undefined : group.shared('i32', GROUP * (BATCH + 1));
    const sums = arithmetic && group.shared(arithmetic.sum, GROUP * (BATCH + 1));
    const slotOf = (owner: Expr, step: Expr): Expr => owner.mul(BATCH + 1).add(step);

    const cursors = cursorsOf(args, fromA, toA);
    const factors = arithmetic
      ? cursors.map((_, k) => choose(toA.sub(fromA).gt(k), () => terms.left(fromA.add(k)), terms.zero))
      : [];
    begins.store(thread, begin);
    lengths.store(thread, length);
    when(thread.eq(0), () => longest.store(0, 0));
    group.barrier();
    longest.atomic('max', 0, length);

    function findEntry(done: Expr, step: Expr): void {
      const column = given ? idx.at(begin.add(done).add(step)) : nextColumn(cursors);
      if (given) for (const cursor of cursors) whileLoop(() => cursor.column.lt(column), cursor.advance);
      const hits = cursors.map((cursor) => cursor.column.eq(column));
      const others = factors.map((_, k) => choose(hits[k], () => terms.right(cursors[k].at), terms.zero));
      cursors.forEach((cursor, k) => when(hits[k], cursor.advance));
      const addTerm = (sum: Value, factor: Value, k: number): Value =>
        hits[k].select(terms.add(sum, terms.mul(factor, others[k])), sum);
      columns?.store(slotOf(thread, step), column);
      sums?.store(slotOf(thread, step), factors.reduce(addTerm, terms.zero));
    }
    function takeBatch(done: Expr): void {
      forRange(0, length.sub(done).min(BATCH), (step) => findEntry(done, step));
      group.barrier();
      const step = thread.and(BATCH - 1);
      const write = (owner: Expr): void =>
        when(done.add(step).lt(lengths.at(owner)), () => {
          const inC = begins.at(owner).add(done).add(step);
          if (columns) idx.store(inC, columns.at(slotOf(owner, step)));
          if (sums) terms.finish(inC, sums.at(slotOf(owner, step)));
        });
      forRange(thread.div(BATCH), GROUP, write, GROUP / BATCH);
      group.barrier();
    }
    forRange(0, group.agreed(longest, 0), takeBatch, BATCH);
  });
});

/** Writes the columns of the merged rows to `idx`, unless they are `given` there, and with `numeric` their values. */
export function fillMergedRows(
  job: Job,
  patterns: Patterns,
  { units, merged }: Units,
  { idx, given }: { idx: Indices; given: boolean },
  numeric: Numeric | undefined,
): void {
  const args = { ...patterns, units, count: merged, idx, terms: termArguments(numeric) };
  job.run(fillKernel(numeric?.arithmetic, given), Math.ceil(merged / GROUP), args);
}

/**
 * Sparse × sparse on the CPU, by Gustavson's method (1978): a row of C is gathered in dense arrays, one set for each
 * thread. They are only as long as the widest row of C spans, so for a banded matrix they stay in the cache.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  variable,
  when,
  workerIndex,
} from '../../compiler/language.js';
import { computeOf } from '../../core/dtype.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import {
  type Arithmetic,
  forEachProduct,
  type Numeric,
  type Patterns,
  patternsParam,
  REACHED,
  termsParam,
} from './factors.js';
import { BITMAP_LEVELS, sortRow, wordsFor } from './cpu-sort.js';

/** Items to aim for, so that threads can even out rows of very different cost, and the most rows in one. */
const [ITEMS, MOST_ROWS] = [512, 256];

const blockParams = { rows: int, rowsEach: int, span: int };

function forEachRow({ rows, rowsEach }: { rows: Expr; rowsEach: Expr }, item: Expr, visit: (row: Expr) => void): void {
  const first = item.mul(rowsEach);
  forRange(first, first.add(rows.sub(first).min(rowsEach)), visit);
}

/** How the rows are shared out, and the size of the dense arrays. */
export interface CpuSchedule {
  readonly rows: number;
  readonly rowsEach: number;
  /** A power of two, above the distance between any two columns in a row of C. Column j uses element j mod span. */
  readonly span: number;
  readonly work: number;
}

const itemsOf = ({ rows, rowsEach }: CpuSchedule): number => Math.ceil(rows / rowsEach);

const measureKernel = kernel(
  'measureProductRows',
  { ...patternsParam, ...blockParams, found: output('f64') },
  (args, item) => {
    const { a, b, found } = args;
    const [widest, products] = [variable(0), variable(item.like(0).to('f64'))];
    forEachRow(args, item, (row) => {
      const [least, most, count] = [variable(MAX_AXIS), variable(0), variable(0)];
      forRange(a.ptr.at(row), a.ptr.at(row.add(1)), (inA) => {
        const [begin, end] = [0, 1].map((side) => b.ptr.at(a.idx.at(inA).add(side)));
        count.set(count.add(end.sub(begin)));
        when(end.gt(begin), () => {
          least.set(least.min(b.idx.at(begin)));
          most.set(most.max(b.idx.at(end.sub(1))));
        });
      });
      widest.set(widest.max(most.sub(least)));
      products.set(products.add(count.to('f64')));
    });
    found.store(item.mul(2), widest.to('f64'));
    found.store(item.mul(2).add(1), products);
  },
);

export const spanAbove = (distance: number): number => 2 ** Math.ceil(Math.log2(distance + 1));

export function* cpuSchedule(job: Job, { a, b }: Patterns): Steps<CpuSchedule> {
  const { rows } = a;
  const rowsEach = Math.min(Math.max(Math.ceil(rows / ITEMS), 1), MOST_ROWS);
  const found = job.alloc('f64', 2 * Math.ceil(rows / rowsEach));
  job.run(measureKernel, found.length / 2, { a, b, rows, rowsEach, span: 0, found }, rows + a.nnz);
  let [widest, work] = [0, rows + a.nnz];
  const pairs = yield* job.read(found);
  for (let k = 0; k < pairs.length; k += 2) [widest, work] = [Math.max(widest, pairs[k]), work + pairs[k + 1]];
  return { rows, rowsEach, span: spanAbove(widest), work };
}

/** This thread's element for a column. */
function slotter(span: Expr): (column: Expr) => Expr {
  const start = workerIndex().mul(span);
  return (column) => start.add(column.and(span.sub(1)));
}

/** `marks` holds the number, from 1, of the last row that reached each column. */
const countKernel = kernel(
  'countProductRows',
  { ...patternsParam, ...blockParams, marks: output('i32'), counts: output('i32') },
  (args, item) => {
    const { a, b, marks, counts } = args;
    const slotOf = slotter(args.span);
    forEachRow(args, item, (row) => {
      const [begin, end, count] = [a.ptr.at(row), a.ptr.at(row.add(1)), variable(0)];
      const copyLength = (): void => count.set(b.ptr.at(a.idx.at(begin).add(1)).sub(b.ptr.at(a.idx.at(begin))));
      const countDistinct = (): void =>
        forEachProduct(args, begin, end, (column) => {
          count.set(count.add(marks.at(slotOf(column)).ne(row.add(1)).to('i32')));
          marks.store(slotOf(column), row.add(1));
        });
      when(end.sub(begin).eq(1), copyLength, countDistinct);
      counts.store(row, count);
    });
  },
);

export function countOnCpu(job: Job, patterns: Patterns, schedule: CpuSchedule, counts: Indices): void {
  const marks = job.zeros('i32', schedule.span * job.capabilities.workers);
  job.run(countKernel, itemsOf(schedule), { ...patterns, ...schedule, marks, counts }, schedule.work);
  job.free(marks);
}

/** Writes each row's columns in order, and with `arithmetic` its values in the same pass. `sums` is all zero between rows. */
const fillKernel = memo((arithmetic: Arithmetic | undefined) => {
  const typed = arithmetic ?? REACHED;
  const scratch = { marks: output('i32'), bitmap: output('i32'), words: int, sums: output(computeOf(typed.result)) };
  const params = {
    ...patternsParam,
    ...blockParams,
    ...scratch,
    ptr: input('i32'),
    idx: output('i32'),
    terms: termsParam(typed),
  };
  return kernel('fillProductRows', params, (args, item) => {
    const { a, marks, bitmap, words, sums, ptr, idx, terms } = args;
    const slotOf = slotter(args.span);
    forEachRow(args, item, (row) => {
      const [begin, end] = [ptr.at(row), ptr.at(row.add(1))];
      const next = variable(begin);
      forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), (column, inA, inB) => {
        const slot = slotOf(column);
        // Whether a column is new is hard to predict, so each is written, and only a new one is kept.
        when(next.lt(end), () => {
          idx.store(next, column);
          next.set(next.add(marks.at(slot).ne(row.add(1)).to('i32')));
          marks.store(slot, row.add(1));
        });
        if (arithmetic) sums.update(slot, (sum) => terms.add(sum, terms.term(inA, inB)));
      });
      sortRow(idx, begin, end, bitmap, words);
      if (!arithmetic) return;
      forRange(begin, end, (inC) => {
        const slot = slotOf(idx.at(inC));
        terms.finish(inC, sums.at(slot));
        sums.store(slot, terms.zero);
      });
    });
  });
});

function zeroSums(job: Job, { result, ring }: Arithmetic, span: number): DeviceBuffer {
  const type = computeOf(result);
  return filled(job, type, span * job.capabilities.workers, ring.zero(type));
}

export function fillOnCpu(
  job: Job,
  patterns: Patterns,
  schedule: CpuSchedule,
  c: { ptr: Indices; idx: Indices },
  numeric?: Numeric,
): void {
  const { workers } = job.capabilities;
  const words = wordsFor(schedule.span);
  const [marks, bitmap] = [
    job.zeros('i32', schedule.span * workers),
    job.zeros('i32', words * BITMAP_LEVELS * workers),
  ];
  const sums = numeric && zeroSums(job, numeric.arithmetic, schedule.span);
  const terms = { left: numeric?.left, right: numeric?.right, alpha: numeric?.alpha ?? 1, out: numeric?.out };
  const args = { ...patterns, ...schedule, ptr: c.ptr, idx: c.idx, marks, bitmap, words, sums, terms };
  job.run(fillKernel(numeric?.arithmetic), itemsOf(schedule), args, 2 * schedule.work);
  job.free(marks, bitmap, sums);
}

/** Products that C has no entry for are added to elements that nothing reads. */
const valuesKernel = memo((arithmetic: Arithmetic) => {
  const params = {
    ...patternsParam,
    ...blockParams,
    c: patternsParam.a,
    sums: output(computeOf(arithmetic.result)),
    terms: termsParam(arithmetic),
  };
  return kernel('sumProductRows', params, (args, item) => {
    const { a, c, sums, terms } = args;
    const slotOf = slotter(args.span);
    forEachRow(args, item, (row) => {
      const [begin, end] = [c.ptr.at(row), c.ptr.at(row.add(1))];
      when(end.gt(begin), () => {
        forRange(begin, end, (inC) => sums.store(slotOf(c.idx.at(inC)), terms.zero));
        forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), (column, inA, inB) =>
          sums.update(slotOf(column), (sum) => terms.add(sum, terms.term(inA, inB))),
        );
        forRange(begin, end, (inC) => terms.finish(inC, sums.at(slotOf(c.idx.at(inC)))));
      });
    });
  });
});

/** The values at the positions of `c`, whose rows must lie within the schedule's span of their products. */
export function valuesOnCpu(
  job: Job,
  patterns: Patterns,
  schedule: CpuSchedule,
  c: { ptr: Indices; idx: Indices },
  { arithmetic, left, right, alpha, out }: Numeric,
): void {
  const sums = zeroSums(job, arithmetic, schedule.span);
  job.run(
    valuesKernel(arithmetic),
    itemsOf(schedule),
    { ...patterns, ...schedule, c, sums, terms: { left, right, alpha, out } },
    schedule.work,
  );
  job.free(sums);
}

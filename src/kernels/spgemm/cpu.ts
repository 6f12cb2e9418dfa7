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
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { APART, columnParams, columnScratch, markedColumns, packedColumns } from './cpu-columns.js';
import { blockParams, type CpuSchedule, forEachRow, itemsOf, type Survey, UNLIKE } from './cpu-survey.js';
import {
  type Arithmetic,
  csrIndex,
  forEachProduct,
  type Numeric,
  type Patterns,
  patternsParam,
  REACHED,
  termsParam,
} from './factors.js';

const rowParams = { ...patternsParam, ...blockParams, ...columnParams, moves: input('u8') };

const countKernel = memo((isPacked: boolean) =>
  kernel('countProductRows', { ...rowParams, counts: output('i32') }, (args, item) => {
    const { a, b, moves, counts } = args;
    const [columns, count] = [(isPacked ? packedColumns : markedColumns)(args), variable(0)];
    forEachRow(args, item, (row) => {
      when(moves.at(row).eq(UNLIKE), () => {
        const begin = a.ptr.at(row);
        const copyLength = (): void => count.set(b.ptr.at(a.idx.at(begin).add(1)).sub(b.ptr.at(a.idx.at(begin))));
        when(a.ptr.at(row.add(1)).sub(begin).eq(1), copyLength, () => count.set(columns.count(row)));
      });
      counts.store(row, count);
    });
  }),
);

export function countOnCpu(job: Job, patterns: Patterns, survey: Survey, counts: Indices): void {
  const [{ schedule, moves, packed }, scratch] = [survey, columnScratch(job, survey)];
  const args = { ...patterns, ...schedule, ...scratch, moves, counts };
  job.run(countKernel(packed !== undefined), itemsOf(schedule), args, schedule.work);
  job.free(scratch.cleared, scratch.lists);
}

/** This thread's element of the sums for a column. */
function slotter(span: Expr): (column: Expr) => Expr {
  const start = workerIndex().mul(span.add(APART));
  return (column) => start.add(column.and(span.sub(1)));
}

function zeroSums(job: Job, { result, ring }: Arithmetic, span: number): DeviceBuffer {
  const type = computeOf(result);
  return filled(job, type, (span + APART) * job.capabilities.workers, ring.zero(type));
}

/** Writes each row's columns in order, and with `arithmetic` its values in the same pass. `sums` is all zero between rows. */
const fillKernel = memo((arithmetic: Arithmetic | undefined, isPacked: boolean) => {
  const typed = arithmetic ?? REACHED;
  const values = { span: int, sums: output(computeOf(typed.result)), terms: termsParam(typed) };
  const params = { ...rowParams, ...values, ptr: input('i32'), idx: output('i32') };
  return kernel('fillProductRows', params, (args, item) => {
    const { a, moves, sums, ptr, idx, terms } = args;
    const [columns, slotOf] = [(isPacked ? packedColumns : markedColumns)(args), slotter(args.span)];
    const add = (column: Expr, inA: Expr, inB: Expr): void =>
      sums.update(slotOf(column), (sum) => terms.add(sum, terms.term(inA, inB)));
    function write(inC: Expr, column: Expr): void {
      idx.store(inC, column);
      if (!arithmetic) return;
      terms.finish(inC, sums.at(slotOf(column)));
      sums.store(slotOf(column), terms.zero);
    }
    forEachRow(args, item, (row) => {
      const [begin, move] = [ptr.at(row), moves.at(row)];
      const find = (): void => columns.list(row, arithmetic && add, (rank, column) => write(begin.add(rank), column));
      when(move.eq(UNLIKE), find, () => {
        const end = ptr.at(row.add(1));
        if (arithmetic) forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), add);
        forRange(begin, end, (inC) => write(inC, idx.at(inC.add(begin.sub(end))).add(move)));
      });
    });
  });
});

export function fillOnCpu(
  job: Job,
  patterns: Patterns,
  survey: Survey,
  { ptr, idx }: { ptr: Indices; idx: Indices },
  numeric?: Numeric,
): void {
  const [{ schedule, moves, packed }, scratch] = [survey, columnScratch(job, survey)];
  const sums = numeric && zeroSums(job, numeric.arithmetic, schedule.span);
  const terms = { left: numeric?.left, right: numeric?.right, alpha: numeric?.alpha ?? 1, out: numeric?.out };
  const args = { ...patterns, ...schedule, ...scratch, moves, ptr, idx, sums, terms };
  job.run(fillKernel(numeric?.arithmetic, packed !== undefined), itemsOf(schedule), args, 2 * schedule.work);
  job.free(scratch.cleared, scratch.lists, sums, moves, packed?.ptr, packed?.pairs);
}

/** Products that C has no entry for are added to elements that nothing reads. */
const valuesKernel = memo((arithmetic: Arithmetic) => {
  const values = { span: int, sums: output(computeOf(arithmetic.result)), terms: termsParam(arithmetic) };
  return kernel('sumProductRows', { ...patternsParam, ...blockParams, ...values, c: csrIndex }, (args, item) => {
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

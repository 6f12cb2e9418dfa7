/**
 * Sparse × sparse on the CPU, by Gustavson's method (1978): a row of C is gathered in slots, one set for each thread.
 * They are only as many as the widest row of C spans, so for a banded matrix they stay in the cache.
 */
import {
  type Expr,
  forRange,
  input,
  kernel,
  memo,
  type Memory,
  output,
  type Source,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import {
  type Adder,
  addProducts,
  columnParams,
  columnScratch,
  forEachProduct,
  markedColumns,
  packedColumns,
  walkParams,
} from './cpu-columns.js';
import { filledWithZero } from '../semiring.js';
import { APART, marksFor, slotParams, slotsOf } from './cpu-slots.js';
import { blockParams, type CpuSchedule, forEachRow, itemsOf, type ProductSurvey, UNLIKE } from './cpu-survey.js';
import {
  type Arithmetic,
  csrIndex,
  type Numeric,
  type Patterns,
  REACHED,
  termArguments,
  type Terms,
  termsParam,
} from './factors.js';

const scheduleParams = { ...walkParams, ...blockParams, ...slotParams };
const rowParams = { ...scheduleParams, ...columnParams, moves: input('u8') };

/** Such a row of A, as in a diagonal or a permutation, only scales one row of B. */
const hasOneEntry = (ptr: Source, row: Expr): Expr => ptr.at(row.add(1)).sub(ptr.at(row)).eq(1);

const countKernel = memo((isPacked: boolean, isHashed: boolean) =>
  kernel('countProductRows', { ...rowParams, counts: output('i32') }, (args, item) => {
    const { a, b, moves, counts } = args;
    const [columns, count] = [(isPacked ? packedColumns : markedColumns)(args, slotsOf(args, isHashed)), variable(0)];
    forEachRow(args, item, (row) => {
      when(moves.at(row).eq(UNLIKE), () => {
        const begin = a.ptr.at(row);
        const copyLength = (): void => count.set(b.ptr.at(a.idx.at(begin).add(1)).sub(b.ptr.at(a.idx.at(begin))));
        when(hasOneEntry(a.ptr, row), copyLength, () => count.set(columns.count(row)));
      });
      counts.store(row, count);
    });
  }),
);

export function countOnCpu(job: Job, patterns: Patterns, survey: ProductSurvey, counts: Indices): void {
  const [{ schedule, moves, packed }, scratch] = [survey, columnScratch(job, survey)];
  const marks = packed ? undefined : marksFor(job, schedule);
  const args = { ...patterns, ...schedule, ...scratch, marks, moves, counts };
  job.run(countKernel(packed !== undefined, schedule.isHashed), itemsOf(schedule), args, schedule.work);
  job.free(scratch.cleared, scratch.lists, marks);
}

function adderOf(sums: Memory<Value>, terms: Terms): Adder {
  return {
    add: (slot, inA, inB) => sums.update(slot, (sum) => terms.add(sum, terms.term(inA, inB))),
    expect: terms.expect,
  };
}

function zeroSums(job: Job, { sum, ring }: Arithmetic, { slots }: CpuSchedule): DeviceBuffer {
  return filledWithZero(job, ring, sum, (slots + APART) * job.capabilities.workers);
}

/** Writes each row's columns in order, and with `arithmetic` its values in the same pass. `sums` is all zero between rows. */
const fillKernel = memo((arithmetic: Arithmetic | undefined, isPacked: boolean, isHashed: boolean) => {
  const typed = arithmetic ?? REACHED;
  const values = { sums: output(typed.sum), terms: termsParam(typed) };
  const params = { ...rowParams, ...values, ptr: input('i32'), idx: output('i32') };
  return kernel('fillProductRows', params, (args, item) => {
    const [{ moves, sums, ptr, idx, terms }, slots] = [args, slotsOf(args, isHashed)];
    const columns = (isPacked ? packedColumns : markedColumns)(args, slots);
    const adder = arithmetic && adderOf(sums, terms);
    forEachRow(args, item, (row) => {
      const [begin, move] = [ptr.at(row), moves.at(row)];
      function write(inC: Expr, column: Expr): void {
        idx.store(inC, column);
        if (!arithmetic) return;
        const slot = slots.find(row, column);
        terms.finish(inC, sums.at(slot));
        sums.store(slot, terms.zero);
      }
      const find = (): void => columns.list(row, adder, (rank, column) => write(begin.add(rank), column));
      function follow(): void {
        const end = ptr.at(row.add(1));
        if (adder) addProducts(args, slots, row, adder);
        forRange(begin, end, (inC) => write(inC, idx.at(inC.add(begin.sub(end))).add(move)));
      }
      function copy(): void {
        const inC = variable(begin);
        const scaled = (column: Expr, inA: Expr, inB: Expr): void => {
          idx.store(inC, column);
          if (arithmetic) terms.finish(inC, terms.add(terms.zero, terms.term(inA, inB)));
          inC.set(inC.add(1));
        };
        forEachProduct(args, row, scaled, adder?.expect);
      }
      when(hasOneEntry(args.a.ptr, row), copy, () => when(move.eq(UNLIKE), find, follow));
    });
  });
});

export function fillOnCpu(job: Job, patterns: Patterns, survey: ProductSurvey, c: CsrIndex, numeric?: Numeric): void {
  const [{ schedule, moves, packed }, scratch] = [survey, columnScratch(job, survey)];
  const marks = packed && !schedule.isHashed ? undefined : marksFor(job, schedule);
  const sums = numeric && zeroSums(job, numeric.arithmetic, schedule);
  const args = { ...patterns, ...schedule, ...scratch, marks, moves, ptr: c.ptr, idx: c.idx, sums };
  const filling = fillKernel(numeric?.arithmetic, packed !== undefined, schedule.isHashed);
  job.run(filling, itemsOf(schedule), { ...args, terms: termArguments(numeric) }, 2 * schedule.work);
  job.free(scratch.cleared, scratch.lists, marks, sums, moves, packed?.ptr, packed?.pairs);
}

/** Products that C has no entry for are added to slots that nothing reads. */
const valuesKernel = memo((arithmetic: Arithmetic, isHashed: boolean) => {
  const values = { sums: output(arithmetic.sum), terms: termsParam(arithmetic) };
  return kernel('sumProductRows', { ...scheduleParams, ...values, c: csrIndex }, (args, item) => {
    const [{ c, sums, terms }, slots] = [args, slotsOf(args, isHashed)];
    forEachRow(args, item, (row) => {
      const [begin, end] = [c.ptr.at(row), c.ptr.at(row.add(1))];
      when(end.gt(begin), () => {
        forRange(begin, end, (inC) => sums.store(slots.find(row, c.idx.at(inC)), terms.zero));
        addProducts(args, slots, row, adderOf(sums, terms));
        forRange(begin, end, (inC) => terms.finish(inC, sums.at(slots.find(row, c.idx.at(inC)))));
      });
    });
  });
});

/** The values at the positions of `c`, for which the schedule must have slots beside those of the products. */
export function valuesOnCpu(job: Job, patterns: Patterns, schedule: CpuSchedule, c: CsrIndex, numeric: Numeric): void {
  const [sums, marks] = [
    zeroSums(job, numeric.arithmetic, schedule),
    schedule.isHashed ? marksFor(job, schedule) : undefined,
  ];
  const args = { ...patterns, ...schedule, c, marks, sums, terms: termArguments(numeric) };
  job.run(valuesKernel(numeric.arithmetic, schedule.isHashed), itemsOf(schedule), args, schedule.work);
  job.free(sums, marks);
}

/** Where a CPU thread keeps what it knows of a column, while it works on one row of a product. */
import { type BoundOf, breakIf, type Expr, int, loop, output, variable, workerIndex } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { CpuSchedule } from './cpu-survey.js';

/** Elements between two threads' parts of a buffer, so that they share no cache line. */
export const APART = 32;

/** A slot's mark is the number, from 1, of the last row that took it. In a hash table, its column comes next. */
export const slotParams = { slots: int, marks: output('i32') };

export function marksFor(job: Job, { slots, isHashed }: CpuSchedule): Indices {
  return job.zeros('i32', (isHashed ? 2 : 1) * (slots + APART) * job.capabilities.workers);
}

export interface Slots {
  /** The column's slot, and 1 if this row has not taken it before. */
  take(row: Expr, column: Expr): { slot: Expr; isNew: Expr };
  /** Only the slot, which without a hash table needs no marks. */
  find(row: Expr, column: Expr): Expr;
}

export function slotsOf({ slots, marks }: BoundOf<typeof slotParams>, isHashed: boolean): Slots {
  const start = workerIndex().mul(slots.add(APART));
  const wrapped = (place: Expr): Expr => start.add(place.and(slots.sub(1)));

  const takeOwn: Slots['take'] = (row, column) => {
    const slot = wrapped(column);
    const isNew = marks.at(slot).ne(row.add(1)).to('i32');
    marks.store(slot, row.add(1));
    return { slot, isNew };
  };
  const takeHashed: Slots['take'] = (row, column) => {
    const place = variable(column.to('u32').mul(0x9e3779b1).shr(slots.clz().add(1)).to('i32'));
    const fieldsAt = (): Expr[] => [0, 1].map((field) => wrapped(place).mul(2).add(field));
    loop(() => {
      const [mark, held] = fieldsAt().map((at) => marks.at(at));
      // One test for both ways out, since only that one can be predicted.
      breakIf(
        held
          .xor(column)
          .and(mark.eq(row.add(1)).to('i32').neg())
          .eq(0),
      );
      place.set(place.add(1));
    });
    const [mark, held] = fieldsAt();
    const isNew = marks.at(mark).ne(row.add(1)).to('i32');
    marks.store(mark, row.add(1));
    marks.store(held, column);
    return { slot: wrapped(place), isNew };
  };
  if (isHashed) return { take: takeHashed, find: (row, column) => takeHashed(row, column).slot };
  return { take: takeOwn, find: (_, column) => wrapped(column) };
}

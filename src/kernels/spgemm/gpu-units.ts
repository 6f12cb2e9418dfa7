/** The units in which a GPU computes a product's values, once it knows how long each row is. */
import {
  bisect,
  type Expr,
  input,
  int,
  kernel,
  output,
  pack,
  type Source,
  unpack,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import type { Patterns } from './factors.js';
import { type RowBins, recordAt } from './gpu-bins.js';

/** Entries of C that one workgroup sums. More repeat fewer searches of B's rows, and fit fewer workgroups on the card. */
export const CHUNK = 512;
const FIELDS = 4;

/**
 * A unit is the entries [begin, end) of C, in a row that has the entries [fromA, toA) of A; its `end` is stored negated
 * if the row has other units. Each listed row has one, in the order of the bins, for what is left after its whole
 * chunks. Every whole chunk holds one multiple of `CHUNK`, so each multiple has a unit too. Many are empty.
 */
export interface Units {
  readonly units: Indices;
  /** So many units, the first, are a thread's each. The others are a workgroup's. */
  readonly merged: number;
  readonly chunks: number;
}

export function unitAt(units: Source, index: Expr): Record<'fromA' | 'toA' | 'begin' | 'end' | 'isCut', Expr> {
  const [fromA, toA, begin, signed] = unpack(units.vectorAt(index.to('u32').mul(FIELDS), FIELDS, { aligned: true }));
  return { fromA, toA, begin, end: signed.abs(), isCut: signed.lt(0) };
}

const unitsKernel = kernel(
  'describeUnits',
  { records: input('i32'), listed: int, rows: int, ofA: input('i32'), ptr: input('i32'), units: output('i32') },
  ({ records, listed, rows, ofA, ptr, units }, unit) => {
    const [isRest, row, multiple] = [unit.lt(listed), variable(0), unit.sub(listed).mul(CHUNK)];
    when(
      isRest,
      () => row.set(recordAt(records, unit).row),
      () => row.set(bisect(0, rows, (other) => ptr.at(other.add(1)).gt(multiple))),
    );
    const [start, stop] = [ptr.at(row), ptr.at(row.add(1))];
    const begin = start.add(isRest.select(stop, multiple).sub(start).and(-CHUNK));
    const end = isRest.select(stop, stop.sub(begin).ge(CHUNK).select(begin.add(CHUNK), begin));
    const fields = [ofA.at(row), ofA.at(row.add(1)), begin, stop.sub(start).gt(CHUNK).select(end.neg(), end)];
    units.store(unit.to('u32').mul(FIELDS), pack(fields), { aligned: true });
  },
);

export function listUnits(
  job: Job,
  { a }: Patterns,
  { records, listed, merged }: RowBins,
  { ptr, nnz }: CsrIndex,
): Units {
  const count = listed + (listed > merged ? Math.ceil(nnz / CHUNK) : 0);
  const units = job.alloc('i32', FIELDS * count);
  job.run(unitsKernel, count, { records, listed, rows: a.rows, ofA: a.ptr, ptr, units });
  return { units, merged, chunks: count - merged };
}

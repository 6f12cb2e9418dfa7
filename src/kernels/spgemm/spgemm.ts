/** C = alpha·A·B for CSR matrices: the pattern first, then the values. Memory follows the result, not the products. */
import { bisect, choose, constant, input, kernel, output } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { checkEntries, MAX_AXIS } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { scan } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';
import { compact, ranksOf, selectNonzero } from '../primitives/select.js';
import { type CpuSchedule, spanAbove, survey } from './cpu-survey.js';
import { countOnCpu, fillOnCpu, valuesOnCpu } from './cpu.js';
import {
  type Arithmetic,
  countProducts,
  csrIndex,
  type Factors,
  type Numeric,
  type Patterns,
  REACHED,
} from './factors.js';
import { binRows, runBins } from './gpu-pattern.js';
import { listUnits, type Units, valuesOnGpu } from './gpu-values.js';

/** The pattern of a product, with all that it takes to compute its values again. */
export interface Symbolic extends Patterns {
  readonly c: CsrIndex;
  readonly schedule: CpuSchedule | Units;
}

export interface Mask {
  readonly index: CsrIndex;
  /** Whether the mask lists the positions that are forbidden. */
  readonly complement: boolean;
}

export type Scaled = Factors & { readonly arithmetic: Arithmetic };

/** Turns the rows' lengths into `ptr`, and makes room for their columns. Too many are refused, with their true number. */
function* allocateRows(job: Job, { a, b }: Patterns, ptr: Indices): Steps<CsrIndex> {
  const lengths = a.rows * b.cols >= MAX_AXIS ? job.clone(ptr.first(a.rows)) : undefined;
  scan(job, ptr);
  const scanned = yield* job.readInt(ptr, a.rows);
  const total =
    scanned === MAX_AXIS && lengths ? (yield* job.read(lengths)).reduce((sum, length) => sum + length, 0) : scanned;
  job.free(lengths);
  const nnz = checkEntries(job.operation, total);
  return { rows: a.rows, cols: b.cols, nnz, ptr, idx: job.alloc('i32', nnz) };
}

function numericFor(job: Job, scaled: Scaled, { nnz }: CsrIndex): Numeric & { out: DeviceBuffer<DType> } {
  return { ...scaled, out: job.alloc(scaled.arithmetic.result, nnz) };
}

/** The values of a product whose pattern is known. */
export function productValues(job: Job, { a, b, c, schedule }: Symbolic, scaled: Scaled): DeviceBuffer<DType> {
  const numeric = numericFor(job, scaled, c);
  if ('span' in schedule) valuesOnCpu(job, { a, b }, schedule, c, numeric);
  else valuesOnGpu(job, { a, b }, schedule, c.idx, numeric);
  return numeric.out;
}

const absentKernel = kernel(
  'flagUnmasked',
  { mask: csrIndex, rowOf: input('i32'), idx: input('i32'), flags: output('bool') },
  ({ mask, rowOf, idx, flags }, at) => {
    const [column, end] = [idx.at(at), mask.ptr.at(rowOf.at(at).add(1))];
    const found = bisect(mask.ptr.at(rowOf.at(at)), end, (entry) => mask.idx.at(entry).ge(column));
    flags.store(
      at,
      choose(found.lt(end), () => mask.idx.at(found).ne(column), constant('bool', true)),
    );
  },
);

function* keepFlagged(job: Job, index: CsrIndex, flags: DeviceBuffer): Steps<CsrIndex> {
  const kept = yield* selectNonzero(job, flags);
  job.free(flags);
  return { ...index, nnz: kept.count, ptr: ranksOf(job, kept, index.ptr), idx: compact(job, kept, index.idx) };
}

/**
 * The positions that some product reaches and the mask allows; with `scaled`, their values too. A mask's own positions
 * are tested, so the unmasked pattern is never held. A complement's are taken out of that pattern.
 */
export function* spgemm(
  job: Job,
  patterns: Patterns,
  mask?: Mask,
  scaled?: Scaled,
): Steps<{ symbolic: Symbolic; values?: DeviceBuffer<DType> }> {
  const { a, b } = patterns;
  const cost = job.onGpu ? countProducts(job, patterns) : yield* survey(job, patterns, !mask || mask.complement);
  function* prepare(c: CsrIndex): Steps<Symbolic> {
    return { a, b, c, schedule: 'schedule' in cost ? cost.schedule : yield* listUnits(job, patterns, cost, c.ptr) };
  }

  let c: CsrIndex;
  if (mask && !mask.complement) {
    const trial = yield* prepare(mask.index);
    // A mask's columns may lie anywhere, not only near the products'.
    const schedule = 'schedule' in cost ? { ...cost.schedule, span: spanAbove(b.cols) } : trial.schedule;
    c = yield* keepFlagged(
      job,
      mask.index,
      productValues(job, { ...trial, schedule }, { arithmetic: REACHED, alpha: true }),
    );
  } else if ('schedule' in cost) {
    const counts = job.alloc('i32', a.rows + 1);
    countOnCpu(job, patterns, cost, counts);
    c = yield* allocateRows(job, patterns, counts);
    const numeric = scaled && !mask ? numericFor(job, scaled, c) : undefined;
    fillOnCpu(job, patterns, cost, c, numeric);
    if (numeric) return { symbolic: yield* prepare(c), values: numeric.out };
  } else {
    const [bins, counts] = [yield* binRows(job, patterns, cost), job.alloc('i32', a.rows + 1)];
    runBins(job, patterns, cost, bins, counts);
    c = yield* allocateRows(job, patterns, counts);
    runBins(job, patterns, cost, bins, c.ptr, c.idx);
    job.free(...bins.map((bin) => bin.rows));
  }

  if (mask?.complement) {
    const [rowOf, flags] = [parentsOf(job, c.ptr, c.nnz), job.alloc('bool', c.nnz)];
    job.run(absentKernel, c.nnz, { mask: mask.index, rowOf, idx: c.idx, flags }, 4 * c.nnz);
    job.free(rowOf);
    c = yield* keepFlagged(job, c, flags);
  }
  const symbolic = yield* prepare(c);
  return { symbolic, values: scaled && productValues(job, symbolic, scaled) };
}

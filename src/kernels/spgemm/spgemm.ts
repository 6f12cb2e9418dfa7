/** C = alpha·A·B for CSR matrices: the pattern first, then the values. Memory follows the result, not the products. */
import { bisect, choose, constant, input, kernel, output } from '../../compiler/language.js';
import { drifts, LONGEST_PLAIN_SUM } from '../../compiler/math/sum.js';
import type { DType } from '../../core/dtype.js';
import { checkEntries, MAX_AXIS } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { scan } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';
import { compact, ranksOf, selectNonzero } from '../primitives/select.js';
import { hybridWidths } from '../spmv/hybrid-split.js';
import { type CpuSchedule, scheduleFor, survey } from './cpu-survey.js';
import { countOnCpu, fillOnCpu, valuesOnCpu } from './cpu.js';
import { cheaperDots, type Dots, dotsAt, sumDots } from './dots.js';
import {
  type Arithmetic,
  csrIndex,
  type Multiplicands,
  type Numeric,
  type Patterns,
  REACHED,
  withLongSums,
} from './factors.js';
import { binRows } from './gpu-bins.js';
import { countMergedRows, fillMergedRows } from './gpu-merge.js';
import { gatherRows } from './gpu-pattern.js';
import { listUnits, type Units } from './gpu-units.js';
import { sumChunks } from './gpu-values.js';

/** The pattern of a product, with all that it takes to compute its values again. */
export interface Symbolic extends Patterns {
  readonly c: CsrIndex;
  readonly schedule: CpuSchedule | Units | Dots;
  /** Whether an entry may have so many terms that it would drift in f32. */
  readonly hasLongSums?: boolean;
}

export interface CsrMask {
  readonly index: CsrIndex;
  /** Whether the mask lists the positions that are forbidden. */
  readonly complement: boolean;
}

export type Scaled = Multiplicands & { readonly arithmetic: Arithmetic };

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

function numericFor(
  job: Job,
  scaled: Scaled,
  { nnz }: CsrIndex,
  hasLongSums = false,
): Numeric & { out: DeviceBuffer<DType> } {
  const arithmetic = hasLongSums ? withLongSums(scaled.arithmetic, job.capabilities.f64) : scaled.arithmetic;
  return { ...scaled, arithmetic, out: job.alloc(scaled.arithmetic.result, nnz) };
}

/** The values of a product whose pattern is known. */
export function productValues(
  job: Job,
  { a, b, c, schedule, hasLongSums }: Symbolic,
  scaled: Scaled,
): DeviceBuffer<DType> {
  const numeric = numericFor(job, scaled, c, hasLongSums);
  if ('slots' in schedule) valuesOnCpu(job, { a, b }, schedule, c, numeric);
  else if ('ranges' in schedule) sumDots(job, { a, b }, schedule, numeric);
  else {
    fillMergedRows(job, { a, b }, schedule, { idx: c.idx, given: true }, numeric);
    sumChunks(job, { a, b }, schedule, c.idx, numeric);
  }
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

/** How one kind of device computes a product, once it has looked at the operands. */
interface Method {
  /** Each row's length. */
  count(counts: Indices): void;
  /** Writes the columns, and with `numeric` the values. It returns the schedule of `c`. */
  fill(c: CsrIndex, numeric: Numeric | undefined): Symbolic['schedule'];
  /** For the values at these positions: those of the mask that is tested, or some of the product's own. */
  schedule(c: CsrIndex): Symbolic['schedule'];
}

function* onCpu(job: Job, patterns: Patterns, tested: CsrIndex | undefined): Steps<Method> {
  const found = yield* survey(job, patterns, tested === undefined);
  const trial = tested ? yield* scheduleFor(job, found, tested) : found.schedule;
  return {
    count: (counts) => countOnCpu(job, patterns, found, counts),
    fill(c, numeric) {
      fillOnCpu(job, patterns, found, c, numeric);
      return found.schedule;
    },
    schedule: (c) => (c === tested ? trial : found.schedule),
  };
}

function* onGpu(job: Job, patterns: Patterns, tested: CsrIndex | undefined): Steps<Method> {
  const bins = yield* binRows(job, patterns, tested);
  return {
    count(counts) {
      job.clear(counts);
      gatherRows(job, patterns, bins, counts);
      countMergedRows(job, patterns, bins, counts);
    },
    fill(c, numeric) {
      gatherRows(job, patterns, bins, c.ptr, c.idx);
      const units = listUnits(job, patterns, bins, c);
      fillMergedRows(job, patterns, units, { idx: c.idx, given: false }, numeric);
      if (numeric) sumChunks(job, patterns, units, c.idx, numeric);
      return units;
    },
    schedule: (c) => listUnits(job, patterns, bins, c),
  };
}

function* withoutMasked(job: Job, c: CsrIndex, mask: CsrIndex): Steps<CsrIndex> {
  const [rowOf, flags] = [parentsOf(job, c.ptr, c.nnz), job.alloc('bool', c.nnz)];
  job.run(absentKernel, c.nnz, { mask, rowOf, idx: c.idx, flags }, 4 * c.nnz);
  job.free(rowOf);
  return yield* keepFlagged(job, c, flags);
}

/** The positions of `mask` that some product reaches. Only they are tested, so the unmasked pattern is never held. */
function* withinMask(job: Job, { a, b }: Patterns, mask: CsrIndex): Steps<Symbolic> {
  const dots = yield* cheaperDots(job, { a, b }, mask);
  const { schedule }: Pick<Method, 'schedule'> = dots
    ? { schedule: (c) => (c === mask ? dots : dotsAt(job, a, dots.columns, c)) }
    : yield* (job.onGpu ? onGpu : onCpu)(job, { a, b }, mask);
  const reached = productValues(job, { a, b, c: mask, schedule: schedule(mask) }, { arithmetic: REACHED, alpha: true });
  job.free(dots?.ranges);
  const c = yield* keepFlagged(job, mask, reached);
  return { a, b, c, schedule: schedule(c) };
}

function* hasLongRow(job: Job, a: CsrIndex): Steps<boolean> {
  return Math.min(a.cols, a.nnz) > LONGEST_PLAIN_SUM && (yield* hybridWidths(job, a)).longest > LONGEST_PLAIN_SUM;
}

/** The arithmetic in which `matmul` sums the products of these rows. */
export function* suitedToRows(job: Job, arithmetic: Arithmetic, a: CsrIndex): Steps<Arithmetic> {
  const isLong = drifts(arithmetic.sum) && (yield* hasLongRow(job, a));
  return isLong ? withLongSums(arithmetic, job.capabilities.f64) : arithmetic;
}

/** The positions that some product reaches and the mask allows; with `scaled`, their values too. */
export function* spgemm(
  job: Job,
  { a, b }: Patterns,
  mask?: CsrMask,
  scaled?: Scaled,
): Steps<{ symbolic: Symbolic; values?: DeviceBuffer<DType> }> {
  const hasLongSums = (!scaled || drifts(scaled.arithmetic.sum)) && (yield* hasLongRow(job, a));
  let symbolic: Symbolic;
  if (mask?.complement === false) symbolic = { ...(yield* withinMask(job, { a, b }, mask.index)), hasLongSums };
  else {
    const method = yield* (job.onGpu ? onGpu : onCpu)(job, { a, b }, undefined);
    const counts = job.alloc('i32', a.rows + 1);
    method.count(counts);
    const whole = yield* allocateRows(job, { a, b }, counts);
    const numeric = scaled && !mask ? numericFor(job, scaled, whole, hasLongSums) : undefined;
    const schedule = method.fill(whole, numeric);
    if (!mask) return { symbolic: { a, b, c: whole, schedule, hasLongSums }, values: numeric?.out };
    const c = yield* withoutMasked(job, whole, mask.index);
    symbolic = { a, b, c, schedule: method.schedule(c), hasLongSums };
  }
  return { symbolic, values: scaled && productValues(job, symbolic, scaled) };
}

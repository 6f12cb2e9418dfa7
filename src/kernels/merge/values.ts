/** The values of a merge: at each position, op(… op(op(a₀, a₁), a₂) …), where an absent entry is its input's fill. */
import {
  breakIf,
  cast,
  choose,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  loop,
  memo,
  output,
  type Source,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Fold } from '../primitives/runs.js';
import { selected } from '../primitives/select.js';
import { joined } from '../primitives/chain.js';
import { ENTRY_BITS } from './stack.js';
import type { Union } from './union.js';

/**
 * What absent entries need. Fills that change nothing are `skipped`. One fill for all, under an operation such as min,
 * counts `once` however often it comes. Otherwise every input is visited, `inTurn`.
 */
export type Absences = 'skipped' | 'once' | 'inTurn';

/** Entries in merged order, as a kernel finds them. An earlier input's entries have lower numbers. */
interface Merged {
  readonly values: Source<Value>;
  readonly fills: Source<Value>;
  readonly inputs: Expr;
  /** The entry at a place in the order. */
  entryAt(place: Expr): Expr;
  /** Whether a place after a head has another position's entry, or none. */
  isPast(place: Expr): Expr;
  /** Where an input's entries end. Only `inTurn` asks. */
  endOf(source: Expr): Expr;
}

/** The value at the position whose entries begin at place `head` of the merged order. */
export function combine(merged: Merged, head: Expr, fold: Fold, absences: Absences): Value {
  const { values, fills, inputs, entryAt, isPast, endOf } = merged;
  if (absences !== 'inTurn') {
    const [total, at] = [variable<Value>(values.at(entryAt(head))), variable(head.add(1))];
    loop(() => {
      breakIf(isPast(at));
      total.set(fold(total, values.at(entryAt(at))));
      at.set(at.add(1));
    });
    if (absences === 'once') when(at.sub(head).lt(inputs), () => total.set(fold(total, fills.at(0))));
    return total;
  }

  const [at, entry] = [variable(head), variable(entryAt(head))];
  const take = (source: Expr): Value => {
    const value = variable<Value>(fills.at(source));
    when(entry.lt(endOf(source)), () => {
      value.set(values.at(entry));
      at.set(at.add(1));
      entry.set(choose(isPast(at).not(), () => entryAt(at), ENTRY_BITS));
    });
    return value;
  };
  const total = variable(take(head.like(0)));
  forRange(1, inputs, (source) => total.set(fold(total, take(source))));
  return total;
}

const valuesKernel = memo((type: DType, result: DType, fold: Fold, absences: Absences, onGpu: boolean) => {
  const union = { heads: selected, order: input('i32'), length: int };
  const operands = { values: input(type), fills: input(type), inputs: int, bounds: input('i32') };
  const params = { ...union, ...operands, out: output(result) };
  return kernel('mergeValues', params, ({ heads, order, length, values, fills, inputs, bounds, out }, item) => {
    const entryAt = (at: Expr): Expr => order.at(at).and(ENTRY_BITS);
    const isPast = (at: Expr): Expr => heads.has(at).or(at.eq(length));
    const merged = { values, fills, inputs, entryAt, isPast, endOf: (source: Expr) => bounds.at(source.add(1)) };
    const write = (head: Expr, rank: Expr): void =>
      out.store(rank, cast(combine(merged, head, fold, absences), result));
    if (onGpu) when(heads.has(item), () => write(item, heads.rank(item)));
    else heads.forEachIn(item, write);
  });
});

export interface Combination {
  readonly fold: Fold;
  readonly absences: Absences;
  /** Each input's fill, in the working dtype, unless absences are skipped. */
  readonly fills: DeviceBuffer<DType> | undefined;
  /** The dtype that the inputs are converted to, and the result's. */
  readonly working: DType;
  readonly dtype: DType;
}

/** `sources` are the inputs' values. */
export function combineValues(
  job: Job,
  { heads, order, bounds }: Union,
  sources: readonly DeviceBuffer<DType>[],
  { fold, absences, fills, working, dtype }: Combination,
): DeviceBuffer<DType> {
  const [{ length }, inputs, values] = [order, sources.length, joined(job, working, sources)];
  const out = job.alloc(dtype, heads.count);
  job.run(
    valuesKernel(working, dtype, fold, absences, job.onGpu),
    job.onGpu ? length : heads.masks.length,
    { heads, order, length, values, inputs, fills, bounds, out },
    absences === 'inTurn' ? heads.count * inputs : 2 * length,
  );
  return out;
}

const fillKernel = memo((type: DType, result: DType, fold: Fold) =>
  kernel('mergeFills', { fills: input(type), inputs: int, out: output(result) }, ({ fills, inputs, out }) => {
    const total = variable<Value>(fills.at(0));
    forRange(1, inputs, (source) => total.set(fold(total, fills.at(source))));
    out.store(0, cast(total, result));
  }),
);

/** The value where no input has an entry. */
export function combineFills(job: Job, fills: DeviceBuffer<DType>, fold: Fold, dtype: DType): DeviceBuffer<DType> {
  const out = job.alloc(dtype, 1);
  job.run(fillKernel(fills.type, dtype, fold), 1, { fills, inputs: fills.length, out });
  return out;
}

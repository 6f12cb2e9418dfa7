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
  type Param,
  struct,
  type Value,
  variable,
  view,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Fold } from '../primitives/runs.js';
import { selected } from '../primitives/select.js';
import { type Chain, chained, chainOfOne, joined } from '../primitives/chain.js';
import { ENTRY_BITS } from './stack.js';
import type { Union } from './union.js';

/**
 * What absent entries need. Fills that change nothing are `skipped`. One fill for all, under an operation such as min,
 * counts `once` however often it comes. Otherwise every input is visited, `inTurn`.
 */
export type Absences = 'skipped' | 'once' | 'inTurn';

/** The value at the position whose entries begin at place `head` of the merged order, and end where `isPast`. */
type Combiner = (head: Expr, entryAt: (at: Expr) => Expr, isPast: (at: Expr) => Expr) => Value;

interface Operands {
  readonly values: Chain;
  readonly inputs: number;
  readonly fills: DeviceBuffer | undefined;
  /** Each input's first entry, and the end. Only `inTurn` needs them. */
  readonly bounds: Indices | undefined;
}

export function combinerParam(
  type: DType,
  result: DType,
  fold: Fold,
  absences: Absences,
  links: number,
): Param<Combiner, Operands> {
  const fields = struct({ values: chained(type, links), inputs: int, fills: input(type), bounds: input('i32') });
  return view(fields, ({ values, inputs, fills, bounds }) => {
    const ofPresent: Combiner = (head, entryAt, isPast) => {
      const [total, at] = [variable<Value>(values.at(entryAt(head))), variable(head.add(1))];
      loop(() => {
        breakIf(isPast(at));
        total.set(fold(total, values.at(entryAt(at))));
        at.set(at.add(1));
      });
      if (absences === 'once') when(at.sub(head).lt(inputs), () => total.set(fold(total, fills.at(0))));
      return total;
    };

    const ofEvery: Combiner = (head, entryAt, isPast) => {
      const [at, entry] = [variable(head), variable(entryAt(head))];
      const take = (source: Expr | number, end: Expr): Value => {
        const value = variable<Value>(fills.at(source));
        when(entry.lt(end), () => {
          value.set(values.at(entry));
          at.set(at.add(1));
          entry.set(choose(isPast(at).not(), () => entryAt(at), ENTRY_BITS));
        });
        return value;
      };
      const total = variable(take(0, bounds.at(1)));
      forRange(1, inputs, (source) => total.set(fold(total, take(source, bounds.at(source.add(1))))));
      return total;
    };
    return (...run) => cast((absences === 'inTurn' ? ofEvery : ofPresent)(...run), result);
  });
}

const valuesKernel = memo((type: DType, result: DType, fold: Fold, absences: Absences, onGpu: boolean) => {
  const union = { heads: selected, order: input('i32'), length: int };
  const params = { ...union, combine: combinerParam(type, result, fold, absences, 1), out: output(result) };
  return kernel('mergeValues', params, ({ heads, order, length, combine, out }, item) => {
    const entryAt = (at: Expr): Expr => order.at(at).and(ENTRY_BITS);
    const isPast = (at: Expr): Expr => heads.has(at).or(at.eq(length));
    const write = (head: Expr, rank: Expr): void => out.store(rank, combine(head, entryAt, isPast));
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
  const [{ length }, inputs, values] = [order, sources.length, chainOfOne(joined(job, working, sources))];
  const out = job.alloc(dtype, heads.count);
  job.run(
    valuesKernel(working, dtype, fold, absences, job.onGpu),
    job.onGpu ? length : heads.masks.length,
    { heads, order, length, combine: { values, inputs, fills, bounds }, out },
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

/**
 * The best k of each fibre. A filter drops each value that k earlier ones nearby are known to beat, which is nearly
 * all of them unless the data is in rising order; what is left is sorted. Ties go to the lower index.
 */
import {
  bisect,
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  loop,
  memo,
  output,
  scalar,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { I32 } from '../../compiler/math/integer.js';
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { parentsOf } from '../primitives/search.js';
import { positionsOf, ranksOf, selectNonzero } from '../primitives/select.js';
import { ranked, rankWords } from './order.js';

export type RealDType = Exclude<DType, 'c64' | 'c128'>;

/** Fibres of `size` elements, of which `idx` lists some. With no `idx`, all are there. */
export interface Fibres {
  readonly size: number;
  readonly ptr: Indices;
  readonly idx?: Indices;
  readonly values: DeviceBuffer<DType>;
  /** If given, what is not listed takes part too, with this value. No listed value that takes part equals it. */
  readonly fill?: Scalar;
  /** If given, a listed value takes part only where this is true. */
  readonly allowed?: DeviceBuffer<DType>;
}

/** The largest k that is worth filtering for, since each value that passes is inserted in a sorted list. */
export const MOST_FILTERED = 64;
/** Values that one item filters. Longer stretches pass fewer, and keep fewer threads busy. */
const STRETCH = { cpu: 16384, gpu: 1024 };

/** A GPU shortens its stretches to reach so many threads, down to so many values for each of the k. */
const SHORTENED = { threads: 2 ** 15, values: 12 };

/** Of a fibre up to this many times k long, so many values pass early that it pays to test them again, against the final bar. */
const SHORT_FIBRE = 64;

export function isBetter(a: Expr, b: Expr, largest: boolean): Expr {
  const [left, right] = [rankWords(a, largest), rankWords(b, largest)];
  return left.reduceRight((later, word, k) => word.lt(right[k]).or(word.eq(right[k]).and(later)), constant('bool', 0));
}

const filterKernel = memo((type: RealDType, largest: boolean, isMasked: boolean) => {
  const params = {
    ptr: input('i32'),
    fibres: int,
    values: input(type),
    length: int,
    stretch: int,
    k: int,
    allowed: input('bool'),
    passed: output('bool'),
  };
  return kernel('topKFilter', params, ({ ptr, fibres, values, length, stretch, k, allowed, passed }, item) => {
    const best = localArray('u32', MOST_FILTERED);
    const begin = variable(item.mul(stretch));
    const end = begin.add(stretch).min(length);
    const next = variable(0);
    whileLoop(
      () => begin.lt(end),
      () => {
        next.set(next.add(1));
        when(ptr.at(next).le(begin), () => next.set(bisect(next, fibres, (fibre) => ptr.at(fibre).gt(begin))));
        const stop = ptr.at(next).min(end);
        const [held, bar] = [variable(0), variable(constant('u32', 0))];
        forRange(begin, stop, (at) => {
          const [word, ...rest] = rankWords(values.at(at), largest);
          const ifAllowed = (flag: Expr): Expr => (isMasked ? flag.and(allowed.at(at)) : flag);
          const enters = ifAllowed(held.lt(k).or(word.lt(bar)));
          // Only the first word is kept, so a tie on it may yet be a win.
          passed.store(at, rest.length > 0 ? enters.or(ifAllowed(word.eq(bar))) : enters);
          when(enters, () => {
            held.set(held.add(1).min(k));
            const slot = variable(held.sub(1));
            loop(() => {
              breakIf(slot.eq(0));
              breakIf(best.at(slot.sub(1)).le(word));
              best.store(slot, best.at(slot.sub(1)));
              slot.set(slot.sub(1));
            });
            best.store(slot, word);
            bar.set(best.at(held.sub(1)));
          });
        });
        when(held.eq(k).and(stop.sub(begin).le(k.mul(SHORT_FIBRE))), () =>
          forRange(begin, stop, (at) =>
            passed.update(at, (flag) => flag.and(rankWords(values.at(at), largest)[0].le(bar))),
          ),
        );
        begin.set(stop);
      },
    );
  });
});

/** What ranks below every number. In i32 the ends of the range stand for the infinities. */
function worstOf(type: DType, largest: boolean): Scalar {
  if (type === 'bool') return !largest;
  const [least, most] = type === 'i32' ? [I32.least, I32.most] : [-Infinity, Infinity];
  return largest ? least : most;
}

/** A fibre's ranking is: the listed values that beat the fill, then the gaps from left to right, then the other values. */
const pickKernel = memo((type: RealDType, largest: boolean, isListed: boolean, hasGaps: boolean) => {
  const params = {
    ...{
      ptr: input('i32'),
      idx: input('i32'),
      values: input(type),
      size: int,
      fill: scalar(type),
      worst: scalar(type),
    },
    ...{ starts: input('i32'), order: input('i32'), k: int, indices: output('i32'), best: output(type) },
  };
  return kernel('topKPick', params, ({ ptr, idx, values, size, fill, worst, starts, order, k, indices, best }, at) => {
    const [fibre, slot] = [at.div(k), at.rem(k)];
    const [begin, start] = [ptr.at(fibre), starts.at(fibre)];
    const count = starts.at(fibre.add(1)).sub(start);
    const pick = (index: Expr | number, value: Expr): void => {
      indices.store(at, index);
      best.store(at, value);
    };
    const pickListed = (rank: Expr): void =>
      when(
        rank.lt(count),
        () => {
          const place = order.at(start.add(rank));
          pick(isListed ? idx.at(place) : place.sub(begin), values.at(place));
        },
        () => pick(-1, worst),
      );
    if (!hasGaps) return pickListed(slot);
    const listed = ptr.at(fibre.add(1)).sub(begin);
    const winners = bisect(0, count.min(k), (rank) => isBetter(fill, values.at(order.at(start.add(rank))), largest));
    const [gap, gaps] = [slot.sub(winners), size.sub(listed)];
    when(
      gap.ge(0).and(gap.lt(gaps)),
      () => pick(gap.add(bisect(0, listed, (q) => idx.at(begin.add(q)).sub(q).gt(gap))), fill),
      () => pickListed(slot.sub(choose(gap.ge(0), () => gaps, 0))),
    );
  });
});

type Candidates = Pick<Fibres, 'ptr' | 'values' | 'allowed'>;

/** Flags that include each fibre's best k, unless all its values must be sorted. */
function filtered(
  job: Job,
  { ptr, values, allowed }: Candidates,
  k: number,
  largest: boolean,
): DeviceBuffer | undefined {
  if (k > MOST_FILTERED) return allowed;
  const { length } = values;
  const shortest = Math.max(Math.ceil(length / SHORTENED.threads), SHORTENED.values * k);
  const [passed, stretch] = [job.alloc('bool', length), job.onGpu ? Math.min(shortest, STRETCH.gpu) : STRETCH.cpu];
  const args = { ptr, fibres: ptr.length - 1, values, length, stretch, k, allowed, passed };
  job.run(
    filterKernel(values.type as RealDType, largest, allowed !== undefined),
    Math.ceil(length / stretch),
    args,
    length,
  );
  return passed;
}

/** Positions that include each fibre's best k, the best first, and where each fibre's begin among them. */
function* ranking(
  job: Job,
  fibres: Candidates,
  k: number,
  largest: boolean,
): Steps<{ order: Indices; starts: Indices }> {
  const { ptr, values } = fibres;
  const passed = filtered(job, fibres, k, largest);
  const kept = passed && (yield* selectNonzero(job, passed));
  const [places, starts] = kept ? [positionsOf(job, kept), ranksOf(job, kept, ptr)] : [iota(job, values.length), ptr];
  const owners = { words: parentsOf(job, starts, places.length), size: ptr.length - 1 };
  return { order: ranked(job, values, places, owners, largest), starts };
}

/** k results a fibre, the best first, for 1 ≤ k ≤ size. Where fewer take part, the rest have the index −1. */
export function* bestOfFibres(
  job: Job,
  fibres: Fibres,
  k: number,
  largest: boolean,
): Steps<{ indices: Indices; best: DeviceBuffer<DType> }> {
  const { ptr, idx, values, fill } = fibres;
  const [type, total] = [values.type as RealDType, (ptr.length - 1) * k];
  const args = { ...fibres, ...(yield* ranking(job, fibres, k, largest)), idx, fill: fill ?? 0, k };
  const [indices, best] = [job.alloc('i32', total), job.alloc(type, total)];
  const picker = pickKernel(type, largest, idx !== undefined, fill !== undefined);
  job.run(picker, total, { ...args, worst: worstOf(type, largest), indices, best });
  return { indices, best };
}

const markKernel = kernel(
  'markBest',
  { order: input('i32'), owners: input('i32'), starts: input('i32'), k: int, marks: output('bool') },
  ({ order, owners, starts, k, marks }, at) =>
    when(at.sub(starts.at(owners.at(at))).lt(k), () => marks.store(order.at(at), 1)),
);

/** A flag for each listed value: whether it is among its fibre's best k. */
export function* markBest(job: Job, fibres: Candidates, k: number, largest: boolean): Steps<DeviceBuffer<'bool'>> {
  const marks = job.zeros('bool', fibres.values.length);
  if (k === 0 || marks.length === 0) return marks;
  const { order, starts } = yield* ranking(job, fibres, k, largest);
  job.run(markKernel, order.length, { order, owners: parentsOf(job, starts, order.length), starts, k, marks });
  return marks;
}

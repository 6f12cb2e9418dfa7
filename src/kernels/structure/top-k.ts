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
  list,
  localArray,
  loop,
  memo,
  output,
  scalar,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { parentsOf } from '../primitives/search.js';
import { positionsOf, ranksOf, selectNonzero } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';

export type RealDType = Exclude<DType, 'c64' | 'c128'>;

/** Fibres of `size` elements. Those that `idx` does not list equal `fill`, and no listed one does; with no `idx`, all are there. */
export interface Fibres {
  readonly size: number;
  readonly ptr: Indices;
  readonly idx?: Indices;
  readonly values: DeviceBuffer<DType>;
  readonly fill: Scalar;
}

/** The largest k that is worth filtering for, since each value that passes is inserted in a sorted list. */
const MOST_FILTERED = 64;
/** Values that one item filters. Longer stretches pass fewer, and keep fewer threads busy. */
const STRETCH = { cpu: 16384, gpu: 1024 };

const SIGN = 2 ** 31;

const wordsIn = (type: DType): number => (type === 'f64' ? 2 : 1);

/** Unsigned words whose lexicographic order puts the best value first. NaN is the largest, and −0 is 0. */
function rankWords(value: Expr, largest: boolean): Expr[] {
  let words = [value.isFloat ? value : value.to('i32').bitcast('u32').xor(SIGN)];
  if (value.isFloat) {
    const isNegative = value.lt(0);
    const bits = value.type === 'f64' ? [value.highWord(), value.lowWord()] : [value.bitcast('u32')];
    words = bits
      .map((word, k) => isNegative.select(word.not(), k === 0 ? word.or(SIGN) : word))
      .map((word) => value.isNaN().select(2 ** 32 - 1, word));
  }
  return largest ? words.map((word) => word.not()) : words;
}

function isBetter(a: Expr, b: Expr, largest: boolean): Expr {
  const [left, right] = [rankWords(a, largest), rankWords(b, largest)];
  return left.reduceRight((later, word, k) => word.lt(right[k]).or(word.eq(right[k]).and(later)), constant('bool', 0));
}

const filterKernel = memo((type: RealDType, largest: boolean) => {
  const params = {
    ptr: input('i32'),
    fibres: int,
    values: input(type),
    length: int,
    stretch: int,
    k: int,
    passed: output('bool'),
  };
  return kernel('topKFilter', params, ({ ptr, fibres, values, length, stretch, k, passed }, item) => {
    const best = localArray('u32', MOST_FILTERED);
    const begin = variable(item.mul(stretch));
    const end = begin.add(stretch).min(length);
    whileLoop(
      () => begin.lt(end),
      () => {
        const stop = ptr.at(bisect(0, fibres, (fibre) => ptr.at(fibre).gt(begin))).min(end);
        const [held, bar] = [variable(0), variable(constant('u32', 0))];
        forRange(begin, stop, (at) => {
          const [word, ...rest] = rankWords(values.at(at), largest);
          const enters = held.lt(k).or(word.lt(bar));
          // Only the first word is kept, so a tie on it may yet be a win.
          passed.store(at, rest.length > 0 ? enters.or(word.eq(bar)) : enters);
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
        begin.set(stop);
      },
    );
  });
});

const keysKernel = memo((type: RealDType, largest: boolean) => {
  const params = {
    values: input(type),
    places: input('i32'),
    keys: list(sequence(wordsIn(type)).map(() => output('i32'))),
  };
  return kernel('topKKeys', params, ({ values, places, keys }, at) =>
    rankWords(values.at(places.at(at)), largest).forEach((word, k) => keys[k].store(at, word.bitcast('i32'))),
  );
});

/** A fibre's ranking is: the stored values that beat the fill, then the gaps from left to right, then the other values. */
const pickKernel = memo((type: RealDType, largest: boolean, hasGaps: boolean) => {
  const params = {
    ...{ ptr: input('i32'), idx: input('i32'), values: input(type), size: int, fill: scalar(type) },
    ...{ starts: input('i32'), ranked: input('i32'), k: int, indices: output('i32'), best: output(type) },
  };
  return kernel('topKPick', params, ({ ptr, idx, values, size, fill, starts, ranked, k, indices, best }, at) => {
    const [fibre, slot] = [at.div(k), at.rem(k)];
    const [begin, start] = [ptr.at(fibre), starts.at(fibre)];
    const pickStored = (rank: Expr): void => {
      const place = ranked.at(start.add(rank));
      indices.store(at, hasGaps ? idx.at(place) : place.sub(begin));
      best.store(at, values.at(place));
    };
    if (!hasGaps) return pickStored(slot);
    const stored = ptr.at(fibre.add(1)).sub(begin);
    const winners = bisect(0, stored.min(k), (rank) => isBetter(fill, values.at(ranked.at(start.add(rank))), largest));
    const [gap, gaps] = [slot.sub(winners), size.sub(stored)];
    when(
      gap.ge(0).and(gap.lt(gaps)),
      () => {
        indices.store(at, gap.add(bisect(0, stored, (q) => idx.at(begin.add(q)).sub(q).gt(gap))));
        best.store(at, fill);
      },
      () => pickStored(slot.sub(choose(gap.ge(0), () => gaps, 0))),
    );
  });
});

/** Positions that include each fibre's best k, and where each fibre's begin among them. */
function* candidates(
  job: Job,
  { ptr, values }: Fibres,
  k: number,
  largest: boolean,
): Steps<[places: Indices, starts: Indices]> {
  const { length } = values;
  if (k > MOST_FILTERED) return [iota(job, length), ptr];
  const [passed, stretch] = [job.alloc('bool', length), STRETCH[job.capabilities.schedule]];
  const args = { ptr, fibres: ptr.length - 1, values, length, stretch, k, passed };
  job.run(filterKernel(values.type as RealDType, largest), Math.ceil(length / stretch), args, length);
  const kept = yield* selectNonzero(job, passed);
  job.free(passed);
  return [positionsOf(job, kept), ranksOf(job, kept, ptr)];
}

/** k results a fibre, the best first, for 1 ≤ k ≤ size. */
export function* bestOfFibres(
  job: Job,
  fibres: Fibres,
  k: number,
  largest: boolean,
): Steps<{ indices: Indices; best: DeviceBuffer<DType> }> {
  const { ptr, idx, values } = fibres;
  const [type, count] = [values.type as RealDType, ptr.length - 1];
  const [places, starts] = yield* candidates(job, fibres, k, largest);
  const keys = sequence(wordsIn(type)).map(() => job.alloc('i32', places.length));
  job.run(keysKernel(type, largest), places.length, { values, places, keys });
  const byFibre = { words: parentsOf(job, starts, places.length), size: count };
  const [ranked] = sort(job, [byFibre, ...keys.map((words) => ({ words, size: 2 ** 32 }))], [places], {
    overwrite: true,
  }).payload;
  const [indices, best] = [job.alloc('i32', count * k), job.alloc(type, count * k)];
  job.run(pickKernel(type, largest, idx !== undefined), count * k, {
    ...fibres,
    idx,
    starts,
    ranked,
    k,
    indices,
    best,
  });
  return { indices, best };
}

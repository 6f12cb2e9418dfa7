import {
  breakIf,
  forRange,
  input,
  int,
  kernel,
  loop,
  memo,
  output,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { drifts } from '../../compiler/math/sum.js';
import { computeOf, type DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type Fold, foldRange, SUM } from '../primitives/runs.js';
import { sort } from '../primitives/sort.js';

const UNCHECKED_SUM: Fold = (earlier, later) => earlier.add(later);

/** If a result may be refused, the first pass only tries each fold, and the second writes if none has failed. */
type Pass = 'only' | 'trial' | 'final';

const putKernel = memo((type: DType, fold: Fold, pass: Pass) => {
  const params = { places: input('i32'), values: input(type), count: int, target: output(type), flag: input('i32') };
  return kernel('put', params, ({ places, values, count, target, flag }, first) => {
    const place = places.at(first);
    const isFirst = first.eq(0).or(places.at(first.sub(1).max(0)).ne(place));
    when(pass === 'final' ? isFirst.and(flag.at(0).eq(0)) : isFirst, () => {
      const [at, result] = [variable(first), variable<Value>(target.at(place))];
      loop(() => {
        at.set(at.add(1));
        breakIf(at.eq(count));
        breakIf(places.at(at).ne(place));
      });
      foldRange(fold, result, first, at, (each) => values.at(each));
      if (pass !== 'trial') target.store(place, result);
    });
  });
});

const inTurnKernel = memo((type: DType, fold: Fold) => {
  const params = { places: input('i32'), values: input(type), count: int, target: output(type) };
  return kernel('putInTurn', params, ({ places, values, count, target }) =>
    forRange(0, count, (k) => {
      const place = places.at(k);
      target.store(place, fold(target.at(place), values.at(k)));
    }),
  );
});

/** One CPU thread that goes through the list does better than this many that sort it, even if it misses the caches. */
const WORKERS_TO_SORT = 4;

/** And it does better than any number, if the target has no more elements than stay in its cache. */
const CACHED_ELEMENTS = 2 ** 18;

/** Whether to do without the sort. The bits are the same, but for sums that carry, round once, or may be refused. */
function goesInTurn(job: Job, { type, length }: DeviceBuffer<DType>, fold: Fold): boolean {
  if (job.onGpu || (fold === SUM && (drifts(computeOf(type)) || type === 'i32'))) return false;
  return length <= CACHED_ELEMENTS || job.capabilities.workers <= WORKERS_TO_SORT;
}

/** target[places[k]] = fold(target[places[k]], values[k]), for each k in turn. Sorting gives each place one writer. */
export function foldInto(
  job: Job,
  target: DeviceBuffer<DType>,
  places: Indices,
  values: DeviceBuffer<DType>,
  fold: Fold,
): void {
  const own = values.allocation === target.allocation ? job.clone(values) : values;
  if (goesInTurn(job, target, fold)) {
    const apart = places.allocation === target.allocation ? job.clone(places) : places;
    const args = { places: apart, values: own, count: places.length, target };
    return job.run(inTurnKernel(target.type, fold), 1, args, args.count);
  }
  const { keys, payload } = sort(job, [{ words: places, size: target.length }], [own]);
  const args = { places: keys[0], values: payload[0], count: places.length, target, flag: undefined };
  if (fold !== SUM || target.type !== 'i32') return job.run(putKernel(target.type, fold, 'only'), args.count, args);
  job.run(putKernel(target.type, fold, 'trial'), args.count, args);
  job.run(putKernel(target.type, UNCHECKED_SUM, 'final'), args.count, { ...args, flag: job.overflowFlag });
}

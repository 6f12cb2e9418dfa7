import {
  breakIf,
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
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Fold } from '../primitives/runs.js';
import { sort } from '../primitives/sort.js';

const putKernel = memo((type: DType, fold: Fold) => {
  const params = { places: input('i32'), values: input(type), count: int, target: output(type) };
  return kernel('put', params, ({ places, values, count, target }, first) => {
    const place = places.at(first);
    when(first.eq(0).or(places.at(first.sub(1).max(0)).ne(place)), () => {
      const [at, result] = [variable(first), variable<Value>(target.at(place))];
      loop(() => {
        result.set(fold(result, values.at(at)));
        at.set(at.add(1));
        breakIf(at.eq(count));
        breakIf(places.at(at).ne(place));
      });
      target.store(place, result);
    });
  });
});

/** target[places[k]] = fold(target[places[k]], values[k]), for each k in turn. Sorting gives each place one writer. */
export function foldInto(
  job: Job,
  target: DeviceBuffer<DType>,
  places: Indices,
  values: DeviceBuffer<DType>,
  fold: Fold,
): void {
  const own = values.allocation === target.allocation ? job.clone(values) : values;
  const { keys, payload } = sort(job, [{ words: places, size: target.length }], [own]);
  job.run(putKernel(target.type, fold), places.length, {
    places: keys[0],
    values: payload[0],
    count: places.length,
    target,
  });
}

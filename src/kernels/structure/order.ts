/** Putting values in order, fibre by fibre: each becomes a key of unsigned words, which the radix sort takes. */
import { type Expr, input, kernel, list, memo, output, type Value } from '../../compiler/language.js';
import { type DType, partsOf, realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { sort, type SortKey } from '../primitives/sort.js';

const SIGN = 2 ** 31;

const wordsIn = (type: DType): number => partsOf(type) * (realOf(type) === 'f64' ? 2 : 1);

/** Unsigned words whose lexicographic order puts the best value first. NaN is the largest, and −0 is 0. */
export function rankWords(value: Expr, largest: boolean): Expr[] {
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

const keysKernel = memo((type: DType, largest: boolean) => {
  const keys = list(sequence(wordsIn(type)).map(() => output('i32')));
  return kernel('rankKeys', { values: input(type), places: input('i32'), keys }, ({ values, places, keys }, at) =>
    (values.at(places.at(at)) as Value).parts
      .flatMap((part) => rankWords(part, largest))
      .forEach((word, k) => keys[k].store(at, word.bitcast('i32'))),
  );
});

/** `places` by their `fibres`, and then stably by their values, real parts first. Both lists are used as scratch. */
export function ranked(
  job: Job,
  values: DeviceBuffer<DType>,
  places: Indices,
  fibres: SortKey,
  largest: boolean,
): Indices {
  const keys = sequence(wordsIn(values.type)).map(() => job.alloc('i32', places.length));
  job.run(keysKernel(values.type, largest), places.length, { values, places, keys });
  const byValue = keys.map((words) => ({ words, size: 2 ** 32 }));
  return sort(job, [fibres, ...byValue], [places], { overwrite: true }).payload[0];
}

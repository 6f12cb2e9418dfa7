/** Checking indices where they are, on the device. */
import { input, int, memo, output } from '../../compiler/language.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { DTypeError, IndexError } from '../../core/errors.js';
import { scalarAt, showScalar } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { positionsOf, selector } from '../primitives/select.js';

/** Writes each index, plus `wrap` if it is negative, and selects those that are then not whole numbers below `size`. */
const badSelector = memo((type: DType) =>
  selector(
    'checkIndices',
    { indices: input(type as 'f64'), size: int, wrap: int, out: output('i32') },
    ({ indices, size, wrap, out }, at) => {
      const index = indices.at(at);
      const whole = index.isFloat
        ? index
            .eq(index.floor())
            .and(index.abs().lt(2 ** 31))
            .select(index, -(2 ** 31))
            .to('i32')
        : index;
      const place = whole.lt(0).select(whole.add(wrap), whole);
      out.store(at, place);
      return place.lt(0).or(place.ge(size));
    },
  ),
);

export function checkIndexDType(operation: string, name: string, dtype: DType): void {
  if (dtype !== 'bool' && !isComplex(dtype)) return;
  throw new DTypeError(
    `${operation}: ${name} must be whole numbers, not ${dtype}. nonzero() turns a mask into indices.`,
  );
}

export function badIndex(operation: string, name: string, shown: string, size: number): IndexError {
  return new IndexError(`${operation}: ${name} is ${shown}, which is not an index into an axis of ${size}.`);
}

/** A copy of real numbers as indices into an axis of `size`. With `fromEnd`, a negative one counts from the end. */
export function* checkedIndices(
  job: Job,
  indices: DeviceBuffer<DType>,
  size: number,
  { name, fromEnd }: { name: string; fromEnd: boolean },
): Steps<Indices> {
  const out = job.alloc('i32', indices.length);
  const bad = yield* badSelector(indices.type)(job, out.length, { indices, size, wrap: fromEnd ? size : 0, out });
  if (bad.count === 0) return out;
  const at = yield* job.readInt(positionsOf(job, bad), 0);
  throw badIndex(
    job.operation,
    `${name}[${at}]`,
    showScalar(scalarAt(yield* job.read(indices, at, 1), indices.type, 0)),
    size,
  );
}

/** Chosen rows of a row-major matrix, `width` elements each. */
import { input, int, kernel, memo, output } from '../../compiler/language.js';
import { checkedAdd } from '../../compiler/math/integer.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

type Rows = DeviceBuffer<DType>;

const rowsKernel = memo((name: 'takeRows' | 'addRows', type: DType, isVector: boolean) =>
  kernel(
    name,
    { source: input(type), places: input('i32'), out: output(type), first: int, width: int },
    ({ source, places, out, first, width }, item) => {
      const listed = first.mul(width).add(item);
      const chosen = isVector ? places.at(listed) : places.at(listed.div(width)).mul(width).add(listed.rem(width));
      if (name === 'takeRows') out.store(listed, source.at(chosen));
      else out.store(chosen, checkedAdd(out.at(chosen), source.at(listed)));
    },
  ),
);

/** Row k of the result is row places[k] of `source`. */
export function takeRows(job: Job, source: Rows, places: Indices, width: number): Rows {
  const out = job.alloc(source.type, places.length * width);
  job.run(rowsKernel('takeRows', out.type, width === 1), out.length, { source, places, out, first: 0, width });
  return out;
}

/** Adds row k of `source` to row places[k] of `out`, for k from `first` to `end`, where the places are distinct. */
export function addRows(
  job: Job,
  source: Rows,
  places: Indices,
  out: Rows,
  width: number,
  [first, end]: readonly [number, number] = [0, places.length],
): void {
  job.run(rowsKernel('addRows', out.type, width === 1), (end - first) * width, { source, places, out, first, width });
}

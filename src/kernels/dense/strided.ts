import { cast, constant, input, int, kernel, list, memo, output } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Where the elements of a dense array are: element (i, j, …) is at offset + i·strides[0] + j·strides[1] + …. */
export interface Strided {
  readonly buffer: DeviceBuffer<DType>;
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset?: number;
}

const packKernel = memo((from: DType, to: DType, rank: number) => {
  const perAxis = list(Array.from({ length: rank }, () => int));
  const params = { source: input(from), out: output(to), shape: perAxis, strides: perAxis, offset: int };
  return kernel('packStrided', params, ({ source, out, shape, strides, offset }, at) => {
    let [rest, position] = [at, offset];
    for (let axis = rank - 1; axis >= 0; axis--) {
      const outer = axis > 0 ? rest.div(shape[axis]) : constant('i32', 0);
      position = position.add(rest.sub(outer.mul(shape[axis])).mul(strides[axis]));
      rest = outer;
    }
    out.store(at, cast(source.at(position), to));
  });
});

/** A row-major copy, in `dtype`. A stride may be 0, to broadcast, or negative. */
export function packStrided(
  job: Job,
  { buffer, shape, strides, offset = 0 }: Strided,
  dtype = buffer.type,
): DeviceBuffer<DType> {
  const out = job.alloc(dtype, sizeOf(shape));
  job.run(packKernel(buffer.type, dtype, shape.length), out.length, { source: buffer, out, shape, strides, offset });
  return out;
}

/** The same elements in `dtype`: the buffer itself, if it has that dtype. */
export function converted(job: Job, buffer: DeviceBuffer<DType>, dtype: DType): DeviceBuffer<DType> {
  return buffer.type === dtype ? buffer : packStrided(job, { buffer, shape: [buffer.length], strides: [1] }, dtype);
}

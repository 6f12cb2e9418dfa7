import { kernel, memo, output, scalar } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { imaginaryPart, realPart, type Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

const fillKernel = memo((type: ElementType) =>
  kernel('fill', { out: output(type), value: scalar(type) }, ({ out, value }, at) => out.store(at, value)),
);

/** A buffer with `value` in every element. */
export function filled<T extends ElementType>(job: Job, type: T, length: number, value: Scalar): DeviceBuffer<T> {
  if (Object.is(realPart(value), 0) && Object.is(imaginaryPart(value), 0)) return job.zeros(type, length);
  const out = job.alloc(type, length);
  job.run(fillKernel(type), length, { out, value });
  return out;
}

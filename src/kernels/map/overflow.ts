/** The last steps of integer work: refusing the sums that are marked, and writing in place only what was not refused. */
import { forRange, input, int, kernel, memo, output, refuseOverflow, variable, when } from '../../compiler/language.js';
import { isMarked } from '../../compiler/math/integer.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Elements an item. */
const RUN = { cpu: 4096, gpu: 1 };

const marksKernel = memo((type: DType) =>
  kernel('refuseMarked', { sums: input(type as 'i32'), length: int, run: int }, ({ sums, length, run }, item) => {
    const [begin, found] = [item.mul(run), variable(0)];
    forRange(begin, begin.add(run).min(length), (at) => found.set(found.or(isMarked(sums.at(at)).to('i32'))));
    refuseOverflow(found.ne(0));
  }),
);

/** Fails the job if any of these sums of whole numbers, in i32 or f64, has the mark of an overflow. */
export function refuseMarked<B extends DeviceBuffer<DType>>(job: Job, sums: B): B {
  const [{ length }, run] = [sums, RUN[job.capabilities.schedule]];
  job.run(marksKernel(sums.type), Math.ceil(length / run), { sums, length, run }, length);
  return sums;
}

/** The values of a product in any dtype, once it is sure that none has overflowed. */
export function checkedProduct<B extends DeviceBuffer<DType>>(job: Job, values: B): B {
  return values.type === 'i32' ? refuseMarked(job, values) : values;
}

const commitKernel = memo((type: DType) => {
  const params = { flag: input('i32'), source: input(type), target: output(type), length: int, run: int };
  return kernel('commit', params, ({ flag, source, target, length, run }, item) => {
    const begin = item.mul(run);
    when(flag.at(0).eq(0), () => forRange(begin, begin.add(run).min(length), (at) => target.store(at, source.at(at))));
  });
});

/** Copies `source` to `target` unless the job has met an overflow. The device decides, so that it can be recorded. */
export function commit(job: Job, source: DeviceBuffer<DType>, target: DeviceBuffer<DType>): void {
  const [{ length }, run] = [source, RUN[job.capabilities.schedule]];
  const args = { flag: job.overflowFlag, source, target, length, run };
  job.run(commitKernel(source.type), Math.ceil(length / run), args, length);
}

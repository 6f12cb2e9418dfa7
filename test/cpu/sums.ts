import { input, kernel, memo, output, whileLoop } from '../../src/compiler/language.js';
import { hostArray } from '../../src/core/dtype.js';
import type { Backend } from '../../src/runtime/backend.js';
import type { Device } from '../../src/runtime/device.js';
import type { Job } from '../../src/runtime/job.js';
import { type Body, fetchNow } from '../../src/runtime/perform.js';

/** y += x. */
export const accumulate = memo((type: 'f32' | 'f64') =>
  kernel('accumulate', { x: input(type), y: output(type) }, ({ x, y }, i) => y.store(i, y.at(i).add(x.at(i)))),
);

/** Sets flags[0] to 1, waits until another thread sets flags[1], and then sets flags[0] to 2. */
export const gate = kernel('gate', { flags: output('i32') }, ({ flags }) => {
  flags.atomic('exchange', 0, 1);
  whileLoop(
    () => flags.atomic('or', 1, 0).eq(0),
    () => {},
  );
  flags.atomic('exchange', 0, 2);
});

export const runOn = <T>(device: Device, body: Body<T>) => fetchNow('test', device as Backend, body);

export function ramp<T extends 'f32' | 'f64'>(job: Job, type: T, length: number) {
  const values = hostArray(type, length);
  for (let i = 0; i < length; i++) values[i] = i % 1000;
  return job.upload(type, values);
}

interface SumOptions {
  type?: 'f32' | 'f64';
  /** The work that each launch claims, which chooses its tier and its threads. */
  work?: number;
}

/** Adds a ramp to zeros `times` over. An item that is run twice, or not at all, spoils the sum. */
export function* checkSums(job: Job, length: number, times: number, { type = 'f64', work = length }: SumOptions = {}) {
  const [x, y] = [ramp(job, type, length), job.zeros(type, length)];
  for (let k = 0; k < times; k++) job.run(accumulate(type), length, { x, y }, work);
  const sums = yield* job.read(y);
  for (let i = 0; i < length; i++) if (sums[i] !== times * (i % 1000)) return false;
  return true;
}

export function sumsAreRight(device: Device, length: number, times: number, options?: SumOptions) {
  return runOn(device, (job) => checkSums(job, length, times, options));
}

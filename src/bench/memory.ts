/** What a device's memory can do, and how much of it a call takes. */
import type { Backend } from '../runtime/backend.js';
import { perform, withResults } from '../runtime/perform.js';
import { bufferOf, scratch } from './buffers.js';
import { time } from './timing.js';

/** Bytes a copy: several times the last cache of most machines. */
const COPY_BYTES = { gpu: 2 ** 30, cpu: 2 ** 28 };
const LEAST_COPY_BYTES = 2 ** 16;

/** GB/s of a large copy within the device, counting the bytes read and the bytes written. */
export async function copyBandwidth(device: Backend, scale = 1): Promise<number> {
  const wanted = Math.min(COPY_BYTES[device.capabilities.schedule] * Math.min(scale, 1), device.pool.available() / 8);
  const bytes = Math.max(wanted, LEAST_COPY_BYTES);
  using source = scratch(device, bytes);
  using target = scratch(device, bytes);
  await target.ready();
  const [from, to] = [bufferOf(source), bufferOf(target)];
  // Host pages that were never written all map to one page of zeros, which would be read from the cache.
  withResults(() => perform('copy', device, (job) => job.clear(from)));
  const { median } = await time(device, () => withResults(() => perform('copy', device, (job) => job.copy(from, to))));
  return (2 * from.bytes) / median / 1000;
}

/** The most bytes that `call` holds at once, its result included, beyond what was held before it. */
export async function peakBytes(device: Backend, call: () => unknown): Promise<number> {
  await device.sync();
  device.pool.resetPeak();
  const before = device.memory().used;
  const close = device.scopes.begin();
  try {
    await call();
    await device.sync();
    return device.memory().peak - before;
  } finally {
    close();
  }
}

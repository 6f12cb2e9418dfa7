/** Moving arrays between devices. */
import type { Tensor } from '../arrays/array.js';
import { download, upload } from '../arrays/host.js';
import { deviceOf } from '../arrays/input.js';
import { DeviceError } from '../core/errors.js';
import type { Backend } from '../runtime/backend.js';
import type { StreamOptions } from '../runtime/device.js';
import { checkSupported } from '../runtime/job.js';
import { fetchNow } from '../runtime/perform.js';
import type { Task } from '../runtime/task.js';

/** The array on a CPU that answers at once, as it is now. */
export async function readBack(task: Task, array: Tensor): Promise<Tensor> {
  const { operation } = task;
  const { device } = array;
  if (array.kind === 'sparse' && device.view) return array;
  const host = await task.fetch(device, (job) => download(job, array));
  return task.run(() => upload(operation, host, device.view ? device : deviceOf(operation, {})));
}

export function moveTo(array: Tensor, device: Backend, options?: StreamOptions): Tensor {
  const source = array.device;
  if (source.sharesMemoryWith(device)) return { ...array, device };
  checkSupported('to', device, array.dtype);
  if (source.capabilities.isAsync) {
    throw new DeviceError(`to: ${source.name} cannot hand over data at once. Use (await a.read()).to(device).`);
  }
  // Another thread of this host works on the very memory that it is given. A sparse array never changes, so it can
  // share its own, which must then be left to the collector and never reused.
  const isShared = array.kind === 'sparse' && source.view !== undefined && device.wrap !== undefined;
  if (isShared) array.data.retain();
  // Otherwise such a device, or one that has work queued, would read the source after it may have changed.
  const mayBorrow = isShared || !(device.wrap || device.queue.busy);
  const host = fetchNow('to', source, (job) => download(job, array, mayBorrow ? 'borrow' : 'copy'));
  return upload('to', host, device, options);
}

/** Moving arrays between devices. */
import type { Tensor } from '../arrays/array.js';
import { download, upload } from '../arrays/host.js';
import { DeviceError } from '../core/errors.js';
import type { Backend } from '../runtime/backend.js';
import type { StreamOptions } from '../runtime/device.js';
import { checkSupported } from '../runtime/job.js';
import { fetchNow } from '../runtime/perform.js';

export function moveTo(array: Tensor, device: Backend, options?: StreamOptions): Tensor {
  const source = array.device;
  if (source.sharesMemoryWith(device)) return { ...array, device };
  checkSupported('to', device, array.dtype);
  if (source.capabilities.late) {
    throw new DeviceError(`to: ${source.name} cannot hand over data at once. Use (await a.read()).to(device).`);
  }
  // A device that has work queued copies later, by when the source may have changed.
  const host = fetchNow('to', source, (job) => download(job, array, device.queue.busy ? 'copy' : 'borrow'));
  return upload('to', host, device, options);
}

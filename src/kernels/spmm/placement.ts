/** A repacking is worked out from the pattern alone, so that new values, even a recording's, need only be moved. */
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { scatter } from '../primitives/move.js';

export interface Placement {
  /** Values in all, with padding, and where each entry's is. */
  readonly length: number;
  readonly slots: Indices;
}

/** The values in their slots, and zeros in the others. */
export function placeValues(job: Job, { length, slots }: Placement, values: DeviceBuffer<DType>): DeviceBuffer<DType> {
  return scatter(job, values, slots, job.zeros(values.type, length));
}

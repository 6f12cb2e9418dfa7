import type { Capabilities } from '../../runtime/backend.js';
import type { CpuSettings } from './options.js';

/** What algorithms may count on in any CPU device. */
export function cpuCapabilities({ threads, tier }: CpuSettings): Omit<Capabilities, 'isAsync'> {
  return {
    schedule: 'cpu',
    workers: tier === 'js' ? 1 : threads,
    f64: true,
    subgroups: false,
    groupSize: 0,
    groupBytes: 0,
    buffers: Infinity,
  };
}

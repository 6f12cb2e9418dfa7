/** `lacuna/testing`: a way to test code for GPUs on a machine without one. */
import { checkArgumentCount, checkOptions } from './core/options.js';
import { Simulator } from './devices/simulator/device.js';
import type { Device } from './runtime/device.js';

export interface SimulatorOptions {
  /** Keep to WebGPU's limits (no f64, and data arrives only through `await read()`), in place of CUDA's. */
  readonly portable?: boolean;
}

/**
 * A new device that runs the GPU kernels as JavaScript, slowly. It throws a `DeviceError` for an access out of bounds,
 * a read of uninitialised memory, a race, or a barrier that only some threads reach.
 */
export function simulator(options?: SimulatorOptions): Device {
  checkArgumentCount('simulator', arguments, 1);
  checkOptions('simulator', options, ['portable']);
  return new Simulator({ portable: options?.portable ?? false });
}

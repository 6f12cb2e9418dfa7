/** Sharing a dense array's memory with a renderer. Only types come from the WebGPU device, so the core does not load it. */
import { type Dense, isRowMajor, makeDense } from '../arrays/array.js';
import { checkDType, type DType } from '../core/dtype.js';
import { ArgumentError, DeviceError } from '../core/errors.js';
import { checkShape, type Shape, sizeOf } from '../core/shape.js';
import { show } from '../core/show.js';
import type { WebGpuDevice } from '../devices/webgpu/device.js';
import { type Backend, checkDevice } from '../runtime/backend.js';
import type { Device } from '../runtime/device.js';

/** WebGPU's `GPUBuffer`, in a project that has its types. Other projects need not install them. */
export type GpuBuffer = typeof globalThis extends { GPUBuffer: { prototype: infer Buffer } } ? Buffer : object;

export interface GpuBufferOptions {
  /** The result of `await webgpu({ device })`, for the `GPUDevice` that made the buffer. */
  readonly device: Device;
  readonly shape: Shape;
  /** `f32` by default. */
  readonly dtype?: DType;
}

function checkWebGpu(operation: string, device: Backend): WebGpuDevice {
  if ('gpuDevice' in device) return device as WebGpuDevice;
  throw new DeviceError(
    `${operation}: only WebGPU has GPUBuffers, and the device is ${device.name}. Use await webgpu().`,
  );
}

/** The array's own memory. */
export function lendBuffer(array: Dense): GpuBuffer {
  const operation = 'gpuBuffer';
  const device = checkWebGpu(operation, array.device);
  if (!isRowMajor(array)) {
    throw new ArgumentError(
      `${operation}: the array is a transposed view. Take the buffer of the array that it views.`,
    );
  }
  if (device.queue.busy) throw new DeviceError(`${operation}: earlier work is still queued. Await ready() first.`);
  return device.lend(operation, array.data.value as Parameters<WebGpuDevice['lend']>[1]);
}

/** An array over the start of the caller's buffer. */
export function borrowBuffer(operation: string, buffer: GpuBuffer, options: GpuBufferOptions): Dense {
  if (typeof buffer?.mapAsync !== 'function') {
    throw new ArgumentError(`${operation}: expected a GPUBuffer, not ${show(buffer)}.`);
  }
  const device = checkWebGpu(operation, checkDevice(operation, options?.device));
  const [shape, dtype] = [checkShape(operation, options.shape), checkDType(operation, options.dtype ?? 'f32')];
  device.checkBorrowable(operation, buffer, dtype, sizeOf(shape));
  return makeDense(operation, { device, dtype, shape }, (job) => device.borrow(job, buffer, dtype, sizeOf(shape)));
}

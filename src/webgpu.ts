/** `lacuna/webgpu`: any GPU, from a browser or from Node. */
import { ArgumentError } from './core/errors.js';
import { checkArgumentCount, checkOptions } from './core/options.js';
import { show } from './core/show.js';
import { capabilitiesOf, requestDevice } from './devices/webgpu/adapter.js';
import { WebGpuDevice } from './devices/webgpu/device.js';
import { checkLoopsFinish } from './devices/webgpu/loop-limit.js';
import type { Device } from './runtime/device.js';

/** WebGPU's `GPUDevice`, in a project that has its types. */
type GpuDevice = typeof globalThis extends { GPUDevice: { prototype: infer Handle } } ? Handle : object;

export interface WebGpuOptions {
  /** A `GPUDevice` to work on, such as a renderer's. Its own features and limits apply. */
  readonly device?: GpuDevice;
}

/** A device that runs on WebGPU. */
export interface WebGpu extends Device {
  /** The `GPUDevice` that its arrays' buffers belong to. */
  readonly gpuDevice: GpuDevice;
}

const adopted = new WeakMap<GPUDevice, Promise<WebGpuDevice>>();
let standard: Promise<WebGpuDevice | undefined> = Promise.resolve(undefined);

async function open(gpuDevice: GPUDevice): Promise<WebGpuDevice> {
  const device = new WebGpuDevice(gpuDevice, await capabilitiesOf(gpuDevice));
  await device.checkStarted();
  await checkLoopsFinish(device);
  return device;
}

function adopt(device: GPUDevice): Promise<WebGpuDevice> {
  const opened = adopted.get(device) ?? open(device);
  adopted.set(device, opened);
  return opened;
}

/**
 * The WebGPU device: the same one on every call, until it is lost. It has no f64, and data comes back only through
 * `await read()`. In Node it needs the package `webgpu`. Rejects with a `DeviceError` that says what is missing.
 */
export async function webgpu(options: WebGpuOptions = {}): Promise<WebGpu> {
  checkArgumentCount('webgpu', arguments, 1);
  if (typeof options !== 'object' || options === null || 'createBuffer' in options) {
    throw new ArgumentError('webgpu: the argument is an object of options, as in webgpu({ device }).');
  }
  checkOptions('webgpu', options, ['device']);
  const { device } = options;
  if (device !== undefined) {
    if (typeof device?.createComputePipeline === 'function') return adopt(device);
    throw new ArgumentError(
      `webgpu: device must be a GPUDevice, from await adapter.requestDevice(), not ${show(device)}.`,
    );
  }
  const opened = standard.then(async (known) => (known && !known.lost ? known : adopt(await requestDevice())));
  standard = opened.catch(() => undefined);
  return opened;
}

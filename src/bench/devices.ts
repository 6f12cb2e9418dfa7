/** Devices by the names that the command line gives them. */
import { closeSync, openSync } from 'node:fs';
import { DeviceError } from '../core/errors.js';
import { showBytes } from '../core/show.js';
import { describeCpu } from '../devices/cpu/describe.js';
import { cpu, CpuDevice, type CpuOptions } from '../devices/cpu/device.js';
import { foreign } from '../devices/cpu/native/foreign.js';
import { type Card, listCards } from '../devices/cuda/cards.js';
import { cuda, CudaDevice } from '../devices/cuda/device.js';
import { WebGpuDevice } from '../devices/webgpu/device.js';
import { type Backend, checkDevice } from '../runtime/backend.js';
import { webgpu } from '../webgpu.js';

export const DEVICE_NAME = /^(cpu|cuda(:\d+)?|webgpu|simulator)$/;

/** Dawn would only say that it has no adapter. */
function checkVulkan(): void {
  if (process.platform !== 'linux') return;
  try {
    foreign()?.load('libvulkan.so.1');
  } catch (cause) {
    throw new DeviceError("webgpu: there is no Vulkan loader. Install libvulkan1 and the GPU's driver.", { cause });
  }
}

const STANDARD_ERROR = 2;

/** On Linux, Dawn and Mesa complain of each driver that they pass over, and have no setting that stops them. */
async function quietly<T>(work: () => Promise<T>): Promise<T> {
  const libc = process.platform === 'linux' ? foreign()?.load(null) : undefined;
  if (!libc) return work();
  const [dup, dup2] = [libc.func('int dup(int)'), libc.func('int dup2(int, int)')];
  const [nowhere, kept] = [openSync('/dev/null', 'w'), dup(STANDARD_ERROR) as number];
  dup2(nowhere, STANDARD_ERROR);
  try {
    return await work();
  } finally {
    dup2(kept, STANDARD_ERROR);
    [nowhere, kept].forEach((descriptor) => closeSync(descriptor));
  }
}

/** `name` must match `DEVICE_NAME`. */
export async function openDevice(name: string, options: CpuOptions = {}): Promise<Backend> {
  const [kind, index = '0'] = name.split(':');
  if (kind === 'cuda') return cuda({ index: Number(index) }) as Backend;
  if (kind === 'webgpu') {
    checkVulkan();
    return checkDevice('webgpu', await quietly(webgpu));
  }
  if (kind === 'simulator') return (await import('../testing.js')).simulator() as Backend;
  return cpu(options) as Backend;
}

/** What `find` gives, or why this machine has no such device. */
export async function orMissing<T>(find: () => T | Promise<T>): Promise<T | DeviceError> {
  try {
    return await find();
  } catch (error) {
    if (error instanceof DeviceError) return error;
    throw error;
  }
}

/** Whether this is WebGPU on the CPU, which is for testing and is far too slow to measure unasked. */
function isEmulated(device: Backend): boolean {
  return device instanceof WebGpuDevice && device.gpuDevice.adapterInfo?.isFallbackAdapter;
}

/** The CPU, and every GPU that opens. */
export async function presentDevices(options: CpuOptions): Promise<Backend[]> {
  const cards = await orMissing(listCards);
  const names = cards instanceof DeviceError ? [] : cards.map(({ index }) => `cuda:${index}`);
  const devices = [await openDevice('cpu', options)];
  for (const name of [...names, 'webgpu']) {
    const device = await orMissing(() => openDevice(name));
    if (!(device instanceof DeviceError) && !isEmulated(device)) devices.push(device);
  }
  return devices;
}

export function describeCard({ model, memoryBytes, multiprocessors, cudaVersion }: Card): string {
  return `${model}, ${showBytes(memoryBytes)}, ${multiprocessors} multiprocessors, CUDA ${cudaVersion}`;
}

/** The hardware, in one line. */
export function describeDevice(device: Backend): string {
  if (device instanceof CudaDevice) return describeCard(device.context.card);
  if (device instanceof WebGpuDevice) {
    const { vendor, architecture, description, device: model } = device.gpuDevice.adapterInfo ?? {};
    const facts = [model || `${vendor} ${architecture}`, description, isEmulated(device) && 'in software'];
    return facts.filter(Boolean).join(', ');
  }
  if (!(device instanceof CpuDevice)) return device.name;
  const { model, tier } = describeCpu(device);
  const threads = tier === 'js' ? 1 : device.threads;
  return `${model}, ${threads} ${threads === 1 ? 'thread' : 'threads'}, ${tier} tier`;
}

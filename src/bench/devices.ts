/** Devices by the names that the command line gives them. */
import { DeviceError } from '../core/errors.js';
import { showBytes } from '../core/show.js';
import { describeCpu } from '../devices/cpu/describe.js';
import { cpu, CpuDevice, type CpuOptions } from '../devices/cpu/device.js';
import { koffiIfAny } from '../devices/cpu/native/foreign.js';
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
    koffiIfAny()?.load('libvulkan.so.1');
  } catch (cause) {
    throw new DeviceError("webgpu: there is no Vulkan loader. Install libvulkan1 and the GPU's driver.", { cause });
  }
}

const [STANDARD_ERROR, WRITE_ONLY] = [2, 1];

/** On Linux, Dawn and Mesa complain of each driver that they pass over, and have no setting that stops them. */
async function quietly<T>(work: () => Promise<T>): Promise<T> {
  const libc = process.platform === 'linux' ? koffiIfAny()?.load(null) : undefined;
  if (!libc) return work();
  // Deno will close only the descriptors that it has opened, so libc does it all.
  const signatures = ['open(const char *, int)', 'close(int)', 'dup(int)', 'dup2(int, int)'];
  const [open, close, dup, dup2] = signatures.map((signature) => libc.func(`int ${signature}`));
  const [nowhere, kept] = [open('/dev/null', WRITE_ONLY) as number, dup(STANDARD_ERROR) as number];
  dup2(nowhere, STANDARD_ERROR);
  try {
    return await work();
  } finally {
    dup2(kept, STANDARD_ERROR);
    [nowhere, kept].forEach((descriptor) => void close(descriptor));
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

/** Finding WebGPU, and what a device of it can do. */
import { DeviceError } from '../../core/errors.js';
import { inNode } from '../../core/node.js';
import { SUBGROUP } from '../../compiler/builder/workgroup.js';
import { ITEMS_A_GROUP } from '../../compiler/wgsl/printer.js';
import type { Capabilities } from '../../runtime/backend.js';

/** Dawn's instance. It must outlive every device that came from it. */
let dawn: Promise<GPU> | undefined;

/** Browsers round timestamps and clear workgroup memory to keep pages apart, which one process has no need of. */
const DAWN_FLAGS = ['disable-dawn-features=timestamp_quantization', 'enable-dawn-features=disable_workgroup_init'];

async function loadDawn(): Promise<GPU> {
  // Bundlers follow only a literal name.
  const name = ['web', 'gpu'].join('');
  try {
    const module = (await import(/* @vite-ignore */ /* webpackIgnore: true */ name)) as {
      create(flags: string[]): GPU;
    };
    return module.create(DAWN_FLAGS);
  } catch (cause) {
    const reason = (cause as Error).message.split('\n')[0];
    throw new DeviceError(`webgpu: Node needs Dawn for WebGPU. Run \`npm install webgpu\`. (${reason})`, { cause });
  }
}

async function findGpu(): Promise<GPU> {
  const gpu = (globalThis.navigator as Navigator | undefined)?.gpu;
  if (gpu) return gpu;
  if (inNode) return (dawn ??= loadDawn());
  throw new DeviceError(
    'webgpu: this browser offers no WebGPU. Serve the page over HTTPS or from localhost in a browser that has it, or use cpu().',
  );
}

const WANTED_FEATURES: readonly GPUFeatureName[] = ['subgroups', 'timestamp-query'];

const WANTED_LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
  'maxComputeWorkgroupsPerDimension',
] as const;

/** A new device on the fastest adapter, with the best limits that it has. */
export async function requestDevice(): Promise<GPUDevice> {
  const adapter = await (await findGpu()).requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) {
    const remedy = inNode
      ? "Install the GPU's driver (on Linux, with the Vulkan loader, libvulkan1)"
      : "Turn on the browser's hardware acceleration";
    throw new DeviceError(`webgpu: WebGPU finds no adapter. ${remedy}, or use cpu().`);
  }
  try {
    return await adapter.requestDevice({
      requiredFeatures: WANTED_FEATURES.filter((feature) => adapter.features.has(feature)),
      requiredLimits: Object.fromEntries(WANTED_LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    });
  } catch (cause) {
    throw new DeviceError(`webgpu: the adapter gave no device (${(cause as Error).message}). Use cpu().`, { cause });
  }
}

/** Dawn on Direct3D gives 128 as the greatest size, whatever the card. All of NVIDIA's have just the one. */
export function hasOneSubgroupSize(info: GPUAdapterInfo | undefined): boolean {
  return info?.subgroupMinSize === SUBGROUP && (info.subgroupMaxSize === SUBGROUP || info.vendor === 'nvidia');
}

/** Whether every subgroup has 32 threads, and a kernel can tell which one it is in. */
async function hasFullSubgroups(device: GPUDevice): Promise<boolean> {
  if (!device.features.has('subgroups') || !hasOneSubgroupSize(device.adapterInfo)) return false;
  device.pushErrorScope('validation');
  device.createShaderModule({
    code: 'enable subgroups; @compute @workgroup_size(32) fn main(@builtin(subgroup_id) subgroup: u32) {}',
  });
  return (await device.popErrorScope()) === null;
}

/** WebGPU does not tell how many multiprocessors there are. Too many costs a little, and too few a lot. */
const ASSUMED_WORKERS = { software: 2, hardware: 128 };

/** Core WebGPU promises these, and its compatibility mode does not. */
const LEAST_LIMITS = { maxComputeInvocationsPerWorkgroup: ITEMS_A_GROUP, maxComputeWorkgroupSizeX: ITEMS_A_GROUP };

export async function capabilitiesOf(device: GPUDevice): Promise<Capabilities> {
  const { limits } = device;
  for (const [limit, least] of Object.entries(LEAST_LIMITS) as [keyof typeof LEAST_LIMITS, number][]) {
    if (limits[limit] >= least) continue;
    throw new DeviceError(
      `webgpu: the device's ${limit} is ${limits[limit]}, and ${least} is needed. Ask for more in requiredLimits, or use cpu().`,
    );
  }
  return {
    schedule: 'gpu',
    workers: ASSUMED_WORKERS[device.adapterInfo?.isFallbackAdapter ? 'software' : 'hardware'],
    f64: false,
    subgroups: await hasFullSubgroups(device),
    groupSize: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    groupBytes: limits.maxComputeWorkgroupStorageSize,
    buffers: limits.maxStorageBuffersPerShaderStage,
    isAsync: true,
  };
}

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { loadKoffi } from '../../src/devices/koffi.js';
import { Simulator } from '../../src/devices/simulator/device.js';
import type { WebGpuDevice } from '../../src/devices/webgpu/device.js';
import { webgpu } from '../../src/webgpu.js';

/** Chromium comes with SwiftShader, which runs Vulkan on the CPU, and with a Vulkan loader. */
const CHROMIUM = process.env.LACUNA_TEST_CHROMIUM_DIR ?? '/usr/lib/chromium';

/** Holds the loader open. */
const libraries: unknown[] = [];

const hasCard = () => readdirSync('/dev').some((name) => /^(nvidia\d+|dri)$/.test(name));

/** Points Dawn at the machine's GPU, or at SwiftShader if it has none. */
function chooseDriver() {
  if (process.platform !== 'linux' || libraries.length > 0) return;
  const swiftShader = join(CHROMIUM, 'vk_swiftshader_icd.json');
  if (!process.env.VK_DRIVER_FILES && !hasCard() && existsSync(swiftShader))
    process.env.VK_ICD_FILENAMES ??= swiftShader;
  // Dawn asks for the loader by name, and is given one that is already open.
  const loader = join(CHROMIUM, 'libvulkan.so.1');
  if (existsSync(loader)) libraries.push(loadKoffi('webgpu').load(loader));
}

export async function testAdapter() {
  chooseDriver();
  return (await webgpu()) as WebGpuDevice;
}

/** WebGPU as a card with subgroups offers it, which SwiftShader cannot stand for: CUDA's paths under WGSL's rules. */
export function simulatedCard() {
  const capabilities = { subgroups: true, groupSize: 1024, groupBytes: 32 * 1024, buffers: 10 };
  return new Simulator({ portable: true, capabilities });
}

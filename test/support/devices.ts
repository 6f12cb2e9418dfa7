import assert from 'node:assert/strict';
import { sep } from 'node:path';
import { describe } from 'node:test';
import { cpu } from '../../src/devices/cpu/device.js';
import type { Backend, Capabilities } from '../../src/runtime/backend.js';
import { needs, needsNative } from './needs.js';
import './ptxas.js';

const load = (path: string) => import(`../../src/${path}.js`);

/** The simulator as an NVIDIA card with less shared memory than Hopper, for which kernels take other shapes. */
async function smallerCard(capabilities: Partial<Capabilities>) {
  return new (await load('devices/simulator/device')).Simulator({ capabilities });
}

const MAKERS = {
  js: async () => cpu({ tier: 'js' }),
  native: async () => cpu({ tier: 'native', threads: 3 }),
  wasm: async () => cpu({ tier: 'wasm' }),
  background: async () => cpu({ background: true, threads: 3 }),
  simulator: async () => (await load('testing')).simulator(),
  portable: async () => (await load('testing')).simulator({ portable: true }),
  card: async () => (await import('./webgpu.js')).simulatedCard(),
  turing: () => smallerCard({ groupBytes: 64 * 1024, tensorCores: false }),
  ada: () => smallerCard({ groupBytes: 99 * 1024 }),
  cuda: async () => (await load('cuda')).cuda(),
  webgpu: async () => (await import('./webgpu.js')).testAdapter(),
};

export type DeviceName = keyof typeof MAKERS;

export interface Target {
  readonly name: DeviceName;
  readonly device: Backend;
}

/** LACUNA_TEST_DEVICES names the devices to test, and then each must be there. */
const named = process.env.LACUNA_TEST_DEVICES?.split(',') as DeviceName[] | undefined;
const isOneOf = (...files: string[]) => files.some((file) => process.argv[1].endsWith(`${sep}${file}.test.js`));

/** `npm test` runs the quick part of the suite, and `npm run test:slow` the rest. A file that is run alone runs both. */
const PARTS: Record<string, DeviceName[]> = { quick: ['js', 'wasm', 'simulator'], slow: ['portable'] };

// The native tier runs everything, which takes thousands of compiles. The quick part has it where most depends on them.
PARTS[isOneOf('language', 'primitives', 'arrays', 'spmv', 'spgemm', 'direct') ? 'quick' : 'slow'].push('native');

// These files mostly compose kernels that the others compile, so they skip WebGPU's slow compiler.
if (!isOneOf('einsum', 'least-squares', 'preconditioners', 'convergence', 'spectra', 'graph'))
  PARTS.slow.push('webgpu');

// A background CPU runs the kernels that the other CPUs do, so it has only the files that move data most.
if (isOneOf('arrays', 'convert', 'plot', 'profile')) PARTS.quick.push('background');

const part = process.env.LACUNA_TEST_PART;

async function open(name: DeviceName) {
  if (!named && part && !PARTS[part].includes(name)) return { name, skip: `not in the ${part} part` };
  if (name === 'native') {
    const { skip } = needsNative();
    if (skip) return { name, skip };
  }
  try {
    return { name, skip: false, device: (await MAKERS[name]()) as Backend };
  } catch (error) {
    if (named || name !== 'webgpu') throw error;
    return { name, ...needs(`WebGPU (${(error as Error).message})`, false) };
  }
}

const opened = await Promise.all((named ?? [...PARTS.quick, ...PARTS.slow]).map(open));

/** Declares the same tests for every device. */
export function describeDevices(title: string, declare: (target: Target) => void) {
  for (const { name, skip, device } of opened) {
    describe(`${title} on ${name}`, { skip }, () => declare({ name, device: device! }));
  }
}

/** Runs `check`, frees every array and plan that it made, and fails if any device memory is then left over. */
export async function withoutLeaks<T>(device: Backend, check: () => T | Promise<T>): Promise<T> {
  await device.sync();
  const before = device.memory().used;
  const close = device.scopes.begin();
  let result: T;
  try {
    result = await check();
  } finally {
    close();
  }
  await device.sync();
  // The collector may free a CPU's memory at any moment, so only a rise means anything.
  assert.ok(device.memory().used <= before, `${device.memory().used - before} bytes were left on ${device.name}`);
  return result;
}

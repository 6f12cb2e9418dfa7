import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { cpu } from '../../src/devices/cpu/device.js';
import type { Backend, Capabilities } from '../../src/runtime/backend.js';
import { needs, needsProgram } from './needs.js';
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
  /** Whether each new kernel costs a slow compile. Such a target runs a subset of the grid that covers every option. */
  readonly compiled: boolean;
}

/** LACUNA_TEST_DEVICES names the devices to test, and then each must be there. */
const named = process.env.LACUNA_TEST_DEVICES?.split(',') as DeviceName[] | undefined;
const DEFAULTS: DeviceName[] = ['js', 'wasm', 'simulator', 'portable'];

/** These files mostly compose kernels that the others compile, so by default they skip the slow compilers. */
if (!/conformance.(einsum|least-squares|preconditioners|convergence|spectra|graph)\./.test(process.argv[1]))
  DEFAULTS.push('native', 'webgpu');

/** A background CPU runs the kernels that the other CPUs do, so by default it has only the files that move data most. */
if (/conformance.(arrays|convert|plot|profile)\./.test(process.argv[1])) DEFAULTS.push('background');

async function open(name: DeviceName) {
  if (name === 'native' && !named) {
    const { skip } = needsProgram('cc');
    if (skip) return { name, skip };
  }
  try {
    return { name, skip: false, device: (await MAKERS[name]()) as Backend };
  } catch (error) {
    if (named || name !== 'webgpu') throw error;
    return { name, ...needs(`WebGPU (${(error as Error).message})`, false) };
  }
}

const opened = await Promise.all((named ?? DEFAULTS).map(open));

/** Declares the same tests for every device. */
export function describeDevices(title: string, declare: (target: Target) => void) {
  for (const { name, skip, device } of opened) {
    const compiled = ['native', 'cuda', 'webgpu'].includes(name);
    describe(`${title} on ${name}`, { skip }, () => declare({ name, device: device!, compiled }));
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

/** Programs that the tests run in processes of their own: `node scenarios.js NAME` prints a JSON report. */
import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { trace } from '../../src/core/trace.js';
import { describeCpu } from '../../src/devices/cpu/describe.js';
import { cpu } from '../../src/devices/cpu/device.js';
import { sumsAreRight } from './sums.js';

const LARGE = 2 ** 22;

const SCENARIOS = {
  small: () => sumsAreRight(cpu(), 100, 10),
  repeated: () => sumsAreRight(cpu(), 1000, 4000),
  moderate: () => sumsAreRight(cpu(), 2 ** 20, 1),
  large: () => sumsAreRight(cpu(), LARGE, 2),
  twoKernels: () => sumsAreRight(cpu(), LARGE, 1) && sumsAreRight(cpu(), LARGE, 1, 'f32'),
  describe: () => describeCpu(),
  threads: () => describeCpu().threads,
  /** The threads of the first round outlive the workers that started them, and serve the second. */
  async workers() {
    const round = () =>
      Promise.all([0, 1, 2].map(async () => (await once(new Worker(new URL(import.meta.url)), 'message'))[0]));
    return [...(await round()), ...(await round())];
  },
  exit() {
    sumsAreRight(cpu(), LARGE, 2);
    process.exit(7);
  },
};

export type Scenario = keyof typeof SCENARIOS;

export interface Report {
  result?: unknown;
  error?: { name: string; message: string };
  /** The tiers that kernels ran on, without repeats. */
  tiers: string[];
  /** What the C compiler built. */
  compiled: string[];
  warnings: string[];
}

async function report(scenario: Scenario) {
  const found: Report = { tiers: [], compiled: [], warnings: [] };
  process.on('warning', ({ message }) => found.warnings.push(message));
  trace.listener = ({ kind, name, device }) => {
    if (kind === 'kernel' && found.tiers.at(-1) !== device) found.tiers.push(device);
    if (kind === 'compile' && device === 'cpu native') found.compiled.push(name);
  };
  try {
    found.result = await SCENARIOS[scenario]();
  } catch (error) {
    found.error = { name: (error as Error).name, message: (error as Error).message };
  }
  setImmediate(() => console.log(JSON.stringify(found)));
}

if (isMainThread) await report(process.argv[2] as Scenario);
else parentPort!.postMessage(sumsAreRight(cpu(), 2 ** 17, 300));

/** Programs that the tests run in processes of their own: `node scenarios.js NAME` prints a JSON report. */
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import { setImmediate as turn } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { trace } from '../../src/core/trace.js';
import { describeCpu } from '../../src/devices/cpu/describe.js';
import { cpu } from '../../src/devices/cpu/device.js';
import type { Backend } from '../../src/runtime/backend.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { forbidViews } from '../support/electron.js';
import { accumulate, checkSums, gate, ramp, runOn, sumsAreRight } from './sums.js';

/** Work that is worth a compiler, in items too long to begin without it. */
const LARGE = { work: 2 ** 31 };

const background = () => cpu({ background: true }) as Backend;
const twoKernels = () => sumsAreRight(cpu(), 1000, 1, LARGE) && sumsAreRight(cpu(), 1000, 1, { ...LARGE, type: 'f32' });
const isInCache = (path: unknown) => String(path).startsWith(process.env.LACUNA_CACHE_DIR!);
const systemError = (code: string) => Object.assign(new Error(code), { code });

const outcomeOf = async (work: () => unknown) => {
  try {
    return await work();
  } catch (error) {
    return (error as Error).name;
  }
};

/** Prints a line once a kernel that never ends has begun. Another thread has to see that. */
function endless(device: Backend) {
  const flags = new Int32Array(new SharedArrayBuffer(8));
  const watch = `const flags = require('worker_threads').workerData;
    while (Atomics.wait(flags, 0, 0, 5) === 'timed-out');
    require('fs').writeSync(1, 'begun');`;
  new Worker(watch, { eval: true, workerData: flags });
  return fetchFrom('test', device, (job) => job.run(gate, 1, { flags: job.adopt('i32', flags) }));
}

const SCENARIOS = {
  small: () => sumsAreRight(cpu(), 100, 10),
  repeated: () => sumsAreRight(cpu(), 1000, 4000),
  moderate: () => sumsAreRight(cpu(), 2 ** 19, 1),
  large: () => sumsAreRight(cpu(), 1000, 2, LARGE),
  twoKernels,
  bulky: () => sumsAreRight(cpu(), 2 ** 20, 2),
  /** Many short launches, on the start of a long output. */
  nibbling: () =>
    runOn(cpu(), function* (job) {
      const [x, y] = [ramp(job, 'f64', 500), job.zeros('f64', 2 ** 17)];
      for (let k = 0; k < 2000; k++) job.run(accumulate('f64'), 500, { x, y });
      return (yield* job.read(y)).every((sum, i) => sum === (i < 500 ? 2000 * i : 0));
    }),
  describe: () => describeCpu(),
  threads: () => describeCpu().threads,
  /** The threads of the first round outlive the workers that started them, and serve the second. */
  async workers() {
    const round = () =>
      Promise.all([0, 1, 2].map(async () => (await once(new Worker(new URL(import.meta.url)), 'message'))[0]));
    return [...(await round()), ...(await round())];
  },
  /** Each worker is stopped in a loop of launches, its own or its background device's. */
  async terminated() {
    for (const workerData of ['foreground', 'background']) {
      const worker = new Worker(new URL(import.meta.url), { workerData });
      await once(worker, 'message');
      await turn();
      await worker.terminate();
    }
    return sumsAreRight(cpu(), 2 ** 18, 20);
  },
  background: () => fetchFrom('test', background(), (job) => checkSums(job, 1000, 1, LARGE)),
  /** The JS tier views each new buffer through `koffi`, which cannot bear to be stopped. */
  async exitInBackground() {
    const device = cpu({ background: true, tier: 'js' }) as Backend;
    await fetchFrom('test', device, (job) => checkSums(job, 1, 1));
    await fetchFrom('test', device, (job) => {
      for (let k = 0; k < 5000; k++) job.run(accumulate('f64'), 1, { x: job.zeros('f64', 1), y: job.zeros('f64', 1) });
    });
    process.exit(7);
  },
  async lost() {
    const device = background();
    const sums = (on: Backend, type: 'f32' | 'f64') =>
      outcomeOf(() => fetchFrom('test', on, (job) => checkSums(job, 9, 2, { type })));
    return {
      failed: await sums(device, 'f32'),
      afterwards: await sums(device, 'f64'),
      replaced: await sums(background(), 'f64'),
    };
  },
  endless: () => endless(cpu() as Backend),
  endlessInBackground: () => endless(background()),
  /** A minute passes in a second. */
  impatient() {
    const { now } = Date;
    Date.now = () => 60 * now();
    return twoKernels();
  },
  /** One launch, which is over long before a compiler could be. */
  brief: () => sumsAreRight(cpu(), 1000, 1, { work: 2 ** 22 }),
  /** One launch, of more steps than JavaScript can take in the time of a compile. */
  overtaken: () => sumsAreRight(cpu(), 2 ** 21, 1, { work: 2 ** 38 }),
  /** As a read-only mount answers, even to root. */
  readOnlyCache() {
    const { accessSync } = fs;
    fs.accessSync = (path, mode) => {
      if (isInCache(path)) throw systemError('EROFS');
      accessSync(path, mode);
    };
    return twoKernels();
  },
  fullCache() {
    const { statfsSync } = fs;
    fs.statfsSync = ((path: string) => ({
      ...statfsSync(path),
      ...(isInCache(path) && { blocks: 9, bavail: 0 }),
    })) as never;
    return twoKernels();
  },
  diskFills() {
    const { writeFileSync } = fs;
    fs.writeFileSync = (path, data) => {
      writeFileSync(path, (data as Buffer).subarray(0, 5000));
      throw systemError('ENOSPC');
    };
    return sumsAreRight(cpu(), 1000, 1, LARGE);
  },
  /** A machine with 150 MB to spare. */
  async littleMemory() {
    const most = process.memoryUsage.rss() + 150e6;
    os.freemem = () => most - process.memoryUsage.rss();
    const reserve = (...sizes: number[]) =>
      outcomeOf(() => runOn(cpu(), (job) => sizes.every((bytes) => job.alloc('u8', bytes))));
    void (() => new Uint8Array(100e6).fill(1).length)();
    return {
      garbage: await reserve(100e6),
      tooLarge: await reserve(200e6),
      together: await reserve(90e6, 90e6),
      afterwards: await reserve(90e6),
    };
  },
  noExecCache() {
    const { readFileSync } = fs;
    const mounts = `1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:9 / ${process.env.NOEXEC} rw,noexec - tmpfs none rw\n`;
    fs.readFileSync = ((path: string, how: 'utf8') =>
      path === '/proc/self/mountinfo' ? mounts : readFileSync(path, how)) as typeof readFileSync;
    return sumsAreRight(cpu(), 1000, 1, LARGE) && describeCpu().tiers[0].detail;
  },
  backgroundInElectron() {
    forbidViews();
    return sumsAreRight(cpu(), 1000, 1, LARGE) && background();
  },
  exit() {
    sumsAreRight(cpu(), 1000, 2, LARGE);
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
else if (!workerData) parentPort!.postMessage(sumsAreRight(cpu(), 2 ** 16, 200));
else {
  const device = cpu({ background: workerData === 'background' }) as Backend;
  for (;;) parentPort!.postMessage(await fetchFrom('test', device, (job) => checkSums(job, 2 ** 18, 100)));
}

/** Timing a call: a median after warm-up, by the device's own clock, in batches if the call is short. */
import { CpuDevice } from '../devices/cpu/device.js';
import type { Backend } from '../runtime/backend.js';

/** Microseconds a call. */
export interface Timing {
  readonly median: number;
  /** The distance between the quartiles, as a fraction of the median. */
  readonly spread: number;
  readonly samples: number;
}

export interface TimingOptions {
  /** Milliseconds to spend on samples. */
  readonly budget?: number;
  /** The fewest samples, however long they take. The default is 3. */
  readonly samples?: number;
  /** False for a slow call that has been run before. */
  readonly warmUp?: boolean;
}

/** A GPU's times repeat closely. A CPU's need more samples, and its small kernels change tier as they warm up. */
const BUDGETS = { gpu: 12, cpu: 120 };

/** Samples that a budget is cut into. Fewer make longer batches, which hide the clock's own cost. */
const SAMPLES = 9;

/**
 * In a call shorter than `microseconds`, the host's JavaScript counts, and it takes about `calls` calls to be optimised.
 * Warming it up may take this many `budgets`.
 */
const SHORT_CALL = { microseconds: 100, calls: 4000, budgets: 10 };

/** Unless the tier is pinned, a kernel's first two launches may run in JavaScript while it compiles. */
const CALLS_TO_BEST_TIER = 3;

/** Milliseconds for which a peer's idle threads may spin. A CPU measurement first waits until they sleep. */
export const PEER_SPIN = 4;

export function budgetOf(device: Backend): number {
  return BUDGETS[device.capabilities.schedule];
}

export function summarise(samples: readonly number[]): Timing {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (fraction: number): number => {
    const at = fraction * (sorted.length - 1);
    return sorted[Math.floor(at)] + (at % 1) * (sorted[Math.ceil(at)] - sorted[Math.floor(at)]);
  };
  const median = quantile(0.5);
  return { median, spread: median > 0 ? (quantile(0.75) - quantile(0.25)) / median : 0, samples: sorted.length };
}

/** Milliseconds that `count` calls take. What each call makes is freed before the next. */
async function runBatch(device: Backend, call: () => unknown, count: number): Promise<number> {
  const [stop, start] = [device.stopwatch(), performance.now()];
  for (let k = 0; k < count; k++) {
    const close = device.scopes.begin();
    try {
      const result = call();
      if (result instanceof Promise) await result;
    } finally {
      close();
    }
  }
  // A call that gives the device no work costs only the host's time.
  const issuing = performance.now() - start;
  return (await stop()) || issuing;
}

/** Times `call`, which may be asynchronous. The arrays and plans that it makes on `device` are freed each time. */
export async function time(device: Backend, call: () => unknown, options: TimingOptions = {}): Promise<Timing> {
  const { budget = budgetOf(device), samples: fewest = 3, warmUp = true } = options;
  await device.sync();
  if (device.capabilities.schedule === 'cpu') await new Promise((resume) => setTimeout(resume, 2 * PEER_SPIN));
  if (warmUp) await runBatch(device, call, device instanceof CpuDevice && !device.tier ? CALLS_TO_BEST_TIER : 1);

  let [count, calls, total] = [1, 0, 0];
  let samples: number[] = [];
  for (let spent = 0; samples.length < fewest || spent < budget;) {
    const elapsed = await runBatch(device, call, count);
    const each = (1000 * elapsed) / count;
    [calls, total] = [calls + count, total + elapsed];
    if (elapsed < budget / SAMPLES / 2) {
      // Too short to trust: the call is tiny, or has just become quicker. All before it was warm-up.
      count = Math.ceil(count * Math.min(budget / SAMPLES / elapsed, 16));
      [samples, spent] = [[], 0];
    } else if (each >= SHORT_CALL.microseconds || calls >= SHORT_CALL.calls || total >= SHORT_CALL.budgets * budget) {
      samples.push(each);
      spent += elapsed;
    }
  }
  return summarise(samples);
}

/** Runs `call` once, and gives its result and the microseconds on the host's clock until the device was done. */
export async function timeOnce<T>(device: Backend, call: () => T | Promise<T>): Promise<[T, number]> {
  await device.sync();
  const start = performance.now();
  const result = await call();
  await device.sync();
  return [result, 1000 * (performance.now() - start)];
}

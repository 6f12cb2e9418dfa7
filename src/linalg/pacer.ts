/** Long work in steps, between which it can be cancelled and the event loop can turn. */
import { BREAK } from '../kernels/ordering/records.js';
import type { Backend } from '../runtime/backend.js';
import { Job, type Steps } from '../runtime/job.js';

/** To be awaited at each step of a long loop. It lets the event loop turn now and then, and throws if cancelled. */
export type Pause = () => Promise<void>;

/** How long the event loop may have to wait. The clock decides nothing else. */
const PAUSE_EVERY_MS = 20;

export function pacer(signal: AbortSignal | undefined): Pause {
  let lastPause = performance.now();
  return async () => {
    if (performance.now() - lastPause > PAUSE_EVERY_MS) {
      await new Promise((resume) => (globalThis.setImmediate ?? setTimeout)(resume));
      lastPause = performance.now();
    }
    signal?.throwIfAborted();
  };
}

/**
 * Work on a device that answers at once, as a job outside the device's queue: others may use the device while it pauses.
 * So it must be done by its first `BREAK` with any operand that they may free, and its result must own its buffers.
 */
export function* inJob<T>(operation: string, device: Backend, body: (job: Job) => Steps<T>): Steps<T> {
  const job = new Job(operation, device);
  try {
    return yield* body(job);
  } finally {
    job.end();
  }
}

/** Runs the work of `inJob` with no pauses. */
export function atOnce<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) step = steps.next();
  return step.value;
}

/** Steps for an ordinary job, which pauses only to wait for the device. */
export function* withoutBreaks<T>(steps: Steps<T>): Steps<T> {
  let step = steps.next();
  while (!step.done) {
    let arrived: unknown;
    try {
      if (step.value !== BREAK) arrived = yield step.value;
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(arrived);
  }
  return step.value;
}

/** Runs the work of `inJob` with a pause at each `BREAK`. */
export async function paced<T>(steps: Steps<T>, pause: Pause): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    step = await pause().then(
      () => steps.next(),
      (reason: unknown) => steps.throw(reason),
    );
  }
  return step.value;
}

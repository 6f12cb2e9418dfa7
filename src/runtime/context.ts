/** What a public call has settled for all the jobs that it starts, so that no step of an operation has to pass it on. */
import type { Scalar } from '../core/scalar.js';
import type { Stream } from './device.js';
import type { Flag } from './overflow.js';
import type { WorkQueue } from './queue.js';
import type { Resource } from './resource.js';

/** Takes a job's commands, in place of its device. */
export interface CommandSink {
  /** What is read after each run. */
  readonly flags: Flag[];
  /** Whether a job on this device may be recorded. */
  covers(device: unknown): boolean;
  /** Keeps a command, and everything in `uses` alive. `written` are the allocations that it changes. */
  add(command: () => void, uses: readonly unknown[], written: readonly Resource[]): void;
  /** Whether a command so far changes this allocation, so that what it holds now is not what a run will see. */
  writes(allocation: Resource): boolean;
  /** A job has failed with only some of its commands given, so that none of them may run. */
  fail(error: unknown): void;
}

export interface Context {
  /** The stream of the jobs on its device that name none. */
  readonly stream?: Stream;
  /** Stops a job at its next `pause`. */
  readonly signal?: AbortSignal;
  readonly recording?: CommandSink;
  /** What kernels read with `callScalar`. */
  readonly scalars?: readonly Scalar[];
  /** An asynchronous call's own queue. It is told of the errors that are found after a job's caller has returned. */
  readonly queue?: WorkQueue;
  /** Set where the caller awaits `queue`. It gives a promise when the event loop is due for a turn. */
  readonly turn?: () => Promise<void> | undefined;
}

let context: Context = {};

export function currentContext(): Context {
  return context;
}

/** Gives `scalars` to the jobs that the running call starts from here on. */
export function setScalars(scalars: readonly Scalar[]): void {
  context = { ...context, scalars };
}

/** Runs synchronous `work` with some of the context replaced. */
export function within<T>(changes: Context, work: () => T): T {
  const outer = context;
  context = { ...outer, ...changes };
  try {
    return work();
  } finally {
    context = outer;
  }
}

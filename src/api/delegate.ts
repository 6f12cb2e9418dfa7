/**
 * The part of the door that knows about the background. Kernels need nothing of it: they run wherever their device does.
 * But parsing or printing a file is long in JavaScript itself, so a background device has its worker make the whole call.
 */
import { ArgumentError, DeviceError } from '../core/errors.js';
import { inNode } from '../core/node.js';
import { BackgroundDevice } from '../devices/cpu/background/device.js';
import type { Backend } from '../runtime/backend.js';
import type { Task } from '../runtime/task.js';
import {
  type Attachments,
  memoryOf,
  pack,
  type PackedError,
  type Posted,
  seal,
  unpack,
  unpackError,
} from './parcel.js';

/** A function that worker.ts knows by `name`. */
export interface HostWork<Args extends unknown[], T> {
  readonly name: 'load' | 'store';
  run(task: Task, ...args: Args): Promise<T>;
}

export type ToWorker =
  | { readonly kind: 'start'; readonly operation: string; readonly name: string; readonly args: Posted }
  /** The answer to the oldest `callback` that has none yet. */
  | { readonly kind: 'returned'; readonly value: unknown }
  | { readonly kind: 'abort' };

export type FromWorker =
  | { readonly kind: 'callback'; readonly index: number; readonly args: never[] }
  | { readonly kind: 'result'; readonly result: Posted }
  | ({ readonly kind: 'error' } & PackedError);

/** Settles only when the worker has finished, so that whatever an abort has to undo is undone. */
async function converse(
  operation: string,
  { link }: BackgroundDevice,
  name: string,
  args: Posted,
  attached: Attachments,
): Promise<Posted> {
  const { callbacks, signal } = attached;
  signal?.throwIfAborted();
  const port = link.call();
  const post = (message: ToWorker, memory?: ArrayBuffer[]): void => port.postMessage(message, memory);
  let stopped: { reason: unknown } | undefined;
  const stop = (reason: unknown): void => {
    stopped ??= { reason };
    post({ kind: 'abort' });
  };
  const abort = (): void => stop(signal?.reason);
  signal?.addEventListener('abort', abort);
  let answering = Promise.resolve();
  return new Promise<Posted>((resolve, reject) => {
    port.on('message', (message: FromWorker) => {
      if (message.kind === 'callback') {
        const answer = async (): Promise<void> => {
          const value = stopped ? undefined : await callbacks[message.index](...message.args);
          post({ kind: 'returned', value: ArrayBuffer.isView(value) ? value : undefined });
        };
        answering = answering.then(answer).catch(stop);
      } else if (stopped) reject(stopped.reason);
      else if (message.kind === 'error') reject(unpackError(message));
      else resolve(message.result);
    });
    port.on('close', () => reject(link.failure ?? new DeviceError(`${operation}: the background cpu has stopped.`)));
    try {
      post({ kind: 'start', operation, name, args }, memoryOf(args));
    } catch (cause) {
      reject(new ArgumentError(`${operation}: an argument cannot go to the background cpu.`, { cause }));
    }
  }).finally(() => {
    signal?.removeEventListener('abort', abort);
    port.close();
  });
}

/**
 * Does `work` on the thread that does `device`'s. A worker gets copies of the arrays in `args`, or in `portable()` if
 * some argument cannot leave this thread as it is. The device goes on with other work meanwhile.
 */
export async function onThreadOf<Args extends unknown[], T>(
  task: Task,
  device: Backend,
  work: HostWork<Args, T>,
  args: Args,
  portable = (): Args => args,
): Promise<T> {
  // Asking for Node first keeps the class out of the build for browsers.
  if (!(inNode && device instanceof BackgroundDevice)) return work.run(task, ...args);
  const packed = pack(portable());
  const sealed = await task.fetch(device, (job) => seal(job, packed));
  return unpack(task, await converse(task.operation, device, work.name, sealed, packed), device) as T;
}

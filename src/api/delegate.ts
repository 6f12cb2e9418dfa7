/**
 * Some work is long in JavaScript itself: ordering a matrix, or parsing a file. A background device has the whole call
 * made in its worker, on copies of the arrays, by the same code that a foreground device runs.
 */
import { makeDense, type Tensor } from '../arrays/array.js';
import type { DType, HostArray } from '../core/dtype.js';
import { ArgumentError, DeviceError } from '../core/errors.js';
import { type Shape, stridesOf } from '../core/shape.js';
import { inNode } from '../core/node.js';
import { BackgroundDevice } from '../devices/cpu/background/device.js';
import { packStrided } from '../kernels/dense/strided.js';
import { commonDevice } from '../ops/checks.js';
import type { Backend } from '../runtime/backend.js';
import type { Device } from '../runtime/device.js';
import type { Job, Steps } from '../runtime/job.js';
import { fetchFrom, type Later, perform } from '../runtime/perform.js';
import { call } from './call.js';
import type { DenseArray } from './arrays.js';
import {
  type Attachments,
  memoryOf,
  pack,
  type PackedError,
  type Parcel,
  seal,
  unpack,
  unpackError,
} from './parcel.js';

/** A function of one of the modules that worker.ts lists. */
export type Task = readonly [module: 'linalg' | 'files', name: string];

export type ToWorker =
  | { readonly kind: 'start'; readonly task: Task; readonly args: Parcel }
  /** The answer to the oldest `callback` that has none yet. */
  | { readonly kind: 'returned'; readonly value: unknown }
  | { readonly kind: 'abort' };

export type FromWorker =
  | { readonly kind: 'callback'; readonly index: number; readonly args: never[] }
  | { readonly kind: 'result'; readonly result: Parcel }
  | ({ readonly kind: 'error' } & PackedError);

export function isBackground(device: Device | undefined): device is BackgroundDevice {
  // Asking for Node first keeps the class out of the build for browsers.
  return inNode && device instanceof BackgroundDevice;
}

/** Settles only when the worker has finished, so that whatever an abort has to undo is undone. */
async function converse(
  operation: string,
  device: Backend,
  task: Task,
  args: Parcel,
  attached: Attachments,
): Promise<Parcel> {
  const { link } = device as BackgroundDevice;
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
  return new Promise<Parcel>((resolve, reject) => {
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
      post({ kind: 'start', task, args }, memoryOf(args));
    } catch (cause) {
      reject(new ArgumentError(`${operation}: an argument cannot go to the background cpu.`, { cause }));
    }
  }).finally(() => {
    signal?.removeEventListener('abort', abort);
    port.close();
  });
}

function packFor(operation: string, device: Backend, args: readonly unknown[]): Parcel<Tensor> & Attachments {
  const packed = pack(operation, args);
  commonDevice(operation, { device }, ...packed.arrays);
  return packed;
}

/** An asynchronous call. The device goes on with other work meanwhile, and a failure is this caller's alone. */
export async function delegate<T>(
  operation: string,
  device: Backend,
  task: Task,
  args: readonly unknown[],
): Promise<T> {
  const packed = packFor(operation, device, args);
  const sealed = await fetchFrom(operation, device, (job) => seal(job, packed));
  return unpack(operation, await converse(operation, device, task, sealed, packed), device) as T;
}

/** A call with no arrays, made in its turn, whose outcome is of no interest. */
export function notify(operation: string, device: Backend, task: Task, args: readonly unknown[]): void {
  const send = (): Promise<Parcel> => converse(operation, device, task, { tree: args, arrays: [] }, { callbacks: [] });
  device.queue.add(() => void send().catch(() => {}));
}

/** A call that returns at once. It is a job, so later work queues behind it, and its error comes with the next `await`. */
export function delegateJob(operation: string, device: Backend, task: Task, args: readonly unknown[]): Later<Parcel> {
  const packed = packFor(operation, device, args);
  return perform(operation, device, function* (job: Job): Steps<Parcel> {
    return (yield converse(operation, device, task, yield* seal(job, packed), packed)) as Parcel;
  });
}

/** Array `index` of a job's results. It is dense, and its shape and dtype are known beforehand. */
export function resultOf(
  operation: string,
  results: Later<Parcel>,
  index: number,
  expected: { readonly device: Backend; readonly dtype: DType; readonly shape: Shape },
): DenseArray {
  return call(operation, () =>
    makeDense(operation, expected, (job) => {
      const { dtype, shape, order, values } = results.value.arrays[index];
      const buffer = job.adopt(dtype, values as HostArray<DType>);
      return packStrided(job, { buffer, shape, strides: stridesOf(shape, order) }, expected.dtype);
    }),
  );
}

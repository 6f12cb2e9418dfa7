/** Arguments, results and errors in a form that can be posted between a background device and its worker. */
import type { Tensor } from '../arrays/array.js';
import { download, type HostTensor, upload } from '../arrays/host.js';
import * as errors from '../core/errors.js';
import { listsOf } from '../kernels/levels/level.js';
import { Backend } from '../runtime/backend.js';
import type { Job, Steps } from '../runtime/job.js';
import type { Task } from '../runtime/task.js';
import { isRecord } from './call.js';

/** What stands in a parcel for something that cannot be cloned. */
type Stub =
  { readonly lacunaStub: 'array' | 'callback'; readonly index: number } | { readonly lacunaStub: 'device' | 'signal' };

/** A tree of lists and plain objects, with its arrays set apart. */
export interface Posted<Array = HostTensor> {
  readonly tree: unknown;
  readonly arrays: readonly Array[];
}

export type Callback = (...args: never[]) => unknown;

/** The things of the caller's that stay on its thread. */
export interface Attachments {
  readonly callbacks: Callback[];
  signal?: AbortSignal;
}

/** A copy of a tree in which `replace` has had its say on each node. */
function mapTree(tree: unknown, replace: (node: object) => unknown): unknown {
  if (typeof tree !== 'function' && (typeof tree !== 'object' || tree === null)) return tree;
  const replaced = replace(tree);
  if (replaced !== undefined) return replaced;
  if (Array.isArray(tree)) return tree.map((branch) => mapTree(branch, replace));
  if (Object.getPrototypeOf(tree) !== Object.prototype) return tree;
  return Object.fromEntries(Object.entries(tree).map(([key, branch]) => [key, mapTree(branch, replace)]));
}

export function pack(value: unknown): Posted<Tensor> & Attachments {
  const arrays: Tensor[] = [];
  const attachments: Attachments = { callbacks: [] };
  const tree = mapTree(value, (node): Stub | ArrayBufferView | undefined => {
    // The caller may change a list before the parcel's turn comes.
    if (ArrayBuffer.isView(node)) return structuredClone(node);
    if (isRecord(node)) return { lacunaStub: 'array', index: arrays.push(node) - 1 };
    if (node instanceof Backend) return { lacunaStub: 'device' };
    if (typeof node === 'function') {
      return { lacunaStub: 'callback', index: attachments.callbacks.push(node as Callback) - 1 };
    }
    if (!(node instanceof AbortSignal)) return undefined;
    attachments.signal = node;
    return { lacunaStub: 'signal' };
  });
  return { tree, arrays, ...attachments };
}

/** Copies a parcel's arrays off their device. */
export function* seal(job: Job, { tree, arrays }: Posted<Tensor>): Steps<Posted> {
  const copies: HostTensor[] = [];
  for (const array of arrays) copies.push(yield* download(job, array));
  return { tree, arrays: copies };
}

/** The memory of a sealed parcel, which can move to the other thread with no further copy. */
export function memoryOf({ arrays }: Posted): ArrayBuffer[] {
  const lists = arrays.flatMap((host) => [host.values, ...(host.kind === 'sparse' ? listsOf(host.levels) : [])]);
  return [...new Set(lists.map(({ buffer }) => buffer as ArrayBuffer))];
}

/** The value that was packed, with its arrays on `device`. */
export function unpack(
  task: Task,
  { tree, arrays }: Posted,
  device: Backend,
  standIns?: { readonly signal: AbortSignal; callback(index: number): Callback },
): unknown {
  return mapTree(tree, (node) => {
    const stub = node as Stub;
    switch (stub.lacunaStub) {
      case 'array':
        return task.run(() => upload(task.operation, arrays[stub.index], device));
      case 'callback':
        return standIns?.callback(stub.index);
      case 'signal':
        return standIns?.signal;
      case 'device':
        return device;
    }
  });
}

/** Cloning an error keeps its message and its cause, and loses its class and its fields. */
export interface PackedError {
  readonly error: unknown;
  readonly fields?: { readonly name: string };
}

export function packError(error: unknown): PackedError {
  return error instanceof errors.LacunaError ? { error, fields: { ...error } } : { error };
}

export function unpackError({ error, fields }: PackedError): unknown {
  if (!fields) return error;
  const { message, cause } = error as Error;
  const Kind = errors[fields.name as 'DeviceError'];
  return Object.assign(new Kind(message), fields, cause !== undefined && { cause });
}

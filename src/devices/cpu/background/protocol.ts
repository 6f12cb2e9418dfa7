/**
 * What a background device and its worker say to each other. Memory crosses as addresses: it belongs to the device's
 * thread, whose collector sees its true size, and which keeps it alive until the worker has answered.
 */
import type { MessagePort } from 'node:worker_threads';
import type { ElementType } from '../../../core/dtype.js';
import type { TraceEvent } from '../../../core/trace.js';
import type { Program } from '../../../compiler/ir/program.js';
import type { CpuSettings } from '../options.js';

export interface WorkerData {
  readonly settings: CpuSettings;
  readonly latch: Int32Array;
  /** Whether the device's own thread is a worker, which takes this one with it if it is terminated. */
  readonly mayBeTerminated: boolean;
}

/** A buffer, and the block that it starts. */
export interface Loan {
  readonly type: ElementType;
  readonly length: number;
  readonly id: number;
  readonly address: number;
  readonly bytes: number;
  readonly version: number;
}

export interface LaunchCommand {
  readonly kind: 'launch';
  readonly operation: string;
  readonly id: number;
  /** Sent with the first launch alone. */
  readonly program: Program | undefined;
  readonly count: number;
  readonly work: number;
  readonly args: readonly (Loan | number)[];
  readonly timed: boolean;
}

/** A copy, or with no source, a clear. */
export interface MoveCommand {
  readonly kind: 'move';
  readonly source: number | undefined;
  readonly target: number;
  readonly bytes: number;
}

export type Command = LaunchCommand | MoveCommand;

export type Request =
  /** `forgotten` are the ids of blocks and programs that no longer exist. */
  | { readonly kind: 'batch'; readonly commands: readonly Command[]; readonly forgotten: readonly number[] }
  /** A conversation that the layers above hold with their own code in the worker. */
  | { readonly kind: 'call'; readonly port: MessagePort };

export type Reply =
  /** One for each batch, in order. It has the events of each timed launch, which start at times since the epoch. */
  | { readonly kind: 'done'; readonly traces: readonly (readonly TraceEvent[])[] }
  | { readonly kind: 'warning'; readonly message: string; readonly code: string | undefined };

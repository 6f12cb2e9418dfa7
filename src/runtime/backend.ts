import type { DType, ElementType, HostArray } from '../core/dtype.js';
import { DeviceError, DisposedError } from '../core/errors.js';
import { checkArgumentCount } from '../core/options.js';
import { show } from '../core/show.js';
import type { Program } from '../compiler/ir/program.js';
import type { DeviceBuffer } from './buffer.js';
import type { Device, Recording, Stream } from './device.js';
import type { Block, MemoryUsage, Pool } from './pool.js';
import { WorkQueue } from './queue.js';
import { type Replayer, UserRecording } from './recording.js';
import { Scopes } from './scopes.js';

/** All that an algorithm may know of a device. One object serves a device for life, so it can key a `memo`. */
export interface Capabilities {
  /** `cpu` runs item kernels alone, and likes long items. `gpu` runs workgroup kernels too. */
  readonly schedule: 'cpu' | 'gpu';
  /** CPU threads, or a GPU's multiprocessors. No CPU result may depend on it. */
  readonly workers: number;
  readonly f64: boolean;
  /** Whether shuffles, ballots and subgroup barriers work, over 32 consecutive threads. */
  readonly subgroups: boolean;
  /** Whether the instructions of `compiler/ir/tensor.ts` work. */
  readonly tensorCores?: boolean;
  /** Whether a product's left factor may be paired, too. */
  readonly pairedProducts?: boolean;
  /** The most threads a workgroup, and bytes of memory that it shares. */
  readonly groupSize: number;
  readonly groupBytes: number;
  /** The most buffers a kernel. */
  readonly buffers: number;
  /** Whether a large launch works on copies of its buffers, so that it costs their whole size. */
  readonly copiesOperands?: boolean;
  /** Whether a large launch has 32 vector registers of 64 bytes. No result may depend on it. */
  readonly hasWideRegisters?: boolean;
  /** Whether reading a buffer takes a turn of the event loop. */
  readonly isAsync: boolean;
}

export interface Launch<B extends Block = Block> {
  /** The operation that asked for it, for error messages. */
  readonly operation: string;
  readonly program: Program;
  /** Items, or workgroups: 1 or more. */
  readonly count: number;
  /** One for each of the program's parameters, already checked. */
  readonly args: readonly (DeviceBuffer<ElementType, B> | number)[];
  /** Roughly how many elements it touches, so that a CPU can choose a tier and a number of threads. */
  readonly work: number;
}

/** Bytes of a block. Offsets and lengths may be odd. */
export interface Span<B extends Block = Block> {
  readonly block: B;
  readonly offset: number;
  readonly bytes: number;
}

/** A stream on a device with one queue. A device with several extends it. */
export class BackendStream implements Stream {
  disposed = false;

  constructor(readonly device: Backend) {}

  sync(): Promise<void> {
    checkArgumentCount('sync', arguments, 0);
    return this.device.sync();
  }

  dispose(): void {
    checkArgumentCount('dispose', arguments, 0);
    this.disposed = true;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/**
 * What each device implements: memory, copies and launches, and no algorithms. Commands take effect in the order they
 * are given, as far as any buffer can tell, whichever streams they name. Only a `Job` gives them.
 */
export abstract class Backend<B extends Block = Block> implements Device {
  abstract readonly name: string;
  abstract readonly capabilities: Capabilities;
  abstract readonly pool: Pool<B>;
  readonly queue = new WorkQueue();
  readonly scopes = new Scopes();
  /** The CPU that does this device's sequential symbolic work, such as ordering. A CPU is its own. */
  abstract readonly host: Backend;

  /** Copies `data` to the start of a block. The caller may change `data` as soon as this returns. */
  abstract write(block: B, data: HostArray, stream?: BackendStream): void;
  /** Fills `target` from the device: at once, or on an asynchronous device by the time the promise resolves. */
  abstract read(source: Span<B>, target: HostArray, stream?: BackendStream): Promise<void> | undefined;
  /** Copies between two different blocks. */
  abstract copy(source: Span<B>, target: Span<B>, stream?: BackendStream): void;
  /** Zeroes the first `bytes` of a block. It may round up to a multiple of 4. */
  abstract clear(block: B, bytes: number, stream?: BackendStream): void;
  /** Compiles on first use, and runs. Reports both to `trace`. */
  abstract launch(launch: Launch<B>, stream?: BackendStream): void;
  /** Waits for every command so far. */
  abstract finish(): Promise<void> | undefined;

  /** Starts to compile a kernel that is soon to be launched with this much work, if that launch would wait for it. */
  prepare?(kernel: { readonly program: Program }, work: number): void;
  /** A block over host memory with no copy, on a device that works in host memory. */
  wrap?(data: HostArray): B;
  /** Room for the caller to fill and then wrap, in the memory that such a device likes best. Undefined if there is none. */
  blank?<T extends ElementType>(type: T, length: number, isCleared: boolean): HostArray<T> | undefined;
  /** The first bytes of a block that is fresh from the pool, for `Loans` to have filled, on such a device. */
  onLoan?(block: B, bytes: number): Uint8Array;
  /** A buffer's elements with no copy, on such a device. Say if you will write them. */
  view?<T extends ElementType>(buffer: DeviceBuffer<T, B>, access: 'read' | 'write'): HostArray<T>;

  /** Starts a clock. The function returned stops it, and gives the milliseconds that the commands between took. */
  stopwatch(stream?: BackendStream): () => Promise<number> {
    const start = performance.now();
    return async () => {
      if (this.capabilities.isAsync || stream) await this.sync();
      return performance.now() - start;
    };
  }

  /** Prepares recorded commands to be run many times. A device may have a quicker way than one by one. */
  replayer(commands: readonly (() => void)[]): Replayer {
    const run = (times: number): void => {
      for (let turn = 0; turn < times; turn++) for (const command of commands) command();
    };
    return { run, dispose: () => {} };
  }

  /** Whether arrays of `other` may be operands beside this device's. */
  sharesMemoryWith(other: Backend): boolean {
    return other === (this as Backend<Block>);
  }

  get defaultDType(): DType {
    return this.capabilities.f64 ? 'f64' : 'f32';
  }

  memory(): MemoryUsage {
    checkArgumentCount('memory', arguments, 0);
    return this.pool.usage();
  }

  trim(): void {
    checkArgumentCount('trim', arguments, 0);
    this.pool.trim();
  }

  async sync(): Promise<void> {
    checkArgumentCount('sync', arguments, 0);
    await this.queue.drained();
    await this.finish();
    this.queue.throwFailure();
  }

  stream(): BackendStream {
    checkArgumentCount('stream', arguments, 0);
    return new BackendStream(this);
  }

  scope<T>(fn: () => T): T {
    checkArgumentCount('scope', arguments, 1);
    return this.scopes.run(fn);
  }

  record(fn: () => unknown): Recording {
    checkArgumentCount('record', arguments, 1);
    return new UserRecording(this, fn);
  }

  toString(): string {
    return this.name;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Device (${this.name})`;
  }
}

export function checkDevice(operation: string, device: unknown): Backend {
  if (device instanceof Backend) return device;
  const hint = device instanceof Promise ? ' Await it first.' : ' Make one with cpu(), cuda() or await webgpu().';
  throw new DeviceError(`${operation}: ${show(device)} is not a device.${hint}`);
}

/** A stream that is open, and is `device`'s if that is known. */
export function checkStream(
  operation: string,
  device: Backend | undefined,
  stream: unknown,
): BackendStream | undefined {
  if (stream === undefined) return undefined;
  if (!(stream instanceof BackendStream)) {
    throw new DeviceError(`${operation}: ${show(stream)} is not a stream. Make one with device.stream().`);
  }
  if (stream.disposed) throw new DisposedError(`${operation}: the stream has been disposed.`);
  if (!device || device.sharesMemoryWith(stream.device)) return stream;
  throw new DeviceError(
    `${operation}: the stream is on ${stream.device.name}, and the operands are on ${device.name}.`,
  );
}

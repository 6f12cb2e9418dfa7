/** Devices and streams as users see them. */
import type { MemoryUsage } from './pool.js';

/** Where arrays live and operations run. */
export interface Device {
  readonly name: string;
  memory(): MemoryUsage;
  /** Gives the pooled memory back to the system. */
  trim(): void;
  /** Waits for all the work given so far, and throws the first error in it. */
  sync(): Promise<void>;
  /** A queue of work that may overlap with the device's other queues. */
  stream(): Stream;
  /** Runs a synchronous `fn`, and frees the arrays and plans that it made on this device, except those it returns. */
  scope<T>(fn: () => T): T;
  /** Records the operations that a synchronous `fn` calls on this device, to be run many times. It runs none of them. */
  record(fn: () => unknown): Recording;
}

/** Operations that run again with no checks or choices, on the same arrays, which it keeps alive. On CUDA, a graph. */
export interface Recording extends Disposable {
  /** Runs them in order: by default, once. */
  run(times?: number): void;
  dispose(): void;
}

/** A queue of work on a device. Any array may be used, or freed, on any stream: Lacuna keeps the order. */
export interface Stream extends Disposable {
  readonly device: Device;
  /** Waits for the work given to this stream so far. */
  sync(): Promise<void>;
  dispose(): void;
}

export interface StreamOptions {
  readonly stream?: Stream;
}

import type { Pool } from '../../runtime/pool.js';
import type { Card } from './cards.js';
import { driver, DriverOutOfMemory, fetched, type DriverHandle, type Name } from './driver.js';
import { workerExit } from './worker-exit.js';

/** A stream that does not wait for the legacy default stream, which other libraries may be using. */
const NON_BLOCKING = 1;

type Destructor = Extract<Name, `${string}${'Destroy' | 'Free' | 'Unload'}${string}`>;

/**
 * This thread's use of a card's primary context: the one that other threads and other CUDA libraries in the process use
 * too, so addresses can be shared.
 */
export class CudaContext {
  readonly api = driver();
  readonly name: string;
  /** The pools of this thread's devices on the card. */
  readonly pools: Pick<Pool, 'trim'>[] = [];
  private readonly handle: DriverHandle;
  private readonly streams: DriverHandle[] = [];
  private readonly popped = new BigUint64Array(1);
  private readonly exit = workerExit(this.api);

  constructor(readonly card: Card) {
    const device = fetched((output) => this.api.cuDeviceGet(output, card.index));
    this.handle = fetched((output) => this.api.cuDevicePrimaryCtxRetain(output, device));
    this.exit?.add('cuDevicePrimaryCtxRelease_v2', device);
    this.name = `cuda:${card.index}`;
  }

  /** Runs `work` with this context current, and then restores the caller's. */
  within<T>(work: () => T): T {
    this.api.cuCtxPushCurrent_v2(this.handle);
    try {
      return work();
    } finally {
      this.api.cuCtxPopCurrent_v2(this.popped);
    }
  }

  /** As `within`, for work that takes memory of the driver's own. If there is none, it runs again with the pools empty. */
  withRoom<T>(work: () => T): T {
    try {
      return this.within(work);
    } catch (error) {
      if (!(error instanceof DriverOutOfMemory)) throw error;
      this.emptyPools();
      return this.within(work);
    }
  }

  emptyPools(): void {
    for (const pool of this.pools) pool.trim();
  }

  /** Makes one of the driver's objects, which lasts until `destroy` or the end of this thread. It is 0 if `make` refuses. */
  create(destructor: Destructor, make: (output: ArrayBufferView) => unknown): DriverHandle {
    const handle = this.withRoom(() => fetched(make));
    if (handle !== 0) this.exit?.add(destructor, handle);
    this.waitFirstAtExit();
    return handle;
  }

  destroy(destructor: Destructor, handle: DriverHandle): void {
    this.exit?.remove(destructor, handle);
    this.within(() => this.api[destructor](handle));
  }

  createStream(): DriverHandle {
    const stream = this.create('cuStreamDestroy_v2', (output) => this.api.cuStreamCreate(output, NON_BLOCKING));
    this.streams.push(stream);
    this.waitFirstAtExit();
    return stream;
  }

  /** Waits for this thread's work. To wait for the whole context would break a graph that another thread is capturing. */
  waitForStreams(): void {
    this.within(() => this.streams.forEach((stream) => this.api.cuStreamSynchronize(stream)));
  }

  /** Nothing may be destroyed until the card has finished with it. */
  private waitFirstAtExit(): void {
    for (const stream of this.streams) this.exit?.add('cuStreamSynchronize', stream);
    this.exit?.add('cuCtxSetCurrent', this.handle);
  }
}

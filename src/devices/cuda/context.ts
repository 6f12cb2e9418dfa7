import type { Card } from './cards.js';
import { driver, fetched, type Handle } from './driver.js';

/** A card's primary context: the one that other CUDA libraries in the process use too, so addresses can be shared. */
export class Context {
  readonly api = driver();
  readonly name: string;
  private readonly handle: Handle;
  private readonly popped = new BigUint64Array(1);

  constructor(readonly card: Card) {
    const device = fetched((output) => this.api.cuDeviceGet(output, card.index));
    this.handle = fetched((output) => this.api.cuDevicePrimaryCtxRetain(output, device));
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
}

/// <reference lib="esnext.disposable" preserve="true" />
import { DisposedError } from '../core/errors.js';
import { checkArgumentCount } from '../core/options.js';
import type { Backend } from '../runtime/backend.js';
import type { Resource } from '../runtime/resource.js';
import { unwatch, watch } from './safety-net.js';

/** A user's share in some device memory. On the CPU the garbage collector frees it, so disposing is optional there. */
export abstract class Handle implements Disposable {
  readonly #device: Backend;
  #resource: Resource | undefined;

  /** @internal */
  constructor(device: Backend, resource: Resource) {
    this.#device = device;
    this.#resource = resource.retain();
    device.scopes.add(this);
    if (!device.pool.collected) watch(this, resource, device.pool);
  }

  get disposed(): boolean {
    return this.#resource === undefined;
  }

  /** Gives up this handle's share. Views have shares of their own. A second call does nothing. */
  dispose(): void {
    checkArgumentCount('dispose', arguments, 0);
    const resource = this.#resource;
    if (!resource) return;
    this.#resource = undefined;
    this.#device.scopes.remove(this);
    if (!this.#device.pool.collected) unwatch(this);
    resource.release();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

export function checkNotDisposed(operation: string, handle: Handle, what: string): void {
  if (handle.disposed) throw new DisposedError(`${operation}: ${what} has been disposed.`);
}

/** Frees the device memory of a handle that was dropped without being disposed. */
import type { Resource } from '../runtime/resource.js';

const registry = new FinalizationRegistry<Resource>((resource) => resource.release());

/**
 * Registering costs more than the rest of a small call, and no finaliser runs before the running code has ended. So new
 * handles wait here until then, or until there are this many, and most are disposed of first.
 */
const MOST_WAITING = 64;
const waiting: { handle: object; resource: Resource }[] = [];
let isScheduled = false;

function registerWaiting(): void {
  for (const { handle, resource } of waiting.splice(0)) registry.register(handle, resource, handle);
}

export function watch(handle: object, resource: Resource): void {
  if (waiting.push({ handle, resource }) === MOST_WAITING) registerWaiting();
  if (isScheduled) return;
  isScheduled = true;
  queueMicrotask(() => {
    isScheduled = false;
    registerWaiting();
  });
}

export function unwatch(handle: object): void {
  for (let k = waiting.length - 1; k >= 0; k--) {
    if (waiting[k].handle !== handle) continue;
    waiting[k] = waiting[waiting.length - 1];
    return void waiting.pop();
  }
  registry.unregister(handle);
}

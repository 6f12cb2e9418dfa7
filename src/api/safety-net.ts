/** Frees the device memory of a handle that was dropped without being disposed. */
import { Census } from '../core/weak.js';
import type { Pool } from '../runtime/pool.js';
import type { Resource } from '../runtime/resource.js';

const handles = new Census();

/**
 * Registering costs more than the rest of a small call, and no finaliser runs before the running code has ended. So new
 * handles wait here until then, or until there are this many, and most are disposed of first.
 */
const MOST_WAITING = 64;
const waiting: { handle: object; resource: Resource }[] = [];
let isScheduled = false;

function registerWaiting(): void {
  for (const { handle, resource } of waiting.splice(0)) handles.add(handle, 0, releaser(resource));
}

/** A closure of its own, which cannot reach the handle. */
function releaser(resource: Resource): () => void {
  return () => resource.release();
}

/** The collector cannot see a device's memory, so it is run when that has doubled and grown by this, or taken half of the rest. */
const GROWTH_BYTES = 2 ** 30;
const reclaimAt = new WeakMap<Pool, number>();

function reclaimIfDue(pool: Pool): void {
  const due = reclaimAt.get(pool);
  if (due !== undefined) {
    if (pool.used <= due) return;
    registerWaiting();
    handles.reclaim();
  }
  reclaimAt.set(pool, pool.used + Math.min(pool.used + GROWTH_BYTES, pool.available() / 2));
}

export function watch(handle: object, resource: Resource, pool: Pool): void {
  reclaimIfDue(pool);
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
  handles.remove(handle);
}

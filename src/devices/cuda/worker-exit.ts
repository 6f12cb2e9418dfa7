/**
 * The driver frees what a process holds, but not what one of its threads does, and a worker that is terminated runs no
 * more JavaScript. So the driver's own functions are given to Node as clean-up hooks, which take one argument as they do.
 */
import { nodeModule } from '../../core/node.js';
import type { Driver, DriverHandle, Name } from './driver.js';

/** Calls to make when this thread ends, the latest first. */
export interface WorkerExit {
  /** If that call is listed already, it moves to the front. */
  add(name: Name, argument: DriverHandle): void;
  remove(name: Name, argument: DriverHandle): void;
}

/** Undefined on the main thread, which ends with the process. */
export function workerExit({ koffi, addressOf }: Driver): WorkerExit | undefined {
  if (nodeModule('worker_threads').isMainThread) return undefined;
  const node = koffi.load(null);
  const [add, remove] = ['add', 'remove'].map((verb) => {
    const change = node.func(`int napi_${verb}_env_cleanup_hook(void *env, void *hook, uint64_t argument)`);
    return (name: Name, argument: DriverHandle): void => void change(koffi.node.env, addressOf(name), argument);
  });
  return {
    add(name, argument) {
      remove(name, argument);
      add(name, argument);
    },
    remove,
  };
}

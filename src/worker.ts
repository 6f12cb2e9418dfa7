/** The worker thread of `cpu({ background: true })`. It runs the device's commands, and the calls that it delegates. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { FromWorker, Task, ToWorker } from './api/delegate.js';
import { type Callback, memoryOf, pack, packError, type Parcel, seal, unpack } from './api/parcel.js';
import { serve } from './devices/cpu/background/serve.js';
import type { Backend } from './runtime/backend.js';
import { fetchNow } from './runtime/perform.js';

const MODULES: Record<Task[0], () => Promise<object>> = {
  linalg: () => import('./linalg/index.js'),
  files: async () => ({ ...(await import('./io/index.js')), ...(await import('./io/background.js')) }),
};

function answer(port: MessagePort, device: Backend): void {
  const post = (message: FromWorker, memory?: ArrayBuffer[]): void => port.postMessage(message, memory);
  const controller = new AbortController();
  const waiting: ((value: unknown) => void)[] = [];
  const callback =
    (index: number): Callback =>
    (...args) =>
      new Promise((resolve) => {
        waiting.push(resolve);
        post({ kind: 'callback', index, args });
      });

  async function run([module, name]: Task, parcel: Parcel): Promise<void> {
    const functions = (await MODULES[module]()) as Record<string, (...args: unknown[]) => unknown>;
    const args = unpack(name, parcel, device, { signal: controller.signal, callback }) as unknown[];
    const packed = pack(name, await functions[name](...args));
    const result = fetchNow(name, device, (job) => seal(job, packed));
    post({ kind: 'result', result }, memoryOf(result));
  }

  port.on('message', (message: ToWorker) => {
    if (message.kind === 'abort') controller.abort();
    else if (message.kind === 'returned') waiting.shift()?.(message.value);
    else {
      run(message.task, message.args)
        .catch((error: unknown) => post({ kind: 'error', ...packError(error) }))
        .finally(() => device.trim());
    }
  });
}

if (parentPort) serve(parentPort, workerData, answer);

/** The worker thread of `cpu({ background: true })`. It runs the device's commands, and the calls that it delegates. */
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import type { FromWorker, HostWork, ToWorker } from './api/delegate.js';
import { type Callback, memoryOf, pack, packError, type Posted, seal, unpack } from './api/parcel.js';
import { serve } from './devices/cpu/background/serve.js';
import type { Backend } from './runtime/backend.js';
import { Task } from './runtime/task.js';

const WORK: Record<string, () => Promise<HostWork<never[], unknown>>> = {
  load: async () => (await import('./io/load.js')).LOAD,
  store: async () => (await import('./io/write.js')).STORE,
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

  async function run(task: Task, name: string, parcel: Posted): Promise<void> {
    const args = unpack(task, parcel, device, { signal: controller.signal, callback }) as never[];
    const packed = pack(await (await WORK[name]()).run(task, ...args));
    const result = await task.fetch(device, (job) => seal(job, packed));
    post({ kind: 'result', result }, memoryOf(result));
  }

  port.on('message', (message: ToWorker) => {
    if (message.kind === 'abort') controller.abort();
    else if (message.kind === 'returned') waiting.shift()?.(message.value);
    else {
      const task = new Task(message.operation);
      run(task, message.name, message.args)
        .catch((error: unknown) => post({ kind: 'error', ...packError(error) }))
        .finally(() => {
          task.end();
          device.trim();
        });
    }
  });
}

if (parentPort) serve(parentPort, workerData, answer);

/** From a source to an array, on the thread that does the device's work. */
import { type HostWork, onThreadOf } from '../api/delegate.js';
import type { Tensor } from '../arrays/array.js';
import { deviceOf } from '../arrays/input.js';
import type { Backend } from '../runtime/backend.js';
import { Loans } from '../runtime/loans.js';
import type { Task } from '../runtime/task.js';
import { pathOf } from './bytes/file.js';
import type { ByteInput } from './bytes/input.js';
import { openSource, type Source } from './bytes/source.js';
import type { Purpose, Settings } from './options.js';
import { parseSource } from './parse.js';
import type { Labels } from './record.js';
import { toArray } from './to-array.js';

type Loaded = Labels & { readonly array: Tensor };

/** Gives the next chunk of a source that is on another thread. */
type Pull = () => Promise<Uint8Array | undefined>;

type Arguments = [source: Source | Pull, settings: Settings, device: Backend, purpose: Purpose, isPulled?: boolean];

async function* pulled(pull: Pull): AsyncIterable<Uint8Array> {
  for (let chunk = await pull(); chunk; chunk = await pull()) yield chunk;
}

export const LOAD: HostWork<Arguments, Loaded> = {
  name: 'load',
  async run(task, from, settings, device, purpose, isPulled) {
    const { operation } = task;
    const cpu = device.view ? device : deviceOf(operation, {});
    const source = isPulled ? pulled(from as Pull) : (from as Source);
    using loans = cpu.onLoan && new Loans(operation, cpu);
    const { record, origin } = await parseSource(operation, source, { ...settings, ...purpose, cpu, loans });
    settings.signal?.throwIfAborted();
    const { rowLabels, columnLabels } = record;
    return { array: task.run(() => toArray(operation, origin, record, cpu, device)), rowLabels, columnLabels };
  },
};

/** Another thread opens a path for itself. Any other source stays on this one, and is pulled a chunk at a time. */
export async function load(
  task: Task,
  source: Source,
  settings: Settings,
  device: Backend,
  purpose: Purpose,
): Promise<Loaded> {
  // A signal of its own lets a failure of the source stop the other thread.
  let relay: { readonly input: ByteInput; readonly finished: AbortController } | undefined;
  const cancel = (): void => relay?.finished.abort(settings.signal?.reason);
  const portable = (): Arguments => {
    if (typeof source === 'string' || source instanceof URL) return [pathOf('read', source), settings, device, purpose];
    const finished = new AbortController();
    const input = openSource(task.operation, source, { ...settings, signal: finished.signal });
    relay = { input, finished };
    settings.signal?.addEventListener('abort', cancel);
    // Posting a view would clone the whole of its buffer.
    const pull: Pull = async () => (await input.next())?.slice();
    return [
      pull,
      { ...settings, name: input.origin.name, onProgress: undefined, signal: finished.signal },
      device,
      purpose,
      true,
    ];
  };
  try {
    return await onThreadOf(task, device, LOAD, [source, settings, device, purpose], portable);
  } finally {
    settings.signal?.removeEventListener('abort', cancel);
    relay?.finished.abort();
    await relay?.input.close();
  }
}

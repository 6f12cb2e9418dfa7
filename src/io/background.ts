/** Files on a background CPU, whose worker parses and prints them. */
import { delegate } from '../api/delegate.js';
import type { Backend } from '../runtime/backend.js';
import { pathOf } from './bytes/file.js';
import { openSource, type Source } from './bytes/source.js';
import type { Purpose, Settings } from './options.js';
import { type Labelled, load, type ReadOptions } from './read.js';

export { writeArray } from './write.js';

type Pull = () => Promise<Uint8Array | undefined>;

/** The worker opens a path for itself. Any other source stays on this thread, and is pulled a chunk at a time. */
export async function loadInBackground(
  operation: string,
  source: Source,
  settings: Settings,
  device: Backend,
  purpose: Purpose,
): Promise<Labelled> {
  const start = (from: unknown, more?: ReadOptions): Promise<Labelled> =>
    delegate(operation, device, ['files', 'loadFrom'], [operation, from, { ...settings, device, ...more }, purpose]);
  if (typeof source === 'string' || source instanceof URL) return start(pathOf('read', source));
  const finished = new AbortController();
  const cancel = (): void => finished.abort(settings.signal?.reason);
  settings.signal?.addEventListener('abort', cancel);
  try {
    const input = openSource(operation, source, { ...settings, signal: finished.signal });
    // Posting a view would clone the whole of its buffer.
    const pull: Pull = async () => (await input.next())?.slice();
    // A signal of its own lets a failure of the source stop the worker.
    const more = { name: input.origin.name, onProgress: undefined, signal: finished.signal };
    return await start(pull, more).finally(() => {
      finished.abort();
      return input.close();
    });
  } finally {
    settings.signal?.removeEventListener('abort', cancel);
  }
}

async function* pulled(pull: Pull): AsyncIterable<Uint8Array> {
  for (let chunk = await pull(); chunk; chunk = await pull()) yield chunk;
}

/** The worker's side of that. */
export function loadFrom(
  operation: string,
  from: string | Pull,
  options: ReadOptions,
  purpose: Purpose,
): Promise<Labelled> {
  return load(operation, typeof from === 'string' ? from : pulled(from), options, purpose);
}

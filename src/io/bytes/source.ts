/** Turns whatever a caller passes into a stream of bytes that reports progress and can be cancelled. */
import { ArgumentError, FileError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { Settings } from '../options.js';
import { Origin } from '../origin.js';
import { fileChunks, inspectPath, openNamedPipe, pipeChunks, readFileInto, readSmallFile, SMALL_FILE } from './file.js';
import { type Chunks, ByteInput, CHUNK_BYTES, type Seekable, seekableBytes } from './input.js';

/** A path, bytes, a `Blob` or `File`, a `Response`, or a web or Node stream. */
export type Source =
  | string
  | URL
  | ArrayBufferView
  | ArrayBufferLike
  | Blob
  | Response
  | ReadableStream<Uint8Array>
  | AsyncIterable<Uint8Array | string>;

/** Reading from memory gives way to timers and events this often, so that a page stays alive and can cancel. */
const PAUSE_EVERY_MS = 50;

export async function openFile(path: string, settings: Settings): Promise<ByteInput> {
  const origin = new Origin(settings.name ?? path, settings);
  const stats = await inspectPath(path);
  // Only Linux is known to wait for a writer when a pipe is opened this way.
  if (stats.isFIFO() && process.platform === 'linux') {
    const opened = async function* (): Chunks {
      yield* streamChunks(origin, await openNamedPipe(path));
    };
    return sequential(origin, opened());
  }
  if (!stats.isFile() || stats.size === 0) return sequential(origin, pipeChunks(path));
  if (stats.size <= SMALL_FILE) return seekable(origin, seekableBytes(await readSmallFile(path)));
  return seekable(origin, {
    size: stats.size,
    range: (start, end) => fileChunks(path, start, end),
    readInto: (target, start) => readFileInto(path, target, start),
  });
}

export function openSource(operation: string, source: Exclude<Source, string | URL>, settings: Settings): ByteInput {
  const named = (name?: unknown): Origin =>
    new Origin(settings.name ?? (typeof name === 'string' && name ? name : 'input'), settings);
  if (ArrayBuffer.isView(source)) return openBytes(named(), source.buffer, source.byteOffset, source.byteLength);
  if (typeof source === 'object' && source !== null) {
    if ('byteLength' in source) return openBytes(named(), source, 0, source.byteLength);
    if ('stream' in source && 'slice' in source) {
      const origin = named((source as File).name);
      const range = (start: number, end: number): Chunks => streamChunks(origin, blobChunks(source, start, end));
      return seekable(origin, { size: source.size, range });
    }
    if ('bodyUsed' in source) return openResponse(named(source.url.replace(/[?#].*/s, '')), source);
    if ('getReader' in source || Symbol.asyncIterator in source) {
      const origin = named((source as { path?: unknown }).path);
      return sequential(origin, streamChunks(origin, source));
    }
  }
  const hint = (source as unknown) instanceof Promise ? ' Await it first.' : '';
  throw new ArgumentError(
    `${operation}: expected a path, bytes, a Blob, a Response or a stream, not ${show(source)}.${hint}`,
  );
}

/** The bytes are copied, since the caller is free to change them as soon as it has its promise. */
function openBytes(origin: Origin, buffer: ArrayBufferLike, start: number, length: number): ByteInput {
  origin.checkLimit('maxBytes', length);
  const copy = origin.allocate('u8', length, false);
  if (length > 0) copy.set(new Uint8Array(buffer, start, length));
  return seekable(origin, seekableBytes(copy));
}

/** On Bun, the `stream()` of a slice runs on past the slice's end. */
async function* blobChunks(blob: Blob, start: number, end: number): Chunks {
  for (let at = start; at < end; at += CHUNK_BYTES)
    yield new Uint8Array(await blob.slice(at, Math.min(at + CHUNK_BYTES, end)).arrayBuffer());
}

function openResponse(origin: Origin, response: Response): ByteInput {
  if (!response.ok) throw new FileError(origin.describe(`the server answered with status ${response.status}.`));
  if (response.bodyUsed) throw new FileError(origin.describe('the body of this response has been read already.'));
  // With a content encoding, the length counts bytes that never reach us.
  const length = response.headers.has('content-encoding') ? 0 : Number(response.headers.get('content-length'));
  return sequential(origin, streamChunks(origin, response.body ?? new Blob([]).stream()), length || undefined);
}

function sequential(origin: Origin, chunks: Chunks, totalBytes?: number): ByteInput {
  return new ByteInput(origin, watched(chunks, watcher(origin, totalBytes)));
}

function seekable(origin: Origin, { size, range, readInto }: Seekable): ByteInput {
  // A zip archive is read again, in pieces, and its progress starts afresh.
  const watchPieces = watcher(origin, size);
  return new ByteInput(origin, watched(range(0, size), watcher(origin, size)), {
    size,
    seekable: {
      size,
      range: (start, end) => watched(range(start, end), watchPieces),
      readInto: readInto && ((target, start) => readInto(target, start).then(watchPieces)),
    },
  });
}

type Watcher = (chunk: Uint8Array) => Promise<Uint8Array>;

/** Counts the chunks that pass through it towards one total. */
function watcher({ settings }: Origin, totalBytes: number | undefined): Watcher {
  let bytesRead = 0;
  let lastPause = performance.now();
  return async (chunk) => {
    bytesRead = Math.min(bytesRead + chunk.length, totalBytes ?? Infinity);
    settings.onProgress?.({ bytesRead, totalBytes });
    if (performance.now() - lastPause > PAUSE_EVERY_MS) {
      await new Promise((resume) => setTimeout(resume));
      lastPause = performance.now();
    }
    settings.signal?.throwIfAborted();
    return chunk;
  };
}

async function* watched(chunks: Chunks, watch: Watcher): Chunks {
  for await (const chunk of chunks) yield watch(chunk);
}

/** Settles as `work` does, or as soon as the signal is raised. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
  });
}

type Stream = ReadableStream<unknown> | AsyncIterable<unknown>;

function readerOf(stream: Stream): {
  read(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(): Promise<unknown>;
} {
  if ('getReader' in stream) return stream.getReader();
  const iterator = stream[Symbol.asyncIterator]();
  return {
    read: async () => iterator.next(),
    cancel: async () => {
      (stream as { destroy?: () => void }).destroy?.();
      await iterator.return?.();
    },
  };
}

/** The chunks of someone else's stream, which may stall, fail, reuse its buffer or hold strings. */
async function* streamChunks(origin: Origin, stream: Stream): Chunks {
  const { signal, encoding } = origin.settings;
  let reader: ReturnType<typeof readerOf> | undefined;
  try {
    reader = readerOf(stream);
    for (;;) {
      const { done, value } = await unlessAborted(reader.read(), signal);
      if (done) break;
      if (typeof value === 'string' && encoding) throw new TypeError('it gave text, so { encoding } cannot apply');
      if (typeof value === 'string') yield new TextEncoder().encode(value);
      else if (ArrayBuffer.isView(value))
        yield new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
      else throw new TypeError(`it gave ${show(value)} in place of bytes`);
    }
    reader = undefined;
  } catch (cause) {
    signal?.throwIfAborted();
    throw new FileError(origin.describe(`the stream failed: ${(cause as Error | undefined)?.message}.`), { cause });
  } finally {
    // Not awaited: a stalled stream might never answer.
    reader?.cancel().catch(() => undefined);
  }
}

/** Files on disk, in Node. */
import { FileError } from '../../core/errors.js';
import { inNode, nodeModule } from '../../core/node.js';
import { printable } from '../origin.js';
import { chunkBytesFor, type Chunks } from './input.js';
import { Lender } from './lender.js';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file or folder',
  EACCES: 'permission is denied',
  EISDIR: 'it is a folder',
  ENOTDIR: 'part of the path is not a folder',
  ENOSPC: 'the disk is full',
  EDQUOT: 'the disk quota is used up',
  EFBIG: 'the file would be larger than the system allows',
  EROFS: 'the disk is read-only',
  EPIPE: 'its reader has closed the pipe',
};

/** All that a pipe holds at once, on Linux. */
const PIPE_BYTES = 2 ** 16;

type FileHandle = import('node:fs/promises').FileHandle;
type Action = 'read' | 'write';

/** Waits for a call to the file system, and gives its failure a type. */
export async function attempt<T>(action: Action, path: string, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (cause) {
    const { code = '', message } = cause as NodeJS.ErrnoException;
    throw new FileError(printable(`${action}: cannot ${action} ${path}: ${REASONS[code] ?? message}.`), { cause });
  }
}

export function files(action: Action): typeof import('node:fs').promises {
  if (inNode) return nodeModule('fs').promises;
  const instead = action === 'read' ? 'Pass a File, or the result of fetch(url)' : 'Use encode(array, { format })';
  throw new FileError(`${action}: paths work only in Node. ${instead}.`);
}

export function pathOf(action: Action, path: string | URL): string {
  if (typeof path === 'string' && !/^(https?|file):\/\//i.test(path)) return path;
  if (inNode && /^file:\/\/\//i.test(String(path))) return nodeModule('url').fileURLToPath(path);
  const instead = action === 'read' ? ' To download it, pass await fetch(url).' : '';
  throw new FileError(printable(`${action}: ${String(path)} is not a path on this machine.${instead}`));
}

/** Makes a call so brief that handing it to another thread would take several times as long. */
function briefly<T>(path: string, call: (fs: typeof import('node:fs')) => T): Promise<T> {
  files('read');
  return attempt('read', path, new Promise((resolve) => resolve(call(nodeModule('fs')))));
}

export function inspectPath(path: string): Promise<import('node:fs').Stats> {
  return briefly(path, (fs) => fs.statSync(path));
}

/** A file of up to this many bytes is read whole, on this thread, in less time than one chunk of it takes to parse. */
export const SMALL_FILE = 2 ** 18;

export async function readSmallFile(path: string): Promise<Uint8Array> {
  const { buffer, byteOffset, length } = await briefly(path, (fs) => fs.readFileSync(path));
  return new Uint8Array(buffer, byteOffset, length);
}

export function listFolder(path: string): Promise<string[]> {
  return attempt('read', path, files('read').readdir(path));
}

/** The first chunk may be all that is wanted, to tell the format by. */
const FIRST_CHUNK = 2 ** 16;

/** Chunks that other threads fetch while the caller parses: one for each thread that Node has for files. */
const CHUNKS_AHEAD = 4;

/** Fills `chunk`, or as much of it as there are bytes for. A pipe has no positions. */
async function readChunk(
  path: string,
  file: FileHandle,
  position: number | null,
  chunk: Uint8Array,
): Promise<Uint8Array> {
  const { length } = chunk;
  let filled = 0;
  while (filled < length) {
    const reading = file.read(chunk, filled, length - filled, position === null ? null : position + filled);
    const { bytesRead } = await attempt('read', path, reading);
    filled += bytesRead;
    if (bytesRead === 0 || position === null) break;
  }
  return filled === length ? chunk : chunk.slice(0, filled);
}

/** The fewest bytes that are worth a thread of their own. */
const SMALLEST_PIECE = 2 ** 20;

/** Fills `target`, or as much of it as there are bytes for. Several threads share the copying and the page faults. */
export async function readFileInto(path: string, target: Uint8Array, start: number): Promise<Uint8Array> {
  const file = await attempt('read', path, files('read').open(path));
  const step = Math.max(Math.ceil(target.length / CHUNKS_AHEAD), SMALLEST_PIECE);
  const pieces: Promise<Uint8Array>[] = [];
  for (let at = 0; at < target.length; at += step)
    pieces.push(readChunk(path, file, start + at, target.subarray(at, at + step)));
  try {
    let filled = 0;
    for (const { length } of await Promise.all(pieces)) {
      filled += length;
      if (length < step) break;
    }
    return target.subarray(0, filled);
  } finally {
    // Closing waits for any piece that is still being read.
    await file.close();
  }
}

/** The bytes of a pipe or a device, in turn. */
export async function* pipeChunks(path: string): Chunks {
  const file = await attempt('read', path, files('read').open(path));
  try {
    for (let chunk; (chunk = await readChunk(path, file, null, new Uint8Array(PIPE_BYTES))).length > 0;) yield chunk;
  } finally {
    await file.close();
  }
}

/** A named pipe as a stream that no thread waits on, so that one that has stalled can be given up. */
export async function openNamedPipe(path: string): Promise<AsyncIterable<Uint8Array>> {
  const { open, constants } = nodeModule('fs');
  const opening = nodeModule('util').promisify(open)(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return new (nodeModule('net').Socket)({ fd: await attempt('read', path, opening), writable: false });
}

export async function* fileChunks(path: string, start: number, end: number): Chunks {
  const file = await attempt('read', path, files('read').open(path));
  const lender = new Lender(chunkBytesFor(end - start));
  const pending: Promise<Uint8Array>[] = [];
  try {
    for (let at = start; ;) {
      for (const depth = at === start ? 1 : CHUNKS_AHEAD; at < end && pending.length < depth;) {
        const length = Math.min(at === start ? FIRST_CHUNK : lender.chunkBytes, end - at);
        const chunk = readChunk(path, file, at, length === lender.chunkBytes ? lender.lend() : new Uint8Array(length));
        chunk.catch(() => undefined);
        pending.push(chunk);
        at += length;
      }
      const next = pending.shift();
      if (!next) return;
      yield await next;
    }
  } finally {
    await Promise.allSettled(pending);
    await file.close();
  }
}

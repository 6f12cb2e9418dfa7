/** Files on disk, in Node. */
import { FileError } from '../../core/errors.js';
import { inNode, nodeModule } from '../../core/node.js';
import { printable } from '../origin.js';
import { CHUNK_BYTES, type Chunks } from './input.js';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file or folder',
  EACCES: 'permission is denied',
  EISDIR: 'it is a folder',
  ENOTDIR: 'part of the path is not a folder',
  ENOSPC: 'the disk is full',
};

type Action = 'read' | 'write';

/** Waits for a call to the file system, and gives its failure a type. */
async function attempt<T>(action: Action, path: string, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (cause) {
    const { code = '', message } = cause as NodeJS.ErrnoException;
    throw new FileError(printable(`${action}: cannot ${action} ${path}: ${REASONS[code] ?? message}.`), { cause });
  }
}

function files(action: Action): typeof import('node:fs').promises {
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

export function inspectPath(path: string): Promise<import('node:fs').Stats> {
  return attempt('read', path, files('read').stat(path));
}

export function listFolder(path: string): Promise<string[]> {
  return attempt('read', path, files('read').readdir(path));
}

/** A file's bytes. With no `start` they are read in turn, which also suits a pipe. */
export async function* fileChunks(path: string, start?: number, end = Infinity): Chunks {
  const file = await attempt('read', path, files('read').open(path));
  let at = start ?? 0;
  const fetchChunk = async (): Promise<Uint8Array> => {
    const chunk = new Uint8Array(Math.min(CHUNK_BYTES, end - at));
    const { bytesRead } = await attempt(
      'read',
      path,
      file.read(chunk, 0, chunk.length, start === undefined ? null : at),
    );
    at += bytesRead;
    return bytesRead === chunk.length ? chunk : chunk.slice(0, bytesRead);
  };
  try {
    for (let chunk = await fetchChunk(); chunk.length > 0;) {
      // The disk works on the next chunk while the caller parses this one. A pipe might never answer, so it waits.
      const ahead = start === undefined ? undefined : fetchChunk();
      ahead?.catch(() => undefined);
      yield chunk;
      chunk = await (ahead ?? fetchChunk());
    }
  } finally {
    await file.close();
  }
}

/** Writes beside `path` and renames, so that a failure at any point leaves the old file whole. */
export async function writeAtomically(path: string, chunks: Iterable<Uint8Array>, signal?: AbortSignal): Promise<void> {
  const fs = files('write');
  const { dirname, join } = nodeModule('path');
  const target = await fs.realpath(path).catch(() => path);
  const old = await fs.stat(target).catch(() => undefined);
  // A pipe or a device has no content to keep, and must not be replaced.
  const direct = old !== undefined && !old.isFile();
  const draft = direct ? target : join(dirname(target), `.lacuna-${nodeModule('crypto').randomUUID()}.tmp`);
  if (old) await attempt('write', path, fs.access(target, fs.constants.W_OK));
  const file = await attempt('write', path, fs.open(draft, direct ? 'w' : 'wx'));
  try {
    if (old && !direct) await attempt('write', path, file.chmod(old.mode));
    for (const chunk of chunks) {
      signal?.throwIfAborted();
      await attempt('write', path, file.writeFile(chunk));
    }
    if (!direct) await attempt('write', path, file.sync());
    await attempt('write', path, file.close());
    signal?.throwIfAborted();
    if (!direct) await attempt('write', path, fs.rename(draft, target));
  } catch (error) {
    await Promise.allSettled([file.close(), direct || fs.rm(draft, { force: true })]);
    throw error;
  }
}

/** A file is written beside its path and then renamed, so that a failure at any point leaves the old one whole. */
import type { FileHandle } from 'node:fs/promises';
import { nodeModule } from '../../core/node.js';
import { removeWithThread } from '../../core/scratch.js';
import { attempt, files } from './file.js';

/** Plain data, so that another thread can do the writing. */
export interface Draft {
  /** As the caller gave it. */
  readonly path: string;
  /** Where its links lead. */
  readonly target: string;
  readonly temporary: string;
}

const FATAL_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const unfinished = new Set<string>();

function removeUnfinished(): void {
  for (const temporary of unfinished) {
    try {
      nodeModule('fs').unlinkSync(temporary);
    } catch {
      // It is not there yet, or not any more.
    }
  }
}

/** A program that listens for the signal decides for itself whether to end. */
function onFatalSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 0) return;
  removeUnfinished();
  process.kill(process.pid, signal);
}

function watchForTheEnd(how: 'prependOnceListener' | 'off'): void {
  const events: NodeJS.EventEmitter = process;
  events[how]('exit', removeUnfinished);
  for (const signal of FATAL_SIGNALS) events[how](signal, onFatalSignal);
}

function targetOf(path: string): string {
  try {
    return nodeModule('fs').realpathSync.native(path);
  } catch {
    return path;
  }
}

/** Calls `use` at once. If the process ends before that settles, the temporary file goes with it. */
export async function withDraft(path: string, use: (draft: Draft) => Promise<void>): Promise<void> {
  files('write');
  const [{ dirname, resolve }, target] = [nodeModule('path'), targetOf(path)];
  const temporary = resolve(dirname(target), `.lacuna-${nodeModule('crypto').randomUUID()}.tmp`);
  if (unfinished.add(temporary).size === 1) watchForTheEnd('prependOnceListener');
  try {
    await use({ path, target, temporary });
  } finally {
    unfinished.delete(temporary);
    if (unfinished.size === 0) watchForTheEnd('off');
  }
}

/** The file is made at once, so that it cannot appear after its thread has gone. */
async function create(temporary: string): Promise<FileHandle> {
  nodeModule('fs').writeFileSync(temporary, '', { flag: 'wx' });
  return files('write').open(temporary, 'r+');
}

export async function writeDraft(draft: Draft, chunks: Iterable<Uint8Array>, signal?: AbortSignal): Promise<void> {
  const { path, target, temporary } = draft;
  const fs = files('write');
  const old = await fs.stat(target).catch(() => undefined);
  // A pipe or a device has no content to keep, and must not be replaced.
  const direct = old !== undefined && !old.isFile();
  if (old) await attempt('write', path, fs.access(target, fs.constants.W_OK));
  const done = direct ? undefined : removeWithThread(temporary);
  let file: FileHandle | undefined;
  try {
    file = await attempt('write', path, direct ? fs.open(target, 'w') : create(temporary));
    if (old && !direct) await attempt('write', path, file.chmod(old.mode));
    for (const chunk of chunks) {
      signal?.throwIfAborted();
      for (let at = 0; at < chunk.length;) at += (await attempt('write', path, file.write(chunk, at))).bytesWritten;
    }
    if (!direct) await attempt('write', path, file.sync());
    await attempt('write', path, file.close());
    signal?.throwIfAborted();
    if (!direct) await attempt('write', path, fs.rename(temporary, target));
  } catch (error) {
    await Promise.allSettled([file?.close(), fs.rm(temporary, { force: true })]);
    throw error;
  } finally {
    done?.();
  }
}

export function writeAtomically(path: string, chunks: Iterable<Uint8Array>): Promise<void> {
  return withDraft(path, (draft) => writeDraft(draft, chunks));
}

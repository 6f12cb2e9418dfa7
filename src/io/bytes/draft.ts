/** A file is written beside its path and then renamed, so that a failure at any point leaves the old one whole. */
import type { FileHandle } from 'node:fs/promises';
import { isForbidden, nodeModule } from '../../core/node.js';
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

/** Deno will not say who may write a file unless it may also say who is asking. Then opening the file tells. */
async function checkWritable(target: string): Promise<void> {
  const fs = nodeModule('fs');
  try {
    fs.accessSync(target, fs.constants.W_OK);
  } catch (error) {
    if (!isForbidden(error)) throw error;
    if (fs.statSync(target).isFile()) await (await files('write').open(target, fs.constants.O_WRONLY)).close();
  }
}

/** Milliseconds between attempts to replace a file that is open. A virus scanner or an indexer soon lets go. */
const PAUSES = [10, 20, 50, 100, 200, 500, 1000];

/** So many attempts leave the old file in place until the new one takes over. */
const ATOMIC_ATTEMPTS = 3;

/** Windows does not replace a file that is open, but it moves one if its readers allow that, as Node's do. */
function swap(target: string, temporary: string): void {
  const [fs, aside] = [nodeModule('fs'), temporary.replace(/tmp$/, 'old')];
  fs.renameSync(target, aside);
  try {
    fs.renameSync(temporary, target);
  } catch (error) {
    fs.renameSync(aside, target);
    throw error;
  }
  try {
    fs.unlinkSync(aside);
  } catch {
    // The new file is in place, which is what was asked.
  }
}

async function replace(target: string, temporary: string): Promise<void> {
  for (let tried = 0; ; tried++) {
    try {
      const swaps = tried >= ATOMIC_ATTEMPTS && nodeModule('fs').existsSync(target);
      return swaps ? swap(target, temporary) : await files('write').rename(temporary, target);
    } catch (cause) {
      const { code = '' } = cause as NodeJS.ErrnoException;
      if (process.platform !== 'win32' || !['EPERM', 'EACCES', 'EBUSY'].includes(code)) throw cause;
      if (tried === PAUSES.length) throw new Error('another program has it open, or permission is denied', { cause });
    }
    await new Promise((resume) => setTimeout(resume, PAUSES[tried]));
  }
}

export async function writeDraft(draft: Draft, chunks: Iterable<Uint8Array>, signal?: AbortSignal): Promise<void> {
  const { path, target, temporary } = draft;
  const fs = files('write');
  const old = await fs.stat(target).catch(() => undefined);
  // A pipe or a device has no content to keep, and must not be replaced.
  const direct = old !== undefined && !old.isFile();
  if (old) await attempt('write', path, checkWritable(target));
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
    if (!direct) await attempt('write', path, replace(target, temporary));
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

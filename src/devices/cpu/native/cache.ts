/**
 * Compiled libraries on disk. Loading one runs it, so only a folder that nobody else can write is used. Loading a
 * damaged one can crash, so each file ends with a digest of its key and its content, which the loader ignores.
 */
import type { Stats } from 'node:fs';
import { memo } from '../../../core/memo.js';
import { environment, nodeModule } from '../../../core/node.js';
import { removeWithThread } from '../../../core/scratch.js';
import { isNoExec } from '../container.js';

const DIGEST_BYTES = 32;
const WRITABLE_BY_OTHERS = 0o022;

/** Past this many files, the older half go. A kernel takes about 15 kB. */
const MOST_FILES = 16_384;
const ADDITIONS_BETWEEN_COUNTS = 1024;
const OUR_FILE = /^\w+-[0-9a-f]{32}\.(so|dll|tmp)$/;

/** A draft this old was left by a process that was killed outright. */
const ABANDONED_MS = 3_600_000;

/** With less room than this, a disk is full. */
const LEAST_FREE_BYTES = 2 ** 20;

function digest(...parts: (string | Uint8Array)[]): Buffer {
  const hash = nodeModule('crypto').createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest();
}

/** The folders to try, best first. */
function candidates(): string[] {
  const { join, resolve } = nodeModule('path');
  const named = environment('LACUNA_CACHE_DIR');
  if (process.platform === 'win32') {
    // Node cannot tell who may write to a folder there, and a service's temporary folder is everyone's.
    const own = join(environment('LOCALAPPDATA') ?? join(nodeModule('os').homedir(), 'AppData/Local'), 'lacuna');
    return named ? [resolve(named), own] : [own];
  }
  const home = environment('HOME');
  const caches =
    environment('XDG_CACHE_HOME') ?? (home && join(home, process.platform === 'darwin' ? 'Library/Caches' : '.cache'));
  const preferred = named ?? (caches && join(caches, 'lacuna'));
  const temporary = join(nodeModule('os').tmpdir(), `lacuna-${process.getuid?.()}`);
  return preferred ? [resolve(preferred), resolve(temporary)] : [resolve(temporary)];
}

function isPrivate({ uid, mode }: { uid: number; mode: number }): boolean {
  return process.platform === 'win32' || (uid === process.getuid?.() && (mode & WRITABLE_BY_OTHERS) === 0);
}

const mountOf = memo((folder: string) => ({ isNoExec: isNoExec(folder) }));

/** Makes the folder if need be. Returns its real path, or nothing if it cannot be trusted, or is mounted `noexec`. */
function claim(folder: string): string[] {
  const fs = nodeModule('fs');
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const real = fs.realpathSync(folder);
    return isPrivate(fs.statSync(real)) && !mountOf(real).isNoExec ? [real] : [];
  } catch {
    return [];
  }
}

function isWritable(folder: string): boolean {
  const fs = nodeModule('fs');
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    const { bavail, blocks, bsize } = fs.statfsSync(folder);
    // Some file systems give no size at all.
    return blocks === 0 || bavail * bsize >= LEAST_FREE_BYTES;
  } catch {
    return false;
  }
}

/** Deletes abandoned drafts, and if there are too many files, the half that was used longest ago. */
function prune(folder: string): void {
  const fs = nodeModule('fs');
  const paths = fs
    .readdirSync(folder)
    .flatMap((file) => (OUR_FILE.test(file) ? nodeModule('path').join(folder, file) : []));
  const statOf = (path: string): Stats | undefined => fs.statSync(path, { throwIfNoEntry: false });
  const doomed = paths.filter(
    (path) => path.endsWith('.tmp') && Date.now() - (statOf(path)?.mtimeMs ?? 0) > ABANDONED_MS,
  );
  if (paths.length > MOST_FILES) {
    const aged = paths.map((path) => ({ path, used: statOf(path)?.atimeMs ?? 0 })).sort((a, b) => a.used - b.used);
    for (const { path } of aged.slice(0, paths.length / 2)) doomed.push(path);
  }
  for (const path of doomed) {
    try {
      fs.rmSync(path, { force: true, recursive: true });
    } catch {
      // Windows keeps a library that is loaded.
    }
  }
}

export class LibraryCache {
  /** Where libraries are looked for. New ones go in the last; one before it is read-only or full. */
  folders: string[] = [];
  private readonly salt: Buffer;
  private additions = 0;

  /** `identity` is all that a library depends on besides its source. */
  constructor(identity: string) {
    this.salt = digest(identity);
    this.claimFolders();
  }

  /** The path of a sound library built from `source`. */
  find(name: string, source: string): string | undefined {
    const fs = nodeModule('fs');
    const file = this.fileName(name, source);
    return this.folders
      .map((folder) => nodeModule('path').join(folder, file))
      .find((path) => {
        try {
          const bytes = fs.readFileSync(path);
          const sound = digest(file, bytes.subarray(0, -DIGEST_BYTES)).equals(bytes.subarray(-DIGEST_BYTES));
          return sound && isPrivate(fs.statSync(path));
        } catch {
          return false;
        }
      });
  }

  /** A path for work on a library, which nobody else has. */
  draft(): string {
    // Since the last time, someone may have emptied their caches, or filled the disk.
    const file = `draft-${nodeModule('crypto').randomBytes(16).toString('hex')}.tmp`;
    return nodeModule('path').join(this.claimFolders(), file);
  }

  /** Keeps a library, whole or not at all, and returns its path. Processes that race write the same thing. */
  add(name: string, source: string, library: Uint8Array): string {
    const [fs, { dirname, join }] = [nodeModule('fs'), nodeModule('path')];
    const [file, draft] = [this.fileName(name, source), this.draft()];
    const path = join(dirname(draft), file);
    if (this.additions++ % ADDITIONS_BETWEEN_COUNTS === 0) prune(dirname(draft));
    const done = removeWithThread(draft);
    try {
      fs.writeFileSync(draft, Buffer.concat([library, digest(file, library)]), { flag: 'wx', mode: 0o700 });
      fs.renameSync(draft, path);
    } catch (error) {
      // Windows does not replace a library that the winner of the race has loaded.
      if (this.find(name, source) !== path) throw error;
    } finally {
      done();
      fs.rmSync(draft, { force: true });
    }
    return path;
  }

  /** Returns the folder for new libraries. */
  private claimFolders(): string {
    const tried = candidates();
    const folders: string[] = [];
    for (const folder of tried) {
      folders.push(...claim(folder));
      if (folders.some(isWritable)) break;
    }
    if (folders.length === 0) {
      const wanted = 'there is no private folder for kernels, not mounted noexec,';
      throw new Error(`${wanted} at ${tried.join(' or ')}. Name one in LACUNA_CACHE_DIR`);
    }
    this.folders = folders;
    return folders[folders.length - 1];
  }

  private fileName(name: string, source: string): string {
    return `${name}-${digest(this.salt, source).toString('hex', 0, 16)}.${process.platform === 'win32' ? 'dll' : 'so'}`;
  }
}

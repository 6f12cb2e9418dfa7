/**
 * Compiled libraries on disk. Loading one runs it, so only a folder that nobody else can write is used. Loading a
 * damaged one can crash, so each file ends with a digest of its key and its content, which the loader ignores.
 */
import { environment, nodeModule } from '../../../core/node.js';

const DIGEST_BYTES = 32;
const WRITABLE_BY_OTHERS = 0o022;

/** Past this many files, the older half go. A kernel takes about 15 kB. */
const MOST_FILES = 16_384;
const OUR_FILE = /^\w+-[0-9a-f]{32}\.so(\.[0-9a-f]+\.tmp)?$/;

function digest(...parts: (string | Uint8Array)[]): Buffer {
  const hash = nodeModule('crypto').createHash('sha256');
  for (const part of parts) hash.update(part);
  return hash.digest();
}

/** The folders to try, best first. */
function candidates(): string[] {
  const { join, resolve } = nodeModule('path');
  const home = environment('HOME');
  const caches =
    environment('XDG_CACHE_HOME') ?? (home && join(home, process.platform === 'darwin' ? 'Library/Caches' : '.cache'));
  const preferred = environment('LACUNA_CACHE_DIR') ?? (caches && join(caches, 'lacuna'));
  const temporary = join(nodeModule('os').tmpdir(), `lacuna-${process.getuid?.()}`);
  return preferred ? [resolve(preferred), resolve(temporary)] : [resolve(temporary)];
}

function isPrivate({ uid, mode }: { uid: number; mode: number }): boolean {
  return uid === process.getuid?.() && (mode & WRITABLE_BY_OTHERS) === 0;
}

/** Makes the folder if need be. Returns its real path, or nothing if it cannot be trusted. */
function claim(folder: string): string[] {
  const fs = nodeModule('fs');
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const real = fs.realpathSync(folder);
    return isPrivate(fs.statSync(real)) ? [real] : [];
  } catch {
    return [];
  }
}

function isWritable(folder: string): boolean {
  const fs = nodeModule('fs');
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

export class LibraryCache {
  /** Where libraries are looked for. New ones go in the last; one before it is read-only. */
  readonly folders: string[] = [];
  private readonly salt: Buffer;
  private pruned = false;

  /** `identity` is all that a library depends on besides its source. */
  constructor(identity: string) {
    this.salt = digest(identity);
    const tried = candidates();
    for (const folder of tried) {
      this.folders.push(...claim(folder));
      if (this.folders.some(isWritable)) break;
    }
    if (this.folders.length === 0) throw new Error(`there is no private folder for kernels at ${tried.join(' or ')}`);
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

  /** Has `build` write a library, and moves it into place whole. Processes that race write the same thing. */
  add(name: string, source: string, build: (path: string) => void): string {
    const fs = nodeModule('fs');
    const folder = this.folders[this.folders.length - 1];
    const file = this.fileName(name, source);
    const path = nodeModule('path').join(folder, file);
    const draft = `${path}.${nodeModule('crypto').randomBytes(8).toString('hex')}.tmp`;
    // Someone may have emptied their caches since this process started.
    if (claim(folder).length === 0) throw new Error(`${folder} is no longer a private folder`);
    this.prune(folder);
    try {
      build(draft);
      fs.appendFileSync(draft, digest(file, fs.readFileSync(draft)));
      fs.chmodSync(draft, 0o700);
      fs.renameSync(draft, path);
    } finally {
      fs.rmSync(draft, { force: true });
    }
    return path;
  }

  private fileName(name: string, source: string): string {
    return `${name}-${digest(this.salt, source).toString('hex', 0, 16)}.so`;
  }

  private prune(folder: string): void {
    if (this.pruned) return;
    this.pruned = true;
    const fs = nodeModule('fs');
    const files = fs.readdirSync(folder).filter((file) => OUR_FILE.test(file));
    if (files.length <= MOST_FILES) return;
    const aged = files
      .map((file) => nodeModule('path').join(folder, file))
      .map((path) => ({ path, used: fs.statSync(path, { throwIfNoEntry: false })?.atimeMs ?? 0 }))
      .sort((a, b) => a.used - b.used);
    for (const { path } of aged.slice(0, files.length / 2)) fs.rmSync(path, { force: true });
  }
}

/**
 * A run of the compiler, beside this thread. It is watched without the event loop, since the caller may not return to that
 * before it needs the library.
 */
import type { ChildProcess } from 'node:child_process';
import { nodeModule } from '../../../core/node.js';
import { removeWithThread } from '../../../core/scratch.js';

/** No kernel takes nearly this long, so a compiler that does has hung. */
const TIMEOUT_MS = 60_000;
const POLL_MS = 1;

/**
 * `sh -c SCRIPT sh FOLDER COMPILER FLAGS…` builds in a new folder, and prints the library. However it ends, it removes
 * the folder, and writes its status to descriptor 3.
 */
const SCRIPT = `
  folder=$1; shift
  trap 'status=$?; command -p rm -rf "$folder"; printf %3d $status >&3' EXIT
  trap 'kill -KILL $! 2>/dev/null; exit 130' HUP INT TERM
  command -p mkdir -m 700 "$folder" || exit
  exec 4<&0
  TMPDIR=$folder "$@" -o "$folder/library.so" <&4 >&2 &
  wait $! || exit
  if [ -f "$folder/library.so" ]; then command -p cat "$folder/library.so"; fi`;

/** The status until there is one. It takes its room beforehand, so that even a full disk lets the shell report. */
const RUNNING = '...';

export class Hang extends Error {
  constructor(compiler: string, milliseconds: number) {
    super(`${compiler} did not finish in ${milliseconds / 1000} s`);
  }
}

/** The first error in what a compiler printed. */
export function complaintIn(log: string): string {
  const lines = log.trim().split('\n');
  return lines.find((line) => line.includes('error')) ?? lines[0];
}

/** An ELF file ends with its table of sections. */
function lengthOfElf(library: Buffer): number {
  if (library.toString('latin1', 0, 4) !== '\x7fELF') return Infinity;
  return Number(library.readBigUInt64LE(40)) + library.readUInt16LE(58) * library.readUInt16LE(60);
}

/** A DLL goes on to the end of its last section. */
function lengthOfDll(library: Buffer): number {
  const header = library.readUInt32LE(60);
  if (library.toString('latin1', header, header + 4) !== 'PE\0\0') return Infinity;
  const last = header + 24 + library.readUInt16LE(header + 20) + 40 * (library.readUInt16LE(header + 6) - 1);
  return library.readUInt32LE(last + 20) + library.readUInt32LE(last + 16);
}

/** Loading a library that is cut short can crash. macOS checks its own. */
function isWhole(library: Buffer): boolean {
  if (process.platform === 'darwin') return library.length > 0;
  try {
    return (process.platform === 'win32' ? lengthOfDll : lengthOfElf)(library) <= library.length;
  } catch {
    return false;
  }
}

function contentOf(file: number): Buffer {
  const fs = nodeModule('fs');
  const content = Buffer.alloc(fs.fstatSync(file).size);
  return content.subarray(0, fs.readSync(file, content, 0, content.length, 0));
}

/** What a compiler left. It has a `status` only if that is known. */
interface Outcome {
  readonly library: Buffer;
  readonly log: string;
  readonly status?: string;
}

export abstract class Build {
  protected abstract readonly child: ChildProcess;
  private readonly deadline = Date.now() + TIMEOUT_MS;

  constructor(private readonly compiler: string) {}

  /** Whether `library` would not have to wait. */
  abstract get hasEnded(): boolean;

  /** Calls back from the event loop, which it keeps alive until then. */
  whenEnded(listener: () => void): void {
    this.child.once('exit', listener);
  }

  /** Waits for the library. Call it once. */
  library(): Buffer {
    const { compiler, child } = this;
    const sleeper = new Int32Array(new SharedArrayBuffer(4));
    try {
      while (!this.hasEnded && Date.now() < this.deadline) Atomics.wait(sleeper, 0, 0, POLL_MS);
      if (!this.hasEnded) child.kill();
      const { library, log, status } = this.outcome();
      if ((status ?? '0') === '0' && isWhole(library)) return library;
      if (child.killed) throw new Hang(compiler, TIMEOUT_MS);
      const complaint = status === '0' ? '' : complaintIn(log) || (status && `it ended with status ${status}`);
      throw new Error(complaint ? `${compiler}: ${complaint}` : `${compiler} did not write a whole library`);
    } finally {
      this.close();
    }
  }

  protected abstract outcome(): Outcome;
  protected abstract close(): void;
}

function start(command: string, args: string[], stdio: number[], cwd?: string): ChildProcess {
  const child = nodeModule('child_process').spawn(command, args, {
    stdio,
    cwd,
    timeout: TIMEOUT_MS,
    windowsHide: true,
  });
  child.on('error', () => {});
  if (child.pid === undefined) throw new Error('no process could be started for the compiler');
  return child;
}

function closeAll(files: number[]): void {
  for (const file of files.splice(0)) nodeModule('fs').closeSync(file);
}

/** Under a shell, which reports through files that have no names, so that Ctrl-C has nothing to leave behind. */
class PosixBuild extends Build {
  protected readonly child: ChildProcess;
  /** The source, the library, the compiler's messages and the status. */
  private readonly files: number[] = [];

  constructor(command: readonly string[], source: string, scratch: string) {
    super(command[0]);
    const shells: number[] = [];
    try {
      this.openFiles([source, '', '', RUNNING], scratch, shells);
      this.child = start('/bin/sh', ['-c', SCRIPT, 'sh', scratch, ...command], shells);
    } catch (error) {
      this.close();
      throw error;
    } finally {
      closeAll(shells);
    }
  }

  get hasEnded(): boolean {
    return this.status !== RUNNING || this.child.signalCode !== null;
  }

  protected outcome(): Outcome {
    const status = this.status.trim();
    return { status, library: contentOf(this.files[1]), log: String(contentOf(this.files[2])) };
  }

  protected close(): void {
    closeAll(this.files);
  }

  /** The shell has descriptors of its own, since in Deno each of our reads and writes moves the position. */
  private openFiles(contents: readonly string[], scratch: string, shells: number[]): void {
    const [fs, done] = [nodeModule('fs'), removeWithThread(scratch)];
    try {
      for (const content of contents) {
        const file = fs.openSync(scratch, 'wx+', 0o600);
        this.files.push(file);
        shells.push(fs.openSync(scratch, 'r+'));
        fs.unlinkSync(scratch);
        if (fs.writeSync(file, content, 0) < Buffer.byteLength(content)) throw new Error('the disk is full');
      }
    } finally {
      done();
    }
  }

  private get status(): string {
    return String(contentOf(this.files[3]));
  }
}

/** Windows says at once that a process has ended, though not how. The cache clears away a folder that Ctrl-C leaves. */
class WindowsBuild extends Build {
  protected readonly child: ChildProcess;

  constructor(
    [compiler, ...flags]: readonly string[],
    source: string,
    private readonly folder: string,
  ) {
    super(compiler);
    const [fs, files] = [nodeModule('fs'), [] as number[]];
    try {
      fs.mkdirSync(folder);
      fs.writeFileSync(`${folder}/source.c`, source);
      files.push(fs.openSync(`${folder}/source.c`, 'r'));
      files.push(fs.openSync(`${folder}/log`, 'w'));
      // The output's name is relative, since MinGW cannot spell every user's name.
      this.child = start(compiler, [...flags, '-o', 'library.dll'], [...files, files[1]], folder);
    } catch (error) {
      this.close();
      throw error;
    } finally {
      closeAll(files);
    }
  }

  get hasEnded(): boolean {
    try {
      return this.child.exitCode !== null || this.child.killed || !process.kill(this.child.pid as number, 0);
    } catch {
      return true;
    }
  }

  protected outcome(): Outcome {
    const [fs, path] = [nodeModule('fs'), `${this.folder}/library.dll`];
    const library = fs.existsSync(path) && !this.child.killed ? fs.readFileSync(path) : Buffer.alloc(0);
    return { library, log: fs.readFileSync(`${this.folder}/log`, 'utf8').replaceAll('\r', '') };
  }

  protected close(): void {
    try {
      nodeModule('fs').rmSync(this.folder, { recursive: true, force: true });
    } catch {
      // A virus scanner is reading it.
    }
  }
}

/** `scratch` is a path that does not exist, before or after. */
export function startBuild(command: readonly string[], source: string, scratch: string): Build {
  return new (process.platform === 'win32' ? WindowsBuild : PosixBuild)(command, source, scratch);
}

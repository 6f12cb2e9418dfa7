/**
 * A run of the compiler, beside this thread. It is watched through files that have no names, since the caller may not
 * return to its event loop before it needs the library, and since Ctrl-C then has nothing to leave behind.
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

/** Loading an ELF file that is cut short crashes. A whole one ends with its table of sections. macOS checks its own. */
function isWhole(library: Buffer): boolean {
  if (process.platform === 'darwin') return library.length > 0;
  if (library.length < 64 || library.toString('latin1', 0, 4) !== '\x7fELF') return false;
  const [table, entryBytes, entries] = [
    library.readBigUInt64LE(40),
    library.readUInt16LE(58),
    library.readUInt16LE(60),
  ];
  return Number(table) + entryBytes * entries <= library.length;
}

function contentOf(file: number): Buffer {
  const fs = nodeModule('fs');
  const content = Buffer.alloc(fs.fstatSync(file).size);
  return content.subarray(0, fs.readSync(file, content, 0, content.length, 0));
}

export class Build {
  /** The source, the library, the compiler's messages and the status. */
  private readonly files: number[] = [];
  private readonly shell: ChildProcess;
  private readonly deadline = Date.now() + TIMEOUT_MS;

  /** `scratch` is a path that does not exist, before or after. */
  constructor(
    private readonly command: readonly string[],
    source: string,
    scratch: string,
  ) {
    try {
      this.openFiles([source, '', '', RUNNING], scratch);
      const options = { stdio: this.files, timeout: TIMEOUT_MS };
      this.shell = nodeModule('child_process').spawn('/bin/sh', ['-c', SCRIPT, 'sh', scratch, ...command], options);
      this.shell.on('error', () => {});
      if (this.shell.pid === undefined) throw new Error('no process could be started for the compiler');
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Whether `library` would not have to wait. */
  get hasEnded(): boolean {
    return this.status !== RUNNING || this.shell.signalCode !== null;
  }

  /** Calls back from the event loop, which it keeps alive until then. */
  whenEnded(listener: () => void): void {
    this.shell.once('exit', listener);
  }

  /** Waits for the library. Call it once. */
  library(): Buffer {
    const [compiler] = this.command;
    const sleeper = new Int32Array(new SharedArrayBuffer(4));
    try {
      while (!this.hasEnded && Date.now() < this.deadline) Atomics.wait(sleeper, 0, 0, POLL_MS);
      if (!this.hasEnded) this.shell.kill();
      const status = this.status.trim();
      if (status !== '0' && this.shell.killed) throw new Hang(compiler, TIMEOUT_MS);
      if (status !== '0') {
        throw new Error(
          `${compiler}: ${complaintIn(String(contentOf(this.files[2]))) || `it ended with status ${status}`}`,
        );
      }
      const library = contentOf(this.files[1]);
      if (isWhole(library)) return library;
      throw new Error(`${compiler} did not write a whole library`);
    } finally {
      this.close();
    }
  }

  private openFiles(contents: readonly string[], scratch: string): void {
    const [fs, done] = [nodeModule('fs'), removeWithThread(scratch)];
    try {
      for (const content of contents) {
        const file = fs.openSync(scratch, 'wx+', 0o600);
        this.files.push(file);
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

  private close(): void {
    for (const file of this.files.splice(0)) nodeModule('fs').closeSync(file);
  }
}

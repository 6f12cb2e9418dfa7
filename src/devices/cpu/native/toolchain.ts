/** The system's C compiler. */
import { environment, nodeModule } from '../../../core/node.js';
import { SEMANTIC_FLAGS } from '../../../compiler/c/printer.js';
import { type CTarget, targetOf } from '../../../compiler/c/target.js';

const COMPILERS = ['cc', 'gcc', 'clang'];

/** No compiler takes nearly this long to say what it is, or to build a kernel, so one that does has hung. */
const PROBE_TIMEOUT_MS = 15_000;
const BUILD_TIMEOUT_MS = 60_000;

const MOST_OUTPUT_BYTES = 2 ** 28;

/**
 * `sh -c BUILD sh FOLDER COMPILER FLAGS…` builds in a new folder, and prints the library. The shell removes the folder
 * however things end: Ctrl-C ends Node at once, with no chance to.
 */
const BUILD = `
  folder=$1; shift
  trap 'command -p rm -rf "$folder"' EXIT
  trap 'kill -KILL $! 2>/dev/null; exit 1' HUP INT PIPE TERM
  command -p mkdir -m 700 "$folder" || exit
  exec 3<&0
  TMPDIR=$folder "$@" -o "$folder/library.so" <&3 >&2 &
  wait $! || exit
  if [ -f "$folder/library.so" ]; then command -p cat "$folder/library.so"; fi`;

class Hang extends Error {}

/** Returns what a program prints, or throws the first of its complaints under the compiler's name. */
function invoke(compiler: string, [program, ...args]: readonly string[], input: string, timeout: number): Buffer {
  const { error, status, signal, stdout, stderr } = nodeModule('child_process').spawnSync(program, args, {
    input,
    timeout,
    maxBuffer: MOST_OUTPUT_BYTES,
    killSignal: program === compiler ? 'SIGKILL' : 'SIGTERM',
  });
  if (status === 0) return stdout;
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ETIMEDOUT') {
    throw new Hang(`${compiler} did not finish in ${timeout / 1000} s`);
  }
  const lines = String(stderr ?? '')
    .trim()
    .split('\n');
  const complaint = lines.find((line) => line.includes('error')) ?? lines[0];
  throw new Error(`${compiler}: ${complaint || error?.message || `it ended with ${signal ?? `status ${status}`}`}`, {
    cause: error,
  });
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

export class Toolchain {
  readonly target: CTarget;
  /** The compiler's name and version, for people. */
  readonly version: string;
  private readonly flags: string[];
  /** A compiler that has hung is not waited for twice. */
  private hang: Hang | undefined;

  /** `macros` are those that the compiler predefines under `tuning`: they name its version and each CPU feature. */
  constructor(
    private readonly command: string,
    tuning: readonly string[],
    private readonly macros: string,
  ) {
    const { clang, vectorBytes, architecture } = (this.target = targetOf(macros));
    const number = /#define __VERSION__ "\D*([\d.]+)/.exec(macros)?.[1] ?? '';
    this.version = `${clang ? 'Clang' : 'GCC'} ${number}`;
    this.flags = [
      ...['-O2', '-fno-math-errno', '-fno-trapping-math', '-fno-stack-protector', '-shared', '-fPIC', '-pipe', '-w'],
      ...SEMANTIC_FLAGS,
      ...tuning,
      ...(clang ? [] : ['-ftree-vectorize', '-fvect-cost-model=dynamic']),
      ...(clang && vectorBytes === 64 ? ['-mprefer-vector-width=512'] : []),
      ...(architecture === 'arm' && process.platform === 'linux' ? ['-mno-outline-atomics'] : []),
    ];
  }

  /** All that a library depends on besides its source. */
  get identity(): string {
    return [process.platform, ...this.flags, ...this.macros.split('\n').sort()].join('\n');
  }

  /**
   * Builds a shared library, by way of a folder `scratch` that does not exist before or after. A kernel links against
   * nothing, which is quicker; the process has what it may call.
   */
  compile(source: string, kind: 'kernel' | 'pool', scratch: string): Buffer {
    if (this.hang) throw this.hang;
    const { command } = this;
    const libraries = process.platform !== 'linux' ? [] : kind === 'kernel' ? ['-nostdlib'] : ['-pthread', '-ldl'];
    const line = ['/bin/sh', '-c', BUILD, 'sh', scratch, command, ...this.flags, '-x', 'c', '-', ...libraries];
    try {
      const library = invoke(command, line, source, BUILD_TIMEOUT_MS);
      if (isWhole(library)) return library;
      throw new Error(`${command} did not write a whole library`);
    } catch (error) {
      if (error instanceof Hang) this.hang = error;
      throw error;
    }
  }
}

/** The compiler that LACUNA_CC names, or else the first on the PATH; undefined if there is none. A broken one throws. */
export function findToolchain(): Toolchain | undefined {
  const named = environment('LACUNA_CC');
  const tunings = [[process.arch === 'x64' ? '-march=native' : '-mcpu=native'], []];
  let failure: Error | undefined;
  for (const command of named ? [named] : COMPILERS.filter(isInstalled)) {
    for (const tuning of tunings) {
      try {
        const macros = String(invoke(command, [command, ...tuning, '-dM', '-E', '-x', 'c', '-'], '', PROBE_TIMEOUT_MS));
        if (macros.includes('#define __GNUC__ ')) return new Toolchain(command, tuning, macros);
        throw new Error(`${command} is neither GCC nor Clang`);
      } catch (error) {
        if (error instanceof Hang) throw error;
        failure = error as Error;
      }
    }
  }
  if (failure) throw failure;
  return undefined;
}

function isInstalled(command: string): boolean {
  const { delimiter, isAbsolute, join } = nodeModule('path');
  const folders = (environment('PATH') ?? '').split(delimiter).filter(isAbsolute);
  const path = folders.map((folder) => join(folder, command)).find(nodeModule('fs').existsSync);
  // Without the developer tools, macOS has a stand-in here that opens a window offering to install them.
  if (process.platform === 'darwin' && path?.startsWith('/usr/bin/')) {
    return nodeModule('child_process').spawnSync('/usr/bin/xcode-select', ['-p']).status === 0;
  }
  return path !== undefined;
}

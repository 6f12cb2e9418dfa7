/** The system's C compiler. */
import { environment, nodeModule } from '../../../core/node.js';
import { SEMANTIC_FLAGS } from '../../../compiler/c/printer.js';
import { type CTarget, targetOf } from '../../../compiler/c/target.js';
import { complaintIn, Hang } from './build.js';

const COMPILERS = ['cc', 'gcc', 'clang'];

/** A compiler that takes this long to say what it is has hung. */
const TIMEOUT_MS = 15_000;

/** The macros that a compiler predefines. */
function probe(command: string, tuning: readonly string[]): string {
  const flags = [...tuning, '-dM', '-E', '-x', 'c', '-'];
  const options = { input: '', encoding: 'utf8', timeout: TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
  const { error, status, signal, stdout, stderr } = nodeModule('child_process').spawnSync(command, flags, options);
  if (status === 0 && stdout.includes('#define __GNUC__ ')) return stdout;
  if (status === 0) throw new Error(`${command} is neither GCC nor Clang`);
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ETIMEDOUT') throw new Hang(command, TIMEOUT_MS);
  const complaint = complaintIn(stderr ?? '') || error?.message || `it ended with ${signal ?? `status ${status}`}`;
  throw new Error(`${command}: ${complaint}`, { cause: error });
}

export class Toolchain {
  readonly target: CTarget;
  /** The compiler's name and version, for people. */
  readonly version: string;
  private readonly flags: string[];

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

  /** Builds a shared library from stdin. A kernel links against nothing, which is quicker; the process has what it may call. */
  commandFor(kind: 'kernel' | 'pool'): string[] {
    const { kernel, pool } =
      process.platform === 'linux'
        ? { kernel: ['-nostdlib'], pool: ['-pthread', '-ldl'] }
        : { kernel: [], pool: process.platform === 'darwin' ? ['-Wl,-undefined,dynamic_lookup'] : [] };
    return [this.command, ...this.flags, '-x', 'c', '-', ...(kind === 'kernel' ? kernel : pool)];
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
        return new Toolchain(command, tuning, probe(command, tuning));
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

/** The system's C compiler. */
import { environment, nodeModule } from '../../../core/node.js';
import { SEMANTIC_FLAGS } from '../../../compiler/c/printer.js';
import { type CTarget, targetOf } from '../../../compiler/c/target.js';
import { TierMissing } from '../tier.js';
import { complaintIn, Hang } from './build.js';

const COMPILERS = ['cc', 'gcc', 'clang'];

/** A compiler that takes this long to say what it is has hung. */
const TIMEOUT_MS = 15_000;

/** The macros that a compiler predefines. */
function probe(command: string, tuning: readonly string[]): string {
  const flags = [...tuning, '-dM', '-E', '-x', 'c', '-'];
  const options = {
    input: '',
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
    windowsHide: true,
  } as const;
  const { error, status, signal, stdout, stderr } = nodeModule('child_process').spawnSync(command, flags, options);
  if (status === 0 && /#define __(GNUC|clang)__ /.test(stdout)) return stdout.replaceAll('\r', '');
  if (status === 0) throw new Error(`${command} is neither GCC nor Clang`);
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ETIMEDOUT') throw new Hang(command, TIMEOUT_MS);
  const complaint = complaintIn(stderr ?? '') || error?.message || `it ended with ${signal ?? `status ${status}`}`;
  throw new Error(`${command}: ${complaint}`, { cause: error });
}

/** The first GCC whose assembler is sure to have the option below. */
const OLDEST_MINGW = 12;

/** Refuses compilers whose code would not run here. Perl, R and Cygwin put such on the PATH. */
function windowsFlags(command: string, macros: string, { clang, architecture }: CTarget): string[] {
  const fits = macros.includes('#define _WIN64 ') && architecture === (process.arch === 'x64' ? 'x86' : 'arm');
  if (!fits || (!clang && Number(/#define __GNUC__ (\d+)/.exec(macros)?.[1]) < OLDEST_MINGW)) {
    const reason = `${command} ${fits ? 'is too old' : 'builds for another system'}`;
    throw new TierMissing(reason, `Install Clang, or MinGW-w64 with GCC ${OLDEST_MINGW} or later.`);
  }
  // GCC spills AVX registers as if the stack were aligned for them, which on Windows it is not (its bug 54412).
  return clang || architecture !== 'x86' ? [] : ['-Wa,-muse-unaligned-vector-move'];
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
      ...['-O2', '-fno-math-errno', '-fno-trapping-math', '-fno-stack-protector', '-shared', '-pipe', '-w'],
      ...(process.platform === 'win32' ? windowsFlags(command, macros, this.target) : ['-fPIC']),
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

  /** Builds a shared library from stdin. */
  commandFor(kind: 'kernel' | 'pool'): string[] {
    return [this.command, ...this.flags, '-x', 'c', '-', ...this.linking(kind)];
  }

  private linking(kind: 'kernel' | 'pool'): string[] {
    // A kernel links against nothing, which is quicker; the process has what it may call.
    if (process.platform === 'linux') return kind === 'kernel' ? ['-nostdlib'] : ['-pthread', '-ldl'];
    // The compiler's own DLLs are not where Windows would look for them.
    if (this.macros.includes('#define __MINGW64__ ')) return ['-static', '-s'];
    return kind === 'kernel' && this.macros.includes('#define _MSC_VER ') ? ['-Wl,/export:lacuna_kernel'] : [];
  }
}

/** The compiler that LACUNA_CC names, or else the first on the PATH; undefined if there is none. A broken one throws. */
export function findToolchain(): Toolchain | undefined {
  const named = environment('LACUNA_CC');
  const tunings = [[process.arch === 'x64' ? '-march=native' : '-mcpu=native'], []];
  let failure: Error | undefined;
  for (const command of named ? [locate(named) ?? named] : COMPILERS.flatMap((name) => locate(name) ?? [])) {
    for (const tuning of tunings) {
      try {
        return new Toolchain(command, tuning, probe(command, tuning));
      } catch (error) {
        if (error instanceof Hang) throw error;
        failure = error as Error;
        if (error instanceof TierMissing) break;
      }
    }
  }
  if (failure) throw failure;
  return undefined;
}

/** What to start for a command, if it is on the PATH. */
function locate(command: string): string | undefined {
  const { delimiter, isAbsolute, join } = nodeModule('path');
  const isWindows = process.platform === 'win32';
  const folders = (environment('PATH') ?? '').split(delimiter).filter(isAbsolute);
  const file = isWindows ? command.replace(/(\.exe)?$/i, '.exe') : command;
  const path = folders.map((folder) => join(folder, file)).find((path) => nodeModule('fs').existsSync(path));
  // Given a bare name, Windows would look in the current folder first.
  if (isWindows || !path) return path;
  // Without the developer tools, macOS has a stand-in here that opens a window offering to install them.
  const mayBeStandIn = process.platform === 'darwin' && path.startsWith('/usr/bin/');
  if (mayBeStandIn && nodeModule('child_process').spawnSync('/usr/bin/xcode-select', ['-p']).status !== 0) return;
  return command;
}

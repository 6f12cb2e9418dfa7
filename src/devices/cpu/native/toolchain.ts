/** The system's C compiler. */
import { environment, nodeModule } from '../../../core/node.js';
import { SEMANTIC_FLAGS } from '../../../compiler/c/printer.js';
import { type CTarget, targetOf } from '../../../compiler/c/target.js';

const COMPILERS = ['cc', 'gcc', 'clang'];

/** No kernel takes nearly this long, so a compiler that does has hung. */
const TIMEOUT_MS = 120_000;

/** Returns what the compiler prints, or throws the first of its complaints. */
function invoke(command: string, flags: readonly string[], input: string, scratch?: string): string {
  const { error, status, signal, stdout, stderr } = nodeModule('child_process').spawnSync(command, flags, {
    input,
    encoding: 'utf8',
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
    env: scratch ? { ...process.env, TMPDIR: scratch } : process.env,
  });
  if (status === 0) return stdout;
  const lines = (stderr ?? '').trim().split('\n');
  const complaint = lines.find((line) => line.includes('error')) ?? lines[0];
  throw new Error(`${command}: ${complaint || error?.message || `it ended with ${signal ?? `status ${status}`}`}`, {
    cause: error,
  });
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

  /** Builds a shared library. A kernel links against nothing, which is quicker; the process has what it may call. */
  compile(source: string, output: string, kind: 'kernel' | 'pool'): void {
    const libraries = process.platform !== 'linux' ? [] : kind === 'kernel' ? ['-nostdlib'] : ['-pthread', '-ldl'];
    const flags = [...this.flags, '-o', output, '-x', 'c', '-', ...libraries];
    invoke(this.command, flags, source, nodeModule('path').dirname(output));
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
        const macros = invoke(command, [...tuning, '-dM', '-E', '-x', 'c', '-'], '');
        if (macros.includes('#define __GNUC__ ')) return new Toolchain(command, tuning, macros);
        throw new Error(`${command} is neither GCC nor Clang`);
      } catch (error) {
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

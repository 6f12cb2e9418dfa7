/** The native tier: IR → C → the system's compiler → a library that runs on the thread pool, in place. */
import type Koffi from 'koffi';
import { inNode, nodeModule } from '../../../core/node.js';
import { traced } from '../../../core/trace.js';
import { printC } from '../../../compiler/c/printer.js';
import { type Program, STORED_BYTES } from '../../../compiler/ir/program.js';
import { type Runner, type Tier, TierMissing } from '../tier.js';
import { LibraryCache } from './cache.js';
import { foreign } from './foreign.js';
import { uninterrupted } from './latch.js';
import { NativePool } from './pool.js';
import { POOL_SOURCE } from './pool-source.js';
import { findToolchain, type Toolchain } from './toolchain.js';

/** A kernel's private arrays live on the stack, of which `koffi` gives a call 2 MiB. */
const MOST_PRIVATE_BYTES = 2 ** 20;

export class NativeTier implements Tier {
  /** There once the tier has started. */
  pool: NativePool | undefined;
  private readonly cache: LibraryCache;

  constructor(
    private readonly koffi: typeof Koffi,
    private readonly toolchain: Toolchain,
  ) {
    this.cache = new LibraryCache(toolchain.identity);
  }

  get detail(): string {
    const { version, target } = this.toolchain;
    return `${version}, ${8 * target.vectorBytes}-bit vectors, kernels in ${this.cache.folders.at(-1)}`;
  }

  start(): NativePool {
    return (this.pool ??= this.load('pool', POOL_SOURCE, 'pool', (path) =>
      uninterrupted(() => new NativePool(this.koffi, path)),
    ));
  }

  isCached(program: Program, fused: boolean): boolean {
    return this.cache.find(program.name, this.print(program, fused)) !== undefined;
  }

  compile(program: Program, fused: boolean): Runner {
    const bytes = program.regions.reduce((sum, { stored, length }) => sum + length * STORED_BYTES[stored], 0);
    if (bytes > MOST_PRIVATE_BYTES) throw new Error(`${program.name} needs ${bytes} bytes of stack`);
    const pool = this.start();
    return this.load(program.name, this.print(program, fused), 'kernel', (path) => pool.load(program, path));
  }

  private print(program: Program, fused: boolean): string {
    const { target } = this.toolchain;
    return printC(program, { ...target, fused: fused && target.fused });
  }

  /** Opens the library of `source`, from the cache if it is there. */
  private load<T>(name: string, source: string, kind: 'kernel' | 'pool', open: (path: string) => T): T {
    const { cache, toolchain } = this;
    const build = (): string => cache.add(name, source, (scratch) => toolchain.compile(source, kind, scratch));
    const path = cache.find(name, source) ?? traced('compile', name, 'cpu native', build);
    try {
      return open(path);
    } catch (error) {
      // If it were kept, mending the compiler would not help.
      nodeModule('fs').rm(path, () => {});
      throw error;
    }
  }
}

export function openNative(): NativeTier {
  if (!inNode) throw new TierMissing('only Node can run native code');
  if (process.platform === 'win32' || !['x64', 'arm64'].includes(process.arch)) {
    throw new TierMissing(`it is not built for ${process.platform} on ${process.arch}`);
  }
  const toolchain = findToolchain();
  if (!toolchain) throw new TierMissing('there is no C compiler', 'Install GCC or Clang, or name one in LACUNA_CC.');
  const koffi = foreign();
  if (!koffi) throw new TierMissing("koffi's binary is missing", 'Install Lacuna with its optional dependencies.');
  return new NativeTier(koffi, toolchain);
}

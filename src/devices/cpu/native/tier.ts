/** The native tier: IR → C → the system's compiler → a library that runs on the thread pool, in place. */
import { inNode, nodeModule } from '../../../core/node.js';
import { traced } from '../../../core/trace.js';
import { printC } from '../../../compiler/c/printer.js';
import { type Program, STORED_BYTES } from '../../../compiler/ir/program.js';
import { type Runner, type Tier, TierMissing } from '../tier.js';
import { addonSource } from './addon-source.js';
import { type Build, Hang, startBuild } from './build.js';
import { LibraryCache } from './cache.js';
import { NativePool } from './pool.js';
import { findToolchain, type Toolchain } from './toolchain.js';

/** A kernel's private arrays live on the stack, and may take a quarter of it. A thread has 4 MiB, unless a worker was given less. */
function mostPrivateBytes(): number {
  return Math.min(nodeModule('worker_threads').resourceLimits.stackSizeMb ?? 4, 4) * 2 ** 18;
}

interface Recipe {
  readonly name: string;
  readonly source: string;
  readonly kind: 'kernel' | 'pool';
}

export class NativeTier implements Tier {
  /** There once the tier has started. */
  pool: NativePool | undefined;
  private readonly poolRecipe: Recipe = { name: 'pool', source: addonSource(), kind: 'pool' };
  private readonly cache: LibraryCache;
  /** By source: the builds that have begun, and why those that are not in the cache failed. */
  private readonly builds = new Map<string, Build>();
  private readonly failures = new Map<string, Error>();
  /** A compiler that has hung is not waited for twice. */
  private hang: Hang | undefined;

  constructor(private readonly toolchain: Toolchain) {
    this.cache = new LibraryCache(toolchain.identity);
  }

  get vectorBytes(): number {
    return this.toolchain.target.vectorBytes;
  }

  get detail(): string {
    return `${this.toolchain.version}, ${8 * this.vectorBytes}-bit vectors, kernels in ${this.cache.folders.at(-1)}`;
  }

  start(): NativePool {
    return (this.pool ??= this.load(this.poolRecipe, (path) => new NativePool(path)));
  }

  isCached(program: Program, fused: boolean): boolean {
    return this.cache.find(program.name, this.recipeOf(program, fused).source) !== undefined;
  }

  /** Starts whatever an unfused `compile` would wait for. The function returned says whether that has ended, well or badly. */
  prepare(program: Program): () => boolean {
    const recipes = [...(this.pool ? [] : [this.poolRecipe]), this.recipeOf(program, false)];
    for (const recipe of recipes) if (!this.cache.find(recipe.name, recipe.source)) this.begin(recipe);
    return () => recipes.every(({ source }) => this.builds.get(source)?.hasEnded ?? true);
  }

  compile(program: Program, fused: boolean): Runner {
    const bytes = program.regions.reduce((sum, { stored, length }) => sum + length * STORED_BYTES[stored], 0);
    if (bytes > mostPrivateBytes()) throw new Error(`${program.name} needs ${bytes} bytes of stack`);
    const pool = this.start();
    return this.load(this.recipeOf(program, fused), (path) => pool.load(program, path));
  }

  private recipeOf(program: Program, fused: boolean): Recipe {
    const { target } = this.toolchain;
    return { name: program.name, source: printC(program, { ...target, fused: fused && target.fused }), kind: 'kernel' };
  }

  /** A build that nobody waits for still goes into the cache, for the next process. */
  private begin(recipe: Recipe): void {
    const { source, kind } = recipe;
    if (this.builds.has(source) || this.failures.has(source) || this.hang) return;
    try {
      const build = startBuild(this.toolchain.commandFor(kind), source, this.cache.draft());
      this.builds.set(source, build);
      build.whenEnded(() => this.builds.get(source) === build && this.finish(recipe));
    } catch (error) {
      this.failures.set(source, error as Error);
    }
  }

  /** Waits for a build, if there is one. Returns its library's path, if it gave one. */
  private finish({ name, source }: Recipe): string | undefined {
    const build = this.builds.get(source);
    this.builds.delete(source);
    try {
      return build && traced('compile', name, 'cpu native', () => this.cache.add(name, source, build.library()));
    } catch (error) {
      if (error instanceof Hang) this.hang = error;
      this.failures.set(source, error as Error);
      return undefined;
    }
  }

  /** Opens a library, from the cache if it is there. */
  private load<T>(recipe: Recipe, open: (path: string) => T): T {
    let path = this.cache.find(recipe.name, recipe.source);
    if (!path) this.begin(recipe);
    path ??= this.finish(recipe);
    if (!path) throw this.failures.get(recipe.source) ?? this.hang;
    try {
      return open(path);
    } catch (error) {
      // If it were kept, mending the compiler would not help.
      nodeModule('fs').rm(path, () => {});
      throw error;
    }
  }
}

interface Deno {
  readonly permissions: { querySync(what: { name: string }): { state: string } };
}

/** Asking first keeps Deno from prompting in the middle of a computation. */
function checkPermissions(): void {
  const { Deno } = globalThis as { Deno?: Deno };
  const { permission } = process as { permission?: { has(scope: string): boolean } };
  const isGranted = (name: string): boolean => Deno?.permissions.querySync({ name }).state === 'granted';
  if (Deno && !['run', 'ffi', 'read', 'write', 'env', 'sys'].every(isGranted)) {
    throw new TierMissing('Deno does not let it compile and load code', 'Run with --allow-all.');
  }
  if (permission && !permission.has('child')) {
    const flags = '--allow-child-process, --allow-addons and access to the cache folder';
    throw new TierMissing('Node does not let it start a compiler', `Run with ${flags}.`);
  }
}

export function openNative(): NativeTier {
  if (!inNode) throw new TierMissing('only Node can run native code');
  if (!['x64', 'arm64'].includes(process.arch)) {
    throw new TierMissing(`it is not built for ${process.platform} on ${process.arch}`);
  }
  checkPermissions();
  const toolchain = findToolchain();
  if (!toolchain) throw new TierMissing('there is no C compiler', 'Install GCC or Clang, or name one in LACUNA_CC.');
  return new NativeTier(toolchain);
}

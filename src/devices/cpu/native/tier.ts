/** The native tier: IR → C → the system's compiler → a library that runs on the thread pool, in place. */
import type Koffi from 'koffi';
import type { HostArray } from '../../../core/dtype.js';
import { inNode } from '../../../core/node.js';
import { traced } from '../../../core/trace.js';
import { printC } from '../../../compiler/c/printer.js';
import { type Program, STORED_BYTES } from '../../../compiler/ir/program.js';
import type { Span } from '../../../runtime/backend.js';
import type { HostBlock } from '../memory.js';
import { type Runner, type Tier, TierMissing } from '../tier.js';
import { LibraryCache } from './cache.js';
import { foreign } from './foreign.js';
import { POOL_SOURCE } from './pool-source.js';
import { findToolchain, type Toolchain } from './toolchain.js';

/** A kernel's private arrays live on the stack, of which `koffi` gives a call 2 MiB. */
const MOST_PRIVATE_BYTES = 2 ** 20;

/** The pool's `launch` struct, in slots of 8 bytes: the kernel; the count and the threads; then each argument. */
class Frame {
  static readonly FIRST_ARGUMENT = 2;
  readonly f64: Float64Array;
  readonly f32: Float32Array;
  readonly i32: Int32Array;
  readonly addresses: BigUint64Array;

  constructor(args: number) {
    const memory = new ArrayBuffer(8 * (Frame.FIRST_ARGUMENT + args));
    this.f64 = new Float64Array(memory);
    this.f32 = new Float32Array(memory);
    this.i32 = new Int32Array(memory);
    this.addresses = new BigUint64Array(memory);
  }

  setSize(count: number, threads: number): void {
    this.i32[2] = count;
    this.i32[3] = threads;
  }
}

export class NativeTier implements Tier {
  private readonly cache: LibraryCache;
  private readonly launch: (frame: HostArray) => void;
  private readonly moveBytes: (frame: HostArray) => void;
  private readonly open: (path: string, kernel: BigUint64Array) => string | null;
  private readonly moveFrame = new Frame(3);

  constructor(
    koffi: typeof Koffi,
    private readonly toolchain: Toolchain,
  ) {
    this.cache = new LibraryCache(toolchain.identity);
    const pool = koffi.load(this.cache.find('pool', POOL_SOURCE) ?? this.build('pool', POOL_SOURCE, 'pool'));
    if (!pool.func('int lacuna_pin()')()) throw new Error('the thread pool cannot be kept loaded');
    this.launch = pool.func('void lacuna_launch(void *)');
    this.moveBytes = pool.func('void lacuna_move(void *)');
    this.open = pool.func('const char *lacuna_open(const char *, void *)');
  }

  get detail(): string {
    const { version, target } = this.toolchain;
    return `${version}, ${8 * target.vectorBytes}-bit vectors, kernels in ${this.cache.folders.at(-1)}`;
  }

  cached(program: Program, fused: boolean): Runner | undefined {
    const path = this.cache.find(program.name, this.print(program, fused));
    return path ? this.load(program, path) : undefined;
  }

  compile(program: Program, fused: boolean): Runner {
    const source = this.print(program, fused);
    return this.load(program, this.cache.find(program.name, source) ?? this.build(program.name, source, 'kernel'));
  }

  /** Copies `source` to `target`, or with no source, zeroes it. */
  move(source: Span<HostBlock> | undefined, target: Span<HostBlock>, threads: number): void {
    const frame = this.moveFrame;
    frame.setSize(0, threads);
    frame.addresses[Frame.FIRST_ARGUMENT] = target.block.address + BigInt(target.offset);
    frame.addresses[Frame.FIRST_ARGUMENT + 1] = source ? source.block.address + BigInt(source.offset) : 0n;
    frame.f64[Frame.FIRST_ARGUMENT + 2] = target.bytes;
    this.moveBytes(frame.i32);
    // Using the blocks after the call keeps the collector from them until then.
    source?.block.touch(false);
    target.block.touch(true);
  }

  private print(program: Program, fused: boolean): string {
    const bytes = program.regions.reduce((sum, { stored, length }) => sum + length * STORED_BYTES[stored], 0);
    if (bytes > MOST_PRIVATE_BYTES) throw new Error(`${program.name} needs ${bytes} bytes of stack`);
    const { target } = this.toolchain;
    return printC(program, { ...target, fused: fused && target.fused });
  }

  private build(name: string, source: string, kind: 'kernel' | 'pool'): string {
    return traced('compile', name, 'cpu native', () =>
      this.cache.add(name, source, (path) => this.toolchain.compile(source, path, kind)),
    );
  }

  private load({ params }: Program, path: string): Runner {
    const frame = new Frame(params.length);
    const failure = this.open(path, frame.addresses);
    if (failure !== null) throw new Error(failure);
    const { launch } = this;
    const types = params.map((param) => (param.kind === 'region' ? undefined : param.type));
    return ({ args, count }, threads) => {
      frame.setSize(count, threads);
      for (let k = 0; k < args.length; k++) {
        const arg = args[k];
        const slot = Frame.FIRST_ARGUMENT + k;
        if (typeof arg !== 'number') frame.addresses[slot] = arg.block.address;
        else if (types[k] === 'f64') frame.f64[slot] = arg;
        else if (types[k] === 'f32') frame.f32[2 * slot] = arg;
        else frame.i32[2 * slot] = arg;
      }
      launch(frame.i32);
      return true;
    };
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

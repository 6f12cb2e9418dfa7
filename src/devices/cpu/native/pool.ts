/** The JavaScript side of the thread pool in pool-source.ts. */
import type { Program } from '../../../compiler/ir/program.js';
import type { Span } from '../../../runtime/backend.js';
import { Frame } from '../frame.js';
import type { HostBlock } from '../memory.js';
import { type Runner, touchOperands } from '../tier.js';
import { type RawMemory, useRawMemory } from './foreign.js';

/** The pool's `launch` struct: a slot for the kernel, two for the items and the threads, and then the arguments. */
const [FIRST_WORD, COUNT_WORD, THREADS_WORD, FIRST_ARGUMENT] = [2, 3, 4, 3];

const frameFor = (args: number): Frame => new Frame(new ArrayBuffer(8 * (FIRST_ARGUMENT + args)));

/** What addon-source.ts exports. */
interface Addon extends RawMemory {
  launch(frame: Int32Array): void;
  move(frame: Int32Array): void;
  open(path: Uint8Array, kernel: BigUint64Array): string;
}

export class NativePool {
  private readonly addon: Addon;
  private readonly moveFrame = frameFor(3);

  constructor(path: string) {
    const module = { exports: {} };
    process.dlopen(module, path);
    if (!('adviseHugePages' in module.exports)) throw new Error('the thread pool cannot be kept loaded');
    useRawMemory((this.addon = module.exports as Addon));
  }

  /** Loads the library of a kernel. */
  load({ params }: Program, path: string): Runner {
    const frame = frameFor(params.length);
    const failure = this.addon.open(Buffer.from(`${path}\0`), frame.addresses);
    if (failure !== '') throw new Error(failure);
    const types = params.map((param) => (param.kind === 'region' ? 'u32' : param.type));
    return (launch, threads, first = 0) => {
      const { args } = launch;
      frame.words[FIRST_WORD] = first;
      frame.words[COUNT_WORD] = launch.count - first;
      frame.words[THREADS_WORD] = threads;
      for (let k = 0; k < args.length; k++) {
        const arg = args[k];
        if (typeof arg === 'number') frame.setNumber(FIRST_ARGUMENT + k, types[k], arg);
        else frame.addresses[FIRST_ARGUMENT + k] = arg.block.address;
      }
      this.addon.launch(frame.words);
      touchOperands(launch);
      return true;
    };
  }

  /** Copies `source` to `target`, or with no source, zeroes it. */
  move(source: Span<HostBlock> | undefined, target: Span<HostBlock>, threads: number): void {
    const frame = this.moveFrame;
    frame.words[THREADS_WORD] = threads;
    frame.addresses[FIRST_ARGUMENT] = target.block.address + BigInt(target.offset);
    frame.addresses[FIRST_ARGUMENT + 1] = source ? source.block.address + BigInt(source.offset) : 0n;
    frame.setNumber(FIRST_ARGUMENT + 2, 'f64', target.bytes);
    this.addon.move(frame.words);
    // Using the blocks after the call keeps the collector from them until then.
    source?.block.touch(false);
    target.block.touch(true);
  }
}

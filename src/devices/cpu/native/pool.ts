/** The JavaScript side of the thread pool in pool-source.ts. */
import type Koffi from 'koffi';
import type { Program } from '../../../compiler/ir/program.js';
import type { Span } from '../../../runtime/backend.js';
import { Frame } from '../frame.js';
import type { HostBlock } from '../memory.js';
import { type Runner, touchOperands } from '../tier.js';

/** The pool's `launch` struct: a slot for the kernel, two for the items and the threads, and then the arguments. */
const [FIRST_WORD, COUNT_WORD, THREADS_WORD, FIRST_ARGUMENT] = [2, 3, 4, 3];

const frameFor = (args: number): Frame => new Frame(new ArrayBuffer(8 * (FIRST_ARGUMENT + args)));

export class NativePool {
  private readonly launch: (frame: Int32Array) => void;
  private readonly moveBytes: (frame: Int32Array) => void;
  private readonly open: (path: string, kernel: BigUint64Array) => string | null;
  private readonly moveFrame = frameFor(3);

  constructor(koffi: typeof Koffi, path: string) {
    const library = koffi.load(path);
    if (!library.func('int lacuna_pin()')()) throw new Error('the thread pool cannot be kept loaded');
    this.launch = library.func('void lacuna_launch(void *)');
    this.moveBytes = library.func('void lacuna_move(void *)');
    this.open = library.func('const char *lacuna_open(const char *, void *)');
  }

  /** Loads the library of a kernel. */
  load({ params }: Program, path: string): Runner {
    const frame = frameFor(params.length);
    const failure = this.open(path, frame.addresses);
    if (failure !== null) throw new Error(failure);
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
      this.launch(frame.words);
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
    this.moveBytes(frame.words);
    // Using the blocks after the call keeps the collector from them until then.
    source?.block.touch(false);
    target.block.touch(true);
  }
}

import { type Block, type Heap, Pool, type PoolOptions } from '../../runtime/pool.js';

export interface SimulatedBlock extends Block {
  readonly data: Uint8Array;
  /** For each byte, whether it holds a value. */
  readonly defined: Uint8Array;
}

/** The memory of the simulated card. */
const TOTAL_BYTES = 2 ** 31;

class SimulatedHeap implements Heap<SimulatedBlock> {
  private held = 0;

  reserve(bytes: number): SimulatedBlock | undefined {
    if (this.held + bytes > TOTAL_BYTES) return undefined;
    this.held += bytes;
    return { bytes, data: new Uint8Array(bytes), defined: new Uint8Array(bytes) };
  }

  free(block: SimulatedBlock): void {
    this.held -= block.bytes;
  }

  capacity(): { free: number; total: number } {
    return { free: TOTAL_BYTES - this.held, total: TOTAL_BYTES };
  }
}

/** A pool whose blocks forget their content when they are freed, and which can be made to run out. */
export class SimulatedPool extends Pool<SimulatedBlock> {
  /** How many allocations have been asked for. */
  allocations = 0;
  private failing = 0;
  private readonly empty: Pool<SimulatedBlock>;

  constructor(device: string, options: PoolOptions) {
    const heap = new SimulatedHeap();
    super(device, heap, options);
    this.empty = new Pool(device, heap, { memoryLimit: 0 });
  }

  /** Makes the `nth` allocation from now fail, once; 1 is the next, and 0 is none. */
  failAllocation(nth: number): void {
    this.failing = this.allocations + nth;
  }

  override take(operation: string, needed: number): SimulatedBlock {
    return ++this.allocations === this.failing ? this.empty.take(operation, needed) : super.take(operation, needed);
  }

  override give(block: SimulatedBlock): void {
    block.defined.fill(0);
    super.give(block);
  }
}

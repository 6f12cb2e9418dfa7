/**
 * Reusing the memory of results that were dropped and not disposed. Left to the collector, it would go back to the
 * system, to be faulted in again page by page, and each 64 MiB of new buffers would cost a full collection.
 */
import { Chore } from '../../core/chore.js';
import { letGo, weakly } from '../../core/weak.js';
import { HostBlock } from './memory.js';

/**
 * The most that is kept from the collector: in bytes, as a share of the machine's memory, and in blocks.
 * More makes collections rarer, and the process larger.
 */
const MOST_HELD = { bytes: 2 ** 28, share: 1 / 64, blocks: 24 };

/** Smaller blocks are cheap to replace. Where fewer than so many fit, none would be dead by its turn. */
const SMALLEST = 2 ** 22;
const FEWEST = 3;

/** How much larger than a new block its memory may be. */
const NEAR_FIT = 1.25;

/** A block's memory, which is held, and the block, which is not. */
interface Lot {
  readonly memory: ArrayBufferLike;
  readonly offset: number;
  readonly bytes: number;
  owner: WeakRef<HostBlock> | undefined;
}

export class Salvage {
  /** In the order in which they were last looked at. */
  private readonly lots = new Map<ArrayBufferLike, Lot>();
  private held = 0;
  private isBusy = false;
  private readonly chore = new Chore(() => this.rest());
  private mostBytes: number | undefined;

  constructor(private readonly machineBytes: () => number) {}

  /** A block in the memory of one that has been collected. Looking can save garbage, so just one lot is looked at. */
  take(bytes: number): HostBlock | undefined {
    if (bytes < SMALLEST) return undefined;
    for (const lot of this.lots.values()) {
      if (lot.bytes < bytes || lot.bytes > NEAR_FIT * bytes) continue;
      const block = lot.owner?.deref() ? undefined : new HostBlock(lot.memory, lot.offset, bytes);
      if (block) lot.owner = weakly(block);
      else letGo();
      this.drop(lot.memory);
      this.hold(lot);
      return block;
    }
    return undefined;
  }

  /** Keeps a new block's memory, in place of the oldest. */
  watch(block: HostBlock): void {
    const { memory, offset, bytes } = block;
    const owner = bytes >= SMALLEST && FEWEST * bytes <= this.room ? weakly(block) : undefined;
    if (owner) this.hold({ memory, offset, bytes, owner });
  }

  /** Leaves this memory to the collector. */
  drop(memory: ArrayBufferLike): void {
    this.held -= this.lots.get(memory)?.bytes ?? 0;
    this.lots.delete(memory);
  }

  clear(): void {
    this.lots.clear();
    this.held = 0;
  }

  private get room(): number {
    return (this.mostBytes ??= Math.min(MOST_HELD.bytes, MOST_HELD.share * this.machineBytes()));
  }

  private hold(lot: Lot): void {
    for (const oldest of this.lots.keys()) {
      if (this.held + lot.bytes <= this.room && this.lots.size < MOST_HELD.blocks) break;
      this.drop(oldest);
    }
    this.lots.set(lot.memory, lot);
    this.held += lot.bytes;
    this.isBusy = true;
    this.chore.remind();
  }

  /** Lets go of everything after a period with no new block. Returns whether anything is still held. */
  private rest(): boolean {
    if (!this.isBusy) this.clear();
    this.isBusy = false;
    return this.held > 0;
  }
}

import { Chore } from '../core/chore.js';
import { OutOfMemoryError } from '../core/errors.js';
import { showBytes } from '../core/show.js';
import { traced } from '../core/trace.js';
import { Census } from '../core/weak.js';

/** A piece of a device's memory. Each device adds what it needs to find it. */
export interface Block {
  readonly bytes: number;
  /** Why its content is wrong, on a device that learns of failures late. */
  readonly fault?: Error;
}

/** Where a pool gets its memory. */
export interface Heap<B extends Block> {
  /** A block of `bytes`, a multiple of 16, or undefined if there is no room. */
  reserve(bytes: number): B | undefined;
  free(block: B): void;
  /** The device's memory, and how much of it nobody holds. */
  capacity(): { free: number; total: number };
  /** Whether the garbage collector frees the blocks that are never given back. */
  readonly collected?: boolean;
  /** For such a heap, a bound on the bytes that have not been collected. */
  readonly atMost?: () => number;
  /** Whether blocks have just the size asked for and are never reused, so that a memory checker sees every overrun. */
  readonly exact?: boolean;
  /** Whether work on `stream` can have an idle block without waiting for another stream. */
  suits?(block: B, stream: unknown): boolean;
}

/** Bytes of a device's memory. */
export interface MemoryUsage {
  /** Held by arrays and plans. On the CPU that is until they are collected, and buffers under 64 KiB are not counted. */
  readonly used: number;
  /** Freed, and kept for reuse. */
  readonly pooled: number;
  /** The most that has been used at once. */
  readonly peak: number;
  readonly total: number;
}

export interface PoolOptions {
  /** The most bytes that the device may hold, pooled ones included. */
  readonly memoryLimit?: number;
  /** The most bytes of freed memory to keep for reuse. */
  readonly poolLimit?: number;
}

/** Below this, watching a collected block costs more than making a new one. It is not counted, and few are kept. */
const SMALLEST_WATCHED = 64 * 1024;

/** The most of those that are kept of one size. A small factorisation holds dozens of lists of one length. */
const MOST_UNWATCHED = { blocks: 32, bytes: 4 * SMALLEST_WATCHED };

/** Sizes between one power of two and the next. More waste less, and are reused less often. */
const SIZES_AN_OCTAVE = 32;

/** With this many idle blocks of a size, all busy on other streams, waiting for the oldest beats reserving yet another. */
const MOST_PASSED_OVER = 8;

/** A size that is not among this many returns has gone out of use, and its blocks are freed. Fewer would free some in vain. */
const SHELF_LIFE = 2 ** 16;

/**
 * A loop needs as much idle memory as its use swings by, and more if its steps differ in their sizes. A pool that has this
 * many times that, and some `spare` bytes, frees as much as it reserves. A GPU has more to spare, since freeing waits for it.
 */
const HOARD = { swings: 2, spare: { collected: 2 ** 25, device: 2 ** 29 } };

/** Before it does so, it looks for a block that is at most this much too large. */
const NEAR_FIT = 1.25;

/** The idle blocks of one size, oldest first, and when the last of them came. */
interface Shelf<B> {
  readonly blocks: B[];
  stocked: number;
}

function roundUp(bytes: number): number {
  const step = bytes <= 1024 ? 64 : 2 ** Math.floor(Math.log2(bytes)) / SIZES_AN_OCTAVE;
  return Math.max(Math.ceil(bytes / step), 1) * step;
}

/** Keeps freed blocks by size for reuse, and gives them back to the device before it lets an allocation fail. */
export class Pool<B extends Block = Block> {
  /** The bytes of the blocks that last until they are freed; the others are in `census`. */
  private lasting = 0;
  private readonly census: Census;
  private pooled = 0;
  private peak = 0;
  private readonly shelves = new Map<number, Shelf<B>>();
  private returns = 0;
  /** In this period: the return that began it, the most bytes used, and the most that use has fallen by. */
  private period = { start: 0, high: 0, swing: 0 };
  private lastSwing = 0;
  private readonly chore = new Chore(() => this.age());

  constructor(
    private readonly device: string,
    private readonly heap: Heap<B>,
    private readonly options: PoolOptions = {},
  ) {
    this.census = new Census(heap.atMost);
  }

  get collected(): boolean {
    return this.heap.collected ?? false;
  }

  private get reserved(): number {
    return this.lasting + this.census.bytes;
  }

  get used(): number {
    return this.reserved - this.pooled;
  }

  take(operation: string, needed: number, stream?: unknown): B {
    const bytes = this.heap.exact ? Math.max(needed, 1) : roundUp(needed);
    const block = this.takeIdle(bytes, stream) ?? this.takeNearFit(bytes, stream) ?? this.reserve(operation, bytes);
    const { used } = this;
    this.peak = Math.max(this.peak, used);
    this.period.high = Math.max(this.period.high, used);
    return block;
  }

  give(block: B): void {
    const { bytes } = block;
    let shelf = this.shelves.get(bytes);
    if (!shelf) this.shelves.set(bytes, (shelf = { blocks: [], stocked: 0 }));
    shelf.stocked = ++this.returns;
    if (this.returns - this.period.start === SHELF_LIFE) this.age();
    if (!this.counts(bytes)) {
      const most = Math.min(MOST_UNWATCHED.blocks, Math.floor(MOST_UNWATCHED.bytes / bytes));
      return void (shelf.blocks.length < most && shelf.blocks.push(block));
    }
    shelf.blocks.push(block);
    this.pooled += bytes;
    const keep = this.heap.exact ? 0 : (this.options.poolLimit ?? Infinity);
    if (this.pooled > keep) this.trim(keep);
    const { period } = this;
    period.swing = Math.max(period.swing, Math.min(period.high - this.used, this.pooled));
    if (this.collected) this.chore.remind();
  }

  /** Frees idle blocks until at most `keep` bytes of them are left. */
  trim(keep = 0): void {
    this.clearShelves(keep, Infinity);
  }

  usage(): MemoryUsage {
    this.census.refresh();
    const { used, pooled, peak } = this;
    const total = Math.min(this.heap.capacity().total, this.options.memoryLimit ?? Infinity);
    return { used, pooled, peak, total };
  }

  /** Bytes that could be allocated now. */
  available(): number {
    return Math.min(this.heap.capacity().free, (this.options.memoryLimit ?? Infinity) - this.reserved) + this.pooled;
  }

  /** Starts the peak again from what is used now. */
  resetPeak(): void {
    this.census.refresh();
    this.peak = this.used;
  }

  private counts(bytes: number): boolean {
    return !this.heap.collected || bytes >= SMALLEST_WATCHED;
  }

  /** The idle bytes that the work of late may need. */
  private get allowance(): number {
    const spare = HOARD.spare[this.collected ? 'collected' : 'device'];
    return HOARD.swings * Math.max(this.period.swing, this.lastSwing) + spare;
  }

  /** Ends a period, and frees the sizes that did not come back in it. Returns whether any memory is still idle. */
  private age(): boolean {
    this.clearShelves(0, this.period.start);
    this.lastSwing = this.period.swing;
    this.period = { start: this.returns, high: this.used, swing: 0 };
    return this.pooled > 0;
  }

  /** Frees the shelves that were last stocked by return number `latest`, stalest first, down to `keep` bytes in all. */
  private clearShelves(keep: number, latest: number): void {
    for (const [bytes, { blocks, stocked }] of [...this.shelves].sort(([, a], [, b]) => a.stocked - b.stocked)) {
      if (stocked > latest) return;
      while (this.counts(bytes) && blocks.length > 0) {
        if (this.pooled <= keep) return;
        const block = blocks.shift() as B;
        this.pooled -= bytes;
        if (this.collected) this.census.remove(block);
        else this.lasting -= bytes;
        this.heap.free(block);
      }
      this.shelves.delete(bytes);
    }
  }

  /** The newest idle block that suits the stream. */
  private takeIdle(bytes: number, stream: unknown): B | undefined {
    const blocks = this.shelves.get(bytes)?.blocks;
    if (!blocks) return undefined;
    let at = blocks.length - 1;
    while (at >= 0 && this.heap.suits?.(blocks[at], stream) === false) at--;
    if (at < 0 && blocks.length < MOST_PASSED_OVER) return undefined;
    if (this.counts(bytes)) this.pooled -= bytes;
    return at === blocks.length - 1 ? blocks.pop() : blocks.splice(Math.max(at, 0), 1)[0];
  }

  /** In a pool that is full, a somewhat larger block; or failing that, room for a new one. */
  private takeNearFit(bytes: number, stream: unknown): B | undefined {
    if (!this.counts(bytes) || this.pooled + bytes <= this.allowance) return undefined;
    for (let size = roundUp(bytes + 1); size <= NEAR_FIT * bytes; size = roundUp(size + 1)) {
      const block = this.takeIdle(size, stream);
      if (block) return block;
    }
    if (this.pooled > this.allowance) this.trim(Math.max(this.allowance - bytes, 0));
    return undefined;
  }

  private reserve(operation: string, bytes: number): B {
    return traced('allocation', operation, this.device, () => this.reserveNew(operation, bytes), bytes);
  }

  private reserveNew(operation: string, bytes: number): B {
    const attempt = (): B | undefined =>
      this.reserved + bytes > (this.options.memoryLimit ?? Infinity) ? undefined : this.heap.reserve(bytes);
    let block = attempt();
    if (!block) {
      this.trim();
      block = attempt();
    }
    if (!block) {
      const free = this.available();
      const message = `${operation}: out of memory on ${this.device}: it needs ${showBytes(bytes)}, and ${showBytes(free)} is free.`;
      throw new OutOfMemoryError(message, bytes, free);
    }
    if (!this.collected) this.lasting += bytes;
    else if (this.counts(bytes)) this.census.add(block, bytes);
    return block;
  }
}

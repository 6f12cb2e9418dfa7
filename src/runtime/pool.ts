import { OutOfMemoryError } from '../core/errors.js';
import { showBytes } from '../core/show.js';
import { traced } from '../core/trace.js';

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
  /** Whether blocks have just the size asked for and are never reused, so that a memory checker sees every overrun. */
  readonly exact?: boolean;
  /** Whether work on `stream` can have an idle block without waiting for another stream. */
  suits?(block: B, stream: unknown): boolean;
}

/** Bytes of a device's memory. */
export interface MemoryUsage {
  /** Held by arrays and plans. On the CPU, buffers under 64 KiB are not counted. */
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
const MOST_UNWATCHED = 4;

/** Sizes between one power of two and the next. More waste less, and are reused less often. */
const SIZES_AN_OCTAVE = 32;

/** With this many idle blocks of a size, all busy on other streams, waiting for the oldest beats reserving yet another. */
const MOST_PASSED_OVER = 8;

/** A size that is not among this many returns has gone out of use, and its blocks are freed. Fewer would free some in vain. */
const SHELF_LIFE = 2 ** 16;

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
  private reserved = 0;
  private pooled = 0;
  private peak = 0;
  private readonly shelves = new Map<number, Shelf<B>>();
  private returns = 0;
  private readonly watch = new FinalizationRegistry<number>((bytes) => (this.reserved -= bytes));

  constructor(
    private readonly device: string,
    private readonly heap: Heap<B>,
    private readonly options: PoolOptions = {},
  ) {}

  get collected(): boolean {
    return this.heap.collected ?? false;
  }

  take(operation: string, needed: number, stream?: unknown): B {
    const bytes = this.heap.exact ? Math.max(needed, 1) : roundUp(needed);
    const block = this.takeIdle(bytes, stream) ?? this.reserve(operation, bytes);
    this.peak = Math.max(this.peak, this.reserved - this.pooled);
    return block;
  }

  give(block: B): void {
    const { bytes } = block;
    let shelf = this.shelves.get(bytes);
    if (!shelf) this.shelves.set(bytes, (shelf = { blocks: [], stocked: 0 }));
    shelf.stocked = ++this.returns;
    if (this.returns % SHELF_LIFE === 0) this.clearShelves(0, this.returns - SHELF_LIFE);
    if (!this.counts(bytes)) return void (shelf.blocks.length < MOST_UNWATCHED && shelf.blocks.push(block));
    shelf.blocks.push(block);
    this.pooled += bytes;
    const keep = this.heap.exact ? 0 : (this.options.poolLimit ?? Infinity);
    if (this.pooled > keep) this.trim(keep);
  }

  /** Frees idle blocks until at most `keep` bytes of them are left. */
  trim(keep = 0): void {
    this.clearShelves(keep, Infinity);
  }

  usage(): MemoryUsage {
    const { reserved, pooled, peak } = this;
    const total = Math.min(this.heap.capacity().total, this.options.memoryLimit ?? Infinity);
    return { used: reserved - pooled, pooled, peak, total };
  }

  /** Bytes that could be allocated now. */
  available(): number {
    return Math.min(this.heap.capacity().free, (this.options.memoryLimit ?? Infinity) - this.reserved) + this.pooled;
  }

  /** Starts the peak again from what is used now. */
  resetPeak(): void {
    this.peak = this.reserved - this.pooled;
  }

  private counts(bytes: number): boolean {
    return !this.heap.collected || bytes >= SMALLEST_WATCHED;
  }

  /** Frees the shelves that were last stocked by return number `latest`, stalest first, down to `keep` bytes in all. */
  private clearShelves(keep: number, latest: number): void {
    for (const [bytes, { blocks, stocked }] of [...this.shelves].sort(([, a], [, b]) => a.stocked - b.stocked)) {
      if (stocked > latest) return;
      while (this.counts(bytes) && blocks.length > 0) {
        if (this.pooled <= keep) return;
        const block = blocks.shift() as B;
        this.watch.unregister(block);
        this.pooled -= bytes;
        this.reserved -= bytes;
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
    if (this.counts(bytes)) {
      this.reserved += bytes;
      if (this.heap.collected) this.watch.register(block, bytes, block);
    }
    return block;
  }
}

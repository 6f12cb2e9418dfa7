/**
 * Copies of host blocks in WebAssembly's memory. A large result stays there until something else needs it or its room,
 * so one that only feeds the next kernel is never copied at all.
 */
import { traced } from '../../../core/trace.js';
import { letGo, weakly } from '../../../core/weak.js';
import { PAGE_BYTES } from '../../../compiler/wasm/encoding.js';
import { FRAME_BYTES } from '../../../compiler/wasm/addresses.js';
import type { Span } from '../../../runtime/backend.js';
import { hostCapacity } from '../allocation.js';
import { copyBytes, type HostBlock, type Keeper } from '../memory.js';
import { addressOf, adviseHugePages } from '../native/foreign.js';
import { aligned, Arena, type Content, drop, type Slot } from './arena.js';

/** The first `bytes` of a block. */
export interface HeapOperand {
  readonly block: HostBlock;
  readonly bytes: number;
}

/** A smaller result is copied back at once. */
const LEAST_KEPT = 2 ** 14;

/**
 * So is one up to this size in a block that is new. A program that disposes of its arrays gets old blocks, so a new one is
 * likely to be dropped. It would have to be saved all the same, and watching it until then would keep it from dying young.
 * A few larger ones bring on a full collection, after which they need no saving.
 */
const LARGEST_SHORT_LIVED = 2 ** 23;

class Copy implements Keeper, Content {
  /** The block's version that it agrees with, and over how many bytes. */
  version = -1;
  bytes = 0;
  /** The block, so that garbage is neither kept nor copied. Where that cannot be weak, it is held only while it is kept. */
  private reference: WeakRef<HostBlock> | undefined;
  private held: HostBlock | undefined;

  constructor(
    readonly slot: Slot,
    private readonly heap: WebAssembly.Memory,
  ) {}

  private watch(block: HostBlock): void {
    if (this.slot.bytes < LEAST_KEPT || this.slot.content) return;
    this.reference = weakly(block);
    this.slot.content = this;
  }

  /** Whether the latest of its block is here alone. */
  get isKeeping(): boolean {
    return this.block?.keeper === this;
  }

  private get block(): HostBlock | undefined {
    return this.held ?? this.reference?.deref();
  }

  /** Whether a launch could use it again. */
  isWanted(): boolean {
    return !this.reference || this.block?.version === this.version;
  }

  keep(block: HostBlock): void {
    this.watch(block);
    block.keeper = this;
    if (!this.reference) this.held = block;
  }

  rescue(): boolean {
    const { block, isKeeping } = this;
    if (isKeeping) block?.recall();
    this.held = undefined;
    letGo();
    return isKeeping;
  }

  get memory(): ArrayBufferLike {
    return this.heap.buffer;
  }

  get offset(): number {
    return this.slot.start;
  }

  /** How many of the block's first bytes are here, and up to date. */
  fresh(block: HostBlock): number {
    return this.version === block.version && !this.slot.dropped ? this.bytes : 0;
  }

  /** An output is copied in too, since a kernel may write only part of it. */
  refresh(block: HostBlock, bytes: number): void {
    const known = this.fresh(block);
    if (block.isBlank || known >= bytes) return;
    const source = block.keeper === this ? block.buffer : block.memory;
    const move = (): void => copyBytes(source, block.offset + known, this.memory, this.offset + known, bytes - known);
    traced('transfer', 'to the heap', 'cpu wasm', move, bytes - known);
    this.watch(block);
    this.version = block.version;
    this.bytes = bytes;
  }

  giveBack(block: HostBlock, bytes = this.bytes): void {
    this.held = undefined;
    const move = (): void => copyBytes(this.memory, this.offset, block.memory, block.offset, bytes);
    traced('transfer', 'from the heap', 'cpu wasm', move, bytes);
  }
}

/** Addresses are 32 bits. */
const MOST_BYTES = 2 ** 32 - PAGE_BYTES;

/** The heap is kept to this share of the machine's memory. */
const MOST_OF_MEMORY = 1 / 2;

/** A heap that is larger than this, and this many times what it is needed for, is worth starting afresh. */
const SMALL_BYTES = 2 ** 25;
const MOST_SLACK = 4;

export class WasmHeap {
  readonly memory: WebAssembly.Memory;
  readonly shared: boolean;
  readonly limit: number;
  private readonly arena: Arena;
  private readonly copies = new WeakMap<HostBlock, Copy>();
  /** The most bytes that one launch has needed since the last `review`. */
  private largestLaunch = 0;

  constructor() {
    const maximum = Math.floor(Math.min(MOST_BYTES, hostCapacity().total * MOST_OF_MEMORY) / PAGE_BYTES);
    const initial = FRAME_BYTES / PAGE_BYTES;
    // A browser hides SharedArrayBuffer from pages that are not isolated.
    this.shared = typeof SharedArrayBuffer === 'function' && globalThis.crossOriginIsolated !== false;
    this.memory = new WebAssembly.Memory({ initial, maximum, shared: this.shared });
    this.limit = maximum * PAGE_BYTES;
    this.arena = new Arena(FRAME_BYTES, this.limit, (end) => this.extend(end));
  }

  /** Brings operands into the heap, and returns their addresses; or undefined if they do not fit together. */
  admit(operands: readonly HeapOperand[]): number[] | undefined {
    const lengths = new Map<HostBlock, number>();
    for (const { block, bytes } of operands) lengths.set(block, Math.max(bytes, lengths.get(block) ?? 0));
    let total = 0;
    for (const bytes of lengths.values()) total += aligned(bytes);
    if (!this.arena.begin(total)) return undefined;
    this.largestLaunch = Math.max(this.largestLaunch, total);
    if (!this.findRoom(lengths)) {
      this.arena.clear();
      this.findRoom(lengths);
    }
    for (const [block, bytes] of lengths) this.copyOf(block).refresh(block, bytes);
    return operands.map(({ block }) => this.copyOf(block).slot.start);
  }

  /** Records that a kernel has written an operand of the last `admit`. */
  written({ block, bytes }: HeapOperand): void {
    const copy = this.copyOf(block);
    // A block that was blank was never copied in, so only what has just been written is known.
    if (block.isBlank) copy.bytes = bytes;
    const isShortLived = block.version === 0 && bytes <= LARGEST_SHORT_LIVED;
    block.touch(true);
    copy.version = block.version;
    if (block.keeper) return;
    if (block.isExposed || isShortLived || bytes < LEAST_KEPT) return copy.giveBack(block, bytes);
    copy.keep(block);
  }

  get size(): number {
    return this.arena.size;
  }

  get isLarge(): boolean {
    return this.arena.size > SMALL_BYTES;
  }

  /** The bytes of a large heap, less the results that are nowhere else. */
  get spare(): number {
    return this.isLarge ? this.arena.size - this.bytesWhere((copy) => copy.isKeeping) : 0;
  }

  /** Whether the live operands, or the launches since the last review, have use for a heap of this size. */
  review(): boolean {
    const { arena, largestLaunch } = this;
    this.largestLaunch = 0;
    const isEnough = (bytes: number): boolean => bytes * MOST_SLACK >= arena.size;
    return isEnough(largestLaunch) || isEnough(this.bytesWhere((copy) => copy.isWanted()));
  }

  /** Gives every result back to its block. */
  evacuate(): void {
    this.arena.clear();
  }

  /** The bytes of an operand that have no room here yet. */
  missing({ block, bytes }: HeapOperand): number {
    return this.copies.get(block)?.slot.dropped === false ? 0 : bytes;
  }

  /** How many more bytes are copied, now or at its next use, if an operand is used in place than if it is used here. */
  saving({ block, bytes }: HeapOperand, written: boolean): number {
    if (block.isBlank) return -this.missing({ block, bytes });
    const fresh = this.copies.get(block)?.fresh(block) ?? 0;
    const recalled = block.keeper ? fresh : 0;
    return recalled + (written && !block.isExposed ? fresh : 0) - Math.max(bytes - fresh, 0);
  }

  /**
   * The address of bytes that are about to be overwritten here. Undefined if their block has no slot, or the bytes before
   * them would have to be brought in.
   */
  overwrite({ block, offset, bytes }: Span<HostBlock>): number | undefined {
    const [copy, end] = [this.copies.get(block), offset + bytes];
    if (!copy || copy.slot.dropped || copy.slot.bytes < Math.max(end, LEAST_KEPT) || block.isExposed) return undefined;
    const fresh = copy.fresh(block);
    if (!block.isBlank && fresh < offset) return undefined;
    this.arena.use(copy.slot);
    block.touch(true);
    copy.version = block.version;
    copy.bytes = Math.max(fresh, end);
    if (!block.keeper) copy.keep(block);
    return copy.offset + offset;
  }

  private bytesWhere(holds: (copy: Copy) => boolean): number {
    const slots = this.arena.slots.filter(({ content }) => content && holds(content as Copy));
    letGo();
    return slots.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  private copyOf(block: HostBlock): Copy {
    return this.copies.get(block) as Copy;
  }

  private findRoom(lengths: ReadonlyMap<HostBlock, number>): boolean {
    const { arena } = this;
    const missing: [HostBlock, number, Slot | undefined][] = [];
    for (const [block, bytes] of lengths) {
      const copy = this.copies.get(block);
      if (copy && !copy.slot.dropped && copy.slot.bytes >= bytes) {
        arena.use(copy.slot);
        continue;
      }
      missing.push([block, bytes, copy?.slot.dropped && copy.version === block.version ? copy.slot : undefined]);
      if (copy) drop(copy.slot);
    }
    return missing.every(([block, bytes, missed]) => {
      const slot = arena.place(aligned(bytes), missed);
      if (slot) this.copies.set(block, new Copy(slot, this.memory));
      return slot !== undefined;
    });
  }

  private extend(end: number): boolean {
    const pages = Math.ceil((end - this.memory.buffer.byteLength) / PAGE_BYTES);
    try {
      if (pages <= 0) return true;
      this.memory.grow(pages);
    } catch {
      return false;
    }
    const address = addressOf(this.memory.buffer);
    if (address) adviseHugePages(address, end);
    return true;
  }
}

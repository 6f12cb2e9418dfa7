/**
 * Copies of host blocks in WebAssembly's memory. A large result stays there until something else needs it or its room,
 * so one that only feeds the next kernel is never copied at all.
 */
import { traced } from '../../../core/trace.js';
import { PAGE_BYTES } from '../../../compiler/wasm/encoding.js';
import { FRAME_BYTES } from '../../../compiler/wasm/printer.js';
import { hostCapacity } from '../allocation.js';
import { copyBytes, type HostBlock, type Keeper } from '../memory.js';
import { addressOf, adviseHugePages } from '../native/foreign.js';
import { aligned, Arena, drop, type Slot } from './arena.js';

/** The first `bytes` of a block. */
export interface Operand {
  readonly block: HostBlock;
  readonly bytes: number;
}

class Copy implements Keeper {
  /** The block's version that it agrees with, and over how many bytes. */
  version = -1;
  bytes = 0;

  constructor(
    readonly slot: Slot,
    private readonly heap: WebAssembly.Memory,
  ) {}

  get memory(): ArrayBufferLike {
    return this.heap.buffer;
  }

  get offset(): number {
    return this.slot.start;
  }

  /** An output is copied in too, since a kernel may write only part of it. */
  refresh(block: HostBlock, bytes: number): void {
    if (block.isBlank || (this.version === block.version && this.bytes >= bytes)) return;
    const move = (): void => copyBytes(block.memory, block.offset, this.memory, this.offset, bytes);
    traced('transfer', 'to the heap', 'cpu wasm', move, bytes);
    this.version = block.version;
    this.bytes = bytes;
  }

  giveBack(block: HostBlock, bytes = this.bytes): void {
    this.slot.rescue = undefined;
    const move = (): void => copyBytes(this.memory, this.offset, block.memory, block.offset, bytes);
    traced('transfer', 'from the heap', 'cpu wasm', move, bytes);
  }
}

/** A smaller result is copied back at once. Keeping one keeps its block from the collector. */
const LEAST_KEPT = 2 ** 14;

/** Addresses are 32 bits. */
const MOST_BYTES = 2 ** 32 - PAGE_BYTES;

/** The heap never shrinks, so it is kept to this share of the machine's memory. */
const MOST_OF_MEMORY = 1 / 2;

export class WasmHeap {
  readonly memory: WebAssembly.Memory;
  readonly shared: boolean;
  readonly limit: number;
  private readonly arena: Arena;
  private readonly copies = new WeakMap<HostBlock, Copy>();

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
  admit(operands: readonly Operand[]): number[] | undefined {
    const lengths = new Map<HostBlock, number>();
    for (const { block, bytes } of operands) lengths.set(block, Math.max(bytes, lengths.get(block) ?? 0));
    let total = 0;
    for (const bytes of lengths.values()) total += aligned(bytes);
    if (!this.arena.begin(total)) return undefined;
    if (!this.findRoom(lengths)) {
      this.arena.clear();
      this.findRoom(lengths);
    }
    for (const [block, bytes] of lengths) this.copyOf(block).refresh(block, bytes);
    return operands.map(({ block }) => this.copyOf(block).slot.start);
  }

  /** Records that a kernel has written an operand of the last `admit`. */
  written({ block, bytes }: Operand): void {
    const copy = this.copyOf(block);
    // A block that was blank was never copied in, so only what has just been written is known.
    if (block.isBlank) copy.bytes = bytes;
    block.touch(true);
    copy.version = block.version;
    if (block.keeper) return;
    if (block.isExposed || bytes < LEAST_KEPT) return copy.giveBack(block, bytes);
    block.keeper = copy;
    copy.slot.rescue ??= (): void => void (block.keeper === copy && block.recall());
  }

  /** The bytes of `operands` that are not here. */
  missing(operands: readonly Operand[]): number {
    return operands.reduce(
      (sum, { block, bytes }) => sum + (this.copies.get(block)?.slot.dropped === false ? 0 : bytes),
      0,
    );
  }

  private copyOf(block: HostBlock): Copy {
    return this.copies.get(block) as Copy;
  }

  private findRoom(lengths: ReadonlyMap<HostBlock, number>): boolean {
    const { arena } = this;
    const missing: [HostBlock, number][] = [];
    for (const [block, bytes] of lengths) {
      const copy = this.copies.get(block);
      if (copy && !copy.slot.dropped && copy.slot.bytes >= bytes) {
        arena.use(copy.slot);
        continue;
      }
      // A copy that was dropped while it was still good shows that the heap is too small for this work.
      if (copy?.slot.dropped && copy.version === block.version) arena.growTo(arena.size + bytes);
      if (copy) drop(copy.slot);
      missing.push([block, bytes]);
    }
    return missing.every(([block, bytes]) => {
      const slot = arena.place(aligned(bytes));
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

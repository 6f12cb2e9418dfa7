/** Copies of host blocks in WebAssembly's memory. The block is always the truth: results are copied back at once. */
import { traced } from '../../../core/trace.js';
import { PAGE_BYTES } from '../../../compiler/wasm/encoding.js';
import { FRAME_BYTES } from '../../../compiler/wasm/printer.js';
import { copyBytes, type HostBlock, hostCapacity } from '../memory.js';
import { addressOf, adviseHugePages } from '../native/foreign.js';
import { aligned, Arena, type Slot } from './arena.js';

/** The first `bytes` of a block. */
export interface Operand {
  readonly block: HostBlock;
  readonly bytes: number;
}

interface Copy {
  readonly slot: Slot;
  /** The block's version when it was copied, and how many of its bytes were. */
  version: number;
  bytes: number;
}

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
    for (const [block, bytes] of lengths) this.refresh(block, bytes);
    return operands.map(({ block }) => this.copyOf(block).slot.start);
  }

  /** Copies back an operand of the last `admit` that a kernel has written. */
  writeBack({ block, bytes }: Operand): void {
    const copy = this.copyOf(block);
    const move = (): void => copyBytes(this.memory.buffer, copy.slot.start, block.memory, block.offset, bytes);
    traced('transfer', 'from the heap', 'cpu wasm', move, bytes);
    // A block that was empty was never copied in, so only what has just been copied out is known to agree.
    if (block.version === 0) copy.bytes = bytes;
    block.touch(true);
    copy.version = block.version;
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
      if (copy) copy.slot.dropped = true;
      missing.push([block, bytes]);
    }
    return missing.every(([block, bytes]) => {
      const slot = arena.place(aligned(bytes));
      if (slot) this.copies.set(block, { slot, version: -1, bytes: 0 });
      return slot !== undefined;
    });
  }

  /** An output is copied in too, since a kernel may write only part of it. */
  private refresh(block: HostBlock, bytes: number): void {
    const copy = this.copyOf(block);
    if (block.version === 0 || (copy.version === block.version && copy.bytes >= bytes)) return;
    const move = (): void => copyBytes(block.memory, block.offset, this.memory.buffer, copy.slot.start, bytes);
    traced('transfer', 'to the heap', 'cpu wasm', move, bytes);
    copy.version = block.version;
    copy.bytes = bytes;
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

/** Getting host memory, and knowing when there is none. */
import { newMemory } from '../../core/dtype.js';
import { inNode, nodeModule, totalMemory } from '../../core/node.js';
import { collectUntil, hasCheckpoints } from '../../core/weak.js';
import { type Heap, Pool } from '../../runtime/pool.js';
import { HostBlock } from './memory.js';
import { addressOf, adviseHugePages, HUGE_PAGE } from './native/foreign.js';
import { Salvage } from './salvage.js';

const CACHE_LINE = 64;

/** From here on, a block is worth learning the address of, to start it on a cache line. */
const SMALLEST_ALIGNED = 2 ** 17;

/** From here on, a block starts on a huge page. The bytes skipped are never touched, so they cost no memory. */
const SMALLEST_HUGE = 2 * HUGE_PAGE;

/** Blocks that all began on a huge page would compete, element for element, for the same sets of every cache. */
const STAGGER = 69 * CACHE_LINE;
const STAGGERS = 16;
let staggered = 0;

function allocate(bytes: number, isCleared: boolean): HostBlock {
  if (bytes < SMALLEST_ALIGNED || !inNode) return new HostBlock(newMemory(bytes, isCleared), 0, bytes);
  const isHuge = bytes >= SMALLEST_HUGE;
  const alignment = isHuge ? HUGE_PAGE : CACHE_LINE;
  const memory = newMemory(bytes + alignment + (isHuge ? STAGGER * STAGGERS : 0), isCleared);
  const address = addressOf(memory);
  if (address === undefined) return new HostBlock(memory, 0, bytes);
  const offset = Number(-address & BigInt(alignment - 1));
  if (!isHuge) return new HostBlock(memory, offset, bytes);
  adviseHugePages(address, memory.byteLength);
  return new HostBlock(memory, offset + STAGGER * (staggered++ % STAGGERS), bytes);
}

/** Asks for huge pages under a large array that is about to be written for the first time. */
export function prepareToFill({ buffer, byteOffset, byteLength }: ArrayBufferView): void {
  const address = inNode && byteLength >= SMALLEST_HUGE ? addressOf(buffer) : undefined;
  if (address !== undefined) adviseHugePages(address + BigInt(byteOffset), byteLength);
}

/** What is assumed where the platform does not tell. */
const BROWSER_MEMORY = 4 * 2 ** 30;

/** Below this, asking the system how much is free costs more than it can save. */
const SMALLEST_CHECKED = 2 ** 26;

/** The most freed memory that is kept for reuse. */
const POOL_LIMIT = 2 ** 30;

export function hostCapacity(): { free: number; total: number } {
  const total = totalMemory();
  if (!total) return { free: BROWSER_MEMORY, total: BROWSER_MEMORY };
  // Only Linux counts the file cache as free. It speaks of the whole machine, even in a container.
  if (process.platform !== 'linux') return { free: total, total };
  return { free: Math.max(Math.min(nodeModule('os').freemem(), total - process.memoryUsage.rss()), 0), total };
}

/** `queued` is the bytes that work which has not run yet will be the first to touch. */
function capacityBeside(queued: number): { free: number; total: number } {
  const { free, total } = hostCapacity();
  return { free: Math.max(free - HostBlock.unused - queued, 0), total };
}

/** A new block, or undefined if there is no room. */
export function reserve(bytes: number, queued = 0, isCleared = false): HostBlock | undefined {
  // The system promises memory that it does not have, and ends the process when it is touched.
  const isChecked = bytes >= SMALLEST_ALIGNED && bytes + HostBlock.unused + queued >= SMALLEST_CHECKED;
  const hasRoom = (): boolean => bytes <= capacityBeside(queued).free;
  if (isChecked && !hasRoom() && (bytes > hostCapacity().total || !collectUntil(hasRoom))) return undefined;
  try {
    const block = allocate(bytes, isCleared);
    HostBlock.unused += bytes;
    return block;
  } catch {
    return undefined;
  }
}

/** The bytes of all this thread's buffers. A program that embeds Node with an allocator of its own is told 0. */
const bufferBytes = (): number => process.memoryUsage().arrayBuffers || Infinity;

export class HostPool extends Pool<HostBlock> {
  readonly salvage: Salvage;

  /** `salvages` says whether kernels write to blocks in place, so that their pages are worth keeping. */
  constructor(device: string, { queued = (): number => 0, salvages = (): boolean => false }) {
    const salvage = new Salvage(() => hostCapacity().total);
    const heap: Heap<HostBlock> = {
      collected: true,
      atMost: hasCheckpoints() ? bufferBytes : undefined,
      reserve(bytes) {
        const used = salvage.take(bytes);
        if (used) return used;
        const block = reserve(bytes, queued());
        if (block && salvages()) salvage.watch(block);
        return block;
      },
      free({ bytes, version, memory }) {
        salvage.drop(memory);
        if (version === 0) HostBlock.unused = Math.max(HostBlock.unused - bytes, 0);
      },
      capacity: () => capacityBeside(queued()),
    };
    super(device, heap, { poolLimit: POOL_LIMIT });
    this.salvage = salvage;
  }

  override trim(keep = 0): void {
    if (keep === 0) this.salvage.clear();
    super.trim(keep);
  }

  override give(block: HostBlock): void {
    block.discard();
    super.give(block);
  }
}

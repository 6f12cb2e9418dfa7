import { type ElementType, type HostArray, hostArray } from '../../core/dtype.js';
import { inNode, nodeModule } from '../../core/node.js';
import type { Block, Heap } from '../../runtime/pool.js';

/** Host memory, which the garbage collector owns. */
export class HostBlock implements Block {
  /** Goes up at each write, so that a copy held elsewhere can tell that it is stale. */
  version = 0;

  constructor(
    readonly memory: ArrayBufferLike,
    readonly offset: number,
    readonly bytes: number,
  ) {}

  view<T extends ElementType>(type: T, length: number, byteOffset = 0): HostArray<T> {
    return hostArray(type, length, this.memory, this.offset + byteOffset);
  }
}

/** What is assumed where the platform does not tell. */
const BROWSER_MEMORY = 4 * 2 ** 30;

/** Below this, asking the system how much is free costs more than it can save. */
const SMALLEST_CHECKED = 2 ** 26;

export const hostHeap: Heap<HostBlock> = {
  collected: true,
  reserve(bytes) {
    // The system promises memory that it does not have, and ends the process when it is touched.
    if (bytes >= SMALLEST_CHECKED && bytes > this.capacity().free) return undefined;
    try {
      return new HostBlock(new ArrayBuffer(bytes), 0, bytes);
    } catch {
      return undefined;
    }
  },
  free() {},
  capacity() {
    if (!inNode) return { free: BROWSER_MEMORY, total: BROWSER_MEMORY };
    const os = nodeModule('os');
    const total = Math.min(os.totalmem(), process.constrainedMemory() || Infinity);
    // Only Linux counts the file cache as free.
    return { free: process.platform === 'linux' ? Math.min(os.freemem(), total) : total, total };
  },
};

/** Copies bytes between host arrays, in pieces, since a byte view holds less than the largest buffer. */
export function copyBytes(
  source: ArrayBufferLike,
  from: number,
  target: ArrayBufferLike,
  to: number,
  bytes: number,
): void {
  const piece = 2 ** 30;
  for (let done = 0; done < bytes; done += piece) {
    const length = Math.min(piece, bytes - done);
    new Uint8Array(target, to + done, length).set(new Uint8Array(source, from + done, length));
  }
}

/** Chunks of a file that a parser may keep and work in, and then give back to be filled again. */

/** Room before a chunk, for the unfinished line of the one before it, and after it, for looking ahead. */
export const MARGIN_BYTES = 2 ** 12;

const lenders = new WeakMap<ArrayBufferLike, Lender>();

/** Using the same few chunks saves the page faults of new memory, and a heap of garbage. */
export class Lender {
  private readonly spare: ArrayBufferLike[] = [];

  constructor(readonly chunkBytes: number) {}

  lend(): Uint8Array {
    const memory = this.spare.pop() ?? new ArrayBuffer(this.chunkBytes + 2 * MARGIN_BYTES);
    lenders.set(memory, this);
    return new Uint8Array(memory, MARGIN_BYTES, this.chunkBytes);
  }

  /** Whether this is the whole of a lent chunk. Whoever is handed one has it and its margins to itself. */
  static isLent(chunk: Uint8Array): boolean {
    return lenders.get(chunk.buffer)?.chunkBytes === chunk.length;
  }

  /** Says that the memory under `bytes` will not be looked at again. */
  static giveBack({ buffer }: Uint8Array): void {
    lenders.get(buffer)?.spare.push(buffer);
    lenders.delete(buffer);
  }
}

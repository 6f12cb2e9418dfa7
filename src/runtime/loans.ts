/**
 * Pooled memory for a reader of files to fill. New memory would cost page faults and, every few megabytes, a full
 * collection. A buffer that adopts any part of a loan keeps all of it from the pool, so nothing is copied.
 */
import type { Backend } from './backend.js';
import { Allocation } from './buffer.js';

/** An open loan, by its memory. Whoever can still write there thereby keeps it from being reused. */
const open = new WeakMap<ArrayBufferLike, Allocation>();

/** What keeps `data` from the pool until it is given back, if it lies in an open loan. */
export function shareOfLoan(data: ArrayBufferView): { give(): void } | undefined {
  const loan = open.get(data.buffer)?.retain();
  return loan && { give: () => loan.release() };
}

export class Loans implements Disposable {
  private readonly filled: ArrayBufferLike[] = [];

  /** The device must be one that has `onLoan`. */
  constructor(
    private readonly operation: string,
    private readonly device: Backend,
  ) {}

  /** Has `fill` write to so many bytes. A loan that it fails to fill, or fills too late, is left to the collector. */
  async take<T>(bytes: number, fill: (target: Uint8Array) => Promise<T>): Promise<T> {
    const { pool } = this.device;
    const loan = new Allocation(pool.take(this.operation, bytes), pool);
    const target = this.device.onLoan?.(loan.block, bytes) as Uint8Array;
    open.set(target.buffer, loan);
    const result = await fill(target);
    this.filled.push(target.buffer);
    return result;
  }

  /** Closes the loans, once the jobs that may adopt them have run. */
  [Symbol.dispose](): void {
    this.device.queue.add(() => {
      for (const memory of this.filled.splice(0)) {
        const loan = open.get(memory);
        open.delete(memory);
        loan?.release();
      }
    });
  }
}

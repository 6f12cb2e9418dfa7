import { type ElementType, type HostArray, hostArray, partsOf } from '../../core/dtype.js';
import type { Span } from '../../runtime/backend.js';
import type { Block } from '../../runtime/pool.js';
import { addressOf } from './native/foreign.js';

/** Another memory, which has the latest of a block's first `bytes`. */
export interface Keeper {
  readonly memory: ArrayBufferLike;
  readonly offset: number;
  readonly bytes: number;
  /** Copies them to the block, which no longer names a keeper. */
  giveBack(block: HostBlock): void;
}

/** Host memory, which the garbage collector owns. */
export class HostBlock implements Block {
  /** Bytes allocated since any block was last used. The system counts them as free until they are touched. */
  static unused = 0;

  /** Goes up at each write, so that a copy held elsewhere can tell that it is stale. */
  version = 0;
  /** Whether someone looks at the memory without asking, so that it may never have a keeper. */
  isExposed = false;
  keeper: Keeper | undefined;
  protected start: bigint | undefined;
  private blankAt = 0;
  private lastView: HostArray | undefined;
  private lastType: ElementType | undefined;

  constructor(
    /** Its own memory, which is stale where a keeper has the latest. */
    readonly buffer: ArrayBufferLike,
    readonly offset: number,
    readonly bytes: number,
  ) {}

  /** A block over a typed array's own bytes. */
  static over(data: HostArray): HostBlock {
    const block = new HostBlock(data.buffer, data.byteOffset, data.byteLength);
    block.version = 1;
    block.isExposed = true;
    return block;
  }

  /** Whether nothing in it matters. */
  get isBlank(): boolean {
    return this.version === this.blankAt;
  }

  get memory(): ArrayBufferLike {
    this.recall();
    return this.buffer;
  }

  get whole(): Span<HostBlock> {
    return { block: this, offset: 0, bytes: this.bytes };
  }

  /** For the native tier. The block must be used again after the call that is given this. */
  get address(): bigint {
    this.recall();
    return (this.start ??= (addressOf(this.memory) as bigint) + BigInt(this.offset));
  }

  view<T extends ElementType>(type: T, length: number): HostArray<T> {
    this.recall();
    if (this.lastType !== type || this.lastView?.length !== length * partsOf(type)) {
      this.lastView = hostArray(type, length, this.memory, this.offset);
      this.lastType = type;
    }
    return this.lastView as HostArray<T>;
  }

  /** The memory that has the latest of these bytes, and where they start in it. */
  locate(offset: number, bytes: number): [memory: ArrayBufferLike, start: number] {
    const holder = this.keeper && offset + bytes <= this.keeper.bytes ? this.keeper : this;
    return [holder.memory, holder.offset + offset];
  }

  /** Records a use. */
  touch(written: boolean): void {
    if (written) this.version++;
    HostBlock.unused = 0;
  }

  /** Brings the block's own memory up to date. */
  recall(): void {
    const { keeper } = this;
    if (!keeper) return;
    this.keeper = undefined;
    keeper.giveBack(this);
  }

  /** Forgets its content, and whoever was looking at it. */
  discard(): void {
    if (!this.isBlank) this.blankAt = ++this.version;
    this.keeper = undefined;
    this.isExposed = false;
  }
}

/** A byte view holds less than the largest buffer, so bytes are moved this many at a time. */
const PIECE = 2 ** 30;

export function clearBytes(target: ArrayBufferLike, from: number, bytes: number): void {
  for (let done = 0; done < bytes; done += PIECE) {
    new Uint8Array(target, from + done, Math.min(PIECE, bytes - done)).fill(0);
  }
}

export function copyBytes(
  source: ArrayBufferLike,
  from: number,
  target: ArrayBufferLike,
  to: number,
  bytes: number,
): void {
  for (let done = 0; done < bytes; done += PIECE) {
    const length = Math.min(PIECE, bytes - done);
    new Uint8Array(target, to + done, length).set(new Uint8Array(source, from + done, length));
  }
}

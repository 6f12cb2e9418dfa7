import { bytesOf, type ElementType } from '../core/dtype.js';
import type { Block, Pool } from './pool.js';
import { Resource } from './resource.js';

/** A block on loan from a pool, or with no pool, memory that belongs to someone else. */
export class Allocation<B extends Block = Block> extends Resource {
  constructor(
    readonly block: B,
    private readonly pool?: Pick<Pool<B>, 'give'>,
  ) {
    super();
  }

  override get hasFailed(): boolean {
    return this.block.fault !== undefined;
  }

  protected destroy(): void {
    this.pool?.give(this.block);
  }
}

/** Elements in a device's memory. Several buffers may be views of one allocation; all start at its first byte. */
export class DeviceBuffer<T extends ElementType = ElementType, B extends Block = Block> {
  constructor(
    readonly type: T,
    readonly length: number,
    readonly allocation: Allocation<B>,
  ) {}

  get block(): B {
    return this.allocation.block;
  }

  get bytes(): number {
    return this.length * bytesOf(this.type);
  }

  /** The same bytes as elements of another type. */
  as<U extends ElementType>(type: U): DeviceBuffer<U, B> {
    return new DeviceBuffer(type, Math.floor(this.bytes / bytesOf(type)), this.allocation);
  }

  /** The first `length` elements. The rest stay allocated. */
  first(length: number): DeviceBuffer<T, B> {
    return new DeviceBuffer(this.type, Math.min(length, this.length), this.allocation);
  }
}

/** A buffer of positions or coordinates. */
export type Indices = DeviceBuffer<'i32'>;

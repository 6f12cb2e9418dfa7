import { LimitError } from '../../core/errors.js';
import type { Settings } from '../options.js';
import type { Origin } from '../origin.js';

export type Chunks = AsyncIterable<Uint8Array>;

/** Bytes that can be read in any order, as a zip archive needs. */
export interface Seekable {
  size: number;
  range(start: number, end: number): Chunks;
  /** Reads into all of `target` in one step, where that saves a copy. It gives the part that there were bytes for. */
  readInto?(target: Uint8Array, start: number): Promise<Uint8Array>;
}

/** Large enough that the cost of a chunk vanishes, small enough to stay in the cache while it is parsed. */
export const CHUNK_BYTES = 2 ** 19;

/** A file's chunks, each of which is parsed on every core. Smaller ones cost more launches; larger ones leave the caches. */
const [SMALLEST_CHUNK, LARGEST_CHUNK] = [2 ** 18, 2 ** 22];

/** The few chunks in memory at once stay a small part of a file that is cut into this many. */
const CHUNKS_A_FILE = 64;

export function chunkBytesFor(fileBytes: number): number {
  const multiple = Math.floor(fileBytes / CHUNKS_A_FILE / SMALLEST_CHUNK);
  return Math.min(Math.max(multiple, 1) * SMALLEST_CHUNK, LARGEST_CHUNK);
}

/** Up to here, bytes that are all wanted are fetched in one step, which cannot be cancelled. */
export const ONE_STEP_BYTES = 2 ** 28;

/** What one buffer holds in Node 20, and what h5wasm can address. */
const WHOLE_BYTES = 2 ** 32;

export function lengthOf(chunks: readonly Uint8Array[]): number {
  return chunks.reduce((sum, chunk) => sum + chunk.length, 0);
}

export function concatenate(chunks: readonly Uint8Array[], origin?: Origin): Uint8Array {
  const length = lengthOf(chunks);
  const whole = origin ? origin.allocate('u8', length, false) : new Uint8Array(length);
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Whether `bytes` holds `signature`, one byte a character, at `at`. */
export function holds(bytes: Uint8Array, signature: string, at = 0): boolean {
  return [...signature].every((character, k) => bytes[at + k] === character.charCodeAt(0));
}

export function seekableBytes(bytes: Uint8Array): Seekable {
  return {
    size: bytes.length,
    async *range(start, end) {
      for (let at = start; at < end; at += CHUNK_BYTES) yield bytes.subarray(at, Math.min(at + CHUNK_BYTES, end));
    },
  };
}

/** A copy of some bytes of a file, or of as many as there are. */
export async function copyOf(origin: Origin, file: Seekable, start: number, length: number): Promise<Uint8Array> {
  const readInto = length <= ONE_STEP_BYTES ? file.readInto : undefined;
  const { loans } = origin.settings;
  if (readInto && loans && length >= CHUNK_BYTES) return loans.take(length, (lent) => readInto(lent, start));
  const target = origin.allocate('u8', length, false);
  if (readInto) return readInto(target, start);
  let filled = 0;
  for await (const chunk of file.range(start, start + length)) {
    target.set(chunk, filled);
    filled += chunk.length;
  }
  return target.subarray(0, filled);
}

interface Extent {
  /** The exact number of bytes. */
  size?: number;
  /** A generous guess at it, good enough to allocate by. */
  likelySize?: number;
  seekable?: Seekable;
  /** All the bytes, which are in memory that the reader may keep. */
  own?: Uint8Array;
}

/** A stream of bytes that can be looked into before it is read. */
export class ByteInput {
  private readonly chunks: AsyncIterator<Uint8Array>;
  private held: Uint8Array | undefined;
  private received = 0;

  constructor(
    readonly origin: Origin,
    chunks: Chunks,
    readonly extent: Extent = {},
  ) {
    this.chunks = chunks[Symbol.asyncIterator]();
  }

  /** What is left of these bytes, to be read with other settings. */
  with(settings: Partial<Settings>): ByteInput {
    const rest = async function* (input: ByteInput): Chunks {
      for (let chunk; (chunk = await input.next());) yield chunk;
    };
    return new ByteInput(this.origin.with(settings), rest(this), this.extent);
  }

  /** How many items of at least `bytes` each are worth making room for at once. */
  roomFor(bytes: number): number {
    return Math.ceil((this.extent.size ?? this.extent.likelySize ?? 0) / bytes);
  }

  /** The next chunk, of at most `most` bytes and never empty; undefined at the end. */
  async next(most = LARGEST_CHUNK): Promise<Uint8Array | undefined> {
    let chunk = this.held;
    while (!chunk?.length) {
      this.origin.settings.signal?.throwIfAborted();
      const step = await this.chunks.next();
      if (step.done) return undefined;
      chunk = step.value;
      this.received += chunk.length;
      this.origin.checkLimit('maxBytes', Math.max(this.received, this.extent.size ?? 0));
    }
    this.held = chunk.subarray(most);
    return chunk.subarray(0, most);
  }

  /** The next `count` bytes, or as many as there are. */
  async *upTo(count = Infinity): Chunks {
    for (let left = count; left > 0;) {
      const chunk = await this.next(Math.min(left, CHUNK_BYTES));
      if (!chunk) return;
      left -= chunk.length;
      yield chunk;
    }
  }

  /** The same, in one piece. */
  async take(count = Infinity): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of this.upTo(count)) chunks.push(chunk);
    return chunks.length === 1 ? chunks[0] : concatenate(chunks, this.origin);
  }

  /** The same, left to be read again. */
  async peek(count: number): Promise<Uint8Array> {
    if (!this.held || this.held.length < count) {
      const head = await this.take(count);
      this.held = concatenate([head, this.held ?? new Uint8Array(0)]);
    }
    return this.held.subarray(0, count);
  }

  /** All that is left, for a format that cannot be streamed. `advice` is for an input that is too large. */
  async whole(advice: string): Promise<Uint8Array> {
    const check = (bytes: number): void => {
      if (bytes >= WHOLE_BYTES) throw new LimitError(this.origin.describe(`it has 4 GiB or more. ${advice}`));
    };
    check(this.extent.size ?? 0);
    const { seekable } = this.extent;
    const start = this.received - (this.held?.length ?? 0);
    if (seekable) return copyOf(this.origin, seekable, start, seekable.size - start);
    const chunks: Uint8Array[] = [];
    let length = 0;
    for await (const chunk of this.upTo()) {
      check((length += chunk.length));
      chunks.push(chunk);
    }
    return concatenate(chunks, this.origin);
  }

  /** Every byte from the very first, in memory that the reader may keep, if one step gets them. The stream stays put. */
  async atOnce(): Promise<Uint8Array | undefined> {
    const { own, seekable } = this.extent;
    if (own || !seekable?.readInto || seekable.size <= this.received || seekable.size > ONE_STEP_BYTES) return own;
    return copyOf(this.origin, seekable, 0, seekable.size);
  }

  /** Reads to the end, where checksums are verified. */
  async drain(): Promise<void> {
    while (await this.next());
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }
}

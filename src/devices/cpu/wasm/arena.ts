/**
 * Decides where things lie in the Wasm heap, any of which may be dropped.
 *
 * A hand goes round the heap, placing each new slot after the last. It steps over slots that were used lately and drops
 * the others, so the least recently used go first and nothing is ever moved. The heap grows only when what is in use
 * does not fit; a loop that makes garbage goes round and round the same bytes.
 */

export interface Slot {
  readonly start: number;
  readonly bytes: number;
  /** The arena's clock at its last use. */
  usedAt: number;
  /** For how long after that it counts as used lately, at the least. */
  readonly lease: number;
  dropped: boolean;
  content?: Content;
}

export interface Content {
  /** Saves what is in the slot and nowhere else, and says whether there was any. */
  rescue(): boolean;
}

/** Returns whether its content had to be saved. */
export function drop(slot: Slot): boolean {
  const { content } = slot;
  slot.dropped = true;
  slot.content = undefined;
  return content?.rescue() ?? false;
}

const ALIGNMENT = 64;

/** A slot was used lately if less than this share of the heap has been handed out since. */
const LATELY = 1 / 4;

/** A good part of the heap, if it is this many times as large as a new slot, makes way only if smaller ones cannot. */
const FAR_LARGER = 4;

/** A slot that was dropped too soon is kept, the next time, for this many times as long as it went unused. */
const LEASE = 2;

/** The heap is kept this much larger than one launch needs, so that its operands outlast the results of others. */
const HEADROOM = 1.5;
const LEAST_BYTES = 2 ** 24;

/**
 * A result that has to be saved is often garbage that is not collected yet. The heap grows by up to this much to wait for
 * that: twice what V8 allocates between collections. With less, garbage is held both here and in its own memory.
 */
const GRACE_BYTES = 2 ** 27;

export const aligned = (bytes: number): number => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;

export class Arena {
  private end: number;
  private hand: number;
  /** Slots before the hand in rising order, and past it in falling order. */
  private behind: Slot[] = [];
  private ahead: Slot[] = [];
  /** Bytes handed out before this launch, and during it. */
  private clock = 0;
  private placed = 0;
  private grace = GRACE_BYTES;

  /** It hands out the bytes from `start` to at most `limit`. `extend` makes those up to an end exist, if it can. */
  constructor(
    private readonly start: number,
    private readonly limit: number,
    private readonly extend: (end: number) => boolean,
  ) {
    this.end = this.hand = start;
  }

  get size(): number {
    return this.end - this.start;
  }

  /** Begins a launch that needs `bytes` in all. False if so many can never fit. */
  begin(bytes: number): boolean {
    this.clock += this.placed;
    this.placed = 0;
    if (bytes > this.limit - this.start) return false;
    return this.growTo(Math.max(bytes * HEADROOM, LEAST_BYTES)) || this.growTo(bytes);
  }

  /** Keeps a slot for the rest of this launch, at least. */
  use(slot: Slot): void {
    slot.usedAt = this.clock;
  }

  /** A new slot, or undefined if there is no gap for it between the slots of this launch. It may replace one that was `missed`. */
  place(bytes: number, missed?: Slot): Slot | undefined {
    const [{ clock }, lately] = [this, this.size * LATELY];
    const isIdle = ({ usedAt, lease }: Slot): boolean => clock - usedAt > Math.max(lately, lease);
    const found =
      this.sweep(bytes, (slot) => slot.bytes < Math.max(FAR_LARGER * bytes, lately) && isIdle(slot)) ||
      this.sweep(bytes, isIdle) ||
      (this.growTo(this.size + bytes) && this.sweep(bytes, isIdle)) ||
      this.sweep(bytes, ({ usedAt }) => usedAt < clock);
    if (!found) return undefined;
    const lease = missed ? LEASE * (clock - missed.usedAt) : 0;
    const slot = { start: this.hand, bytes, usedAt: clock, lease, dropped: false };
    this.behind.push(slot);
    this.hand += bytes;
    this.placed += bytes;
    return slot;
  }

  /** Grows to `size`, or as near as the limit allows. False if the system refuses. */
  private growTo(size: number): boolean {
    const end = Math.min(this.start + aligned(size), this.limit);
    if (end <= this.end) return true;
    if (!this.extend(end)) return false;
    this.end = end;
    return true;
  }

  get slots(): Slot[] {
    return [...this.behind, ...this.ahead].filter(({ dropped }) => !dropped);
  }

  /** Drops every slot. */
  clear(): void {
    for (const slot of this.slots) drop(slot);
    this.behind = [];
    this.ahead = [];
    this.hand = this.start;
  }

  /** Moves the hand to a gap of `bytes`, dropping on its way the slots that `mayGo`. */
  private sweep(bytes: number, mayGo: (slot: Slot) => boolean): boolean {
    let turns = 0;
    while (this.hand + bytes > (this.ahead.at(-1)?.start ?? this.end)) {
      const slot = this.ahead.pop();
      if (!slot) {
        if (turns++ > 0) return false;
        this.ahead = this.behind.reverse();
        this.behind = [];
        this.hand = this.start;
      } else if (slot.dropped || mayGo(slot)) {
        if (drop(slot) && slot.bytes <= this.grace && this.growTo(this.size + slot.bytes)) this.grace -= slot.bytes;
      } else {
        this.behind.push(slot);
        this.hand = slot.start + slot.bytes;
      }
    }
    return true;
  }
}

/** A level that takes its children in any order: a hash table from (parent position, coordinate) to position. */

const FIRST_CAPACITY = 16;

export class HashedLevel {
  /** Positions are numbered in the order that they were made. */
  count = 0;
  parents: Int32Array = new Int32Array(FIRST_CAPACITY);
  idx: Int32Array = new Int32Array(FIRST_CAPACITY);
  /** Open addressing, at most half full. A slot holds a position plus 1, or 0. */
  private slots = new Int32Array(2 * FIRST_CAPACITY);
  /** No input collides on every run. Nothing that is built depends on it. */
  private readonly salt = (Math.random() * 2 ** 32) | 0;

  get capacity(): number {
    return this.idx.length;
  }

  /** The child's position, or −1. */
  find(parent: number, coordinate: number): number {
    return this.slots[this.slotOf(parent, coordinate)] - 1;
  }

  /** The child's position, which is made if need be. There must be room for it. */
  insert(parent: number, coordinate: number): number {
    const slot = this.slotOf(parent, coordinate);
    if (this.slots[slot] === 0) {
      this.parents[this.count] = parent;
      this.idx[this.count] = coordinate;
      this.slots[slot] = ++this.count;
    }
    return this.slots[slot] - 1;
  }

  /** Doubles the capacity. If there is no memory for that, nothing changes. */
  grow(): void {
    const [parents, idx, slots] = [2, 2, 4].map((factor) => new Int32Array(factor * this.capacity));
    parents.set(this.parents);
    idx.set(this.idx);
    [this.parents, this.idx, this.slots] = [parents, idx, slots];
    for (let at = 0; at < this.count; at++) slots[this.slotOf(parents[at], idx[at])] = at + 1;
  }

  private slotOf(parent: number, coordinate: number): number {
    const { slots, parents, idx } = this;
    const mask = slots.length - 1;
    let hash = Math.imul(parent ^ this.salt, 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15) ^ coordinate, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
    for (let slot = (hash ^ (hash >>> 16)) & mask; ; slot = (slot + 1) & mask) {
      const at = slots[slot] - 1;
      if (at < 0 || (idx[at] === coordinate && parents[at] === parent)) return slot;
    }
  }
}

/** Sort keys in a workgroup's memory, and one thread's share of a two-way merge of them. */
import { type Expr, type Memory, pack, unpack, type Workgroup } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { cutLists } from '../primitives/merge-path.js';

/** Words of u32, the most significant first. */
export type Key = readonly Expr[];

/** A slot that holds no entry has this in every word, which sorts last. */
export const PADDING = 2 ** 32 - 1;

export const either = (isFirst: Expr, a: Key, b: Key): Key => a.map((word, k) => isFirst.select(word, b[k]));

export function isAbove([a, ...restOfA]: Key, [b, ...restOfB]: Key): Expr {
  return restOfA.length === 0 ? a.gt(b) : a.gt(b).or(a.eq(b).and(isAbove(restOfA, restOfB)));
}

/** Merges read one slot past their runs, so there is a spare one after `capacity`, which must be given a key. */
export class Keys {
  private readonly memory: Memory;

  constructor(
    group: Workgroup,
    private readonly words: number,
    capacity: number,
  ) {
    this.memory = group.shared('u32', words * (capacity + 1));
  }

  at(slot: Expr): Key {
    return unpack(this.memory.vectorAt(slot.mul(this.words), this.words, { aligned: true }));
  }

  store(slot: Expr, key: Key): void {
    this.memory.store(slot.mul(this.words), pack(key), { aligned: true });
  }

  /**
   * What comes to slot `first` and after, so many of them, when the runs [begin, middle) and [middle, end) are merged in
   * place: each key, and the slot that it is in now. Of equal keys, the first run's come first.
   */
  merge([begin, middle, end]: readonly Expr[], first: Expr, count: number): { key: Key; slot: Expr }[] {
    const isAfter = (inA: Expr, inB: Expr): Expr => isAbove(this.at(inA), this.at(inB));
    let a = cutLists([begin, middle], [middle, end], middle.add(first), isAfter);
    let b = middle.add(first).sub(a);
    let [keyA, keyB] = [this.at(a), this.at(b)];
    return sequence(count).map(() => {
      const takesB = a.ge(middle).or(b.lt(end).and(isAbove(keyA, keyB)));
      const taken = { key: either(takesB, keyB, keyA), slot: takesB.select(b, a) };
      const after = taken.slot.add(1);
      const next = this.at(after);
      [a, b] = [takesB.select(a, after), takesB.select(after, b)];
      [keyA, keyB] = [either(takesB, keyA, next), either(takesB, next, keyB)];
      return taken;
    });
  }
}

/** Putting one row's distinct columns in order, within a CPU item. */
import {
  breakIf,
  type Expr,
  forRange,
  type Memory,
  variable,
  when,
  whileLoop,
  workerIndex,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';

/** Rows of C up to this length are sorted by insertion. */
const MOST_INSERTED = 32;

/** Levels of the bitmap that sorts longer rows. Each bit above the first level says that a word below is not 0. */
export const BITMAP_LEVELS = 3;

function insertionSort(list: Memory, begin: Expr, end: Expr): void {
  forRange(begin.add(1), end, (next) => {
    const [value, at] = [list.at(next), variable(next)];
    whileLoop(
      () => at.gt(begin),
      () => {
        const before = list.at(at.sub(1));
        breakIf(before.lt(value));
        list.store(at, before);
        at.set(at.sub(1));
      },
    );
    list.store(at, value);
  });
}

/** Words that one level of a thread's bitmap is given: the first level's need, and a cache line to keep threads apart. */
export const wordsFor = (span: number): number => Math.ceil(span / 32) + 16;

/** Sorts distinct numbers by setting their bits and reading them back, which leaves the bitmap empty again. */
function bitmapSort(list: Memory, begin: Expr, end: Expr, bitmap: Memory, words: Expr): void {
  const levelAt = (level: number): Expr => workerIndex().mul(BITMAP_LEVELS).add(level).mul(words);
  const [least, most] = [variable(MAX_AXIS), variable(0)];
  forRange(begin, end, (at) => {
    least.set(least.min(list.at(at)));
    most.set(most.max(list.at(at)));
  });
  forRange(begin, end, (at) => {
    const offset = list.at(at).sub(least);
    for (let level = 0; level < BITMAP_LEVELS; level++) {
      const bit = offset.shr(5 * level);
      bitmap.update(levelAt(level).add(bit.shr(5)), (word) => word.or(bit.like(1).shl(bit.and(31))));
    }
  });
  const next = variable(begin);
  const drain = (level: number, index: Expr): void => {
    const word = variable(bitmap.at(levelAt(level).add(index)));
    bitmap.store(levelAt(level).add(index), 0);
    whileLoop(
      () => word.ne(0),
      () => {
        const bit = index.shl(5).add(word.sub(1).and(word.not()).popcount());
        word.set(word.and(word.sub(1)));
        if (level > 0) return drain(level - 1, bit);
        list.store(next, least.add(bit));
        next.set(next.add(1));
      },
    );
  };
  forRange(
    0,
    most
      .sub(least)
      .shr(5 * BITMAP_LEVELS)
      .add(1),
    (index) => drain(BITMAP_LEVELS - 1, index),
  );
}

/** Sorts list[begin, end). `bitmap` is all zero, with `words` for each level of each thread. */
export function sortRow(list: Memory, begin: Expr, end: Expr, bitmap: Memory, words: Expr): void {
  when(
    end.sub(begin).le(MOST_INSERTED),
    () => insertionSort(list, begin, end),
    () => bitmapSort(list, begin, end, bitmap, words),
  );
}

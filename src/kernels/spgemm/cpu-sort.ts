/** Putting a few distinct numbers in order, within a CPU item. */
import {
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  type Source,
  splat,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';

/** Up to this many numbers are ranked by comparing every pair, which takes no branch. A list needs `LANES` to spare. */
const MOST_RANKED = 64;
export const LANES = 8;

/** Levels of the bitmap that sorts longer lists. Each bit above the first level says that a word below is not 0. */
const LEVELS = 3;

/** Numbers that are stored from `start` on. */
export interface List {
  readonly memory: Source;
  readonly start: Expr;
  readonly length: Expr;
}

/** All zero between sorts, with `sortScratch` words from `start` on. */
export interface Bitmap {
  readonly memory: Memory;
  readonly start: Expr;
}

export type Emit = (rank: Expr, number: Expr) => void;

/** The words of bitmap for up to `count` numbers that differ by less than `span`. */
export const sortScratch = (count: number, span: number): number =>
  count > MOST_RANKED
    ? sequence(LEVELS).reduce((words, level) => words + Math.floor(span / 32 ** (level + 1)) + 1, 0)
    : 0;

/** The place of a word's lowest set bit. */
export const lowestBit = (word: Expr): Expr => word.sub(1).and(word.not()).popcount();

/** Visits the places of a word's set bits, from the lowest up. */
export function forEachBit(word: Expr, visit: (bit: Expr) => void): void {
  const left = variable(word);
  whileLoop(
    () => left.ne(0),
    () => {
      const bit = lowestBit(left);
      left.set(left.and(left.sub(1)));
      visit(bit);
    },
  );
}

function byRanks({ memory, start, length }: List, emit: Emit): void {
  const ranks = localArray('i32', MOST_RANKED);
  const rankSome = (first: Expr): void => {
    const [some, below] = [memory.vectorAt(start.add(first), LANES), variable(splat(constant('i32', 0), LANES))];
    // A difference's sign is the comparison, and JavaScript takes no branch for it.
    forRange(start, start.add(length), (at) => below.set(below.sub(some.like(memory.at(at)).sub(some).shr(31))));
    ranks.store(first, below);
  };
  forRange(0, length, rankSome, LANES);
  forRange(0, length, (k) => emit(ranks.at(k), memory.at(start.add(k))));
}

/** Sets each number's bit and reads them back, with no more levels than it takes to skip the empty stretches. */
function byBits({ memory, start, length }: List, bitmap: Bitmap, emit: Emit): void {
  const [least, most, rank] = [variable(MAX_AXIS), variable(0), variable(0)];
  forRange(start, start.add(length), (at) => {
    least.set(least.min(memory.at(at)));
    most.set(most.max(memory.at(at)));
  });
  const wordsAt = (level: number): Expr =>
    most
      .sub(least)
      .shr(5 * (level + 1))
      .add(1);
  const bases = [bitmap.start];
  for (let level = 1; level < LEVELS; level++) bases.push(bases[level - 1].add(wordsAt(level - 1)));

  function drain(level: number, index: Expr): void {
    const word = bitmap.memory.at(bases[level].add(index));
    bitmap.memory.store(bases[level].add(index), 0);
    forEachBit(word, (inWord) => {
      const bit = index.shl(5).add(inWord);
      if (level > 0) return drain(level - 1, bit);
      emit(rank.get(), least.add(bit));
      rank.set(rank.add(1));
    });
  }
  function fillFrom(level: number): void {
    forRange(start, start.add(length), (at) => {
      const bit = memory
        .at(at)
        .sub(least)
        .shr(5 * level);
      bitmap.memory.update(bases[level].add(bit.shr(5)), (word) => word.or(bit.like(1).shl(bit.and(31))));
    });
    const readBack = (): void => forRange(0, wordsAt(level), (index) => drain(level, index));
    if (level === LEVELS - 1) readBack();
    else when(wordsAt(level).le(length), readBack, () => fillFrom(level + 1));
  }
  fillFrom(0);
}

/** Calls `emit` for each number with its rank, in any order. */
export function sortDistinct(list: List, bitmap: Bitmap, emit: Emit): void {
  when(
    list.length.le(MOST_RANKED),
    () => byRanks(list, emit),
    () => byBits(list, bitmap, emit),
  );
}

/** The distinct columns of one row of a product, gathered in a CPU thread's own scratch. */
import {
  type ArgumentsOf,
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  input,
  int,
  loop,
  output,
  struct,
  variable,
  when,
  workerIndex,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { APART, type Slots } from './cpu-slots.js';
import { type Emit, LANES, lowestBit, sortDistinct, sortScratch } from './cpu-sort.js';
import type { ProductSurvey } from './cpu-survey.js';
import { patternsParam } from './factors.js';

/** Bits of a word that are listed before asking whether it has more. Most words then need no second guess. */
const BITS_AT_ONCE = 4;

/** In `cleared`, a thread has `words` for packed columns and then the sort's scratch. In `lists` it has two lists. */
export const columnParams = {
  cleared: output('i32'),
  clearedEach: int,
  words: int,
  lists: output('i32'),
  listLength: int,
  packed: struct({ ptr: input('i32'), pairs: input('i32') }),
};

type Scratch = ArgumentsOf<typeof columnParams> & { readonly cleared: Indices; readonly lists: Indices };

export function columnScratch(job: Job, { span, longest, packed }: ProductSurvey): Scratch {
  const { workers } = job.capabilities;
  // A row's first and last words may each be only partly within its span.
  const words = packed ? 2 * Math.ceil(span / 32) : 0;
  const [clearedEach, listLength] = [words + sortScratch(longest, words || span) + APART, longest + LANES + APART];
  const [cleared, lists] = [job.zeros('i32', clearedEach * workers), job.alloc('i32', 2 * listLength * workers)];
  return { cleared, clearedEach, words, lists, listLength, packed: packed ?? { ptr: undefined, pairs: undefined } };
}

/** Entries of A ahead for which B's row is asked for: about a trip to memory. Its pointer is asked for twice as far. */
const AHEAD = 8;

export const walkParams = { ...patternsParam, lastAhead: int };

/** Visits each product of a row, in the order of A's entries. `expect` is told of entries of B that will come soon. */
export function forEachProduct(
  { a, b, lastAhead }: BoundOf<typeof walkParams>,
  row: Expr,
  visit: (column: Expr, inA: Expr, inB: Expr) => void,
  expect?: (inB: Expr) => void,
): void {
  forRange(a.ptr.at(row), a.ptr.at(row.add(1)), (inA) => {
    when(inA.le(lastAhead.sub(2 * AHEAD)), () => {
      b.ptr.prefetch(a.idx.at(inA.add(2 * AHEAD)));
      const soon = a.idx.at(inA.add(AHEAD));
      for (const inB of [b.ptr.at(soon), b.ptr.at(soon.add(1))]) {
        b.idx.prefetch(inB);
        expect?.(inB);
      }
    });
    const inner = a.idx.at(inA);
    forRange(b.ptr.at(inner), b.ptr.at(inner.add(1)), (inB) => visit(b.idx.at(inB), inA, inB));
  });
}

type Args = BoundOf<typeof columnParams & typeof walkParams>;

/** What becomes of the products' values. */
export interface Adder {
  add(slot: Expr, inA: Expr, inB: Expr): void;
  expect(inB: Expr): void;
}

export function addProducts(args: BoundOf<typeof walkParams>, slots: Slots, row: Expr, { add, expect }: Adder): void {
  forEachProduct(args, row, (column, inA, inB) => add(slots.find(row, column), inA, inB), expect);
}

export interface Columns {
  count(row: Expr): Expr;
  /** Gives the products to `adder` in order, if there is one, and then each column to `emit`. */
  list(row: Expr, adder: Adder | undefined, emit: Emit): void;
}

export function markedColumns(args: Args, slots: Slots): Columns {
  const { cleared, lists } = args;
  const start = workerIndex().mul(2).mul(args.listLength);
  return {
    count(row) {
      const count = variable(0);
      forEachProduct(args, row, (column) => count.set(count.add(slots.take(row, column).isNew)));
      return count;
    },
    list(row, adder, emit) {
      const next = variable(start);
      forEachProduct(
        args,
        row,
        (column, inA, inB) => {
          const { slot, isNew } = slots.take(row, column);
          // Whether a column is new is hard to predict, so each is written, and only a new one is kept.
          lists.store(next, column);
          next.set(next.add(isNew));
          adder?.add(slot, inA, inB);
        },
        adder?.expect,
      );
      const bitmap = { memory: cleared, start: workerIndex().mul(args.clearedEach) };
      sortDistinct({ memory: lists, start, length: next.sub(start) }, bitmap, emit);
    },
  };
}

/** The union of B's packed rows. Only the words are sorted, and all are 0 again between rows. */
export function packedColumns(args: Args, slots: Slots): Columns {
  const { a, packed, cleared, words, lists, listLength } = args;
  const [own, start] = [workerIndex().mul(args.clearedEach), workerIndex().mul(2).mul(listLength)];
  const placeOf = (word: Expr): Expr => own.add(word.and(words.sub(1)));

  /** Lists the words that the row reaches, and returns how many. */
  function unite(row: Expr): Expr {
    const next = variable(start);
    forRange(a.ptr.at(row), a.ptr.at(row.add(1)), (inA) => {
      const add = (pair: Expr): void => {
        const word = packed.pairs.at(pair);
        const before = cleared.at(placeOf(word));
        cleared.store(placeOf(word), before.or(packed.pairs.at(pair.add(1))));
        lists.store(next, word);
        next.set(next.add(before.eq(0).to('i32')));
      };
      forRange(packed.ptr.at(a.idx.at(inA)).mul(2), packed.ptr.at(a.idx.at(inA).add(1)).mul(2), add, 2);
    });
    return next.sub(start);
  }
  function take(word: Expr): Expr {
    const bits = cleared.at(placeOf(word));
    cleared.store(placeOf(word), 0);
    return bits;
  }

  return {
    count(row) {
      const count = variable(0);
      forRange(start, start.add(unite(row)), (at) => count.set(count.add(take(lists.at(at)).popcount())));
      return count;
    },
    list(row, adder, emit) {
      const [length, sorted, next] = [unite(row), start.add(listLength), variable(start)];
      sortDistinct({ memory: lists, start, length }, { memory: cleared, start: own.add(words) }, (rank, word) =>
        lists.store(sorted.add(rank), word),
      );
      forRange(sorted, sorted.add(length), (at) => {
        const word = lists.at(at);
        const [bits, place] = [variable(take(word)), variable(next)];
        next.set(next.add(bits.popcount()));
        loop(() => {
          for (let k = 0; k < BITS_AT_ONCE; k++) {
            lists.store(place.add(k), word.shl(5).add(lowestBit(bits)));
            bits.set(bits.and(bits.sub(1)));
          }
          breakIf(bits.eq(0));
          place.set(place.add(BITS_AT_ONCE));
        });
      });
      if (adder) addProducts(args, slots, row, adder);
      forRange(0, next.sub(start), (rank) => emit(rank, lists.at(start.add(rank))));
    },
  };
}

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
  workerIndex,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { bitmapWords, LANES, lowestBit, sortDistinct } from './cpu-sort.js';
import type { Survey } from './cpu-survey.js';
import { type BoundPatterns, forEachProduct } from './factors.js';

/** Elements between two threads' parts of a buffer, so that they share no cache line. */
export const APART = 32;
/** Bits of a word that are listed before asking whether it has more. Most words then need no second guess. */
const BITS_AT_ONCE = 4;

/** A thread has `slots` marks and then its bitmap in `cleared`, and two lists in `lists`. */
export const columnParams = {
  cleared: output('i32'),
  clearedEach: int,
  slots: int,
  lists: output('i32'),
  listLength: int,
  packed: struct({ ptr: input('i32'), pairs: input('i32') }),
};

type Scratch = ArgumentsOf<typeof columnParams> & { readonly cleared: Indices; readonly lists: Indices };

export function columnScratch(job: Job, { schedule, longest, packed }: Survey): Scratch {
  const { workers } = job.capabilities;
  // A row's first and last words may each be only partly within its span.
  const slots = packed ? 2 * Math.ceil(schedule.span / 32) : schedule.span;
  const [clearedEach, listLength] = [slots + bitmapWords(slots) + APART, longest + LANES + APART];
  const [cleared, lists] = [job.zeros('i32', clearedEach * workers), job.alloc('i32', 2 * listLength * workers)];
  return { cleared, clearedEach, slots, lists, listLength, packed: packed ?? { ptr: undefined, pairs: undefined } };
}

type Args = BoundOf<typeof columnParams> & BoundPatterns;
type Visit = (column: Expr, inA: Expr, inB: Expr) => void;
type Emit = (rank: Expr, column: Expr) => void;

export interface Columns {
  count(row: Expr): Expr;
  /** Has `visit`, if there is one, called for each product in order, and then `emit` for each column. */
  list(row: Expr, visit: Visit | undefined, emit: Emit): void;
}

/** A column's mark is the number, from 1, of the last row that reached it. */
export function markedColumns(args: Args): Columns {
  const { a, cleared, slots, lists } = args;
  const [marks, start] = [workerIndex().mul(args.clearedEach), workerIndex().mul(2).mul(args.listLength)];
  function mark(row: Expr, column: Expr): Expr {
    const slot = marks.add(column.and(slots.sub(1)));
    const isNew = cleared.at(slot).ne(row.add(1));
    cleared.store(slot, row.add(1));
    return isNew.to('i32');
  }
  return {
    count(row) {
      const count = variable(0);
      forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), (column) => count.set(count.add(mark(row, column))));
      return count;
    },
    list(row, visit, emit) {
      const next = variable(start);
      forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), (column, inA, inB) => {
        // Whether a column is new is hard to predict, so each is written, and only a new one is kept.
        lists.store(next, column);
        next.set(next.add(mark(row, column)));
        visit?.(column, inA, inB);
      });
      sortDistinct(
        { memory: lists, start, length: next.sub(start) },
        { memory: cleared, start: marks.add(slots) },
        emit,
      );
    },
  };
}

/** The union of B's packed rows. Only the words are sorted, and all are 0 again between rows. */
export function packedColumns(args: Args): Columns {
  const { a, packed, cleared, slots, lists, listLength } = args;
  const [marks, start] = [workerIndex().mul(args.clearedEach), workerIndex().mul(2).mul(listLength)];
  const slotOf = (word: Expr): Expr => marks.add(word.and(slots.sub(1)));

  /** Lists the words that the row reaches, and returns how many. */
  function unite(row: Expr): Expr {
    const next = variable(start);
    forRange(a.ptr.at(row), a.ptr.at(row.add(1)), (inA) => {
      const add = (pair: Expr): void => {
        const word = packed.pairs.at(pair);
        const before = cleared.at(slotOf(word));
        cleared.store(slotOf(word), before.or(packed.pairs.at(pair.add(1))));
        lists.store(next, word);
        next.set(next.add(before.eq(0).to('i32')));
      };
      forRange(packed.ptr.at(a.idx.at(inA)).mul(2), packed.ptr.at(a.idx.at(inA).add(1)).mul(2), add, 2);
    });
    return next.sub(start);
  }
  function take(word: Expr): Expr {
    const bits = cleared.at(slotOf(word));
    cleared.store(slotOf(word), 0);
    return bits;
  }

  return {
    count(row) {
      const count = variable(0);
      forRange(start, start.add(unite(row)), (at) => count.set(count.add(take(lists.at(at)).popcount())));
      return count;
    },
    list(row, visit, emit) {
      const [length, sorted, next] = [unite(row), start.add(listLength), variable(start)];
      sortDistinct({ memory: lists, start, length }, { memory: cleared, start: marks.add(slots) }, (rank, word) =>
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
      if (visit) forEachProduct(args, a.ptr.at(row), a.ptr.at(row.add(1)), visit);
      forRange(0, next.sub(start), (rank) => emit(rank, lists.at(start.add(rank))));
    },
  };
}

/**
 * The best k of each row of A·B on a CPU, with no product stored. A row's scores are summed in a window of columns that
 * stays in the cache, and that jumps to the next column with a term. So they arrive from left to right, and of equals
 * the first stays. Each sum has the order that `matmul` gives it.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  int,
  kernel,
  localArray,
  loop,
  type Memory,
  memo,
  output,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { PLUS_TIMES } from '../semiring.js';
import { forEachBit } from '../spgemm/cpu-sort.js';
import { type Arithmetic, arithmeticOf, countProducts, patternsParam, termsParam } from '../spgemm/factors.js';
import { suitedToRows } from '../spgemm/spgemm.js';
import { isBetter, MOST_FILTERED } from './top-k.js';

/** A window has a bit for each column, and one word tells which of those words have any. */
const WORD_BITS = 5;
const WORD = 2 ** WORD_BITS;
const WINDOW = WORD * WORD;

/** Visits to a term that are too few to matter, whatever B's size. */
const FREE_VISITS = 2 ** 16;

/** Each of A's entries is visited once a window, which must not come to more than B has entries. */
export function suitsSearch(terms: number, b: Pick<Csr, 'cols' | 'nnz'>, k: number): boolean {
  return k > 0 && k <= MOST_FILTERED && terms * Math.ceil(b.cols / WINDOW) <= b.nnz + FREE_VISITS;
}

/** The best so far of scores that are offered in rising order of column. They are kept in order, from `start` on. */
function leaders(
  { indices, best, k }: { indices: Memory; best: Memory; k: Expr },
  start: Expr,
  type: 'f32' | 'f64',
  largest: boolean,
): (column: Expr, score: Expr) => void {
  // No score compares as worse than NaN, so each is let in until there are k.
  const [held, bar] = [variable(0), variable(constant(type, NaN))];
  return (column, score) =>
    when((largest ? score.le(bar) : score.ge(bar)).not(), () => {
      const slot = variable(held);
      loop(() => {
        breakIf(slot.eq(0));
        const above = start.add(slot).sub(1);
        breakIf(isBetter(score, best.at(above), largest).not());
        when(slot.lt(k), () => [indices, best].forEach((list) => list.store(above.add(1), list.at(above))));
        slot.set(slot.sub(1));
      });
      when(slot.lt(k), () => {
        indices.store(start.add(slot), column);
        best.store(start.add(slot), score);
      });
      held.set(held.add(1).min(k));
      when(held.eq(k), () => bar.set(best.at(start.add(k).sub(1))));
    });
}

const searchKernel = memo((arithmetic: Arithmetic, largest: boolean) => {
  const [type, sumType] = [arithmetic.result, arithmetic.sum] as ('f32' | 'f64')[];
  const results = { indices: output('i32'), best: output(type), k: int };
  const params = { ...patternsParam, terms: termsParam(arithmetic), cols: int, cursors: output('i32'), ...results };
  return kernel('searchRows', params, (args, row) => {
    const { a, b, terms, cols, cursors, k } = args;
    const [sums, reached] = [localArray(sumType, WINDOW), localArray('i32', WORD)];
    forRange(0, WORD, (word) => reached.store(word, 0));
    const offer = leaders(args, row.mul(k), type, largest);

    // A column with no term scores 0, and only the first k of those can be among the best.
    const [unseen, zerosLeft] = [variable(0), variable(k)];
    const offerZerosBefore = (column: Expr): void =>
      forRange(unseen.get(), unseen.add(column.sub(unseen).min(zerosLeft)), (gap) => {
        offer(gap, constant(type, 0));
        zerosLeft.set(zerosLeft.sub(1));
      });

    const [firstTerm, endTerm, next] = [a.ptr.at(row), a.ptr.at(row.add(1)), variable(cols)];
    const endOf = (term: Expr): Expr => b.ptr.at(a.idx.at(term).add(1));
    function rest(term: Expr, at: Expr): void {
      cursors.store(term, at);
      when(at.lt(endOf(term)), () => next.set(next.min(b.idx.at(at))));
    }
    forRange(firstTerm, endTerm, (term) => rest(term, b.ptr.at(a.idx.at(term))));

    function sumWindow(left: Expr): Expr {
      const words = variable(0);
      forRange(firstTerm, endTerm, (term) => {
        const [at, end, weight] = [variable(cursors.at(term)), endOf(term), terms.left(term)];
        loop(() => {
          breakIf(at.eq(end));
          const slot = b.idx.at(at).sub(left);
          breakIf(slot.ge(WINDOW));
          const [word, bit] = [slot.shr(WORD_BITS), constant('i32', 1).shl(slot.and(WORD - 1))];
          const marks = reached.at(word);
          const earlier = marks
            .and(bit)
            .eq(0)
            .select(terms.zero as Expr, sums.at(slot));
          sums.store(slot, terms.add(earlier, terms.mul(weight, terms.right(at))) as Expr);
          reached.store(word, marks.or(bit));
          words.set(words.or(constant('i32', 1).shl(word)));
          at.set(at.add(1));
        });
        rest(term, at);
      });
      return words.get();
    }

    whileLoop(
      () => next.lt(cols),
      () => {
        const left = next.get();
        next.set(cols);
        forEachBit(sumWindow(left), (word) => {
          forEachBit(reached.at(word), (bit) => {
            const slot = word.mul(WORD).add(bit);
            when(zerosLeft.gt(0), () => offerZerosBefore(left.add(slot)));
            offer(left.add(slot), sums.at(slot).to(type).add(0));
            unseen.set(left.add(slot).add(1));
          });
          reached.store(word, 0);
        });
      },
    );
    offerZerosBefore(cols);
  });
});

/** The elements that a product counts for. */
const WORK_A_PRODUCT = 4;

/** k columns a row and their scores, the best first, for k ≤ b.cols. */
export function* searchRows(
  job: Job,
  [a, b]: readonly Csr[],
  dtype: 'f32' | 'f64',
  k: number,
  largest: boolean,
): Steps<{ indices: Indices; best: DeviceBuffer<DType> }> {
  const arithmetic = yield* suitedToRows(job, arithmeticOf(a.values.type, b.values.type, dtype, PLUS_TIMES), a);
  const products = (yield* job.read(countProducts(job, { a, b }))).reduce((sum, count) => sum + count, 0);
  const [indices, best] = [job.alloc('i32', a.rows * k), job.alloc(dtype, a.rows * k)];
  const terms = { left: a.values, right: b.values, alpha: 1, out: undefined };
  const args = { a, b, terms, cols: b.cols, cursors: job.alloc('i32', a.nnz), indices, best, k };
  job.run(searchKernel(arithmetic, largest), a.rows, args, WORK_A_PRODUCT * products + indices.length);
  return { indices, best };
}

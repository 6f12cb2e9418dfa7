/**
 * Merging two matrices in compressed rows is one sequence of steps: take an entry of A, take one of B (after A's, on a
 * tie), or end a row. A worker can start at any step, so work is split evenly, whatever the rows' lengths.
 */
import {
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  loop,
  type Source,
  type Variable,
  variable,
  when,
} from '../../compiler/language.js';
import { cutLists, cutRows } from '../primitives/merge-path.js';

/** Steps that are taken at a time, and recorded as the bits of a word. */
export const WORD = 32;

interface Rows {
  readonly ptr: Source;
  readonly idx: Source;
}

/** Which of a word's steps end a row, take an entry of B, or take one of A that B has too. */
export interface Taken {
  readonly rowEnds: Expr;
  readonly takesB: Expr;
  readonly pairs: Expr;
}

const noSteps = (): Variable[] => [0, 1, 2].map(() => variable(constant('u32', 0)));
const mark = (mask: Variable, bits: Expr): void => mask.set(mask.or(bits));

export class MergeSteps {
  /** The next entry of each matrix. */
  readonly a: Variable;
  readonly b: Variable;
  private readonly row: Variable;
  private readonly endA: Variable;
  private readonly endB: Variable;

  /** Stands where `step` steps have been taken. */
  constructor(
    private readonly A: Rows,
    private readonly B: Rows,
    private readonly rows: Expr,
    step: Expr,
  ) {
    const row = cutRows((r) => A.ptr.at(r).add(B.ptr.at(r)), 0, rows.sub(1), step);
    const taken = step.sub(row);
    [this.endA, this.endB] = [A, B].map(({ ptr }) => variable(ptr.at(row.add(1))));
    const a = cutLists([A.ptr.at(row), this.endA], [B.ptr.at(row), this.endB], taken, (inA, inB) =>
      A.idx.at(inA).gt(B.idx.at(inB)),
    );
    [this.row, this.a, this.b] = [row, a, taken.sub(a)].map((start) => variable(start));
  }

  /** 1 if the last step took an entry of A, and the next takes B's at the same place. */
  isWithinPair(): Expr {
    const { A, B, a, b } = this;
    const isPair = (): Expr => A.idx.at(a.sub(1)).eq(B.idx.at(b)).to('u32');
    return choose(a.gt(A.ptr.at(this.row)).and(b.lt(this.endB)), isPair, constant('u32', 0));
  }

  /** Takes `length` steps in one loop, which keeps a GPU's threads together. */
  stepByStep(length: Expr): Taken {
    const { A, B, a, b } = this;
    const [rowEnds, takesB, pairs] = noSteps();
    forRange(0, length, (step) => {
      function take(fromB: Expr): void {
        mark(takesB, fromB.to('u32').shl(step));
        a.set(a.add(fromB.not().to('i32')));
        b.set(b.add(fromB.to('i32')));
      }
      function compare(): void {
        const [columnA, columnB] = [A.idx.at(a), B.idx.at(b)];
        mark(pairs, columnA.eq(columnB).to('u32').shl(step));
        take(columnB.lt(columnA));
      }
      const endRow = (): void => this.endRow(rowEnds, constant('u32', 1).shl(step));
      const [leftA, leftB] = [a.lt(this.endA), b.lt(this.endB)];
      when(leftA.and(leftB), compare, () => when(leftA.or(leftB), () => take(leftB), endRow));
    });
    return { rowEnds, takesB, pairs };
  }

  /** Takes a word of steps, or all that are left, as a CPU likes to: a pair at once, and the rest of a row at once. */
  runByRun(): Taken {
    const { A, B, a, b, endA, endB } = this;
    const [rowEnds, takesB, pairs] = noSteps();
    /** The next step's, or 0 when the word is full. */
    const bit = variable(constant('u32', 1));
    function compare(): void {
      const [columnA, columnB] = [A.idx.at(a), B.idx.at(b)];
      function take(fromA: number, fromB: number): void {
        if (fromB) mark(fromA ? pairs : takesB, bit);
        a.set(a.add(fromA));
        b.set(b.add(fromB));
        bit.set(bit.shl(fromA + fromB));
      }
      // A branch lets a CPU load ahead: twice as fast on regular patterns, and two thirds as fast on wholly random ones.
      const takeFromB = (): void =>
        when(
          columnA.eq(columnB),
          () => take(1, 1),
          () => take(0, 1),
        );
      when(columnA.lt(columnB), () => take(1, 0), takeFromB);
    }
    loop(() => {
      breakIf(bit.eq(0).or(this.row.eq(this.rows)));
      loop(() => {
        for (const isDone of [a.ge(endA), b.ge(endB), bit.eq(0)]) breakIf(isDone);
        compare();
      });
      breakIf(bit.eq(0));
      const room = bit.clz().to('i32').add(1);
      const [fromA, fromB] = [endA.sub(a).min(room), endB.sub(b).min(room)];
      const run = fromA.add(fromB);
      const after = run.eq(room).select(0, bit.shl(run.and(WORD - 1)));
      mark(takesB, fromB.gt(0).select(after.sub(bit), 0));
      a.set(a.add(fromA));
      b.set(b.add(fromB));
      breakIf(after.eq(0));
      this.endRow(rowEnds, after);
      bit.set(after.shl(1));
    });
    // The second step of a pair that began at the last bit belongs to the next word.
    b.set(b.sub(pairs.shr(WORD - 1).to('i32')));
    return { rowEnds, takesB: takesB.or(pairs.shl(1)), pairs };
  }

  private endRow(rowEnds: Variable, bit: Expr): void {
    const { A, B, row, rows } = this;
    mark(rowEnds, bit);
    row.set(row.add(1));
    this.endA.set(A.ptr.at(row.add(1).min(rows)));
    this.endB.set(B.ptr.at(row.add(1).min(rows)));
  }
}

/**
 * Gaussian elimination by rows, which drops entries by their size (Saad, 1994). Which entries a row has depends on the
 * values of those before it, so it is sequential, and for a CPU. The matrix has been scaled so that the largest
 * entry of each row is about 1.
 */
import {
  breakIf,
  cast,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  struct,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { magnitude } from '../krylov/hessenberg.js';
import type { Csr } from '../levels/csr.js';
import { siftDown, siftUp } from '../primitives/heap.js';

export interface Dropping {
  readonly dropTolerance: number;
  /** The rows so far keep at most this many times their own entries, so a row may use what earlier ones did not. */
  readonly fillFactor: number;
  /** The diagonal is multiplied by 1 + shift. */
  readonly shift: number;
}

/** Row k of what is factored is row `rowOrder[k]` of the matrix, and column j of the matrix has the place `position[j]`. */
export interface Permutation {
  readonly rowOrder: Indices;
  readonly position: Indices;
}

/** The first room for the factors, in entries of A. It doubles when it runs out. */
const EXPECTED_FILL = 4;

/** Rows in a launch, and about the multiplications for each entry that they are given. */
const [ROWS_AT_ONCE, EXPECTED_WORK] = [2 ** 15, 100];

/** A row that has too many entries raises its tolerance by this until it has not. */
export const TIGHTENING = 1.5;

/** The least tolerance, roughly, with which a row keeps no more than `allowed` entries off its diagonal. */
export function toleranceWithin(
  allowed: Expr,
  least: Expr,
  [begin, end]: readonly Expr[],
  isKept: (place: Expr, tolerance: Expr) => Expr,
): Expr {
  const [tolerance, count] = [variable(least), variable(end.sub(begin).sub(1))];
  const isOver = (): Expr => count.to(allowed.type).gt(allowed);
  whileLoop(isOver, () => {
    count.set(0);
    forRange(begin, end, (p) => count.set(count.add(isKept(p, tolerance).to('i32'))));
    when(isOver(), () => tolerance.set(tolerance.mul(TIGHTENING).max(epsilonOf(least.type as DType))));
  });
  return tolerance.get();
}

/** What was dropped is as large as the tolerance, so a smaller pivot has no digits of its own. */
export function usablePivot(pivot: Value, tolerance: Expr, type: DType): Value {
  const smallest = tolerance.max(Math.sqrt(epsilonOf(type)));
  return magnitude(pivot).ge(smallest).select(pivot, cast(smallest, type));
}

const eliminateRows = memo((type: DType) => {
  const [real, indices] = [realOf(type) as 'f32' | 'f64', output('i32')];
  const params = {
    A: struct({ rows: int, ptr: input('i32'), idx: input('i32'), values: input(type) }),
    F: struct({ ptr: indices, idx: indices, values: output(type), diagonals: indices }),
    queue: struct({ heap: indices, keys: indices, places: indices }),
    ...{
      rowOrder: input('i32'),
      position: input('i32'),
      seen: indices,
      work: output(type),
      progress: indices,
      room: int,
    },
    ...{ dropTolerance: scalar(real), fillFactor: scalar(real), shift: scalar(real) },
  };
  return kernel('eliminateWithThreshold', params, (args) => {
    const { A, F, queue, rowOrder, position, seen, work, progress, room, dropTolerance, fillFactor, shift } = args;
    const [row, given, waiting] = [variable(progress.at(0)), variable(progress.at(1)), variable(0)];
    const last = row.add(ROWS_AT_ONCE).min(A.rows);

    function add(column: Expr, value: Value): void {
      when(
        seen.at(column).eq(row.add(1)),
        () => work.store(column, value.add(work.at(column))),
        () => {
          seen.store(column, row.add(1));
          work.store(column, value);
          siftUp(queue, waiting, column, column);
          waiting.set(waiting.add(1));
        },
      );
    }

    /** Lists the row's entries in order from `begin`, and gives their end. Those of L are not yet divided by their pivots. */
    function eliminate(begin: Expr): Expr {
      const [source, end] = [rowOrder.at(row), variable(begin)];
      add(row, constant(type, 0));
      forRange(A.ptr.at(source), A.ptr.at(source.add(1)), (p) => {
        const column = position.at(A.idx.at(p));
        add(column, (A.values.at(p) as Value).mul(column.eq(row).select(shift.add(1), 1)));
      });
      given.set(given.add(A.ptr.at(source.add(1)).sub(A.ptr.at(source))));
      whileLoop(
        () => waiting.gt(0),
        () => {
          const column = queue.heap.at(0);
          waiting.set(waiting.sub(1));
          siftDown(queue, waiting);
          const value: Value = work.at(column);
          when(column.eq(row).or(magnitude(value).gt(dropTolerance)), () => {
            F.idx.store(end, column);
            end.set(end.add(1));
            when(column.lt(row), () => {
              const pivot = F.diagonals.at(column);
              const multiplier = value.div(F.values.at(pivot)).neg();
              forRange(pivot.add(1), F.ptr.at(column.add(1)), (q) => add(F.idx.at(q), multiplier.mul(F.values.at(q))));
            });
          });
        },
      );
      return end.get();
    }

    const isKept = (column: Expr, tolerance: Expr): Expr =>
      column.ne(row).and(magnitude(work.at(column)).gt(tolerance));

    whileLoop(
      () => row.lt(last),
      () => {
        const begin = F.ptr.at(row);
        breakIf(room.sub(begin).lt(A.rows));
        const end = eliminate(begin);
        const allowed = fillFactor.mul(given.to(real)).sub(begin.add(1).to(real)).max(0);
        const tolerance = toleranceWithin(allowed, dropTolerance, [begin, end], (p, tried) =>
          isKept(F.idx.at(p), tried),
        );
        const kept = variable(begin);
        forRange(begin, end, (p) => {
          const column = F.idx.at(p);
          const value = variable<Value>(work.at(column));
          when(column.lt(row), () => value.set(value.div(F.values.at(F.diagonals.at(column)))));
          when(column.eq(row), () => {
            F.diagonals.store(row, kept);
            value.set(usablePivot(value, tolerance, type));
          });
          when(column.eq(row).or(isKept(column, tolerance)), () => {
            F.idx.store(kept, column);
            F.values.store(kept, value);
            kept.set(kept.add(1));
          });
        });
        row.set(row.add(1));
        F.ptr.store(row, kept);
      },
    );
    progress.store(0, row);
    progress.store(1, given);
  });
});

/** L and U in one matrix, with sorted rows. L's diagonal is 1, and is not stored. */
export function* thresholdFactors(
  job: Job,
  A: Csr,
  permutation: Permutation,
  dropping: Dropping,
): Steps<Omit<Csr, 'nnz'>> {
  const [{ rows: n, nnz }, { type }] = [A, A.values];
  const [ptr, diagonals, seen, heap, keys, places] = Array.from({ length: 6 }, () => job.zeros('i32', n + 1));
  const scratch = { seen, queue: { heap, keys, places }, work: job.alloc(type, n), progress: job.zeros('i32', 2) };
  const first = checkEntries(job.operation, Math.ceil(Math.min(dropping.fillFactor, EXPECTED_FILL) * nnz) + n);
  let [idx, values] = [job.alloc('i32', first), job.alloc(type, first)];
  const resized = <B extends DeviceBuffer>(buffer: B, used: number, length: number): B => {
    const other = job.alloc(buffer.type, checkEntries(job.operation, length));
    job.copy(buffer, other, { length: used });
    job.free(buffer);
    return other as B;
  };
  for (;;) {
    const args = { A, F: { ptr, idx, values, diagonals }, ...scratch, ...permutation, ...dropping, room: idx.length };
    job.run(eliminateRows(type), 1, args, EXPECTED_WORK * nnz);
    const done = yield* job.readInt(scratch.progress, 0);
    const used = yield* job.readInt(ptr, done);
    const length = done === n ? used : 2 * used + n;
    if (done === n || idx.length - used < n)
      [idx, values] = [resized(idx, used, length), resized(values, used, length)];
    if (done === n) return { rows: n, cols: n, ptr, idx, values };
    yield* job.pause();
  }
}

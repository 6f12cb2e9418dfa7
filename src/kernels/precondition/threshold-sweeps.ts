/**
 * A threshold ILU for a GPU, as a fixed point (Chow and Patel, 2015; Anzt, Chow and Dongarra, 2018). With L and U
 * strictly triangular, (I + L)·(D + U) = A says that B = L·D + D + U equals A − L·U. A sweep computes that for every
 * entry at once, by one sparse product, and drops the small ones. What it changes is the residual of the factors, so
 * they are done when the changes are no larger than what is dropped.
 */
import {
  choose,
  constant,
  type Expr,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  type Value,
} from '../../compiler/language.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { computed, store, type Vector } from '../krylov/buffers.js';
import { diagonalOf, placeOf } from '../krylov/diagonal.js';
import { magnitude } from '../krylov/hessenberg.js';
import type { Csr } from '../levels/csr.js';
import { parentsOf } from '../primitives/search.js';
import { compact, ranksOf, type Selection, selectNonzero, selector } from '../primitives/select.js';
import { spgemm } from '../spgemm/spgemm.js';
import { plainProduct } from './product.js';
import { type Dropping, TIGHTENING, toleranceWithin, usablePivot } from './threshold.js';

/** An entry has settled if a sweep changes it by no more than so many tolerances, and so many roundings. */
const SETTLED = { tolerances: 4, roundings: 16 };

/**
 * Each sweep makes one more level of the elimination exact, and a level's effect usually fades long before the last.
 * Past this many sweeps the tolerance rises with each, which drops the entries that carry it.
 */
const PATIENCE = 1000;

/** Factors that are too large cut the length of their longest rows by this, until they are not. */
const SHORTENING = 0.85;

/** A matrix, with the row of each entry. */
type Listed = Csr & { readonly rowOf: Indices };

const kernelsFor = memo((type: DType) => {
  const real = realOf(type) as 'f32' | 'f64';
  const entries = { rowOf: input('i32'), idx: input('i32'), values: input(type) };

  // An entry that has overflowed goes too. A later sweep finds it again, from rows that have settled.
  const isLarge = (value: Value, tolerance: Expr): Expr =>
    magnitude(value).gt(tolerance).and(magnitude(value).lt(Infinity));

  const rows = { ptr: input('i32'), idx: input('i32'), values: input(type), tolerances: output(real) };
  const fitRows = kernel('fitTolerances', { ...rows, least: scalar(real), longest: int }, (args, row) => {
    const [begin, end] = [args.ptr.at(row), args.ptr.at(row.add(1))];
    const isKept = (p: Expr, tolerance: Expr): Expr =>
      args.idx
        .at(p)
        .ne(row)
        .and(isLarge(args.values.at(p), tolerance));
    args.tolerances.store(
      row,
      toleranceWithin(args.longest.to(real), args.least.max(args.tolerances.at(row)), [begin, end], isKept),
    );
  });

  const selectKept = selector('keepLargeEntries', { ...entries, tolerances: input(real) }, (args, at) => {
    const row = args.rowOf.at(at);
    return args.idx
      .at(at)
      .eq(row)
      .or(isLarge(args.values.at(at), args.tolerances.at(row)));
  });

  const earlier = { oldPtr: input('i32'), oldIdx: input('i32'), oldValues: input(type) };
  const selectChanged = selector(
    'findUnsettledEntries',
    { ...entries, ...earlier, tolerance: scalar(real) },
    (args, at) => {
      const place = placeOf(args.oldPtr, args.oldIdx, args.rowOf.at(at), args.idx.at(at));
      const value: Value = args.values.at(at);
      const old = choose(place.ge(0), () => args.oldValues.at(place), constant(type, 0));
      const rounding = magnitude(value).mul(SETTLED.roundings * epsilonOf(type));
      return magnitude(value.sub(old))
        .le(rounding.add(args.tolerance.mul(SETTLED.tolerances)))
        .not();
    },
  );

  const divide = kernel(
    'divideByPivots',
    { ...entries, tolerances: input(real), pivots: input(type), out: output(type) },
    ({ rowOf, idx, values, tolerances, pivots, out }, at) => {
      const [row, column, value] = [rowOf.at(at), idx.at(at), values.at(at) as Value];
      const pivot = usablePivot(pivots.at(column), tolerances.at(column), type);
      out.store(at, column.lt(row).select(value.div(pivot), column.eq(row).select(pivot, value)));
    },
  );

  const negate = kernel(
    'negateLowerFactor',
    { rowOf: input('i32'), rows: int, idx: output('i32'), values: output(type) },
    ({ rowOf, rows, idx, values }, at) => {
      const isDiagonal = idx.at(at).eq(rowOf.at(at));
      values.store(at, isDiagonal.select(constant(type, 1), (values.at(at) as Value).neg()));
      idx.store(at, idx.at(at).add(isDiagonal.select(rows, 0)));
    },
  );
  return { fitRows, selectKept, selectChanged, divide, negate };
});

function selected(job: Job, B: Listed, kept: Selection): Listed {
  const own = <T extends DeviceBuffer>(list: T): T =>
    (kept.count === list.length ? job.clone(list) : compact(job, kept, list)) as T;
  const lists = { ptr: ranksOf(job, kept, B.ptr), idx: own(B.idx), rowOf: own(B.rowOf), values: own(B.values) };
  job.free(kept.masks, kept.before);
  return { ...B, ...lists, nnz: kept.count };
}

function release(job: Job, ...matrices: (Csr & Partial<Listed>)[]): void {
  for (const { ptr, idx, values, rowOf } of matrices) job.free(ptr, idx, values, rowOf);
}

/** The values of L, D and U, from those of B. */
function factorsOf(job: Job, B: Listed, tolerances: Vector): Vector {
  const [pivots, out] = [diagonalOf(job, B), job.alloc(B.values.type, B.nnz)];
  job.run(kernelsFor(out.type).divide, B.nnz, { ...B, tolerances, pivots, out });
  job.free(pivots);
  return out;
}

/** The rows of U above those of A. */
function stacked(job: Job, U: Csr, A: Csr): Csr {
  const joined = <T extends DeviceBuffer>(first: T, second: T, length = first.length): T => {
    const both = job.alloc(first.type, checkEntries(job.operation, length + second.length));
    job.copy(first, both, { length });
    job.copy(second, both, { to: length });
    return both as T;
  };
  const moved = computed(job, [A.ptr], (start) => start.add(U.nnz)) as Indices;
  const lists = { ptr: joined(U.ptr, moved, U.rows), idx: joined(U.idx, A.idx), values: joined(U.values, A.values) };
  job.free(moved);
  return { rows: 2 * A.rows, cols: A.cols, nnz: U.nnz + A.nnz, ...lists };
}

/** A − L·U, as the product of [−L I] and U above A. */
function* swept(job: Job, A: Csr, B: Listed, tolerances: Vector): Steps<Listed> {
  const F = { ...B, values: factorsOf(job, B, tolerances) };
  const isUpper = computed(job, [F.idx, F.rowOf], (column, row) => column.gt(row));
  const U = selected(job, F, yield* selectNonzero(job, isUpper));
  store(job, isUpper, [isUpper], (flag) => flag.not());
  const left = { ...selected(job, F, yield* selectNonzero(job, isUpper)), cols: 2 * A.rows };
  job.run(kernelsFor(F.values.type).negate, left.nnz, left);
  const right = stacked(job, U, A);
  const { symbolic, values } = yield* spgemm(
    job,
    { a: left, b: right },
    undefined,
    plainProduct(left.values, right.values),
  );
  job.free(F.values, isUpper);
  release(job, U, left, right);
  const { c } = symbolic;
  return { ...c, values: values as Vector, rowOf: parentsOf(job, c.ptr, c.nnz) };
}

/**
 * L and U in one matrix, as `thresholdFactors` gives them, for a matrix that has been ordered and shifted, and stores
 * its diagonal. To stay within their fill, rows keep only so many of their largest entries. So that the sweeps come to rest,
 * that number only falls, and a row's tolerance only rises, but at sweeps 1, 2, 4…, which forget what overshot.
 */
export function* sweptFactors(job: Job, A: Csr, { dropTolerance, fillFactor }: Dropping): Steps<Csr> {
  const [{ rows }, { type }] = [A, A.values];
  const { fitRows, selectKept, selectChanged } = kernelsFor(type);
  const tolerances = filled(job, realOf(type), rows, dropTolerance);
  let B: Listed = { ...A, rowOf: parentsOf(job, A.ptr, A.nnz) };
  let [least, longest] = [dropTolerance, rows];
  for (let sweep = 0, isSettled = false; !isSettled; sweep++) {
    const whole = yield* swept(job, A, B, tolerances);
    if (sweep >= PATIENCE) least = Math.max(least * TIGHTENING, epsilonOf(type));
    if ((sweep & (sweep - 1)) === 0) {
      job.clear(tolerances);
      longest = Math.min(2 * longest + 1, rows);
    }
    let kept: Selection;
    for (; ; longest = Math.floor(longest * SHORTENING)) {
      job.run(fitRows, rows, { ...whole, tolerances, least, longest }, whole.nnz);
      kept = yield* selectKept(job, whole.nnz, { ...whole, tolerances });
      if (kept.count <= fillFactor * A.nnz) break;
      job.free(kept.masks, kept.before);
    }
    const next = selected(job, whole, kept);
    const earlier = { oldPtr: B.ptr, oldIdx: B.idx, oldValues: B.values };
    const changed = yield* selectChanged(job, next.nnz, { ...next, ...earlier, tolerance: least });
    isSettled = changed.count === 0;
    job.free(changed.masks, changed.before);
    release(job, whole, ...(sweep > 0 ? [B] : []));
    B = next;
    yield* job.pause();
  }
  return { ...B, values: factorsOf(job, B, tolerances) };
}

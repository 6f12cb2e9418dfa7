/**
 * Which entries couple their unknowns strongly, and the smoother that spreads a prolongator along just those. An
 * entry's strength is |aᵢⱼ| / √|aᵢᵢ·aⱼⱼ|. It is weak if it is under a share of the strongest in both row i and row j.
 * If smooth errors are near constant, only an entry of the opposite sign to the diagonal has any (Ruge and Stüben, 1987).
 */
import {
  constant,
  type Expr,
  forRange,
  input,
  kernel,
  memo,
  output,
  scalar,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { magnitude } from '../krylov/hessenberg.js';
import type { Csr } from '../levels/csr.js';
import { selector } from '../primitives/select.js';

const kernelsFor = memo((type: DType, isSigned: boolean) => {
  const real = realOf(type);
  const matrix = {
    ptr: input('i32'),
    idx: input('i32'),
    values: input(type),
    roots: input(real),
    weights: input(type),
  };
  const strength = (value: Value, weight: Value, rowRoot: Expr, columnRoot: Expr): Expr => {
    if (!isSigned) return magnitude(value).mul(rowRoot).mul(columnRoot);
    return rowRoot.eq(0).select(0, value.mul(weight).parts[0].neg().max(0).mul(columnRoot.div(rowRoot)));
  };

  const findStrongest = kernel(
    'findStrongest',
    { ...matrix, strongest: output(real) },
    ({ ptr, idx, values, roots, weights, strongest }, row) => {
      const most = variable(constant(real, 0));
      forRange(ptr.at(row), ptr.at(row.add(1)), (p) => {
        const column = idx.at(p);
        most.set(
          most.max(column.eq(row).select(0, strength(values.at(p), weights.at(row), roots.at(row), roots.at(column)))),
        );
      });
      strongest.store(row, most);
    },
  );

  const params = {
    ...matrix,
    strongest: input(real),
    threshold: scalar(real),
    damping: scalar(real),
    out: output(type),
  };
  const filter = kernel(
    'filterSmoother',
    params,
    ({ ptr, idx, values, roots, strongest, weights, threshold, damping, out }, row) => {
      const factor = (weights.at(row) as Value).mul(damping.neg());
      const [diagonal, lumped] = [variable(-1), variable<Value>(constant(type, 1))];
      forRange(ptr.at(row), ptr.at(row.add(1)), (p) => {
        const [column, value] = [idx.at(p), values.at(p)];
        const size = strength(value, weights.at(row), roots.at(row), roots.at(column));
        const isKept = column.ne(row).and(size.gt(threshold.mul(strongest.at(row).min(strongest.at(column)))));
        const entry = factor.mul(value);
        out.store(p, isKept.select(entry, 0));
        lumped.set(lumped.add(isKept.select(0, entry)));
        diagonal.set(column.eq(row).select(p, diagonal));
      });
      when(diagonal.ge(0), () => out.store(diagonal, lumped));
    },
  );
  return { findStrongest, filter };
});

export interface Strength {
  readonly threshold: number;
  readonly isSigned: boolean;
}

interface Filtering extends Strength {
  /** 1 / aᵢᵢ, and the roots of its magnitudes. */
  readonly weights: DeviceBuffer<DType>;
  readonly roots: DeviceBuffer<DType>;
  readonly damping: number;
}

/** The values of I − damping·D⁻¹·A on A's pattern, with weak entries set to 0 and added to the diagonal. */
export function filteredSmoother(
  job: Job,
  { rows, nnz, ptr, idx, values }: Csr,
  filtering: Filtering,
): DeviceBuffer<DType> {
  const { findStrongest, filter } = kernelsFor(values.type, filtering.isSigned);
  const [strongest, out] = [job.alloc(realOf(values.type), rows), job.alloc(values.type, nnz)];
  const args = { ptr, idx, values, ...filtering, strongest, out };
  job.run(findStrongest, rows, args, nnz);
  job.run(filter, rows, args, nnz);
  job.free(strongest);
  return out;
}

/** A row that is dominant but for rounding has sizes that sum to no more than this many times its diagonal's. */
const DOMINANT_SUM = 2.001;

const selectUndominated = memo((type: DType) => {
  const params = { ptr: input('i32'), values: input(type), weights: input(type) };
  return selector('findUndominatedRows', params, ({ ptr, values, weights }, row) => {
    const sum = variable(constant(realOf(type), 0));
    forRange(ptr.at(row), ptr.at(row.add(1)), (p) => sum.set(sum.add(magnitude(values.at(p)))));
    return sum.mul(magnitude(weights.at(row))).gt(DOMINANT_SUM);
  });
});

/** `weights` are 1 / aᵢᵢ. */
export function* isDiagonallyDominant(job: Job, A: Csr, weights: DeviceBuffer<DType>): Steps<boolean> {
  return (yield* selectUndominated(weights.type)(job, A.rows, { ...A, weights })).count === 0;
}

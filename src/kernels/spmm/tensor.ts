/**
 * Sparse × dense in f16, for a matrix so full that tensor cores multiply all its zeros in less time than other kernels
 * take to skip them. A zero that is not stored must make no term, which shows only where X is not finite, and then
 * always as a NaN. So each NaN in the result is summed again from its row's entries.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  output,
  PANEL_RUN,
  scalar,
  struct,
  unpack,
  variable,
  when,
} from '../../compiler/language.js';
import { forTerms } from '../../compiler/math/sum.js';
import type { DType } from '../../core/dtype.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { isZero } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { multiply, rowMajorMatrix } from '../dense/matrix.js';
import type { Csr, CsrIndex } from '../levels/csr.js';
import { parentsOf } from '../primitives/search.js';
import { PLUS_TIMES } from '../semiring.js';
import type { ProductKind } from '../spmv/product.js';
import type { Matrices } from './problem.js';

/**
 * What repays the zeros: the least part of A that is stored; the least terms for each of A's positions, to pay for reading
 * them all; and the least terms for each multiprocessor, to pay for a second launch.
 */
const LEAST = { density: 1 / 45, terms: 16, termsAWorker: 2 ** 18 };

export function suitsTensorCores(
  { capabilities }: Job,
  { matrix, x, y, ring }: ProductKind,
  { rows, cols, nnz }: CsrIndex,
  { columns, allowed }: Matrices,
): boolean {
  const isPlain = [matrix, x, y].every((type) => type === 'f16') && ring === PLUS_TIMES && !allowed;
  if (!isPlain || !capabilities.tensorCores || columns % PANEL_RUN !== 0 || rows * cols > MAX_ENTRIES) return false;
  const [density, terms] = [nnz / (rows * cols), nnz * columns];
  return (
    density >= LEAST.density && density * columns >= LEAST.terms && terms >= LEAST.termsAWorker * capabilities.workers
  );
}

const spreadKernel = kernel(
  'spreadEntries',
  { rowOf: input('i32'), idx: input('i32'), values: input('f16'), cols: int, full: output('f16') },
  ({ rowOf, idx, values, cols, full }, entry) =>
    full.store(rowOf.at(entry).mul(cols).add(idx.at(entry)), values.at(entry)),
);

/** The matrix with its zeros, by rows. */
export function withZeros(job: Job, { rows, cols, nnz, ptr, idx, values }: Csr): DeviceBuffer<DType> {
  const full = job.zeros('f16', rows * cols);
  job.run(spreadKernel, nnz, { rowOf: parentsOf(job, ptr, nnz), idx, values, cols, full });
  return full;
}

const mendKernel = kernel(
  'mendNaNs',
  {
    matrix: struct({ ptr: input('i32'), idx: input('i32'), values: input('f16') }),
    ...{
      x: input('f16'),
      y: output('f16'),
      old: input('f16'),
      columns: int,
      alpha: scalar('f32'),
      beta: scalar('f32'),
    },
  },
  ({ matrix: { ptr, idx, values }, x, y, old, columns, alpha, beta }, run) => {
    const first = run.mul(PANEL_RUN);
    const sumAgain = (place: Expr): void => {
      const [row, column, sum] = [place.div(columns), place.rem(columns), variable(alpha.like(0))];
      forTerms([sum], ptr.at(row), ptr.at(row.add(1)), (entry) =>
        sum.set(values.at(entry).mulAdd(x.at(idx.at(entry).mul(columns).add(column)), sum)),
      );
      sum.set(sum.mul(alpha));
      when(beta.ne(0), () => sum.set(sum.add(old.at(place).mul(beta))));
      y.store(place, sum);
    };
    const flags = unpack(y.vectorAt(first, PANEL_RUN, { aligned: true }).isNaN());
    when(
      flags.reduce((a, b) => a.or(b)),
      () => forRange(first, first.add(PANEL_RUN), (place) => when(y.at(place).isNaN(), () => sumAgain(place))),
    );
  },
);

/** `full` is `withZeros(matrix)`. */
export function tensorSpmm(
  job: Job,
  matrix: Csr,
  full: DeviceBuffer<DType>,
  { x, y, alpha, beta, columns }: Matrices,
): void {
  const { rows, cols } = matrix;
  // With no beta it is not read, and any buffer will do.
  const old = isZero(beta) ? x : job.clone(y);
  multiply(job, rowMajorMatrix(full, rows, cols), rowMajorMatrix(x, cols, columns), rowMajorMatrix(y, rows, columns), {
    alpha,
    beta,
  });
  job.run(mendKernel, y.length / PANEL_RUN, { matrix, x, y, old, columns, alpha, beta });
}

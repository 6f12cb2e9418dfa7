/** M = D⁻¹, for the diagonal D. */
import type { AnyArray } from '../../api/arrays.js';
import type { Entries } from '../../arrays/entries.js';
import { SingularError } from '../../core/errors.js';
import { scalarAt, showScalar } from '../../core/scalar.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import { compute, inOrder, trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import { apply, type Piece, type Term } from '../../kernels/map/term.js';
import { positionsOf, selectNonzero } from '../../kernels/primitives/select.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Inverse, precondition, type Preconditioner, type Vector } from './preconditioner.js';

/** Stores formulas of vectors in `outs`, which may be among them. */
export function store(
  job: Job,
  outs: readonly Vector[],
  inputs: readonly Vector[],
  build: (...terms: Term[]) => Piece[],
): void {
  const { domain, formulas } = trace(job, [outs[0].length], inputs.map(inOrder), build);
  sweep(
    job,
    domain,
    outs.map((buffer, k) => ({ buffer, strides: [1], formula: formulas[k] })),
  );
}

/** The first element for which `test` holds, if there is one. */
export function* findFirst(
  job: Job,
  values: Vector,
  test: (value: Term) => Term,
): Steps<{ index: number; shown: string } | undefined> {
  const found = yield* selectNonzero(job, compute(job, [values.length], [inOrder(values)], test));
  if (found.count === 0) return undefined;
  const index = yield* job.readInt(positionsOf(job, found), 0);
  return { index, shown: showScalar(scalarAt(yield* job.read(values, index, 1), values.type, 0)) };
}

export const isUnusable = (pivot: Term): Term => pivot.eq(0).or(pivot.isFinite().not());

/** Refuses a diagonal that cannot be divided by. */
export function* checkDiagonal(job: Job, diagonal: Vector): Steps<void> {
  const bad = yield* findFirst(job, diagonal, isUnusable);
  if (!bad) return;
  throw new SingularError(
    `${job.operation}: the diagonal is ${bad.shown} in row ${bad.index}, and must be finite and not zero. Use lu(), or no preconditioner.`,
    bad.index,
  );
}

function* setUp(job: Job, matrix: Entries): Steps<Inverse & { weights: Vector }> {
  const weights = diagonalOf(job, matrix.csr);
  yield* checkDiagonal(job, weights);
  store(job, [weights], [weights], (diagonal) => [apply('div', 1, diagonal)]);
  return {
    weights,
    apply: (later, r, z) => store(later, [z], [r, weights], (r, weight) => [r.mul(weight)]),
    update: setUp,
  };
}

/**
 * The inverse of the diagonal: nearly free, and a cure for rows of very different sizes.
 *
 * @throws SingularError if the diagonal has a zero.
 */
export function jacobi(A: AnyArray): Preconditioner {
  return precondition('jacobi', A, () => setUp);
}

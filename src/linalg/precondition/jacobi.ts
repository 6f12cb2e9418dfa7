/** M = D⁻¹, for the diagonal D. */
import type { AnyArray } from '../../api/arrays.js';
import type { Entries } from '../../arrays/entries.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkDiagonal, reciprocal } from './pivots.js';
import { type Inverse, precondition, type Preconditioner } from './preconditioner.js';
import { store } from './vectors.js';

function* setUp(job: Job, matrix: Entries): Steps<Inverse> {
  const weights = diagonalOf(job, matrix.csr);
  yield* checkDiagonal(job, weights);
  store(job, weights, [weights], reciprocal);
  return {
    holds: weights,
    apply: (later, r, z) => store(later, z, [r, weights], (r, weight) => r.mul(weight)),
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

/** M = D⁻¹, for the diagonal D. */
import type { Tensor } from '../../arrays/array.js';
import type { Entries } from '../../arrays/entries.js';
import { store } from '../../kernels/krylov/buffers.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import type { Job, Steps } from '../../runtime/job.js';
import { approximateInverse, type Inverse, type InverseSteps } from './inverse.js';
import { checkDiagonal, reciprocal } from './pivots.js';

function* setUp(job: Job, matrix: Entries): Steps<InverseSteps> {
  const weights = diagonalOf(job, matrix.csr);
  yield* checkDiagonal(job, weights);
  store(job, weights, [weights], reciprocal);
  return {
    holds: weights,
    apply: (later, r, z) => store(later, z, [r, weights], (r, weight) => r.mul(weight)),
    update: setUp,
  };
}

export function inverseDiagonal(operation: string, A: Tensor): Inverse {
  return approximateInverse(operation, A, setUp);
}

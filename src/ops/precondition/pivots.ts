/** The checks that a preconditioner makes before it divides. */
import { SingularError } from '../../core/errors.js';
import { computed, firstSet, shownAt, type Vector } from '../../kernels/krylov/buffers.js';
import { apply, type Term } from '../../kernels/map/term.js';
import type { Job, Steps } from '../../runtime/job.js';

export const reciprocal = (value: Term): Term => apply('div', 1, value);

/** Refuses pivots that cannot be divided by. `what` says what they are, and `advice` what else to do. */
export function* checkPivots(job: Job, pivots: Vector, what: string, advice: string): Steps<void> {
  const isUnusable = (pivot: Term): Term => pivot.eq(0).or(pivot.isFinite().and(reciprocal(pivot).isFinite()).not());
  const row = yield* firstSet(job, computed(job, [pivots], isUnusable));
  if (row < 0) return;
  const value = yield* shownAt(job, pivots, row);
  throw new SingularError(
    `${job.operation}: the ${what} of row ${row} is ${value}, which cannot be divided by. ${advice}`,
    row,
  );
}

export function checkDiagonal(job: Job, diagonal: Vector): Steps<void> {
  return checkPivots(job, diagonal, 'diagonal entry', 'Use lu(), or no preconditioner.');
}

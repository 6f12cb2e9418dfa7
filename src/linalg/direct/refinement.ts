/** Solves with factors, and improves the answer by iterative refinement: x += A⁻¹·(b − A·x). */
import { LANES } from '../../kernels/factor/panels.js';
import { residual, substitute } from '../../kernels/factor/substitution.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Factors, System } from './factors.js';

/** A backward error that a further step would not usefully improve. */
const CONVERGED = 4 * Number.EPSILON;
const MOST_STEPS = 10;

/** The solution so far of A·x = b, with `count` columns stored by rows. */
export class Solution {
  readonly x: DeviceBuffer<'f64' | 'c128'>;
  private readonly b: DeviceBuffer;
  private readonly lanes: number;
  private readonly items: number;
  private rest: DeviceBuffer | undefined;

  constructor(
    private readonly job: Job,
    private readonly A: System,
    private readonly factors: Factors,
    b: Float64Array,
    private readonly count: number,
  ) {
    this.lanes = count === 1 ? 1 : LANES;
    this.items = Math.ceil(count / this.lanes);
    this.b = job.adopt(A.values.type, b);
    this.x = job.zeros(A.values.type, A.n * count);
    this.correct();
  }

  /** Adds the solution for the last residual that was measured, or at first for b. */
  correct(): void {
    const { job, factors, lanes, items, count, x } = this;
    const { n } = this.A;
    const { workers } = job.capabilities;
    const scratch = job.alloc(x.type, n * lanes * Math.min(items, workers));
    const args = { factors, n, count, b: this.rest ?? this.b, x, scratch, sharesScratch: items > workers };
    job.run(substitute(x.type, factors.form, lanes), items, args, 2 * factors.entries * count);
    job.free(scratch);
  }

  /** Each column's backward error, which is NaN if the column is not finite. */
  *measure(): Steps<Float64Array> {
    const { job, A, count, b, x } = this;
    const r = (this.rest ??= job.alloc(x.type, x.length));
    const errors = job.alloc('f64', count);
    job.run(residual(x.type, this.lanes), this.items, { A, n: A.n, count, b, x, r, errors }, A.values.length * count);
    return yield* job.read(errors);
  }

  /** Corrects until the backward error is at rounding level or stops halving. */
  *refine(): Steps<void> {
    for (let step = 0, last = Infinity; ; step++) {
      const error = (yield* this.measure()).reduce((most, error) => (error > most ? error : most), 0);
      if (error <= CONVERGED || error > last / 2 || step === MOST_STEPS) return;
      this.correct();
      last = error;
    }
  }
}

export function* solveWith(
  job: Job,
  { A, factors }: { A: System; factors: Factors },
  { b, count, refines }: { b: Float64Array; count: number; refines: boolean },
): Steps<Float64Array> {
  const solution = new Solution(job, A, factors, b, count);
  if (refines) yield* solution.refine();
  return yield* job.read(solution.x);
}

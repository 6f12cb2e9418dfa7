/**
 * The loop around every Krylov method. A method's recurrences drift from the true residual, so they only ever end a
 * cycle. Its correction is then tried, the residual is computed afresh, and another cycle starts from there if need
 * be. So x is always the best iterate that has been checked.
 */
import { call, type DenseArray } from '../../api/arrays.js';
import { epsilonOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { pacer } from '../pacer.js';
import { Cycles } from './cycle.js';
import type { Method, Outcome, System } from './method.js';
import { type LeastSquaresResult, MARGIN, type SolverResult, type StopReason } from './options.js';
import type { Problem } from './problem.js';
import { recordOf } from './workspace.js';

interface Measure {
  /** ‖r‖, and the norm that is tested: ‖r‖ again, or for least squares ‖Aᴴ·r‖. */
  readonly residual: number;
  readonly tested: number;
}

interface Trial extends Outcome {
  readonly isTaken: boolean;
  /** The share of the tested norm that a cycle left, and the share that its recurrences said it would. */
  readonly share: number;
  readonly promised: number;
}

/** A cycle that fell short of the tolerance, or broke down, must have left at most this share to earn another. */
const WORTH_REPEATING = { reached: 0.9, breakdown: 0.5 };

/** Why not to go on after a cycle, if there is a reason. */
function verdict({ status, share }: Trial, epsilon: number): StopReason | undefined {
  if (status === 'not-finite' || Number.isNaN(share)) return 'not-finite';
  if (status === 'breakdown') return share <= WORTH_REPEATING.breakdown ? undefined : 'breakdown';
  const enough = status === 'reached' ? WORTH_REPEATING.reached : 1 - Math.sqrt(epsilon) / 100;
  return share <= enough ? undefined : 'stagnation';
}

/** A function that leaves b − A·x in r, and measures it. With no x, that is b. */
function measurer({ space, A, adjoint, b, r, cols }: Problem): (x?: DenseArray) => Promise<Measure> {
  const gradient = adjoint && space.zeros([cols]);
  return async (x) => {
    if (x) A(x, r);
    const residual = await (x ? space.norm([b, r], (b, product) => b.sub(product), r) : space.norm([b], (b) => b, r));
    if (!gradient) return { residual, tested: residual };
    adjoint(r, gradient);
    return { residual, tested: await space.norm([gradient]) };
  };
}

export async function iterate(problem: Problem, makeMethod: (system: System) => Method): Promise<SolverResult> {
  using space = problem.space;
  const { settings, r, x0, cols, solutionShape } = problem;
  const epsilon = epsilonOf(space.dtype);
  const measure = measurer(problem);
  const ofZero = await measure();
  const tolerance = Math.max(settings.rtol * ofZero.tested, settings.atol);
  const startsFromGuess = x0 && ofZero.tested > 0;
  let x = startsFromGuess ? x0 : space.zeros([cols]);
  let best = startsFromGuess ? await measure(x) : ofZero;
  const history = [best.tested];

  const result = (reason: StopReason): SolverResult | LeastSquaresResult => ({
    x: call(space.operation, () => ({ ...recordOf(x), shape: solutionShape, order: sequence(solutionShape.length) })),
    converged: reason === 'converged',
    reason,
    iterations: history.length - 1,
    residual: best.residual,
    ...(problem.adjoint && { normalResidual: best.tested }),
    history,
  });
  if (!Number.isFinite(best.tested + best.residual)) return result('not-finite');
  if (best.tested <= tolerance) return result('converged');
  if (settings.maxIterations === 0) return result('max-iterations');

  const method = makeMethod(problem);
  let trial = space.zeros([cols]);
  const cycles = new Cycles(problem, method, pacer(settings.signal), trial);
  const goal = tolerance * (settings[MARGIN] ?? 1);
  let aim = goal;

  /** Runs a cycle from x, whose residual is in r, and takes its correction if that is a gain. */
  async function tryCycle(limit: number, report?: (residual: number) => void): Promise<Trial> {
    const [before, scale] = [best.tested, best.residual];
    space.update([r], [r, scale], (r, scale) => [r.div(scale)]);
    const outcome = await cycles.run({
      initial: before / scale,
      // Below rounding error, a recurrence would go on falling and tell nothing.
      target: Math.max(aim, epsilon * Math.max(before, ofZero.tested / 4)) / scale,
      limit,
      report: (relative) => report?.(relative * scale),
    });
    let found = best;
    if (outcome.count > 0) {
      space.update([trial], [x, method.finish(outcome), scale], (x, d, scale) => [x.add(d.mul(scale))]);
      found = await measure(trial);
    }
    const isTaken = found.tested < before || found.residual < scale * (1 - Math.sqrt(epsilon));
    if (isTaken) [x, trial, best] = [trial, x, found];
    return { ...outcome, isTaken, share: found.tested / before, promised: (outcome.least * scale) / before };
  }

  /** On a singular system, rounding can wreck a cycle that began well. Its first iterations are then run again. */
  async function salvage(wrecked: Trial): Promise<void> {
    if (best.tested < Math.sqrt(epsilon) * ofZero.tested) return;
    for (let last = wrecked; !last.isTaken && last.promised < WORTH_REPEATING.reached && last.count > 1;) {
      await measure(x);
      last = await tryCycle(Math.floor(last.count / 2));
    }
  }

  for (;;) {
    const last = await tryCycle(settings.maxIterations - (history.length - 1), (residual) => {
      settings.signal?.throwIfAborted();
      history.push(residual);
      settings.onProgress?.({ iteration: history.length - 1, residual, tolerance });
    });
    await salvage(last);
    const fault = verdict(last, epsilon);
    const reason = fault !== 'not-finite' && history.length > settings.maxIterations ? 'max-iterations' : fault;
    // A restart that falls between the tolerance and a lower aim is no place to stop.
    const isShort = last.status === 'limit' && best.tested > goal && !reason;
    if (best.tested <= tolerance && !isShort) return result('converged');
    if (reason) return result(reason);
    if (last.status === 'reached') aim /= 2;
  }
}

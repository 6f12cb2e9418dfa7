/** Chooses a numeric factorisation for each method, and decides whether its result can be trusted. */
import { SingularError } from '../../core/errors.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Analysis } from './analysis.js';
import type { Equilibrated } from './equilibrate.js';
import { factorByPanels, type Factors, factorWithPivoting, type System, systemOf } from './factors.js';
import { Solution } from './refinement.js';

export type Method = 'cholesky' | 'ldl' | 'lu';

export interface Decomposition {
  readonly A: System;
  readonly factors: Factors;
}

/** A pivot of an equilibrated matrix this small may be all rounding error, so the factors are put to a test. */
const SUSPECT_PIVOT = 1e-6;

/** If refinement changes a solution by this share, the solution has no correct digit. */
const NO_DIGITS = 0.05;

/** The backward errors, before refinement, past which pivoting within panels is given up, and no pivoting refused. */
const STABLE_IN_PANELS = 1e-12;
const STABLE_UNPIVOTED = 1e-3;

/** The step of elimination to blame for a failure, and what went wrong there. */
interface Failure {
  readonly step: number;
  readonly finding: 'zero' | 'negative' | 'noise';
}

/** A fixed right-hand side that is unlikely to lie in any special subspace. */
function arbitrary(length: number): Float64Array {
  let state = 1;
  return new Float64Array(length).map(() => 0.5 + (state = (state * 48271) % 2147483647) / 2147483647);
}

/** The first pivot that cannot be used, or else the smallest. */
function inspectPivots(pivots: Float64Array, parts: number, positive: boolean): Failure & { size: number } {
  let [step, smallest] = [0, Infinity];
  for (let k = 0; k * parts < pivots.length; k++) {
    const size = Math.max(Math.abs(pivots[k * parts]), Math.abs(pivots[k * parts + parts - 1]));
    if (positive && pivots[k * parts] < 0) return { step: k, finding: 'negative', size: 0 };
    if (size === 0) return { step: k, finding: 'zero', size };
    if (!Number.isFinite(size)) return { step, finding: 'noise', size: 0 };
    if (size < smallest) [step, smallest] = [k, size];
  }
  return { step, finding: 'noise', size: smallest };
}

/**
 * Rounding seldom leaves a singular matrix with a pivot of exactly zero, and a badly scaled one can have tiny pivots
 * that are correct. So a trial solve decides: its backward error must be within `stable`, and refinement must not
 * replace it.
 */
function* findFailure(
  job: Job,
  { A, factors }: Decomposition,
  method: Method,
  stable: number,
): Steps<Failure | undefined> {
  const parts = A.values.type === 'f64' ? 1 : 2;
  const weakest = inspectPivots(yield* job.read(factors.pivots), parts, method === 'cholesky');
  if (weakest.size === 0) return weakest;
  const suspect = weakest.size < SUSPECT_PIVOT;
  if (!suspect && stable === Infinity) return undefined;

  const trial = new Solution(job, A, factors, arbitrary(A.n * parts), 1);
  let before = yield* job.read(trial.x);
  if (!before.every(Number.isFinite)) return weakest;
  for (let step = 0; step < 2; step++) {
    if ((yield* trial.measure()) > stable) return weakest;
    if (!suspect) break;
    trial.correct();
    const after = yield* job.read(trial.x);
    let [change, size] = [0, 0];
    for (let i = 0; i < after.length; i++) {
      change = Math.max(change, Math.abs(after[i] - before[i]));
      size = Math.max(size, Math.abs(before[i]));
    }
    if (!(change <= NO_DIGITS * size)) return weakest;
    before = after;
  }
  return undefined;
}

const ADVICE: Readonly<Record<Method, [fault: string, wayOut: string]>> = {
  cholesky: ['not positive definite', 'Use ldl if it is quasi-definite, or lu.'],
  ldl: ['singular, or not quasi-definite', 'Use lu, which exchanges rows.'],
  lu: ['singular', 'Use lsqr or pinv for a least-squares solution.'],
};

function singularError({ operation }: Job, method: Method, column: number, finding: Failure['finding']): SingularError {
  const [fault, wayOut] = ADVICE[method];
  const pivot = `the pivot of column ${column} is ${finding === 'noise' ? 'lost in rounding' : finding}`;
  return new SingularError(`${operation}: the matrix is ${fault}: ${pivot}. ${wayOut}`, column);
}

/** `inPanels` says whether LU should first try pivoting within panels, which is much the faster where it is stable. */
export function* decompose(
  job: Job,
  method: Method,
  analysis: Analysis,
  matrix: Equilibrated,
  inPanels: boolean,
): Steps<Decomposition> {
  const A = systemOf(job, analysis, matrix);
  if (inPanels) {
    const factors = factorByPanels(job, analysis, A, method !== 'lu');
    const stable = { cholesky: Infinity, ldl: STABLE_UNPIVOTED, lu: STABLE_IN_PANELS }[method];
    const failure = yield* findFailure(job, { A, factors }, method, stable);
    if (!failure) return { A, factors };
    if (method !== 'lu') {
      throw singularError(job, method, yield* job.readInt(factors.columnOrder, failure.step), failure.finding);
    }
    job.free(factors.values);
  }

  const factors = yield* factorWithPivoting(job, analysis, A);
  if (typeof factors === 'number') throw singularError(job, method, analysis.columnOrder[factors], 'zero');
  const failure = yield* findFailure(job, { A, factors }, method, Infinity);
  if (failure) throw singularError(job, method, analysis.columnOrder[failure.step], failure.finding);
  return { A, factors };
}

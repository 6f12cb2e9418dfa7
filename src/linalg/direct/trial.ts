/**
 * Decides whether factors can be trusted. Rounding seldom leaves a singular matrix with a pivot of exactly zero, and a
 * badly scaled one can have tiny pivots that are correct. So trial solves decide.
 */
import type { Lists } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Factors, System } from './factors.js';
import { Solution } from './refinement.js';

/** A pivot of an equilibrated matrix this small may be all rounding error. */
const SUSPECT_PIVOT = 1e-6;

/** A solution that rounding can move by this share has no correct digit. */
const NO_DIGITS = 0.1;

/** The step of elimination to blame for a failure, and what went wrong there. */
export interface Failure {
  readonly step: number;
  readonly finding: 'zero' | 'negative' | 'noise';
}

/** Factors, with their matrix, and its pattern on the host. */
interface Subject {
  readonly A: System;
  readonly factors: Factors;
  readonly rows: Lists;
}

/** Fixed numbers in [−1, 1), unlikely to lie in any special subspace. */
function arbitrary(length: number, seed: number): Float64Array {
  const values = new Float64Array(length);
  for (let i = 0, state = Math.imul(seed, 0x9e3779b9); i < length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    values[i] = state / 2 ** 31;
  }
  return values;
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

function largestOf(x: Float64Array): number {
  let largest = 0;
  for (let i = 0; i < x.length; i++) largest = Math.max(largest, Math.abs(x[i]));
  return largest;
}

/** ε·|A|·|x|: about what rounding the entries of A does to A·x. */
function roundingOf({ A, rows }: Subject, values: Float64Array, x: Float64Array): Float64Array {
  const { ptr, idx } = rows;
  const parts = x.length / A.n;
  const error = new Float64Array(x.length);
  for (let i = 0; i < A.n; i++) {
    let sum = 0;
    for (let q = ptr[i] * parts; q < ptr[i + 1] * parts; q++) {
      const at = idx[q >>> (parts - 1)] * parts;
      sum += Math.abs(values[q]) * Math.max(Math.abs(x[at]), Math.abs(x[at + parts - 1]));
    }
    for (let at = i * parts; at < (i + 1) * parts; at++) error[at] = Number.EPSILON * sum;
  }
  return error;
}

function withSigns(sizes: Float64Array, signs: Float64Array): Float64Array {
  const signed = new Float64Array(sizes.length);
  for (let i = 0; i < sizes.length; i++) signed[i] = sizes[i] * Math.sign(signs[i]);
  return signed;
}

/** Whether a solution survives both its own refinement, and changes in the last bits of the matrix. */
function* hasDigits(job: Job, subject: Subject, trial: Solution): Steps<boolean> {
  const x = yield* job.read(trial.x);
  const allowed = NO_DIGITS * largestOf(x);
  trial.correct();
  const moved = yield* job.read(trial.x);
  for (let i = 0; i < x.length; i++) moved[i] -= x[i];
  if (!(largestOf(moved) <= allowed)) return false;

  const rounding = roundingOf(subject, yield* job.read(subject.A.values), x);
  // Near a singular Hermitian matrix, the signs of x are the worst. For others, any one choice may happen to cancel.
  for (const signs of [x, arbitrary(x.length, 2), arbitrary(x.length, 3)]) {
    const change = new Solution(job, subject.A, subject.factors, withSigns(rounding, signs), 1);
    if (!(largestOf(yield* job.read(change.x)) <= allowed)) return false;
  }
  return true;
}

/** With `positive`, every pivot must be. `stable` is the most backward error that an unrefined solution may have. */
export function* findFailure(
  job: Job,
  subject: Subject,
  { positive, stable }: { positive: boolean; stable: number },
): Steps<Failure | undefined> {
  const { A, factors } = subject;
  const parts = A.values.type === 'f64' ? 1 : 2;
  const weakest = inspectPivots(yield* job.read(factors.pivots), parts, positive);
  if (weakest.size === 0) return weakest;
  const suspect = weakest.size < SUSPECT_PIVOT;
  if (A.n === 0 || (!suspect && stable === Infinity)) return undefined;

  const trial = new Solution(job, A, factors, arbitrary(A.n * parts, 1), 1);
  const [error] = yield* trial.measure();
  return error <= stable && (!suspect || (yield* hasDigits(job, subject, trial))) ? undefined : weakest;
}

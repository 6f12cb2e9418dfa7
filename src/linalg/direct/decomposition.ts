/** Chooses a numeric factorisation for each method. */
import { SingularError } from '../../core/errors.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Analysis } from './analysis.js';
import { factorByPanels, type Factors, factorWithPivoting, type System, systemOf } from './factors.js';
import type { Values } from './input.js';
import { type Failure, findFailure } from './trial.js';

export type Method = 'cholesky' | 'ldl' | 'lu';

export interface Decomposition {
  readonly A: System;
  readonly factors: Factors;
}

/** The backward errors, before refinement, past which pivoting within panels is given up, and no pivoting refused. */
const STABLE_IN_PANELS = 1e-11;
const STABLE_UNPIVOTED = 1e-3;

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
  values: Values,
  inPanels: boolean,
): Steps<Decomposition> {
  const A = systemOf(job, analysis, values);
  const subject = { A, rows: analysis.rows };
  if (inPanels) {
    const factors = yield* factorByPanels(job, analysis, A, method !== 'lu');
    const stable = { cholesky: Infinity, ldl: STABLE_UNPIVOTED, lu: STABLE_IN_PANELS }[method];
    const failure = yield* findFailure(job, { ...subject, factors }, { positive: method === 'cholesky', stable });
    if (!failure) return { A, factors };
    if (method !== 'lu') {
      throw singularError(job, method, yield* job.readInt(factors.columnOrder, failure.step), failure.finding);
    }
    job.free(factors.values);
  }

  const order = yield* analysis.columnOrder(job, values.type);
  const factors = yield* factorWithPivoting(job, A, order);
  if (typeof factors === 'number') throw singularError(job, method, order[factors], 'zero');
  const failure = yield* findFailure(job, { ...subject, factors }, { positive: false, stable: Infinity });
  if (failure) throw singularError(job, method, order[failure.step], failure.finding);
  return { A, factors };
}

/** The iterative solvers. Each runs on the device of its operands, and resolves whether or not it converges. */
import type { AnyArray, DenseArray } from '../../api/arrays.js';
import { checkInteger } from '../../core/options.js';
import type { LinearOperator } from '../operator.js';
import { stabilisedBiconjugateGradients } from './bicgstab.js';
import { conjugateGradients } from './cg.js';
import { generalisedMinimumResidual } from './gmres.js';
import { iterate } from './iterate.js';
import { leastSquaresMinimumResidual, leastSquaresQr } from './least-squares.js';
import { minimumResidual } from './minres.js';
import type { LeastSquaresResult, SolverOptions, SolverResult } from './options.js';
import { openProblem } from './problem.js';

export interface GmresOptions extends SolverOptions {
  /** Iterations between restarts, each of which keeps a vector. By default 30. */
  readonly restart?: number;
}

/** Conjugate gradients, for a symmetric or Hermitian definite A and preconditioner. */
export async function cg(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolverOptions = {},
): Promise<SolverResult> {
  return iterate(openProblem('cg', 'square', A, b, options), conjugateGradients);
}

/** MINRES, for a symmetric or Hermitian A that may be indefinite. A preconditioner must be positive definite. */
export async function minres(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolverOptions = {},
): Promise<SolverResult> {
  return iterate(openProblem('minres', 'square', A, b, options), minimumResidual);
}

/** Restarted GMRES, for any square A. `iterations` and `maxIterations` count products with A, not restarts. */
export async function gmres(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: GmresOptions = {},
): Promise<SolverResult> {
  const restart = checkInteger('gmres', 'restart', options?.restart ?? 30, 1);
  const problem = openProblem('gmres', 'square', A, b, options);
  const length = Math.min(restart, problem.settings.maxIterations);
  return iterate(problem, (system) => generalisedMinimumResidual(system, length));
}

/** BiCGSTAB, for any square A, in fixed memory. An iteration takes two products. */
export async function bicgstab(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolverOptions = {},
): Promise<SolverResult> {
  return iterate(openProblem('bicgstab', 'square', A, b, options), stabilisedBiconjugateGradients);
}

/** LSQR: the x that minimises ‖b − A·x‖₂, for A of any shape and rank. With no start or preconditioner, the shortest. */
export async function lsqr(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolverOptions = {},
): Promise<LeastSquaresResult> {
  return iterate(openProblem('lsqr', 'least-squares', A, b, options), leastSquaresQr) as Promise<LeastSquaresResult>;
}

/** LSMR: as `lsqr`, but ‖Aᴴ·(b − A·x)‖₂ falls at every iteration, so it meets the tolerance no later. */
export async function lsmr(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: SolverOptions = {},
): Promise<LeastSquaresResult> {
  const problem = openProblem('lsmr', 'least-squares', A, b, options);
  return iterate(problem, leastSquaresMinimumResidual) as Promise<LeastSquaresResult>;
}

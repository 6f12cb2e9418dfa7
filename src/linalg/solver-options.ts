/** What the iterative solvers take and return. */
import type { AnyArray, DenseArray } from '../api/arrays.js';
import { type DType, realOf } from '../core/dtype.js';
import { ArgumentError } from '../core/errors.js';
import { checkFinite, checkInteger } from '../core/options.js';
import { show } from '../core/show.js';
import type { SolverSettings, SolverProgress, StopReason } from '../ops/krylov/problem.js';
import type { Factorization } from './direct/factorization.js';
import type { LinearOperator } from './open-operator.js';

export interface SolverOptions {
  /** Where to start. By default zero. It is not changed. */
  readonly x0?: DenseArray;
  /**
   * The goal is ‖b − A·x‖₂ ≤ max(rtol·‖b‖₂, atol), and if A's rows differ in size, the same of each in its own units.
   * By default 1e-8, or 1e-5 in single precision, or as near to that as rounding allows.
   */
  readonly rtol?: number;
  /** By default 0. */
  readonly atol?: number;
  /** By default ten for each unknown, and at least 100. */
  readonly maxIterations?: number;
  /** Something near A⁻¹, or for least squares near (AᴴA)⁻¹: an operator, a matrix, or a nearby matrix's factors. */
  readonly preconditioner?: LinearOperator | Pick<LinearOperator, 'apply'> | AnyArray | Factorization;
  /** Cancels the solve, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called once for each iteration, in order. On a GPU the calls come in bursts. */
  readonly onProgress?: (progress: SolverProgress) => void;
}

export interface SolverResult {
  /** The solution, or failing that, the iterate with the least residual. */
  readonly x: DenseArray;
  /** Whether the residual of `x`, computed afresh, meets the tolerance. */
  readonly converged: boolean;
  readonly reason: StopReason;
  readonly iterations: number;
  /** ‖b − A·x‖₂, computed afresh. */
  readonly residual: number;
  /** The norm that is tested, at the start; and then in proportion to the method's own, after each iteration. */
  readonly history: number[];
}

export interface LeastSquaresResult extends SolverResult {
  /** ‖Aᴴ·(b − A·x)‖₂, computed afresh. It is what `converged` and `history` are about. */
  readonly normalResidual: number;
}

export interface GmresOptions extends SolverOptions {
  /** Iterations between restarts, each of which keeps a vector. By default 30. */
  readonly restart?: number;
}

export const SOLVER_OPTIONS = ['x0', 'rtol', 'atol', 'maxIterations', 'preconditioner', 'signal', 'onProgress'];

export function settingsOf(
  operation: string,
  options: Omit<SolverOptions, 'preconditioner'>,
  dtype: DType,
  unknowns: number,
): SolverSettings {
  const { rtol = realOf(dtype) === 'f64' ? 1e-8 : 1e-5, atol = 0, onProgress } = options;
  const { maxIterations = Math.max(100, 10 * unknowns) } = options;
  if (onProgress !== undefined && typeof onProgress !== 'function')
    throw new ArgumentError(`${operation}: onProgress must be a function, not ${show(onProgress)}.`);
  return {
    rtol: checkFinite(operation, 'rtol', rtol, 0),
    atol: checkFinite(operation, 'atol', atol, 0),
    isDefault: options.rtol === undefined && options.atol === undefined,
    margin: 1,
    maxIterations: maxIterations === Infinity ? Infinity : checkInteger(operation, 'maxIterations', maxIterations),
    onProgress,
  };
}

export function restartOf(operation: string, { restart }: Pick<GmresOptions, 'restart'>): number | undefined {
  return restart === undefined ? undefined : checkInteger(operation, 'restart', restart, 1);
}

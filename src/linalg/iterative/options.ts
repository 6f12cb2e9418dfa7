/** What the iterative solvers take and return. */
import type { AnyArray, DenseArray } from '../../api/arrays.js';
import { type DType, realOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { checkInteger, checkSignal } from '../../core/options.js';
import { show } from '../../core/show.js';
import type { Factorization } from '../direct/factorization.js';
import type { LinearOperator } from '../operator.js';

export interface SolverProgress {
  /** Counted from 1. */
  readonly iteration: number;
  /** This iteration's entry in `history`. */
  readonly residual: number;
  /** What the residual has to fall to. */
  readonly tolerance: number;
}

export interface SolverOptions {
  /** Where to start. By default zero. It is not changed. */
  readonly x0?: DenseArray;
  /** The goal is ‖b − A·x‖₂ ≤ max(rtol·‖b‖₂, atol). By default 1e-8, or 1e-5 in single precision. */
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

export type StopReason = 'converged' | 'max-iterations' | 'breakdown' | 'stagnation' | 'not-finite';

export interface SolverResult {
  /** The solution, or failing that, the iterate with the least residual. */
  readonly x: DenseArray;
  /** Whether the residual of `x`, computed afresh, meets the tolerance. */
  readonly converged: boolean;
  readonly reason: StopReason;
  readonly iterations: number;
  /** ‖b − A·x‖₂, computed afresh. */
  readonly residual: number;
  /** The norm that is tested: at the start, and then as the method's recurrences give it after each iteration. */
  readonly history: number[];
}

export interface LeastSquaresResult extends SolverResult {
  /** ‖Aᴴ·(b − A·x)‖₂, computed afresh. It is what `converged` and `history` are about. */
  readonly normalResidual: number;
}

/** An option of `solve`'s own: the share of the tolerance to aim for. The tolerance alone decides `converged`. */
export const MARGIN = Symbol('margin');

export type Settings = Required<Pick<SolverOptions, 'rtol' | 'atol' | 'maxIterations'>> &
  Pick<SolverOptions, 'signal' | 'onProgress'> & { readonly [MARGIN]?: number };

export const SOLVER_OPTIONS = ['x0', 'rtol', 'atol', 'maxIterations', 'preconditioner', 'signal', 'onProgress'];

export function checkNonNegative(operation: string, option: string, value: unknown): number {
  if (typeof value === 'number' && value >= 0 && value < Infinity) return value;
  throw new ArgumentError(`${operation}: ${option} must be a finite number, 0 or more, not ${show(value)}.`);
}

export function settingsOf(operation: string, options: Partial<Settings>, dtype: DType, unknowns: number): Settings {
  const { rtol = realOf(dtype) === 'f64' ? 1e-8 : 1e-5, atol = 0, signal, onProgress } = options;
  const { maxIterations = Math.max(100, 10 * unknowns) } = options;
  checkSignal(operation, signal);
  if (onProgress !== undefined && typeof onProgress !== 'function')
    throw new ArgumentError(`${operation}: onProgress must be a function, not ${show(onProgress)}.`);
  return {
    rtol: checkNonNegative(operation, 'rtol', rtol),
    atol: checkNonNegative(operation, 'atol', atol),
    maxIterations: maxIterations === Infinity ? Infinity : checkInteger(operation, 'maxIterations', maxIterations),
    signal,
    onProgress,
    [MARGIN]: options[MARGIN],
  };
}

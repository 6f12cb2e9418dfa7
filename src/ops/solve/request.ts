/** What `solve` is asked, and the ways that it has of answering. */
import type { Dense } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import type { Backend } from '../../runtime/backend.js';
import type { NormalEquations } from '../direct/least-squares.js';
import type { KrylovName } from '../krylov/methods.js';
import type { Operator } from '../krylov/operator.js';
import type { SolverSettings, Solution } from '../krylov/problem.js';
import type { Operands } from '../krylov/solver.js';

export const DIRECT_METHODS = ['cholesky', 'ldl', 'lu', 'qr', 'svd'] as const;
export const PRECONDITIONERS = ['none', 'jacobi', 'ilu', 'ichol', 'amg'] as const;

export type DirectMethod = (typeof DIRECT_METHODS)[number];
export type SolveMethod = DirectMethod | KrylovName;
export type PreconditionerName = (typeof PRECONDITIONERS)[number];

export function isDirect(method: string): method is DirectMethod {
  return DIRECT_METHODS.includes(method as DirectMethod);
}

/** A·x = b. The vectors are [rows] or [rows, k], in `dtype`, and nobody else writes to them. */
export interface SolveRequest {
  readonly A: Operator;
  readonly b: Dense;
  readonly x0?: Dense;
  readonly device: Backend;
  readonly dtype: DType;
  readonly settings: SolverSettings;
}

export interface Attempt {
  readonly method: SolveMethod;
  readonly preconditioner?: PreconditionerName | Operator;
  /** For `ilu`: whether it keeps large fill. */
  readonly hasThreshold?: boolean;
  readonly restart?: number;
  /** Iterations after which the next attempt is the better bet. */
  readonly patience?: number;
  /** For an iteration that has a factorisation to fall back on. */
  readonly givesUp?: SolverSettings['givesUp'];
  /** For a factorisation: whether a singular matrix is an error only if the system has no solution. */
  readonly allowsSingular?: boolean;
  /** Asked when its turn comes. If the answer is no, it is passed over. */
  readonly isWorthwhile?: () => Promise<boolean>;
  /** For attempts that would each work out the same. */
  readonly scaling?: Operands['scaling'];
  /** For `qr`: what predicting its cost has already worked out. */
  readonly normalEquations?: () => Promise<NormalEquations>;
}

/** Where b has several columns, the figures are those of the column that did worst. */
export interface Answer extends Solution {
  readonly method: SolveMethod;
  readonly preconditioner?: Exclude<PreconditionerName, 'none'>;
}

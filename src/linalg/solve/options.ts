/** What `solve` takes and returns. */
import type { GmresOptions } from '../iterative/solvers.js';
import type { SolverOptions, SolverResult } from '../iterative/options.js';

export const DIRECT_METHODS = ['cholesky', 'ldl', 'lu', 'svd'] as const;
export const ITERATIVE_METHODS = ['cg', 'minres', 'gmres', 'bicgstab', 'lsqr', 'lsmr'] as const;
export const PRECONDITIONERS = ['none', 'jacobi', 'ilu', 'ichol', 'amg'] as const;

export type DirectMethod = (typeof DIRECT_METHODS)[number];
export type IterativeMethod = (typeof ITERATIVE_METHODS)[number];
export type SolveMethod = DirectMethod | IterativeMethod;
export type PreconditionerName = (typeof PRECONDITIONERS)[number];

export interface SolveOptions extends Omit<GmresOptions, 'preconditioner'> {
  /** By default 'auto', which chooses from the matrix's shape, symmetry, size and device. */
  readonly method?: SolveMethod | 'auto';
  /** One of your own, or the name of one to make. Given alone, it asks for an iterative method. */
  readonly preconditioner?: SolverOptions['preconditioner'] | PreconditionerName;
}

/** Where b has several columns, the figures are those of the column that did worst. */
export interface SolveResult extends SolverResult {
  /** The method that gave x. */
  readonly method: SolveMethod;
  /** The preconditioner that `solve` made for it, if any. */
  readonly preconditioner?: Exclude<PreconditionerName, 'none'>;
  /** For least squares, ‖Aᴴ·(b − A·x)‖₂. */
  readonly normalResidual?: number;
}

export function isDirect(method: string): method is DirectMethod {
  return DIRECT_METHODS.includes(method as DirectMethod);
}

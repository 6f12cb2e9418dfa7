/** `lacuna/linalg`: linear systems, least squares, factorisations and spectra. */
export { constrain, type Constraints } from './constrain.js';
export * from './factorisations.js';
export type { SolverProgress, StopReason } from '../ops/krylov/problem.js';
export type { GmresOptions, LeastSquaresResult, SolverOptions, SolverResult } from './solver-options.js';
export { bicgstab, cg, gmres, lsmr, lsqr, minres } from './iterative.js';
export type { LinearOperator, Partition } from './open-operator.js';
export {
  amg,
  type AmgOptions,
  ichol,
  ilu,
  type IluOptions,
  type IncompleteOptions,
  jacobi,
  type Preconditioner,
  type SetUpOptions,
} from './preconditioners.js';
export * from './spectra.js';
export type { PreconditionerName, SolveMethod } from '../ops/solve/request.js';
export { solve, type SolveOptions, type SolveResult } from './solve.js';

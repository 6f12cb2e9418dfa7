/** `lacuna/linalg`: linear systems, least squares, factorisations and spectra. */
export { constrain, type Constraints } from './constrain.js';
export * from './factorisations.js';
export type {
  LeastSquaresResult,
  SolverOptions,
  SolverProgress,
  SolverResult,
  StopReason,
} from './iterative/options.js';
export { bicgstab, cg, gmres, type GmresOptions, lsmr, lsqr, minres } from './iterative/solvers.js';
export type { LinearOperator, Partition } from './operator.js';
export { ichol, ilu, type IncompleteOptions } from './precondition/incomplete.js';
export { jacobi } from './precondition/jacobi.js';
export { amg, type AmgOptions } from './precondition/multigrid/amg.js';
export type { Preconditioner } from './precondition/preconditioner.js';
export * from './spectra.js';
export type { PreconditionerName, SolveMethod, SolveOptions, SolveResult } from './solve/options.js';
export { solve } from './solve/solve.js';

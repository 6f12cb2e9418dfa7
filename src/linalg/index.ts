/** `lacuna/linalg`: linear systems, least squares, factorisations and spectra. */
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
export type { Preconditioner } from './precondition/preconditioner.js';
export * from './spectra/index.js';

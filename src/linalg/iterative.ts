/** The iterative solvers. Each runs on the device of its operands, and resolves whether or not it converges. */
import type { AnyArray, DenseArray } from '../api/arrays.js';
import { callAsync, type Opener, takes } from '../api/call.js';
import type { Dense } from '../arrays/array.js';
import { ShapeError } from '../core/errors.js';
import { sameList, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { commonDevice } from '../ops/checks.js';
import { krylovMethod, type KrylovName } from '../ops/krylov/methods.js';
import { workingType } from '../ops/krylov/operator.js';
import { Solver } from '../ops/krylov/solver.js';
import { type LinearOperator, operatorFrom, preconditionerFrom } from './open-operator.js';
import {
  type GmresOptions,
  type LeastSquaresResult,
  restartOf,
  settingsOf,
  SOLVER_OPTIONS,
  type SolverOptions,
  type SolverResult,
} from './solver-options.js';

/** A vector, or a matrix of one column as a vector. */
function openVector(open: Opener, value: unknown, name: string, length: number, matrix: Shape): Dense {
  const record = open.dense(value, name);
  if (sameList(record.shape, [length]) || sameList(record.shape, [length, 1]))
    return { ...record, shape: [length], order: [0] };
  const hint = record.shape.length === 2 && record.shape[0] === length ? ' For many columns, use solve().' : '';
  throw new ShapeError(
    `${open.operation}: A has shape ${show(matrix)}, so ${name} must have shape [${length}], not ${show(record.shape)}.${hint}`,
  );
}

function solveBy(name: KrylovName, given: IArguments): Promise<SolverResult> {
  const names = name === 'gmres' ? [...SOLVER_OPTIONS, 'restart'] : SOLVER_OPTIONS;
  return callAsync(name, given, takes(2, names), async (open, task) => {
    const [matrix, rhs, options = {}] = given as unknown as [unknown, DenseArray, GmresOptions?];
    const A = operatorFrom(open, matrix);
    if (name !== 'lsqr' && name !== 'lsmr' && A.shape[0] !== A.shape[1])
      throw new ShapeError(`${name}: A must be square, not of shape ${show(A.shape)}. For least squares, use lsmr.`);
    const { shape } = A.partition ?? A;
    const b = openVector(open, rhs, 'b', shape[0], shape);
    const x0 = options.x0 === undefined ? undefined : openVector(open, options.x0, 'x0', shape[1], shape);
    const M = preconditionerFrom(open, options.preconditioner, A);
    const device = commonDevice(name, { device: A.device ?? b.device }, b, x0, M?.device && { device: M.device });
    const dtype = workingType(device, [A.dtype, b.dtype, x0?.dtype, M?.dtype]);
    const settings = settingsOf(name, options, dtype, A.shape[1]);
    const method = krylovMethod(name, Math.min(settings.maxIterations, A.shape[1]), restartOf(name, options));
    const isColumn = rhs.shape.length === 2;
    const found = await new Solver(task, method, { A, M, device, dtype }).solve(b, settings, { x0 });
    return isColumn ? { ...found, x: { ...found.x, shape: [shape[1], 1], order: [0, 1] } } : found;
  });
}

/** Conjugate gradients, for a symmetric or Hermitian definite A and preconditioner. */
export function cg(A: AnyArray | LinearOperator, b: DenseArray, options?: SolverOptions): Promise<SolverResult>;
export function cg(): Promise<SolverResult> {
  return solveBy('cg', arguments);
}

/** MINRES, for a symmetric or Hermitian A that may be indefinite. A preconditioner must be positive definite. */
export function minres(A: AnyArray | LinearOperator, b: DenseArray, options?: SolverOptions): Promise<SolverResult>;
export function minres(): Promise<SolverResult> {
  return solveBy('minres', arguments);
}

/** Restarted GMRES, for any square A. `iterations` and `maxIterations` count products with A, not restarts. */
export function gmres(A: AnyArray | LinearOperator, b: DenseArray, options?: GmresOptions): Promise<SolverResult>;
export function gmres(): Promise<SolverResult> {
  return solveBy('gmres', arguments);
}

/** BiCGSTAB, for any square A, in fixed memory. An iteration takes two products. */
export function bicgstab(A: AnyArray | LinearOperator, b: DenseArray, options?: SolverOptions): Promise<SolverResult>;
export function bicgstab(): Promise<SolverResult> {
  return solveBy('bicgstab', arguments);
}

/** LSQR: the x that minimises ‖b − A·x‖₂, for A of any shape and rank. With no start or preconditioner, the shortest. */
export function lsqr(A: AnyArray | LinearOperator, b: DenseArray, options?: SolverOptions): Promise<LeastSquaresResult>;
export function lsqr(): Promise<SolverResult> {
  return solveBy('lsqr', arguments);
}

/** LSMR: as `lsqr`, but ‖Aᴴ·(b − A·x)‖₂ falls at every iteration, so it meets the tolerance no later. */
export function lsmr(A: AnyArray | LinearOperator, b: DenseArray, options?: SolverOptions): Promise<LeastSquaresResult>;
export function lsmr(): Promise<SolverResult> {
  return solveBy('lsmr', arguments);
}

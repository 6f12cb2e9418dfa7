/** A·x = b, by whichever method suits. */
import type { AnyArray, DenseArray } from '../api/arrays.js';
import { callAsync, takes } from '../api/call.js';
import type { Dense } from '../arrays/array.js';
import { ArgumentError, ShapeError } from '../core/errors.js';
import { checkChoice } from '../core/options.js';
import { sameList } from '../core/shape.js';
import { show } from '../core/show.js';
import { commonDevice } from '../ops/checks.js';
import { KRYLOV_NAMES } from '../ops/krylov/methods.js';
import { type Operator, workingType } from '../ops/krylov/operator.js';
import { solveMany } from '../ops/solve/directly.js';
import {
  DIRECT_METHODS,
  isDirect,
  type PreconditionerName,
  PRECONDITIONERS,
  type SolveMethod,
} from '../ops/solve/request.js';
import { solve as solveRequest } from '../ops/solve/solve.js';
import {
  type GmresOptions,
  restartOf,
  settingsOf,
  SOLVER_OPTIONS,
  type SolverOptions,
  type SolverResult,
} from './solver-options.js';
import { isOperator, type LinearOperator, operatorFrom, preconditionerFrom } from './open-operator.js';

export interface SolveOptions extends Omit<GmresOptions, 'preconditioner'> {
  /** By default 'auto', which chooses from the matrix's shape and symmetry, the cost of its factors, and how an iteration fares. */
  readonly method?: SolveMethod | 'auto';
  /** One of your own, or the name of one to make. Given alone, it asks for an iterative method, as `restart` does for GMRES. */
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

const ITERATIVE_OPTIONS = ['preconditioner', 'x0', 'maxIterations', 'restart', 'onProgress'] as const;

/** The method, if one is named. An option that it would have no use for is refused. */
function methodOf(options: SolveOptions): SolveMethod | undefined {
  const { method = 'auto', preconditioner, restart } = options;
  checkChoice('solve', 'method', method, ['auto', ...DIRECT_METHODS, ...KRYLOV_NAMES]);
  if (typeof preconditioner === 'string') checkChoice('solve', 'preconditioner', preconditioner, PRECONDITIONERS);
  if (method === 'auto') return restart === undefined ? undefined : 'gmres';
  const unused = ITERATIVE_OPTIONS.find((name) => options[name] !== undefined);
  if (isDirect(method) && unused)
    throw new ArgumentError(`solve: ${method} is a direct method, and takes no ${unused}.`);
  if (restart !== undefined && method !== 'gmres')
    throw new ArgumentError(`solve: ${method} takes no restart, which is for gmres.`);
  return method;
}

function checkOperands(A: Operator, b: Dense, x0: Dense | undefined, method: SolveMethod | undefined): void {
  if (method && isDirect(method) && !A.matrix)
    throw new ArgumentError(
      `solve: ${method} needs a matrix's entries, and A is an operator. Use an iterative method.`,
    );
  if (method && !['qr', 'svd', 'lsqr', 'lsmr'].includes(method) && A.shape[0] !== A.shape[1])
    throw new ShapeError(
      `solve: for ${method}, A must be square, not of shape ${show(A.shape)}. For least squares, use lsmr.`,
    );
  const { shape } = A.partition ?? A;
  if (b.shape[0] !== shape[0] || b.shape.length > 2) {
    const wanted = `[${shape[0]}] or [${shape[0]}, k]`;
    throw new ShapeError(`solve: A has shape ${show(shape)}, so b must have shape ${wanted}, not ${show(b.shape)}.`);
  }
  const solution = [shape[1], ...b.shape.slice(1)];
  if (x0 && !sameList(x0.shape, solution))
    throw new ShapeError(`solve: x0 must have shape ${show(solution)}, not ${show(x0.shape)}.`);
}

function checkBatchOptions(options: SolveOptions): void {
  const unused = ([...ITERATIVE_OPTIONS, 'rtol', 'atol'] as const).find((name) => options[name] !== undefined);
  const other = ['auto', 'lu', undefined].includes(options.method) ? unused : 'other method';
  if (other) throw new ArgumentError(`solve: a batch is solved by lu, and takes no ${other}.`);
}

/**
 * Solves A·x = b, or for a rectangular A minimises ‖b − A·x‖₂, where b is [m] or [m, k]. The result says which method it
 * took. A may also be a batch of dense matrices, [m, n, n], with b of shape [m, n] or [m, n, k].
 *
 * @throws SingularError if a square matrix is found to be singular, and the system has no solution.
 */
export function solve(A: AnyArray | LinearOperator, b: DenseArray, options: SolveOptions = {}): Promise<SolveResult> {
  return callAsync('solve', arguments, takes(2, [...SOLVER_OPTIONS, 'method', 'restart']), async (open, task) => {
    const batch = isOperator(A) ? undefined : open.array(A, 'A');
    const rhs = open.dense(b, 'b');
    if (batch?.kind === 'dense' && batch.shape.length === 3) {
      checkBatchOptions(options);
      return solveMany(task, batch, rhs, settingsOf('solve', {}, workingType(rhs.device, [batch.dtype, rhs.dtype]), 0));
    }
    const [operator, method] = [operatorFrom(open, A), methodOf(options)];
    const x0 = options.x0 === undefined ? undefined : open.dense(options.x0, 'x0');
    checkOperands(operator, rhs, x0, method);
    const name = typeof options.preconditioner === 'string' ? options.preconditioner : undefined;
    const M = name ? undefined : preconditionerFrom(open, options.preconditioner, operator);
    const device = commonDevice(
      'solve',
      { device: operator.device ?? rhs.device },
      rhs,
      x0,
      M?.device && { device: M.device },
    );
    const dtype = workingType(device, [operator.dtype, rhs.dtype, x0?.dtype, M?.dtype]);
    const settings = settingsOf('solve', options, dtype, operator.shape[1]);
    const choice = { method, preconditioner: name ?? M, restart: restartOf('solve', options) };
    return solveRequest(task, { A: operator, b: rhs, x0, device, dtype, settings }, choice);
  });
}

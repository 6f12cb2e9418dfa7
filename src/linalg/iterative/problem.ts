/** Checks a solver's operands, and sets them up on their device. */
import { type AnyArray, type DenseArray, Opener } from '../../api/arrays.js';
import type { Dense } from '../../arrays/array.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { sameList, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { commonDevice } from '../../ops/checks.js';
import { Factorization } from '../direct/factorization.js';
import { assign, isOperator, type LinearOperator, openOperator, type Operator, workingType } from '../operator.js';
import type { System } from './method.js';
import { type Settings, settingsOf, SOLVER_OPTIONS, type SolverOptions } from './options.js';
import { recordOf, Workspace } from './workspace.js';

export interface Problem extends System {
  readonly settings: Settings;
  readonly recordable: boolean;
  /** Copies, so that the caller may change or free the originals while the solver runs. */
  readonly b: DenseArray;
  readonly x0?: DenseArray;
  /** [cols], or [cols, 1] if b is a column. */
  readonly solutionShape: Shape;
}

export type Kind = 'square' | 'least-squares';

/** A vector, or a matrix of one column as a vector. */
function openVector(operation: string, value: DenseArray, name: string, length: number, matrix: Shape): Dense {
  const record = new Opener(operation).dense(value, name);
  if (sameList(record.shape, [length]) || sameList(record.shape, [length, 1]))
    return { ...record, shape: [length], order: [0] };
  const hint = record.shape.length === 2 && record.shape[0] === length ? ' For many columns, use solve().' : '';
  throw new ShapeError(
    `${operation}: A has shape ${show(matrix)}, so ${name} must have shape [${length}], not ${show(record.shape)}.${hint}`,
  );
}

function openPreconditioner(
  operation: string,
  given: SolverOptions['preconditioner'],
  A: Operator,
): Operator | undefined {
  if (given === undefined) return undefined;
  const name = 'the preconditioner';
  if (typeof given !== 'object' || given === null) {
    throw new ArgumentError(
      `${operation}: ${name} must be an operator, such as jacobi(A) or { apply(x, { out }) }, not ${show(given)}.`,
    );
  }
  const [whole, local] = [A.shape[1], (A.partition ?? A).shape[1]];
  let operand = given as LinearOperator | AnyArray;
  if (given instanceof Factorization) {
    const apply: LinearOperator['apply'] = (x, { out }) => {
      using solution = given.solve(x);
      assign(operation, recordOf(out), recordOf(solution));
    };
    operand = { shape: given.shape, dtype: given.dtype, device: given.device, apply };
  } else if (isOperator(given) && given.shape === undefined) {
    operand = { ...given, shape: [local, local], apply: given.apply.bind(given) };
  }
  const M = openOperator(operation, operand, name);
  if ([whole, local].some((size) => sameList(M.shape, [size, size]))) return M;
  throw new ShapeError(`${operation}: ${name} has shape ${show(M.shape)}, and A needs one of [${local}, ${local}].`);
}

/** The caller disposes of the problem's `space`. */
export function openProblem(
  operation: string,
  kind: Kind,
  matrix: AnyArray | LinearOperator,
  rhs: DenseArray,
  options: SolverOptions,
): Problem {
  checkOptions(operation, options, operation === 'gmres' ? [...SOLVER_OPTIONS, 'restart'] : SOLVER_OPTIONS);
  const A = openOperator(operation, matrix);
  if (kind === 'square' && A.shape[0] !== A.shape[1])
    throw new ShapeError(`${operation}: A must be square, not of shape ${show(A.shape)}. For least squares, use lsmr.`);
  const { shape } = A.partition ?? A;
  const [rows, cols] = shape;
  const b = openVector(operation, rhs, 'b', rows, shape);
  const x0 = options.x0 === undefined ? undefined : openVector(operation, options.x0, 'x0', cols, shape);
  const M = openPreconditioner(operation, options.preconditioner, A);
  const placed = [A, M].map((operator) => operator?.device && { device: operator.device });
  const device = commonDevice(operation, placed[0] ?? b, b, x0, placed[1]);
  const dtype = workingType(device, [A.dtype, b.dtype, x0?.dtype, M?.dtype]);
  const settings = settingsOf(operation, options, dtype, A.shape[1]);
  settings.signal?.throwIfAborted();

  const space = new Workspace(operation, device, dtype, A.partition);
  const copyOf = (vector: Dense): DenseArray => {
    const copy = space.zeros(vector.shape);
    space.copy(copy, vector);
    return copy;
  };
  try {
    return {
      ...{ space, settings, rows, cols, unknowns: A.shape[1] },
      recordable: A.recordable && (M?.recordable ?? true),
      A: A.product(dtype, space.owned),
      adjoint: kind === 'least-squares' ? A.adjoint(dtype, space.owned) : undefined,
      M: M?.product(dtype, space.owned),
      b: copyOf(b),
      x0: x0 && copyOf(x0),
      r: space.zeros([rows]),
      solutionShape: rhs.shape.length === 1 ? [cols] : [cols, 1],
    };
  } catch (error) {
    space[Symbol.dispose]();
    throw error;
  }
}

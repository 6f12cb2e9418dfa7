/** An iterative attempt: one preconditioner, and a solve for each column. */
import { type Dense, makeDense, type Tensor } from '../../arrays/array.js';
import { ArgumentError, SingularError } from '../../core/errors.js';
import type { Term } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { map } from '../elementwise/map.js';
import { krylovMethod, type KrylovName } from '../krylov/methods.js';
import { adjointOf, type Operator, squareOperator } from '../krylov/operator.js';
import type { Solution } from '../krylov/problem.js';
import { Solver } from '../krylov/solver.js';
import { incompleteCholesky, incompleteLu } from '../precondition/incomplete.js';
import { applyInverse, type Inverse } from '../precondition/inverse.js';
import { inverseDiagonal } from '../precondition/jacobi.js';
import { multigrid } from '../precondition/multigrid/amg.js';
import { thresholdLu } from '../precondition/threshold.js';
import { matmul } from '../products/matmul.js';
import { reduce } from '../reduce/reduce.js';
import { euclidean } from '../reduce/statistics.js';
import { concatDense, withNewAxis } from '../structure/join.js';
import { slice } from '../structure/slice.js';
import { diagonalMatrix, plusDiagonal } from './diagonal.js';
import type { Answer, Attempt, PreconditionerName, SolveRequest } from './request.js';
import { summed } from './traits.js';

type Name = Exclude<PreconditionerName, 'none'>;

const MAKERS: Record<Name, (operation: string, A: Tensor) => Inverse> = {
  jacobi: inverseDiagonal,
  ilu: incompleteLu,
  ichol: incompleteCholesky,
  amg: multigrid,
};

/** Aᴴ·A, or just its diagonal, which is what least squares is preconditioned for. An empty column gets a 1. */
function normalMatrix(operation: string, A: Tensor, diagonalOnly: boolean): Tensor {
  const lengths = reduce(operation, A, euclidean, { axis: 0 }) as Dense;
  const filling = (length: Term): Term => length.eq(0).astype(length.dtype);
  const ofLengths = (formula: typeof filling): Dense => map(operation, [lengths], formula) as Dense;
  if (diagonalOnly)
    return diagonalMatrix(
      operation,
      ofLengths((length) => length.mul(length).add(filling(length))),
    );
  return plusDiagonal(operation, matmul(adjointOf(operation, A), A, {}, operation), ofLengths(filling));
}

async function named(
  task: Task,
  request: SolveRequest,
  name: Name,
  { isOfNormal, hasThreshold }: { isOfNormal: boolean; hasThreshold?: boolean },
): Promise<Operator> {
  const { A, device } = request;
  const { operation } = task;
  if (isOfNormal && !A.matrix) {
    throw new ArgumentError(
      `${operation}: for least squares, ${name} is made from AᴴA, which an operator or a distributed matrix does not give. Leave it out, or pass a preconditioner of your own.`,
    );
  }
  const matrix = A.matrix ?? A.partition?.block?.(task);
  if (!matrix) {
    throw new ArgumentError(
      `${operation}: ${name} needs a matrix's entries, and A is an operator. Pass a preconditioner of your own.`,
    );
  }
  const source = isOfNormal ? task.run(() => normalMatrix(operation, matrix, name === 'jacobi')) : matrix;
  const M = await task.finish(device, () => (hasThreshold ? thresholdLu : MAKERS[name])(name, source));
  return squareOperator(M, (x, out) => applyInverse(name, M, x, out));
}

/** If one process cannot make its block's preconditioner, all must go on to the next attempt together. */
async function agreed(task: Task, request: SolveRequest, making: Promise<Operator>): Promise<Operator> {
  const [outcome] = await Promise.allSettled([making]);
  if (outcome.status === 'rejected' && !(outcome.reason instanceof SingularError)) throw outcome.reason;
  const [failures] = await summed(task, request, [Number(outcome.status === 'rejected')]);
  if (failures === 0 || outcome.status === 'rejected') return making;
  throw new SingularError(`${task.operation}: another process's block has no preconditioner.`, 0);
}

/** Whether the first result is worse than the second. */
function isWorse(first: Solution, second: Solution): boolean {
  return first.converged === second.converged ? !(first.residual <= second.residual) : second.converged;
}

export interface Circumstances {
  /** Whether x0 is another method's answer. */
  readonly isAnswer?: boolean;
  /** Whether another attempt follows, if this one fails. */
  readonly hasNext?: boolean;
}

export async function solveIteratively(
  task: Task,
  request: SolveRequest,
  { method, preconditioner: given, hasThreshold, restart, scaling }: Attempt,
  { isAnswer, hasNext }: Circumstances = {},
): Promise<Answer> {
  const { A, b, x0, device, dtype, settings } = request;
  const { operation } = task;
  const krylov = krylovMethod(method as KrylovName, Math.min(settings.maxIterations, A.shape[1]), restart);
  const name = typeof given === 'string' && given !== 'none' ? given : undefined;
  const making = name && named(task, request, name, { isOfNormal: krylov.kind === 'least-squares', hasThreshold });
  const own = typeof given === 'object' ? given : undefined;
  const M = making ? await (hasNext ? agreed(task, request, making) : making) : own;
  const solver = new Solver(task, krylov, { A, M, device, dtype, scaling });
  const how = { method, ...(name && { preconditioner: name }) };
  if (b.shape.length === 1) return { ...(await solver.solve(b, settings, { x0, isAnswer })), ...how };

  const results: Solution[] = [];
  let columnSettings = settings;
  for (let k = 0; k < b.shape[1]; k++) {
    const [column, start] = task.run(() => [b, x0].map((array) => array && (slice(array, [null, k]) as Dense)));
    results.push(await solver.solve(column as Dense, columnSettings, { x0: start, isAnswer }));
    task.free(column, start);
    // Once a column has been given up for a factorisation, the others need not try.
    if (settings.givesUp && !results[k].converged) columnSettings = { ...settings, maxIterations: 0 };
  }
  const x = task.run(() => {
    const shape = [(A.partition ?? A).shape[1], 0];
    if (results.length === 0) return makeDense(operation, { device, dtype, shape }, (job) => job.alloc(dtype, 0));
    const columns = results.map(({ x }) => x);
    return concatDense(operation, withNewAxis(operation, columns, 1), { axis: 1 });
  });
  const none: Solution = { x, converged: true, reason: 'converged', iterations: 0, residual: 0, history: [0] };
  return {
    ...results.reduce((worst, result) => (isWorse(result, worst) ? result : worst), results[0] ?? none),
    x,
    ...how,
  };
}

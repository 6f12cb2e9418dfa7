/** A·x = b, by each method that may suit, in turn. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { realOf } from '../../core/dtype.js';
import { LimitError, OutOfMemoryError, SingularError } from '../../core/errors.js';
import type { Task } from '../../runtime/task.js';
import { astype } from '../elementwise/map.js';
import { type Gatherer, matrixOperator, once } from '../krylov/operator.js';
import { withSubtask } from '../krylov/subtask.js';
import { reduce } from '../reduce/reduce.js';
import { ofSizes } from '../reduce/statistics.js';
import { slice } from '../structure/slice.js';
import { solveDirectly } from './directly.js';
import { solveIteratively } from './iteratively.js';
import { type Answer, type Attempt, isDirect, type SolveRequest } from './request.js';
import { type Choice, strategyFor } from './strategy.js';
import { numbersOf, summed } from './traits.js';

/** Unless it is given a tolerance, an iteration goes on to 1e-11 if it can, so the choice of method shows less in x. */
const EXTRA_DIGITS = 0.001;

/** Whether an error rules out one attempt alone. If a system has no solution, none would do. */
function allowsAnother({ allowsSingular }: Attempt, error: unknown): boolean {
  if (error instanceof SingularError) return !allowsSingular;
  return error instanceof OutOfMemoryError || error instanceof LimitError;
}

/** A matrix that is shared among processes is factored whole, by each of them. */
async function solveWhole(task: Task, request: SolveRequest, attempt: Attempt, whole: () => Tensor): Promise<Answer> {
  const gatherer = request.A.partition?.whole;
  if (!gatherer) return solveDirectly(task, request, attempt);
  const gathered = { A: matrixOperator(task.operation, whole()), b: gatherer.vectors(task, request.b), x0: undefined };
  const answer = await solveDirectly(task, { ...request, ...gathered }, attempt);
  return { ...answer, x: task.run(() => slice(answer.x, [gatherer.range]) as Dense) };
}

/** Each iterative attempt starts from the last one's best, and adds to its history. A square factorisation is final. */
async function tryInTurn(
  task: Task,
  request: SolveRequest,
  attempts: readonly Attempt[],
  whole: () => Tensor,
): Promise<Answer> {
  const { device, settings } = request;
  let last: Answer | undefined;
  for (const attempt of attempts) {
    if (attempt.isWorthwhile && !(await attempt.isWorthwhile())) continue;
    const { method, patience = Infinity, givesUp } = attempt;
    const [done, earlier] = [last?.iterations ?? 0, last?.history.slice(0, -1) ?? []];
    const hasNext = attempt !== attempts.at(-1);
    const continued: SolveRequest = {
      ...request,
      x0: last?.x ?? request.x0,
      settings: {
        ...settings,
        givesUp,
        maxIterations: Math.min(patience, settings.maxIterations - done),
        onProgress: (progress) => settings.onProgress?.({ ...progress, iteration: done + progress.iteration }),
      },
    };
    let answer: Answer;
    try {
      answer = await withSubtask(task, device, (subtask) =>
        isDirect(method)
          ? solveWhole(subtask, continued, attempt, whole)
          : solveIteratively(subtask, continued, attempt, {
              isAnswer: last !== undefined && isDirect(last.method),
              hasNext,
            }),
      );
    } catch (error) {
      if (hasNext && allowsAnother(attempt, error)) continue;
      throw error;
    }
    task.free(last);
    last = { ...answer, iterations: done + answer.iterations, history: [...earlier, ...answer.history] };
    const isFinal = isDirect(method) ? method !== 'svd' && method !== 'qr' : last.iterations >= settings.maxIterations;
    if (last.converged || isFinal) break;
  }
  return last as Answer;
}

/** Whether b is zero, which needs no factors or preconditioner, or something is not finite, and there are none. */
async function isTrivial(task: Task, request: SolveRequest): Promise<boolean> {
  const { A, b } = request;
  const { operation } = task;
  const largest = task.run(() => [b, A.matrix ?? b].map((array) => reduce(operation, array, ofSizes('max')) as Dense));
  const [ofB, ofA] = await numbersOf(task, largest);
  const [nonzero, faults] = await summed(task, request, [Number(ofB !== 0), Number(!(Math.max(ofA, ofB) < Infinity))]);
  return nonzero === 0 || faults > 0;
}

/** The request's vectors may have any dtype. They are copied before the first wait. */
export async function solve(task: Task, given: SolveRequest, choice: Choice): Promise<Answer> {
  const { operation } = task;
  const { dtype, settings } = given;
  const own = (vectors: Dense): Dense => task.run(() => astype(operation, vectors, dtype));
  const inexact = (matrix: Tensor): Tensor =>
    matrix.dtype === realOf(dtype) || matrix.dtype === dtype
      ? matrix
      : task.run(() => astype(operation, matrix, dtype));
  const { matrix, partition } = given.A;
  const request: SolveRequest = {
    ...given,
    A: matrix ? matrixOperator(operation, inexact(matrix)) : given.A,
    b: own(given.b),
    x0: given.x0 && own(given.x0),
    settings: { ...settings, margin: settings.isDefault && realOf(dtype) === 'f64' ? EXTRA_DIGITS : 1 },
  };
  const whole = once(() => request.A.matrix ?? inexact((partition?.whole as Gatherer).matrix(task)));
  const attempts = await strategyFor(task, request, choice, whole);
  if (!(await isTrivial(task, request))) return tryInTurn(task, request, attempts, whole);
  // An iterative method says so at once.
  const [rows, cols] = request.A.shape;
  const answer = await solveIteratively(task, request, { method: rows === cols ? 'gmres' : 'lsmr' });
  return { ...answer, method: attempts[0].method };
}

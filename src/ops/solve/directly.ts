/** A direct method's solution, and the verdict on it. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { epsilonOf, realOf } from '../../core/dtype.js';
import { SingularError } from '../../core/errors.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { pinv } from '../dense/decompositions.js';
import { solveBatch } from '../direct/batch.js';
import { type Factored, factorize, type FactorMethod } from '../direct/factor.js';
import { type Fit, leastSquares, gradientOf, type NormalEquations } from '../direct/least-squares.js';
import { solveFactored } from '../direct/solve.js';
import { factorTypeOf } from '../direct/system.js';
import { applyNamed, astype, map } from '../elementwise/map.js';
import { assign, squareOperator, workingType } from '../krylov/operator.js';
import type { SolverSettings, Solution } from '../krylov/problem.js';
import { withSubtask } from '../krylov/subtask.js';
import { matmul } from '../products/matmul.js';
import { reduce } from '../reduce/reduce.js';
import { euclidean, ofSizes } from '../reduce/statistics.js';
import { toDense } from '../structure/convert.js';
import { fromDense } from '../structure/create.js';
import { concatDense } from '../structure/join.js';
import { reshape } from '../structure/reshape.js';
import { diagonal, slice } from '../structure/slice.js';
import { plusDiagonal } from './diagonal.js';
import { solveIteratively } from './iteratively.js';
import type { Answer, Attempt, DirectMethod, SolveRequest } from './request.js';
import { extremeNorms, numbersOf } from './traits.js';

/** Entries of the factors × columns of b that are solved for between two pauses. */
const WORK_AT_ONCE = 2 ** 28;

/** Columns that keep one thread busy. */
const COLUMNS_A_THREAD = 4;

/** Steps of refinement for a solution whose backward error is large in some row. */
const MOST_REFINEMENTS = 2;

/** A·x = b, and the backward error that is allowed. */
interface System {
  readonly A: Tensor;
  readonly b: Dense;
  readonly rtol: number;
}

/** How long to refine, and the `LENIENCY` of the last test. */
interface Refinement {
  readonly steps: number;
  readonly leniency: number;
}

/** No backward error is asked for that is under this many roundings. */
const LEAST_ROUNDINGS = 8;

/** After those steps, a row may also be wrong by this share of what it would be allowed if every unknown were the largest. */
const LENIENCY = 0.01;

/** GMRES needs a few steps for each eigenvalue that is not 0 and yet is smaller than the shift. */
const MOST_SHIFTED_STEPS = 60;

/**
 * For a singular system, a shift of this many roundings. Each step of refinement adds what cannot be solved, over the
 * shift, to x. So after these few steps the rounding error of A·x is still far too small to hide it.
 */
const SLIGHT_SHIFT = { roundings: 2 ** 13, steps: 12, leniency: 0 };

/** A step of refinement beside an x that is not running away, which would make it at least 1 / 13. */
const SETTLED = 0.01;

/** Rows whose norms are within this factor cannot hide each other's errors from a fit's refinement. */
const EVEN_ROWS = 1000;

async function substituted(task: Task, F: Factored, b: Dense): Promise<Dense> {
  const { operation } = task;
  const [, count = 1] = b.shape;
  const fewest = COLUMNS_A_THREAD * F.device.capabilities.workers;
  const atOnce = Math.max(fewest, Math.floor(WORK_AT_ONCE / F.data.value.entries));
  if (count <= atOnce) return task.run(() => solveFactored(operation, F, b));
  const blocks: Dense[] = [];
  for (let first = 0; first < count; first += atOnce) {
    await task.pause();
    const range = [first, Math.min(first + atOnce, count)];
    blocks.push(task.run(() => solveFactored(operation, F, slice(b, [null, range]) as Dense)));
  }
  const x = task.run(() => concatDense(operation, blocks, { axis: 1 }));
  task.free(blocks);
  return x;
}

/** The largest size among the elements that `make` gives, or NaN. */
async function largestOf(task: Task, make: () => Tensor): Promise<number> {
  const largest = task.run(() => reduce(task.operation, make(), ofSizes('max')) as Dense);
  return (await numbersOf(task, [largest]))[0];
}

function residualOf(task: Task, A: Tensor, b: Dense, x: Dense): Dense {
  return task.run(() => applyNamed('sub', [b, matmul(A, x, {}, task.operation)]) as Dense);
}

/**
 * Whether each row's residual is small beside its own terms, |A|·|x| + |b|: then x solves a system whose every entry is
 * near the given one, whatever the units (Oettli and Prager, 1964). Often |b| alone shows it, which saves a product.
 */
async function isBackwardStable(
  task: Task,
  { A, b, rtol }: System,
  { x, r }: { x: Dense; r: Dense },
  leniency = 0,
): Promise<boolean> {
  const { operation } = task;
  const excess = (r: Term, b: Term): Term => r.abs().sub(b.abs().mul(rtol)).maximum(0);
  if ((await largestOf(task, () => map(operation, [r, b], excess))) === 0) return true;
  const error = await largestOf(task, () => {
    const largest = reduce(operation, x, ofSizes('max'), { axis: A.shape.length - 2, keepDims: true });
    const widened = map(operation, [x, largest], (x: Term, most: Term) => x.abs().add(most.mul(leniency))) as Dense;
    const terms = matmul(applyNamed('abs', [A]), widened, {}, operation);
    return map(operation, [r, terms, b], (r: Term, terms: Term, b: Term) =>
      where(r.eq(0), 0, r.abs().div(terms.add(b.abs()))),
    );
  });
  return error <= rtol;
}

/** Refines x until it is backward stable. */
async function refined(
  task: Task,
  system: System,
  inverse: (b: Dense) => Promise<Dense>,
  { steps, leniency }: Refinement = { steps: MOST_REFINEMENTS, leniency: LENIENCY },
): Promise<Solution> {
  const [{ operation }, { A, b }] = [task, system];
  const axis = A.shape.length - 2;
  const x = await inverse(b);
  for (let step = 0; ; step++) {
    const r = residualOf(task, A, b, x);
    const isLast = step === steps;
    const converged = await isBackwardStable(task, system, { x, r }, isLast ? leniency : 0);
    if (converged || isLast) {
      const residual = await largestOf(task, () => reduce(operation, r, euclidean, { axis }));
      const reason = converged ? 'converged' : Number.isFinite(residual) ? 'stagnation' : 'not-finite';
      return { x, converged, reason, iterations: 0, residual, history: [residual] };
    }
    const correction = await inverse(r);
    task.run(() => void applyNamed('add', [x, correction], { out: x }));
    task.free(r, correction);
  }
}

/** x, judged as it would be if that iterative method had found it. */
async function judged(
  task: Task,
  request: SolveRequest,
  x: Dense,
  method: 'gmres' | 'lsmr',
  scaling?: Attempt['scaling'],
): Promise<Answer> {
  const checking = { ...request, x0: x, settings: { ...request.settings, maxIterations: 0 } };
  const found = await solveIteratively(task, checking, { method, scaling }, { isAnswer: true });
  return { ...found, reason: found.reason === 'max-iterations' ? 'stagnation' : found.reason };
}

function byQr(task: Task, A: Tensor, b: Dense, known?: NormalEquations): Promise<Fit> {
  const { operation } = task;
  return task.finish(A.device, () =>
    leastSquares(operation, A.kind === 'dense' ? fromDense(operation, A) : A, b, known),
  );
}

async function hasEvenRows(task: Task, A: Tensor): Promise<boolean> {
  const [lightest, heaviest] = await extremeNorms(task, A, 1);
  return heaviest <= EVEN_ROWS * lightest;
}

/**
 * Unless a tolerance is given, a well-conditioned fit to one column needs no iteration's test. A tall matrix's rows must
 * share their units. A wide one has full rank, so x must solve each equation.
 */
async function assured(
  task: Task,
  request: SolveRequest,
  { x, isWellConditioned, scaled }: Fit,
): Promise<Solution | undefined> {
  const [{ operation }, { b, device, dtype, settings }, A] = [task, request, request.A.matrix as Tensor];
  const [rows, cols] = A.shape;
  const isPlain = settings.isDefault && realOf(dtype) === 'f64' && b.shape.length === 1 && rows !== cols;
  if (!isPlain || !scaled || !(await task.fetch(device, () => isWellConditioned?.value))) return undefined;
  const r = residualOf(task, A, b, x);
  const isSure = rows > cols ? hasEvenRows(task, A) : isBackwardStable(task, { A, b, rtol: settings.rtol }, { x, r });
  if (!(await isSure)) return undefined;
  const norms = task.run(() =>
    [r, gradientOf(operation, A, scaled, r)].map((vector) => reduce(operation, vector, euclidean) as Dense),
  );
  const [residual, normalResidual] = await numbersOf(task, norms);
  if (!Number.isFinite(residual + normalResidual)) return undefined;
  return {
    x,
    converged: true,
    reason: 'converged',
    iterations: 0,
    residual,
    normalResidual,
    history: [normalResidual],
  };
}

function bySvd(task: Task, A: Tensor, b: Dense): Promise<Dense> {
  const { operation } = task;
  const elements = (): Dense => (A.kind === 'sparse' ? toDense(A, operation) : A);
  return task.finish(A.device, () => matmul(pinv(operation, elements()), b, {}, operation) as Dense);
}

/** The factors of A + D, where D is `share` of each diagonal entry, or of its row's norm where that entry is 0. */
async function shiftedFactors(
  task: Task,
  A: Tensor,
  method: FactorMethod,
  share: (entry: Term) => Term,
): Promise<Factored> {
  const { operation } = task;
  const dtype = factorTypeOf(A.device, A.dtype);
  const shift = (entry: Term, norm: Term): Term =>
    share(where(entry.ne(0), entry, where(norm.ne(0), norm, 1)).astype(dtype));
  const shifted = task.run(() => {
    const shifts = map(operation, [diagonal(A), reduce(operation, A, euclidean, { axis: 1 })], shift) as Dense;
    return plusDiagonal(operation, astype(operation, A, dtype), shifts);
  });
  return task.finish(A.device, () => factorize(operation, method, shifted));
}

/**
 * For a stiff matrix, such as a free beam's. Its residual cannot fall below a large rounding error, and GMRES
 * runs away along the null space in trying. Refinement does not, and is judged by its backward error.
 */
async function solveStiff(
  task: Task,
  request: SolveRequest,
  A: Tensor,
  method: FactorMethod,
): Promise<Answer | undefined> {
  const { device, dtype, settings } = request;
  if (!device.capabilities.f64) return undefined;
  const epsilon = epsilonOf(dtype);
  const F = await shiftedFactors(task, A, method, (entry) => entry.abs().mul(SLIGHT_SHIFT.roundings * epsilon));
  const b = task.run(() => astype(task.operation, request.b, dtype));
  const found = await refined(
    task,
    { A, b, rtol: LEAST_ROUNDINGS * epsilon },
    (b) => substituted(task, F, b),
    SLIGHT_SHIFT,
  );
  if (!found.converged) return undefined;
  // If the left and right null vectors are nearly at right angles, x grows faster, and only its next step shows that.
  const r = residualOf(task, A, b, found.x);
  const step = await substituted(task, F, r);
  if (!((await largestOf(task, () => step)) <= SETTLED * (await largestOf(task, () => found.x)))) return undefined;
  return { ...(settings.isDefault ? found : await judged(task, request, found.x, 'gmres')), method };
}

/**
 * A solution of a singular system, if it has one. The factors of A + δ·D, for its diagonal D, invert A nearly exactly
 * but for its null space. That fails only where A's null space meets its range, and least squares is tried then.
 */
async function solveSingular(
  task: Task,
  given: SolveRequest,
  A: Tensor,
  method: FactorMethod,
): Promise<Answer | undefined> {
  const { operation } = task;
  const { device } = given;
  // x can grow along the null space until rounding hides any residual. Only a Hermitian matrix shows that for sure.
  const settings = { ...given.settings, isDefault: given.settings.isDefault && method === 'ldl' };
  const wide = factorTypeOf(device, given.dtype);
  const request = { ...given, x0: undefined, settings, dtype: wide };
  try {
    const F = await shiftedFactors(task, A, method, (entry) => entry.mul(Math.sqrt(epsilonOf(wide))));
    const preconditioner = squareOperator({ ...F, size: F.n }, (x, out) =>
      assign(operation, out, solveFactored(operation, F, x)),
    );
    const limited = { ...request, settings: { ...settings, maxIterations: MOST_SHIFTED_STEPS } };
    const answer = await solveIteratively(task, limited, { method: 'gmres', preconditioner });
    if (answer.converged) return answer;
    task.free(F, answer);
    const stiff = await solveStiff(task, { ...request, settings: given.settings }, A, method);
    if (stiff || method === 'ldl') return stiff;
  } catch (error) {
    if (!(error instanceof SingularError)) throw error;
  }
  const b = task.run(() => astype(operation, given.b, wide));
  const nearest = await judged(task, request, (await byQr(task, A, b)).x, 'gmres');
  return nearest.converged ? { ...nearest, method: 'qr' } : undefined;
}

/** The request's operator must have its matrix. */
export async function solveDirectly(task: Task, request: SolveRequest, attempt: Attempt): Promise<Answer> {
  const { operation } = task;
  const { b, device, settings } = request;
  const [A, method] = [request.A.matrix as Tensor, attempt.method as DirectMethod];
  if (method === 'qr' || method === 'svd') {
    const fit =
      method === 'svd' ? { x: await bySvd(task, A, b) } : await byQr(task, A, b, await attempt.normalEquations?.());
    return {
      ...((await assured(task, request, fit)) ?? (await judged(task, request, fit.x, 'lsmr', attempt.scaling))),
      method,
    };
  }
  try {
    const F = await task.finish(device, () => factorize(method, method, A));
    const rtol = Math.max(settings.rtol, LEAST_ROUNDINGS * epsilonOf(b.dtype));
    const found = await refined(task, { A, b, rtol }, (b) => substituted(task, F, b));
    return { ...(settings.isDefault ? found : await judged(task, request, found.x, 'gmres')), method };
  } catch (error) {
    if (!(attempt.allowsSingular && error instanceof SingularError)) throw error;
    const answer = await withSubtask(task, device, (subtask) => solveSingular(subtask, request, A, method));
    if (answer?.x.dtype === request.dtype) return answer;
    if (answer) {
      const rounded = await judged(
        task,
        request,
        task.run(() => astype(operation, answer.x, request.dtype)),
        'gmres',
      );
      return { ...rounded, method: answer.method, iterations: answer.iterations, history: answer.history };
    }
    throw new SingularError(
      `${operation}: the matrix is singular, and the system has no solution. For least squares, pass { method: 'lsmr' }.`,
      error.pivot,
    );
  }
}

/** A batch of dense systems. */
export async function solveMany(task: Task, D: Dense, B: Dense, { rtol }: SolverSettings): Promise<Answer> {
  const { operation } = task;
  const shape = B.shape.length === 2 ? [...B.shape, 1] : B.shape;
  const dtype = workingType(D.device, [D.dtype, B.dtype]);
  const [A, b] = task.run(() => [D, B].map((array) => astype(operation, array, dtype)));
  const inverse = async (b: Dense): Promise<Dense> => {
    const x = await task.finish(D.device, () => solveBatch(operation, A, reshape(b, B.shape, operation)));
    return task.run(() => reshape(x, shape, operation));
  };
  const found = await refined(task, { A, b: task.run(() => reshape(b, shape, operation)), rtol }, inverse);
  return { ...found, x: task.run(() => reshape(found.x, B.shape, operation)), method: 'lu' };
}

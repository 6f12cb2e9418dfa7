/** Which methods `solve` tries, in turn, until one converges. */
import { type Dense, type Sparse, type Tensor, transposed } from '../../arrays/array.js';
import { LimitError, OutOfMemoryError, SingularError } from '../../core/errors.js';
import { isZero } from '../../core/scalar.js';
import { perform } from '../../runtime/perform.js';
import type { Task } from '../../runtime/task.js';
import { denseCost, isNearlyTriangular, predictedCost } from '../direct/analysis.js';
import type { FactorMethod } from '../direct/factor.js';
import { normalEquations } from '../direct/least-squares.js';
import { emptyColumnOf, systemOf } from '../direct/system.js';
import { once } from '../krylov/operator.js';
import { sharedScaling } from '../krylov/solver.js';
import { reduce } from '../reduce/reduce.js';
import { countNonzero, euclidean } from '../reduce/statistics.js';
import { analysisTime, factorTime, FEWEST_STEPS, iterationTimes, stepsLeft, type Work } from './costs.js';
import type { Attempt, SolveRequest } from './request.js';
import { extremeNorms, numbersOf, type Traits, traitsOf } from './traits.js';

/** The most rows × columns × the lesser of them, for least squares by a dense SVD: about a second's work. */
const MOST_SVD_WORK = 2 ** 25;
/** However thin the matrix, each entry costs as much as this many more columns would. */
const SVD_OVERHEAD = 16;

/** The most products in Aᴴ·A, for each entry of A and however few those are. */
const MOST_PRODUCTS = { each: 64, anyway: 2 ** 24 };

/** The most entries that every process may gather, to factor them. */
const MOST_GATHERED = 2 ** 22;

const PATIENCE = 500;

/** Seconds of analysis that are worth spending for a sure method, whatever else might be done in them. */
const QUICK = 0.03;

/** Seconds that an iterative call takes anyway. */
const NEGLIGIBLE = 0.003;

/**
 * With nothing on the diagonal, as in a graph's adjacency matrix, most pivots are delayed, some many times over. That
 * takes about as long as so many of the factors that analysis predicts, and so many analyses.
 */
const DELAYED = { factors: 30, analyses: 8 };

/** How many times more steps to expect of any system but plain diffusion. */
const HARDER = 4;

/** Where columns' norms differ by this, LSMR has to scale them, and then to solve again to learn the rank. */
const MIXED_UNITS = { spread: 1e4, slower: 3 };

export type Choice = Partial<Pick<Attempt, 'method' | 'preconditioner' | 'restart'>>;
type Named = Attempt & { readonly preconditioner: 'amg' | 'ilu' | 'jacobi' };

/** The quickest first, and last the one that assumes the least. */
function iterativeAttempts({ isHermitian, mayBeDefinite, hasHubs }: Traits): [Named, ...Attempt[]] {
  const general: Named = { method: 'gmres', preconditioner: 'ilu', patience: PATIENCE };
  const stronger: Attempt = { ...general, hasThreshold: true };
  const bicgstab: Attempt = { method: 'bicgstab', preconditioner: 'ilu', patience: 4 * PATIENCE };
  if (!isHermitian) return [general, stronger, bicgstab, { method: 'gmres' }];
  if (!mayBeDefinite) return [general, stronger, { method: 'minres' }];
  return [
    { method: 'cg', preconditioner: hasHubs ? 'jacobi' : 'amg', patience: PATIENCE },
    { method: 'minres', preconditioner: 'jacobi' },
  ];
}

function directAttempts({ isHermitian, mayBeDefinite }: Traits): Attempt[] {
  const last: Attempt = { method: isHermitian ? 'ldl' : 'lu', allowsSingular: true };
  return mayBeDefinite ? [{ method: 'cholesky' }, last] : [last];
}

function workOf({ A, b, device }: SolveRequest, entries: number): Work {
  // Processes may have different devices, and must all choose alike.
  const schedule = A.partition ? 'cpu' : device.capabilities.schedule;
  return { rows: Math.min(...A.shape), entries, columns: b.shape[1] ?? 1, schedule };
}

/** Analysis is kept with the pattern, so a factorisation does not pay for it again. */
async function timeToFactor(task: Task, matrix: Tensor, method: FactorMethod, work: Work): Promise<number> {
  const { operation } = task;
  const triangles = method === 'lu' ? 2 : 1;
  if (matrix.kind === 'dense') return factorTime(work, denseCost(matrix.shape[0]), triangles);
  try {
    const size = await task.finish(matrix.device, () =>
      perform(operation, matrix.device, function* (job) {
        return yield* predictedCost(job, yield* systemOf(job, method, matrix));
      }),
    );
    return factorTime(work, size.value, triangles);
  } catch (error) {
    // A matrix with an empty column is quickly found to be singular.
    if (error instanceof SingularError) return 0;
    if (error instanceof OutOfMemoryError || error instanceof LimitError) return Infinity;
    throw error;
  }
}

/** An iteration goes on while its steps left seem to cost less than the factors. Those are predicted only if they may pay. */
function whileQuicker(
  { settings }: SolveRequest,
  step: number,
  analysis: number,
  factoring: () => Promise<number>,
): Attempt['givesUp'] {
  return async (history, tolerance) => {
    if (history.length <= FEWEST_STEPS) return false;
    const left = step * stepsLeft(history, tolerance * settings.margin);
    if (left <= analysis) return false;
    // Convergence often speeds up, so a poor rate counts only once a fair share of the factors' time has been spent.
    const time = await factoring();
    return left > time && step * history.length > time / 8;
  };
}

/** MINRES needs no diagonal, and a singular matrix does not slow it. It leaves iterations for the attempts that follow. */
function hollowAttempt(task: Task, request: SolveRequest, work: Work, whole: () => Tensor): Attempt {
  const analysis = analysisTime(work);
  const factoring = once(
    async () => DELAYED.factors * (await timeToFactor(task, whole(), 'ldl', work)) + DELAYED.analyses * analysis,
  );
  return {
    method: 'minres',
    patience: Math.ceil(request.settings.maxIterations / 2),
    isWorthwhile: async () => analysis > NEGLIGIBLE || (await factoring()) > NEGLIGIBLE,
    givesUp: whileQuicker(request, iterationTimes(work, 'jacobi').step, analysis, factoring),
  };
}

/** A saddle point's constraints may settle most of its unknowns, one after another. */
async function suitsSubstitution(task: Task, { A: { matrix }, device }: SolveRequest): Promise<boolean> {
  if (matrix?.kind !== 'sparse' || device.capabilities.schedule !== 'cpu') return false;
  return task.fetch(device, function* (job) {
    if ((yield* emptyColumnOf(job, matrix)) !== undefined) return false;
    return yield* isNearlyTriangular(job, yield* systemOf(job, 'lu', matrix));
  });
}

/**
 * Factors if that is predicted to be as quick as a lucky iteration. The prediction takes an analysis on the host, which
 * a GPU, or multigrid on a large matrix, waits for only if it is short beside that iteration.
 */
async function squareAttempts(
  task: Task,
  request: SolveRequest,
  traits: Traits,
  whole: () => Tensor,
): Promise<Attempt[]> {
  const work = workOf(request, traits.entries);
  const [direct, iterative] = [directAttempts(traits), iterativeAttempts(traits)];
  if (traits.isHollow) return [hollowAttempt(task, request, work, whole), ...direct, ...iterative];
  if (traits.hasGaps && traits.isHermitian && (await suitsSubstitution(task, request)))
    direct.unshift({ method: 'lu' });
  if (traits.hasGaps) return [...direct, ...iterative];
  const [first] = iterative;
  const { setUp, step } = iterationTimes(work, first.preconditioner);
  const steps = FEWEST_STEPS * (traits.mayBeDefinite && !traits.hasPositiveCouplings ? 1 : HARDER);
  const [lucky, analysis] = [setUp + steps * step, request.A.matrix?.kind === 'dense' ? 0 : analysisTime(work)];
  const factoring = once(() => timeToFactor(task, whole(), traits.isHermitian ? 'ldl' : 'lu', work));
  const isWorthAnalysing =
    analysis <= lucky / 4 || (work.schedule === 'cpu' && (first.preconditioner !== 'amg' || analysis <= QUICK));
  if (isWorthAnalysing && (await factoring()) <= lucky) return [...direct, ...iterative];
  const givesUp = whileQuicker(request, step, analysis, factoring);
  return [{ ...first, givesUp, patience: Infinity }, ...direct, ...iterative];
}

/** The multiplications in Aᴴ·A. */
async function normalProducts(task: Task, A: Tensor): Promise<number> {
  const { operation } = task;
  const norm = task.run(() => reduce(operation, reduce(operation, A, countNonzero, { axis: 1 }), euclidean) as Dense);
  return (await numbersOf(task, [norm]))[0] ** 2;
}

async function hasMixedUnits(task: Task, A: Tensor): Promise<boolean> {
  const [least, most] = await extremeNorms(task, A, 0);
  return least > 0 && most / least > MIXED_UNITS.spread;
}

/** QR costs about what Cholesky does on the lesser of Aᴴ·A and A·Aᴴ, whose pattern long rows or columns would fill. */
async function leastSquaresAttempts(task: Task, request: SolveRequest, A: Tensor): Promise<Attempt[]> {
  const { operation } = task;
  const [rows, cols] = A.shape;
  const lsmr: Attempt = { method: 'lsmr' };
  if (rows * cols === 0 && A.kind === 'sparse') return [{ method: 'qr' }, lsmr];
  if (A.kind === 'dense' || !isZero(A.fill)) {
    const isSmall = rows * cols * Math.max(Math.min(rows, cols), SVD_OVERHEAD) <= MOST_SVD_WORK;
    return isSmall && workOf(request, 0).schedule === 'cpu' ? [{ method: 'svd' }, lsmr] : [lsmr];
  }
  const tall = rows > cols ? A : transposed(A);
  const entries = await task.fetch(A.device, () => A.data.value.pattern.nnz);
  const productsOf = once(() => normalProducts(task, tall));
  const mostProducts = MOST_PRODUCTS.each * entries + MOST_PRODUCTS.anyway;
  if (entries * Math.min(rows, cols) > mostProducts && (await productsOf()) > mostProducts) return [lsmr];
  const work = workOf(request, entries);
  const atWorst = factorTime(work, denseCost(work.rows), 1);
  if (work.schedule === 'cpu' && atWorst <= QUICK) return [{ method: 'qr' }, lsmr];
  const normal = once(() => task.finish(A.device, () => normalEquations(operation, A as Sparse, request.dtype)));
  const factoring = once(async () => timeToFactor(task, (await normal()).product, 'cholesky', work));
  const { setUp, step } = iterationTimes(work, 'jacobi');
  const lucky = (slower: number): number => Math.max(setUp + HARDER * FEWEST_STEPS * slower * step, NEGLIGIBLE);
  const isMixed = once(() => hasMixedUnits(task, tall));
  const beatsLsmr = async (time: number): Promise<boolean> =>
    time <= lucky(1) || (time <= lucky(MIXED_UNITS.slower) && (await isMixed()));
  const mayStartWithQr =
    work.schedule === 'cpu' && (await beatsLsmr(analysisTime({ ...work, entries: await productsOf() })));
  // Shared among processes, a matrix is iterated on in parts and factored whole, and those have different scalings.
  const scaling = request.A.partition ? undefined : sharedScaling(task, 'least-squares', request);
  const qr: Attempt = { method: 'qr', normalEquations: normal, scaling };
  return [
    { ...qr, isWorthwhile: async () => mayStartWithQr && beatsLsmr(await factoring()) },
    { ...lsmr, scaling, givesUp: whileQuicker(request, step, analysisTime(work), factoring) },
    qr,
    { ...lsmr, scaling },
  ];
}

export async function strategyFor(
  task: Task,
  request: SolveRequest,
  choice: Choice,
  whole: () => Tensor,
): Promise<Attempt[]> {
  const { A } = request;
  const { method, preconditioner } = choice;
  if (method) return [{ ...choice, method }];
  const mayFactor = A.matrix !== undefined || (A.partition?.whole?.entries ?? Infinity) <= MOST_GATHERED;
  if (A.shape[0] !== A.shape[1])
    return mayFactor && !preconditioner
      ? leastSquaresAttempts(task, request, whole())
      : [{ method: 'lsmr', preconditioner }];

  const traits = await traitsOf(task, request);
  if (!traits) return [{ method: 'gmres', preconditioner }];
  if (preconditioner !== undefined) {
    const anyway: Attempt = {
      method: traits.isHermitian && preconditioner === 'none' ? 'minres' : 'gmres',
      preconditioner,
    };
    return traits.mayBeDefinite && preconditioner !== 'ilu' ? [{ method: 'cg', preconditioner }, anyway] : [anyway];
  }
  return mayFactor ? squareAttempts(task, request, traits, whole) : iterativeAttempts(traits);
}

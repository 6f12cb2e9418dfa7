/** `cholesky`, `ldl` and `lu`: scale, analyse, eliminate, and judge the factors, until they can be trusted. */
import type { Tensor } from '../../arrays/array.js';
import type { Entries } from '../../arrays/entries.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import type { FactorMethod } from '../../kernels/dense/block-diagonal.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { factorColumns } from '../../kernels/direct/by-columns/factors.js';
import { hiddenDoublings, isOdd, scalesOf } from '../../kernels/direct/matching.js';
import { factorFronts, placedEntries } from '../../kernels/direct/multifrontal.js';
import { type PivotFailure, inspectPivots, type PivotSummary } from '../../kernels/direct/pivots.js';
import type { Scales } from '../../kernels/direct/scaling.js';
import type { Decomposition } from '../../kernels/direct/substitute.js';
import { realTypeOf, type TwoWayPattern } from '../../kernels/direct/system.js';
import { lostDigits, refinementsToRecover, type Trial, trySolving } from '../../kernels/direct/trial.js';
import { THRESHOLDS } from '../../kernels/direct/verdict.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchNow, type Later, perform } from '../../runtime/perform.js';
import { checkZeroFill } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import {
  analyse,
  type Analysis,
  type CheckedOrdering,
  checkFactorSize,
  type ColumnAnalysis,
  frontAnalysis,
  reanalyse,
} from './analysis.js';
import {
  checkedScales,
  matchingOf,
  singularError,
  solutionTypeOf,
  type Survey,
  type SystemToFactor,
  systemOf,
} from './system.js';

export type { FactorMethod };

/** A factored matrix, for a job's body. */
export interface Factors extends Decomposition {
  /** That of solutions, unless the right-hand side's is wider. */
  readonly dtype: DType;
  readonly pattern: TwoWayPattern;
  /** The steps of refinement that a solution needs, and the matrix's values, unless these or later factors need none. */
  readonly refinements: number;
  readonly values: DeviceBuffer<FactorType> | undefined;
  /** Where a refactorisation starts from: the analysis with any delays, and whether it took a matching to scale. */
  readonly analysis: Analysis;
  readonly isMatched: boolean;
  readonly entries: number;
  /** The smallest scaled pivot and the trial's backward error, when the host last judged them. */
  readonly judged: { readonly smallest: number; readonly error: number };
  readonly summary: PivotSummary | undefined;
}

/** A factored matrix as operations see it. Like an array's record, it owns nothing. */
export interface Factored {
  readonly method: FactorMethod;
  readonly device: Backend;
  readonly n: number;
  readonly dtype: DType;
  readonly data: Later<Factors>;
  /** Whether recordings may overwrite the factors. */
  readonly isWritable?: boolean;
}

/** After so many rounds of delays by one level, each goes twice as far as the last, and soon to a root. */
const PATIENT_ROUNDS = 2;
const MOST_ROUNDS = 30;

/** One elimination, and what came of it. It has no `triangles` only if it has failed. */
interface Attempt {
  readonly triangles?: Decomposition['triangles'];
  readonly pivots: Pick<PivotSummary, 'failure' | 'weakest' | 'smallest'> & Partial<PivotSummary>;
  readonly trial?: Trial;
}

export function* summaryOf(
  job: Job,
  { method, triangles, scales, analysis }: Decomposition & Pick<Factors, 'analysis'>,
): Steps<PivotSummary> {
  const parity =
    analysis.kind === 'fronts'
      ? analysis.isOdd
      : (yield* isOdd(job, triangles.rowOrder)) !== (yield* isOdd(job, triangles.columnOrder));
  return yield* inspectPivots(job, method, { isOdd: parity, ...triangles }, scales);
}

function* eliminate(job: Job, { method, matrix }: SystemToFactor, analysis: Analysis, scales: Scales): Steps<Attempt> {
  const triangles = yield* analysis.kind === 'fronts'
    ? factorFronts(job, method, analysis.fronts, placedEntries(job, method, analysis.fronts, matrix, scales))
    : factorColumns(job, matrix, scales, analysis, (values) => checkFactorSize(job, matrix.values.type, values));
  if (typeof triangles === 'number') {
    return { pivots: { failure: { step: triangles, finding: 'zero' }, weakest: triangles, smallest: 0 } };
  }
  return { triangles, pivots: yield* summaryOf(job, { method, triangles, scales, analysis }) };
}

/** Cholesky is always stable, so in double precision it needs no trial. */
export function isSure({ method, matrix }: SystemToFactor): boolean {
  return matrix.rows.rows === 0 || (method === 'cholesky' && realTypeOf(matrix.values.type) === 'f64');
}

function* attempt(job: Job, system: SystemToFactor, analysis: Analysis, scales: Scales): Steps<Attempt> {
  const { method, matrix } = system;
  const { triangles, pivots } = yield* eliminate(job, system, analysis, scales);
  if (!triangles || pivots.failure || isSure(system)) return { triangles, pivots };
  return { triangles, pivots, trial: yield* trySolving(job, matrix, { method, triangles, scales }) };
}

function* failureOf(
  job: Job,
  { method, matrix }: SystemToFactor,
  scales: Scales,
  tried: Attempt,
): Steps<PivotFailure | undefined> {
  const [{ triangles, pivots, trial }, epsilon] = [tried, epsilonOf(matrix.values.type)];
  if (!triangles || pivots.failure) return pivots.failure;
  const isTrusted =
    (!trial || trial.refined <= epsilon ** THRESHOLDS.unstable) &&
    (pivots.smallest >= epsilon ** THRESHOLDS.suspect ||
      (yield* job.readInt(lostDigits(job, matrix, { method, triangles, scales }), 0)) === 0);
  return isTrusted ? undefined : { step: pivots.weakest, finding: 'noise' };
}

function* matchedScales(job: Job, system: SystemToFactor): Steps<Scales | undefined> {
  const matching = yield* matchingOf(job, system);
  const shifts = { rowShifts: job.fromHost(matching.rowShifts), columnShifts: job.fromHost(matching.columnShifts) };
  return yield* scalesOf(job, shifts, system.matrix.values.type, system.method !== 'lu');
}

/** A trial sees errors as they are scaled. Under a matching's scales, a small one can be large in the matrix's own units. */
function* refinementsUnderMatching(job: Job, system: SystemToFactor): Steps<number> {
  const doublings = yield* hiddenDoublings(job.host, yield* matchingOf(job, system));
  return refinementsToRecover(system.matrix.values.type, doublings);
}

/**
 * Unstable factors are made again with their weak pivots delayed. Scaling by the largest entries is quick, but units can
 * fool it, which shows as a tiny pivot. Then the scales of a matching take over, and the verdict is theirs.
 */
export function* decompose(
  job: Job,
  system: SystemToFactor,
  start: Analysis,
  { scales: quickScales, gaps }: Survey,
  wasMatched: boolean,
): Steps<Factors> {
  const { method, matrix } = system;
  const epsilon = epsilonOf(matrix.values.type);
  let [analysis, isMatched, round] = [start, wasMatched, 0];
  let scales = (wasMatched && (yield* matchedScales(job, system))) || quickScales;
  for (;;) {
    const tried = yield* attempt(job, system, analysis, scales);
    const { triangles, pivots, trial } = tried;
    const isStable =
      method === 'cholesky' || (!pivots.failure && (!trial || trial.unrefined <= epsilon ** THRESHOLDS.unstable));
    let later: Analysis | undefined;
    if (!isStable && analysis.kind === 'columns' && analysis.otherwise)
      later = yield* frontAnalysis(job, system, analysis.otherwise, gaps);
    else if (!isStable && round < MOST_ROUNDS && analysis.kind === 'fronts' && triangles?.kind === 'fronts')
      later = yield* reanalyse(job, system, analysis, triangles, Math.ceil(2 ** (round++ - PATIENT_ROUNDS)));
    const isDoubtful = method !== 'cholesky' && (!isStable || pivots.smallest < epsilon ** THRESHOLDS.tiny);
    const needsMatching: boolean = !later && isDoubtful && !isMatched;
    const rescaled = needsMatching ? yield* matchedScales(job, system) : undefined;
    isMatched ||= needsMatching;
    if (later || rescaled) {
      job.free(triangles?.values);
      [analysis, scales] = [later ?? analysis, rescaled ?? scales];
      continue;
    }

    const failure = yield* failureOf(job, system, scales, tried);
    if (failure) {
      const order = triangles?.columnOrder ?? (analysis as ColumnAnalysis).order;
      throw singularError(job, system, yield* job.readInt(order, failure.step), failure.finding);
    }
    const fewest = scales === quickScales ? 0 : yield* refinementsUnderMatching(job, system);
    const refinements = Math.max(trial?.refinements ?? 0, fewest);
    return {
      method,
      triangles: triangles as Decomposition['triangles'],
      scales,
      dtype: solutionTypeOf(job.device, system.dtype),
      pattern: { rows: matrix.rows, columns: matrix.columns },
      refinements,
      values: refinements > 0 || (trial && system.pattern) || analysis.kind === 'columns' ? matrix.values : undefined,
      analysis,
      isMatched,
      entries: triangles?.kind === 'columns' ? triangles.entries : analysis.entries,
      judged: { smallest: pivots.smallest, error: trial?.refined ?? 0 },
      summary: pivots as PivotSummary,
    };
  }
}

/** For a job's body. A dense `A` may be a batch, of shape [m, n, n], and `Entries` must be in compressed rows. */
export function* factorIn(
  job: Job,
  method: FactorMethod,
  A: Tensor | Entries,
  ordering?: CheckedOrdering,
): Steps<Factors> {
  const system = yield* systemOf(job, method, A);
  const survey = yield* checkedScales(job, system);
  const analysis = yield* analyse(job, system, ordering, survey.gaps);
  const isMatched = analysis.kind === 'columns' && analysis.symmetric?.rowOf !== undefined;
  return yield* decompose(job, system, analysis, survey, isMatched);
}

export function checkFactorable(operation: string, A: Tensor): Pick<Factored, 'device' | 'n' | 'dtype'> {
  const { device, dtype } = A;
  const n = checkSquare(operation, A.shape);
  if (A.kind === 'sparse') checkZeroFill(operation, A);
  return { device, n, dtype: solutionTypeOf(device, dtype) };
}

/** By default a sparse matrix is ordered `'auto'`, and a dense one is taken as it is. */
export function factorize(operation: string, method: FactorMethod, A: Tensor, ordering?: CheckedOrdering): Factored {
  const described = checkFactorable(operation, A);
  return { method, ...described, data: perform(operation, A.device, (job) => factorIn(job, method, A, ordering)) };
}

/** It is found now, if the factors have come without one. */
export function summaryNow(operation: string, { device, data }: Factored): PivotSummary {
  const summary = data.value.summary ?? fetchNow(operation, device, (job) => summaryOf(job, data.value));
  if (summary.failure) throw new DeviceError(`${operation}: the factorisation has failed.`);
  return summary;
}

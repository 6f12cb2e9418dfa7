/** `cholesky`, `ldl` and `lu`: scale, analyse, eliminate, and judge the factors, until they can be trusted. */
import type { Tensor } from '../../arrays/array.js';
import type { Entries } from '../../arrays/entries.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import type { FactorMethod } from '../../kernels/dense/block-diagonal.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { factorColumns } from '../../kernels/direct/by-columns/factors.js';
import { isOdd, scalesOf } from '../../kernels/direct/matching.js';
import { factorFronts, placedEntries } from '../../kernels/direct/multifrontal.js';
import { type PivotFailure, inspectPivots, type PivotSummary } from '../../kernels/direct/pivots.js';
import type { Scales } from '../../kernels/direct/scaling.js';
import type { Decomposition } from '../../kernels/direct/substitute.js';
import { firstUnlikeRow, realTypeOf, type TwoWayPattern } from '../../kernels/direct/system.js';
import { hasDigits, type Trial, trySolving } from '../../kernels/direct/trial.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import {
  analyse,
  type Analysis,
  type CheckedOrdering,
  checkFactorSize,
  type ColumnAnalysis,
  reanalyse,
} from './analysis.js';
import { checkedScales, matchingOf, singularError, solutionTypeOf, type SystemToFactor, systemOf } from './system.js';

export type { FactorMethod };

/** A factored matrix, for a job's body. */
export interface Factors extends Decomposition {
  /** That of solutions, unless the right-hand side's is wider. */
  readonly dtype: DType;
  readonly pattern: TwoWayPattern;
  /** The steps of refinement that a solution needs, and if there are any, the matrix's values. */
  readonly refinements: number;
  readonly values: DeviceBuffer<FactorType> | undefined;
  /** Where a refactorisation starts from: the analysis with any delays, and whether it took a matching to scale. */
  readonly analysis: Analysis;
  readonly isMatched: boolean;
  readonly entries: number;
  /** Of a Hermitian matrix. */
  readonly inertia: { readonly positive: number; readonly negative: number };
  readonly logDet: number;
  readonly sign: Complex;
}

/** A factored matrix as operations see it. Like an array's record, it owns nothing. */
export interface Factored {
  readonly method: FactorMethod;
  readonly device: Backend;
  readonly n: number;
  readonly dtype: DType;
  readonly data: Later<Factors>;
}

/**
 * As powers of ε. A scaled pivot under `suspect` may be all rounding error, and one under `tiny` may come of bad scales.
 * Past a backward error of `unstable`, weak pivots are delayed.
 */
const THRESHOLDS = { suspect: 0.4, tiny: 0.5, unstable: 2 / 3 };

/** After so many rounds of delays by one level, each goes twice as far as the last, and soon to a root. */
const PATIENT_ROUNDS = 2;
const MOST_ROUNDS = 30;

/** One elimination, and what came of it. It has no `triangles` only if it has failed. */
interface Attempt {
  readonly triangles?: Decomposition['triangles'];
  readonly pivots: Pick<PivotSummary, 'failure' | 'weakest' | 'smallest'> & Partial<PivotSummary>;
  readonly trial?: Trial;
}

function* eliminate(job: Job, { method, matrix }: SystemToFactor, analysis: Analysis, scales: Scales): Steps<Attempt> {
  if (analysis.kind === 'fronts') {
    const values = placedEntries(job, method, analysis.fronts, matrix, scales);
    const triangles = yield* factorFronts(job, method, analysis.fronts, values);
    return { triangles, pivots: yield* inspectPivots(job, method, { isOdd: analysis.isOdd, ...triangles }, scales) };
  }
  const checkSize = (values: number): void => checkFactorSize(job, matrix.values.type, values);
  const triangles = yield* factorColumns(job, matrix, scales, analysis.order, checkSize);
  if (typeof triangles === 'number') {
    return { pivots: { failure: { step: triangles, finding: 'zero' }, weakest: triangles, smallest: 0 } };
  }
  const parity = (yield* isOdd(job, triangles.rowOrder)) !== (yield* isOdd(job, triangles.columnOrder));
  return { triangles, pivots: yield* inspectPivots(job, method, { pivots: triangles.pivots, isOdd: parity }, scales) };
}

/** Cholesky is always stable, so in double precision it needs no trial. */
function* attempt(job: Job, system: SystemToFactor, analysis: Analysis, scales: Scales): Steps<Attempt> {
  const { method, matrix } = system;
  const { triangles, pivots } = yield* eliminate(job, system, analysis, scales);
  const isSure = matrix.rows.rows === 0 || (method === 'cholesky' && realTypeOf(matrix.values.type) === 'f64');
  if (!triangles || pivots.failure || isSure) return { triangles, pivots };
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
      (yield* hasDigits(job, matrix, { method, triangles, scales })));
  return isTrusted ? undefined : { step: pivots.weakest, finding: 'noise' };
}

function* matchedScales(job: Job, system: SystemToFactor): Steps<Scales | undefined> {
  const matching = yield* matchingOf(job, system);
  const shifts = { rowShifts: job.fromHost(matching.rowShifts), columnShifts: job.fromHost(matching.columnShifts) };
  return yield* scalesOf(job, shifts, system.matrix.values.type, system.method !== 'lu');
}

/**
 * Unstable factors are made again with their weak pivots delayed. Scaling by the largest entries is quick, but units can
 * fool it, which shows as a tiny pivot. Then the scales of a matching take over, and the verdict is theirs.
 */
function* decompose(
  job: Job,
  system: SystemToFactor,
  start: Analysis,
  quickScales: Scales,
  wasMatched = false,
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
    const later: Analysis | undefined =
      !isStable && round < MOST_ROUNDS && analysis.kind === 'fronts' && triangles?.kind === 'fronts'
        ? yield* reanalyse(job, system, analysis, triangles, Math.ceil(2 ** (round++ - PATIENT_ROUNDS)))
        : undefined;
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
    const { negatives, logDet, sign } = pivots as PivotSummary;
    const refinements = trial?.refinements ?? 0;
    return {
      method,
      triangles: triangles as Decomposition['triangles'],
      scales,
      dtype: solutionTypeOf(job.device, system.dtype),
      pattern: { rows: matrix.rows, columns: matrix.columns },
      refinements,
      values: refinements > 0 ? matrix.values : undefined,
      analysis,
      isMatched,
      entries: triangles?.kind === 'columns' ? triangles.entries : analysis.entries,
      inertia: { positive: matrix.rows.rows - negatives, negative: negatives },
      logDet,
      sign,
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
  const { scales, gaps } = yield* checkedScales(job, system);
  return yield* decompose(job, system, yield* analyse(job, system, ordering, gaps), scales);
}

function* refactorIn(job: Job, old: Factors, A: Tensor): Steps<Factors> {
  const system = yield* systemOf(job, old.method, A);
  const row = yield* firstUnlikeRow(job, old.pattern.rows, system.matrix.rows);
  if (row !== undefined) {
    throw new ShapeError(
      `${job.operation}: row ${row} stores other columns than in the first matrix. ` +
        'Keep one pattern with withValues() or sparse.assembler(), or factor the new matrix afresh.',
    );
  }
  return yield* decompose(job, system, old.analysis, (yield* checkedScales(job, system)).scales, old.isMatched);
}

function checkFactorable(operation: string, A: Tensor): Pick<Factored, 'device' | 'n' | 'dtype'> {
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

/** The factors of a matrix with the pattern of F's. If they fail after this has returned, the result has F's. */
export function refactorize(operation: string, F: Factored, A: Tensor): Factored {
  const { n, dtype } = checkFactorable(operation, A);
  const device = commonDevice(operation, F, A);
  if (n !== F.n) {
    throw new ShapeError(`${operation}: the matrix has shape ${show(A.shape)}, and the first had [${F.n}, ${F.n}].`);
  }
  const fresh = perform(operation, device, (job) => refactorIn(job, F.data.value, A));
  if (fresh.ready) return { ...F, dtype, data: fresh };
  let settled = dtype;
  const data = perform(operation, device, () => {
    try {
      return fresh.value;
    } catch {
      // The device reports the error.
      settled = F.dtype;
      return F.data.value;
    }
  });
  return {
    ...F,
    data,
    get dtype() {
      return settled;
    },
  };
}

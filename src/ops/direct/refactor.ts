/** `refactor`: new values on the old analysis. In a recording it reads nothing back, and overwrites the factors. */
import type { Tensor } from '../../arrays/array.js';
import { ArgumentError, DTypeError, ShapeError, SingularError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { FactorMethod } from '../../kernels/dense/block-diagonal.js';
import type { ColumnFactors } from '../../kernels/direct/by-columns/factors.js';
import { refactorColumns, TRUSTED_HALVINGS } from '../../kernels/direct/by-columns/refactor.js';
import { factorFronts, type FrontFactors, placedEntries } from '../../kernels/direct/multifrontal.js';
import { scaleEntries, SCALING_FAULTS } from '../../kernels/direct/scaling.js';
import { firstUnlikeRow, type TwoWayMatrix } from '../../kernels/direct/system.js';
import { acceptableErrorOf, lostDigits, trialNorms } from '../../kernels/direct/trial.js';
import {
  FAULTS,
  judgePivots,
  spoilIfFaulty,
  suspectExponent,
  VERDICT,
  VERDICT_LENGTH,
} from '../../kernels/direct/verdict.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import { type CommandSink, within } from '../../runtime/context.js';
import type { Job, Steps } from '../../runtime/job.js';
import { perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { checkFactorable, decompose, type Factored, type Factors, isSure, summaryOf } from './factor.js';
import { checkedScales, mirrorsOf, solutionTypeOf, type SystemToFactor, systemOf } from './system.js';

function* systemLike(job: Job, old: Factors, A: Tensor): Steps<SystemToFactor> {
  const system = yield* systemOf(job, old.method, A);
  const row = yield* job.atOnce(firstUnlikeRow(job, old.pattern.rows, system.matrix.rows));
  if (row === undefined) return system;
  throw new ShapeError(
    `${job.operation}: row ${row} stores other columns than in the first matrix. ` +
      'Keep one pattern with withValues() or sparse.assembler(), or factor the new matrix afresh.',
  );
}

type Replace = <B extends DeviceBuffer>(buffer: B) => B;

/** The lists of `FrontFactors` that exchanges of rows, and of columns, change. */
const EXCHANGED = {
  cholesky: [],
  lu: ['rowOrder', 'rowTargets', 'origins', 'exchanged'],
  ldl: ['rowOrder', 'rowTargets', 'columnOrder', 'columnTargets', 'origins', 'couplings'],
} as const;

function changingParts(method: FactorMethod): ('values' | 'pivots' | (typeof EXCHANGED)[FactorMethod][number])[] {
  return ['values', 'pivots', ...EXCHANGED[method]];
}

/** The triangles and scales, with another buffer for each that depends on the matrix's values. */
function withOwnBuffers(
  { method, triangles, scales }: Factors,
  replace: Replace,
): Pick<Factors, 'triangles' | 'scales'> {
  const own = { rows: replace(scales.rows), columns: replace(scales.columns) };
  if (triangles.kind === 'fronts') {
    const parts = changingParts(method).map((name) => [name, replace(triangles[name] as DeviceBuffer)]);
    return { triangles: { ...triangles, ...Object.fromEntries(parts) }, scales: own };
  }
  const [values, pivots, isRough] = [replace(triangles.values), replace(triangles.pivots), replace(triangles.isRough)];
  const upper = { ...triangles.upper, values: replace(triangles.upper.values) };
  return { triangles: { ...triangles, values, pivots, isRough, upper }, scales: own };
}

/** Whether the smallest pivot that the host judged was within so many halvings of being suspect. */
function isNearlySuspect({ judged, triangles }: Factors, halvings: number): boolean {
  return judged.smallest < 2 ** (suspectExponent(triangles.pivots.type) + halvings);
}

/** A small pivot that had digits may be rounding error of the same size now, so only a trial can vouch for it. */
function* overwriteColumns(job: Job, target: Factors, matrix: TwoWayMatrix, found: Indices): Steps<void> {
  const { triangles, scales, isMatched, refinements } = target;
  yield* refactorColumns(job, matrix, { factors: triangles as ColumnFactors, scales, isMatched, refinements }, found);
  if (!isNearlySuspect(target, TRUSTED_HALVINGS)) return;
  const untried = {
    faults: job.zeros('i32', Object.keys(SCALING_FAULTS).length),
    nnz: 0,
    norms: job.zeros('f32', 2),
    mostError: 0,
  };
  const evidence = { ...untried, isLost: lostDigits(job, matrix, target), hasTriedDigits: 1 };
  judgePivots(job, 'lu', triangles, evidence, found);
}

/** Factors by columns, if the old pivots still serve. */
function* onOldPivots(job: Job, old: Factors, { matrix, dtype }: SystemToFactor): Steps<Factors | undefined> {
  if (old.triangles.kind !== 'columns' || old.triangles.pivots.type !== matrix.values.type) return undefined;
  const { triangles, scales } = withOwnBuffers(old, (buffer) => job.alloc(buffer.type, buffer.length) as typeof buffer);
  const found = job.zeros('i32', VERDICT_LENGTH);
  const refinements = Math.max(old.refinements, 1);
  yield* overwriteColumns(job, { ...old, triangles, scales, refinements }, matrix, found);
  const { values, upper, isRough } = triangles as ColumnFactors;
  if (yield* job.readInt(found, VERDICT.fault)) return void job.free(values, upper.values);
  const factors = {
    ...old,
    triangles,
    scales,
    dtype: solutionTypeOf(job.device, dtype),
    values: matrix.values,
    refinements: (yield* job.readInt(isRough, 0)) && refinements,
    summary: undefined,
  };
  // An asynchronous device could not work it out when it is asked for.
  return job.capabilities.isAsync ? { ...factors, summary: yield* summaryOf(job, factors) } : factors;
}

function* refactorIn(job: Job, old: Factors, A: Tensor): Steps<Factors> {
  const system = yield* systemLike(job, old, A);
  const quick = yield* onOldPivots(job, old, system);
  return quick ?? (yield* decompose(job, system, old.analysis, yield* checkedScales(job, system), old.isMatched));
}

function checkLike(operation: string, F: Factored, A: Tensor): Factored['dtype'] {
  const { n, dtype } = checkFactorable(operation, A);
  commonDevice(operation, F, A);
  if (n === F.n) return dtype;
  throw new ShapeError(`${operation}: the matrix has shape ${show(A.shape)}, and the first had [${F.n}, ${F.n}].`);
}

/** The factors of a matrix with the pattern of F's. If they fail after this has returned, the result has F's. */
export function refactorize(operation: string, F: Factored, A: Tensor): Factored {
  const [{ method, device, n }, dtype] = [F, checkLike(operation, F, A)];
  const fresh = perform(operation, device, (job) => refactorIn(job, F.data.value, A));
  if (fresh.ready) return { method, device, n, dtype, data: fresh };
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
    method,
    device,
    n,
    data,
    get dtype() {
      return settled;
    },
  };
}

/** The same factors in buffers that nothing shares. Later values may need a step of refinement that these do not. */
function writableCopy(job: Job, old: Factors): Factors {
  const values = old.values && job.clone(old.values);
  const refinements = values ? Math.max(old.refinements, 1) : 0;
  const buffers = withOwnBuffers(old, (buffer) => job.clone(buffer) as typeof buffer);
  return { ...old, ...buffers, values, refinements, summary: undefined };
}

/** A recording tries small pivots for digits if the present ones are within this many halvings of being suspect. */
const NEARLY_SUSPECT = 8;

/** A recorded trial may leave this multiple of the last trial's backward error, if that is over rounding level. */
const ERROR_MARGIN = 4;

/** Fronts choose their pivots again, but cannot delay them. The scales of a matching stay as they are. */
function* overwriteFronts(job: Job, target: Factors, system: SystemToFactor, found: Indices): Steps<void> {
  const [{ method, matrix }, { isMatched, judged }] = [system, target];
  const old = target.triangles as FrontFactors;
  const { scales: quickScales, faults } = scaleEntries(job, method, matrix, mirrorsOf(job, system));
  if (!isMatched) for (const side of ['rows', 'columns'] as const) job.copy(quickScales[side], target.scales[side]);
  const entries = placedEntries(job, method, old.fronts, matrix, target.scales);
  const fresh = yield* factorFronts(job, method, old.fronts, entries);
  for (const name of changingParts(method)) job.copy(fresh[name] as DeviceBuffer, old[name] as DeviceBuffer);

  const triesDigits = isMatched || isNearlySuspect(target, NEARLY_SUSPECT);
  const evidence = {
    faults,
    nnz: matrix.rows.nnz,
    norms: isSure(system) ? job.zeros('f32', 2) : trialNorms(job, matrix, target, target.refinements),
    mostError: Math.max(acceptableErrorOf(matrix), ERROR_MARGIN * judged.error),
    isLost: triesDigits ? lostDigits(job, matrix, target) : job.zeros('i32', 1),
    hasTriedDigits: Number(triesDigits),
  };
  judgePivots(job, method, old, evidence, found);
}

function runError(method: FactorMethod, words: Int32Array): Error {
  const [fault, column] = [FAULTS[words[VERDICT.fault]], words[VERDICT.column]];
  const failed = (cause: string, wayOut = ''): string =>
    `run: refactor has failed, and solutions are NaN until it succeeds: ${cause}.${wayOut}`;
  if (fault === 'notFinite') return new ArgumentError(failed('an entry of the matrix is not finite'));
  if (fault === 'unmirrored') return new ArgumentError(failed('the matrix is not symmetric (Hermitian, if complex)'));
  const wayOut = ' Outside record(), refactor may find a way. Call it there, and record again.';
  if (fault === 'unstable') return new ArgumentError(failed('these values need other pivots', wayOut));
  const finding = method === 'cholesky' ? 'negative, or too small' : 'too small';
  return new SingularError(failed(`the pivot of column ${column} is ${finding} to trust`, wayOut), column);
}

function* overwrite(job: Job, target: Factors, A: Tensor): Steps<void> {
  const system = yield* systemLike(job, target, A);
  const { method, triangles, values } = target;
  if (triangles.pivots.length === 0) return;
  // It starts clear, and is cleared again when a fault has been reported.
  const found = job.alloc('i32', VERDICT_LENGTH);
  if (triangles.kind === 'columns') yield* overwriteColumns(job, target, system.matrix, found);
  else yield* overwriteFronts(job, target, system, found);
  spoilIfFaulty(job, found, triangles.pivots);
  if (values) job.copy(system.matrix.values, values);
  (job.recording as CommandSink).flags.push({ buffer: found, error: (_, words) => runError(method, words) });
}

/** Records a refactorisation. The result has the factors of F until the recording runs, and is F if that is writable. */
export function recordRefactor(operation: string, F: Factored, A: Tensor): Factored {
  const [{ device }, dtype] = [F, checkLike(operation, F, A)];
  if (dtype !== F.dtype) {
    throw new DTypeError(`${operation}: in a recording the matrix must be ${F.dtype}, as the last was, not ${dtype}.`);
  }
  const copy = (): Factored['data'] => perform(operation, device, (job) => writableCopy(job, F.data.value));
  const target = F.isWritable ? F : { ...F, isWritable: true, data: within({ recording: undefined }, copy) };
  perform(operation, device, (job) => overwrite(job, target.data.value, A));
  return target;
}

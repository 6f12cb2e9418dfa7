/**
 * Incomplete factorisations with no fill (Meijerink and van der Vorst, 1977). For a Hermitian matrix U is D·Lᴴ, so
 * incomplete Cholesky is the same elimination, with pivots that must stay positive.
 */
import type { Tensor } from '../../arrays/array.js';
import type { Entries, Pattern } from '../../arrays/entries.js';
import { epsilonOf } from '../../core/dtype.js';
import { SingularError } from '../../core/errors.js';
import { checkFinite } from '../../core/options.js';
import { solveSparseTriangle } from '../../kernels/direct/triangular.js';
import { type Levels, levelsOf } from '../../kernels/direct/wavefront.js';
import { computed, firstSet, type Vector } from '../../kernels/krylov/buffers.js';
import { diagonalOf, diagonalPlaces } from '../../kernels/krylov/diagonal.js';
import { findAsymmetricEntry, findIndefiniteEntry } from '../../kernels/krylov/symmetry.js';
import { eliminate } from '../../kernels/precondition/incomplete.js';
import { gather, scatter } from '../../kernels/primitives/move.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { notHermitian } from '../dense/checks.js';
import { approximateInverse, type Inverse, type InverseSteps } from './inverse.js';
import { checkPivots, reciprocal } from './pivots.js';

/** What the pattern alone decides. A CPU needs no levels. */
interface Schedule {
  readonly diagonals: Indices;
  readonly lower?: Levels;
  readonly upper?: Levels;
}

/** The first shift to try when pivots fail. Each further one is twice the last (Manteuffel, 1980). */
const FIRST_SHIFT = 2 ** -10;

function* scheduleOf(job: Job, { csr }: Pattern): Steps<Schedule> {
  const diagonals = diagonalPlaces(job, csr);
  const row = yield* firstSet(
    job,
    computed(job, [diagonals], (place) => place.lt(0)),
  );
  if (row >= 0) {
    const advice = 'Use lu(), or no preconditioner.';
    throw new SingularError(`${job.operation}: row ${row} has no diagonal entry, so it has no pivot. ${advice}`, row);
  }
  if (!job.onGpu) return { diagonals };
  return { diagonals, lower: yield* levelsOf(job, csr, 'lower'), upper: yield* levelsOf(job, csr, 'upper') };
}

interface Factors {
  readonly pattern: Pattern;
  readonly schedule: Schedule;
  readonly values: Vector;
  readonly pivots: Vector;
}

function* factor(job: Job, { pattern, csr }: Entries, shift: number): Steps<Factors> {
  const schedule = yield* pattern.derive(job, scheduleOf, () => scheduleOf(job, pattern));
  const { diagonals, lower } = schedule;
  const values = job.clone(csr.values);
  if (shift > 0)
    scatter(
      job,
      computed(job, [gather(job, values, diagonals)], (entry) => entry.mul(1 + shift)),
      diagonals,
      values,
    );
  eliminate(values.type)(job, csr, lower, { ...csr, diagonals, values });
  return { pattern, schedule, values, pivots: gather(job, values, diagonals) };
}

function inverseOf(job: Job, { pattern, schedule, values, pivots }: Factors): Omit<InverseSteps, 'update'> {
  const [{ csr }, { diagonals }] = [pattern, schedule];
  scatter(job, computed(job, [pivots], reciprocal), diagonals, values);
  const L = { ...csr, diagonals, values, triangle: 'lower', diagonal: 'unit', levels: schedule.lower } as const;
  const U = { ...L, triangle: 'upper', diagonal: 'reciprocals', levels: schedule.upper } as const;
  return {
    holds: [pattern, values],
    apply(later, r, x) {
      later.copy(r, x);
      solveSparseTriangle(later, L, x);
      solveSparseTriangle(later, U, x);
    },
  };
}

/** The solves with L and U that have been computed already, as one matrix. It overwrites the diagonal of `values`. */
export function* inverseOfFactors(job: Job, pattern: Pattern, values: Vector): Steps<Omit<InverseSteps, 'update'>> {
  const schedule = yield* pattern.derive(job, scheduleOf, () => scheduleOf(job, pattern));
  const pivots = gather(job, values, schedule.diagonals);
  yield* checkPivots(job, pivots, 'pivot', 'Lower dropTolerance, or use lu().');
  return inverseOf(job, { pattern, schedule, values, pivots });
}

function* setUpLu(job: Job, matrix: Entries, shift: number): Steps<InverseSteps> {
  const factors = yield* factor(job, matrix, shift);
  yield* checkPivots(job, factors.pivots, 'pivot', 'Try a shift, such as { shift: 0.01 }, or use lu().');
  return { ...inverseOf(job, factors), update: (later, next) => setUpLu(later, next, shift) };
}

function* checkDefinite(job: Job, { csr }: Entries, diagonal: Vector): Steps<void> {
  const stray = yield* findAsymmetricEntry(job, csr, diagonal);
  if (stray) throw notHermitian(job.operation, stray, 'Store both triangles, or use ilu.');
  const excess = yield* findIndefiniteEntry(job, csr, diagonal);
  if (!excess) return;
  const fault = excess[0] === excess[1] ? 'is not positive' : 'outweighs the diagonal';
  throw new SingularError(
    `${job.operation}: the matrix is not positive definite: entry (${excess.join(', ')}) ${fault}. Use ilu, or ldl.`,
    excess[0],
  );
}

function* setUpCholesky(job: Job, matrix: Entries, least: number): Steps<InverseSteps> {
  const diagonal = diagonalOf(job, matrix.csr);
  yield* checkDefinite(job, matrix, diagonal);
  const noise = Math.sqrt(epsilonOf(diagonal.type));
  // No entry outweighs the diagonal, so a shift of the number of rows makes the diagonal dominant, and no pivot fails.
  for (let shift = least; ; shift = Math.max(2 * shift, FIRST_SHIFT)) {
    const factors = yield* factor(job, matrix, shift);
    const failed = computed(job, [factors.pivots, diagonal], (pivot, entry) =>
      pivot.real.gt(entry.real.mul(noise)).not(),
    );
    if (shift > diagonal.length || (yield* firstSet(job, failed)) < 0) {
      yield* checkPivots(job, factors.pivots, 'pivot', 'Scale the matrix.');
      return { ...inverseOf(job, factors), update: (later, next) => setUpCholesky(later, next, least) };
    }
    job.free(factors.values, factors.pivots, failed);
  }
}

export function incompleteLu(operation: string, A: Tensor, options: { readonly shift?: number } = {}): Inverse {
  const shift = checkFinite(operation, 'shift', options.shift ?? 0, 0);
  return approximateInverse(operation, A, (job, matrix) => setUpLu(job, matrix, shift));
}

export function incompleteCholesky(operation: string, A: Tensor, options: { readonly shift?: number } = {}): Inverse {
  const shift = checkFinite(operation, 'shift', options.shift ?? 0, 0);
  return approximateInverse(operation, A, (job, matrix) => setUpCholesky(job, matrix, shift));
}

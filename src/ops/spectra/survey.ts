/** How a round of a search stands: which of its Ritz values are wanted, and which of those have converged. */
import { type DType, epsilonOf } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Space } from './basis.js';
import type { KrylovDecomposition } from './decomposition.js';
import { type Eigenproblem, TIE } from './eigenproblem.js';
import type { ChebyshevFilter } from './filter.js';
import { type Ritz, ritzOf } from './ritz.js';
import { complex, distance, magnitude } from './small-matrix.js';

/** About the greatest chance that the last round overlooks a better eigenvalue. Each factor of 10 lengthens it. */
export const CHANCE_OF_A_MISS = 1e-3;

/** A product with values that are at least this share of all the others does their vectors no harm. */
const DOMINANT_SHARE = 0.5;

/** The least share of the largest value at which another still has three quarters of its digits. */
export const resolutionOf = (dtype: DType): number => epsilonOf(dtype) ** 0.25;

export interface SpectrumSurvey {
  readonly ritz: Ritz;
  readonly tolerances: readonly number[];
  readonly residuals: readonly number[];
  /** How many of them belong among the best k, and how many of those this round can resolve. */
  readonly better: number;
  readonly wanted: number;
  readonly found: number;
  readonly settled: boolean;
}

export interface Round {
  readonly space: Space;
  readonly problem: Eigenproblem;
  readonly k: number;
  /** The ranks of the locked values, ascending. */
  readonly held: readonly number[];
  /** The polynomial of the problem's operator that the round works on, if any. */
  readonly filter: ChebyshevFilter | undefined;
}

/** The most values among the wanted that a search may have failed to tell apart. */
export function mostCopies({ ritz: { values }, tolerances, wanted }: SpectrumSurvey): number {
  const copiesOf = (j: number): number =>
    values.filter((value) => distance(value, values[j]) <= tolerances[j] / CHANCE_OF_A_MISS).length;
  return Math.max(1, ...sequence(wanted).map(copiesOf));
}

/** Whether the first `count` values are about the largest in magnitude. */
export function dominate(values: readonly Complex[], count: number): boolean {
  const sizes = values.map(magnitude);
  return Math.min(...sizes.slice(0, count)) >= DOMINANT_SHARE * Math.max(0, ...sizes.slice(count));
}

/** How many of the leading Ritz values belong among the best k. */
function countBetter({ problem, k, held }: Round, values: readonly Complex[], tolerances: readonly number[]): number {
  const isBeaten = (value: Complex, j: number): boolean =>
    j >= k || (held[k - 1 - j] ?? Infinity) <= problem.rank(value) + TIE * tolerances[j];
  const first = values.findIndex(isBeaten);
  return first < 0 ? values.length : first;
}

/** How many of the first `count` are not tiny beside the first, if it dominates. */
function countResolved(values: readonly Complex[], count: number, dtype: DType): number {
  const firstTiny = values.findIndex((value) => magnitude(value) < resolutionOf(dtype) * magnitude(values[0]));
  return firstTiny > 0 && firstTiny < count && dominate(values, 1) ? firstTiny : count;
}

/**
 * The residual at which a value that is not wanted shows that none is. A Ritz vector holds at most residual / gap of
 * the eigenvectors that are better than its value by `gap`. A random start holds about 1 / √n of each, and the method
 * only raises the share of a better one.
 */
function clearance({ space, problem, k, held }: Round, value: Complex): number {
  return (CHANCE_OF_A_MISS * (problem.rank(value) - held[k - 1])) / Math.sqrt(space.n);
}

export function surveyOf(round: Round, krylov: KrylovDecomposition): SpectrumSurvey {
  const { space, problem, filter } = round;
  const H = krylov.matrix;
  const raw = ritzOf(space.task.operation, H, problem.hermitian, filter ? ({ re }) => -re : problem.rank);
  const values = filter ? raw.values.map(({ re }) => complex(filter.unfiltered(re))) : raw.values;
  const residuals = raw.values.map(({ re }, j) => {
    const residual = krylov.residualOf(raw.Q, j);
    return filter?.residualOf(re, residual) ?? residual;
  });
  const floor = epsilonOf(space.dtype) * (filter ? Math.max(Math.abs(filter.far), Math.abs(filter.cut)) : H.largest);
  const tolerances = values.map((value) => Math.max(problem.tolerance(value), floor));
  const better = countBetter(round, values, tolerances);
  const wanted = filter ? better : countResolved(values, better, space.dtype);
  // What is left of a locked vector's residual becomes part of the residuals of those after it.
  const found = sequence(wanted).filter((j) => residuals[j] <= Math.min(...tolerances.slice(j, wanted))).length;
  const settled = better > 0 ? found === wanted : residuals[0] <= Math.max(tolerances[0], clearance(round, values[0]));
  return { ritz: { values, Q: raw.Q }, tolerances, residuals, better, wanted, found, settled };
}

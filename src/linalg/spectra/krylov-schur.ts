/**
 * The k best eigenvalues of an operator by the Krylov–Schur method, which for a Hermitian one is thick-restart Lanczos.
 *
 * One starting vector reaches only one eigenvector of a repeated eigenvalue. So the search goes in rounds: each locks
 * what it has found, and the next starts from a new random vector, orthogonal to those. It ends with a round that finds
 * nothing better than the k already held.
 */
import { epsilonOf, isComplex } from '../../core/dtype.js';
import { magnitude } from '../dense/vector.js';
import type { Pause } from '../pacer.js';
import type { Eigenproblem, KrylovDecomposition } from './decomposition.js';
import { leadingSpan, type Rank, type Ritz, ritzOf } from './ritz.js';

export interface Search {
  readonly k: number;
  readonly rank: Rank;
  /**
   * Whether the operator is accurate on its small eigenvalues once the large ones are locked, as an inverse or a
   * product AᴴA is. A round then stops short of values that are tiny beside its first.
   */
  readonly graded: boolean;
  readonly rtol: number;
  readonly maxIterations: number;
  /** Awaited between products. */
  readonly pause: Pause;
  /** Called at each restart. */
  readonly report: (progress: { iterations: number; found: number }) => void;
}

/** About the greatest chance that the last round overlooks a better eigenvalue. Each factor of 10 lengthens it. */
const CHANCE_OF_A_MISS = 1e-3;

/** Values closer than this many tolerances are taken for equal. */
const TIE = 10;

/** The rounding error allowed in a true residual, in units of ε times the operator's norm. */
const ROUNDING = 1000;

class Rounds {
  /** The ranks of the locked values, ascending. */
  private held: number[] = [];
  private readonly epsilon: number;
  private readonly isComplex: boolean;

  constructor(
    private readonly krylov: KrylovDecomposition,
    private readonly operator: Eigenproblem,
    private readonly search: Search,
  ) {
    this.epsilon = epsilonOf(operator.dtype);
    this.isComplex = isComplex(operator.dtype);
  }

  /** Whether the search ended before its limit. Either way, k values or more are locked. */
  async run(): Promise<boolean> {
    const { krylov, operator, search } = this;
    for (;;) {
      await krylov.extend(search.pause);
      const ritz = ritzOf(krylov.block(krylov.locked), operator.hermitian, search.rank);
      const tolerances = this.tolerancesOf(ritz);
      const better = this.countBetter(ritz, tolerances);
      const wanted = search.graded ? this.countResolved(ritz, better) : better;
      const residuals = ritz.values.map((_, j) => krylov.coupling * magnitude(ritz.Q.get(ritz.Q.rows - 1, j)));
      const found = residuals.slice(0, wanted).filter((residual, j) => residual <= tolerances[j]).length;
      search.report({ iterations: krylov.products, found: Math.min(krylov.locked + found, search.k) });

      const settled = better > 0 ? found === wanted : residuals[0] <= Math.max(tolerances[0], this.clearance(ritz));
      const exhausted = krylov.products >= search.maxIterations;
      if (!settled && !exhausted) {
        this.restart(ritz, Math.max(wanted, 1));
        continue;
      }
      this.lock(ritz, exhausted ? better : wanted);
      // More copies of this round's values matter only if they would displace something worse.
      const last = this.held[search.k - 1] ?? Infinity;
      const complete = krylov.locked === operator.n || search.rank(ritz.values[0]) >= last - TIE * tolerances[0];
      if (complete || exhausted) return complete && settled;
    }
  }

  private tolerancesOf({ values }: Ritz): number[] {
    const { epsilon, krylov, search } = this;
    const unlocked = values.reduce((most, value) => Math.max(most, magnitude(value)), epsilon * krylov.reach);
    const floor = epsilon * (search.graded ? unlocked : krylov.reach);
    return values.map((value) => Math.max(search.rtol * magnitude(value), floor));
  }

  /** How many of the leading Ritz values belong among the best k. */
  private countBetter({ values }: Ritz, tolerances: readonly number[]): number {
    const { k, rank } = this.search;
    const beaten = (j: number): boolean =>
      j >= k || (this.held[k - 1 - j] ?? Infinity) <= rank(values[j]) + TIE * tolerances[j];
    const first = values.findIndex((_, j) => beaten(j));
    return first < 0 ? values.length : first;
  }

  /** How many of the first `count` keep three quarters of their digits beside the largest. */
  private countResolved({ values }: Ritz, count: number): number {
    const least = this.epsilon ** 0.25 * magnitude(values[0]);
    return values.slice(0, count).filter((value) => magnitude(value) >= least).length;
  }

  /**
   * A Ritz vector holds at most residual / gap of the eigenvectors that are better than its value by `gap`. A random
   * start holds about 1 / √n of each, and the method only raises the share of a better one.
   */
  private clearance({ values }: Ritz): number {
    const { k, rank } = this.search;
    return (CHANCE_OF_A_MISS * (rank(values[0]) - this.held[k - 1])) / Math.sqrt(this.operator.n);
  }

  /** Keeps the wanted vectors and the better half of the others, which stand in for the next part of the spectrum. */
  private restart(ritz: Ritz, wanted: number): void {
    const room = ritz.values.length;
    for (let count = Math.floor((wanted + room) / 2); ; count--) {
      const span = leadingSpan(ritz, count, this.isComplex);
      if (span.cols < room) return this.krylov.restart(span);
    }
  }

  /** Locks the first `count` Ritz values, then lets go of all but the best k. */
  private lock(ritz: Ritz, count: number): void {
    const { krylov, operator, search } = this;
    krylov.lock(leadingSpan(ritz, count, this.isComplex));
    const all = ritzOf(krylov.block(0), operator.hermitian, search.rank);
    this.held = all.values.map(search.rank);
    if (krylov.locked > search.k) krylov.narrow(leadingSpan(all, search.k, this.isComplex));
  }
}

/** Leaves the wanted invariant subspace locked in `krylov`, and says whether its true residuals meet the tolerance. */
export async function findInvariantSubspace(
  krylov: KrylovDecomposition,
  operator: Eigenproblem,
  search: Search,
): Promise<boolean> {
  if (!(await new Rounds(krylov, operator, search).run())) return false;
  const residuals = await krylov.trueResiduals(search.pause);
  const largest = residuals.reduce((most, { image }) => Math.max(most, image), 0);
  const allowed = TIE * search.rtol * largest + ROUNDING * epsilonOf(operator.dtype) * krylov.reach;
  return residuals.every(({ outside }) => outside <= allowed);
}

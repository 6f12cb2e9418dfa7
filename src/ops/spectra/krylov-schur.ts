/**
 * The k best eigenvalues of an operator by the Krylov–Schur method, which for a Hermitian one is thick-restart Lanczos.
 *
 * One starting vector reaches only one eigenvector of a repeated eigenvalue. So the search goes in rounds: each locks
 * what it has found, and the next starts from a new random vector, orthogonal to those. It ends with a round that finds
 * nothing better than the k already held.
 *
 * A round knows its values only to ε times the largest. So it stops short of any that are tiny beside that, and leaves
 * them to a round in which the large ones are locked.
 */
import { epsilonOf, isComplex } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { Arnoldi, type KrylovOperator } from './arnoldi.js';
import { Basis, type Space } from './basis.js';
import { leadingSpan, type Rank, type Ritz, ritzOf } from './ritz.js';
import { magnitude, type SmallMatrix } from './small-matrix.js';

export interface Eigenproblem extends KrylovOperator {
  readonly rank: Rank;
  /** The residual that is small enough for a value. */
  tolerance(value: Complex): number;
  /** Called when all the locked vectors have values far larger than those that are still to be found. */
  onDominant?(): Promise<void>;
}

/** What is asked for, and the work that has gone into it. */
export interface Goal {
  readonly k: number;
  readonly seed: number;
  /** The most vectors between restarts. */
  readonly basisSize: number;
  /** Called at each restart, with the products since the last one. It says whether the search may go on. */
  proceed(products: number, found: number): boolean | Promise<boolean>;
}

/** About the greatest chance that the last round overlooks a better eigenvalue. Each factor of 10 lengthens it. */
const CHANCE_OF_A_MISS = 1e-3;

/** Values closer than this many tolerances are taken for equal. */
export const TIE = 10;

/** A product with values that are at least this share of all the others does their vectors no harm. */
const DOMINANT_SHARE = 0.5;

/** A value that is smaller than this beside another is taken for 0. */
const LEAST_RATIO = 1e-70;

/** A round's Ritz values, and how they stand. */
interface Survey {
  readonly ritz: Ritz;
  readonly tolerances: readonly number[];
  /** How many of them belong among the best k, and how many of those this round can resolve. */
  readonly better: number;
  readonly wanted: number;
  readonly found: number;
  readonly settled: boolean;
}

/** The vectors that searches have locked. Those of each round, with the ones before them, span an invariant subspace. */
export class Locked implements Disposable {
  readonly basis: Basis;
  /** Their values, round by round. If the problem is Hermitian, each is that of one vector. */
  readonly rounds: (readonly Complex[])[] = [];

  constructor(space: Space, { basisSize, seed }: Goal) {
    this.basis = new Basis(space, basisSize + 1, seed);
  }

  [Symbol.dispose](): void {
    this.basis[Symbol.dispose]();
  }
}

/** Locks vectors until the best k are among them, and says whether it got there before it was stopped. */
export function lockBest(locked: Locked, problem: Eigenproblem, goal: Goal): Promise<boolean> {
  return new Search(locked.basis, locked.rounds, problem, goal).run();
}

class Search {
  /** The ranks of the locked values, ascending. */
  private held: number[];
  /** Products that the goal has yet to be told of. */
  private products = 0;
  private readonly epsilon: number;

  constructor(
    private readonly basis: Basis,
    private readonly rounds: Locked['rounds'],
    private readonly problem: Eigenproblem,
    private readonly goal: Goal,
  ) {
    this.epsilon = epsilonOf(basis.space.dtype);
    this.held = this.ranks();
  }

  async run(): Promise<boolean> {
    const { basis, problem, goal } = this;
    const { n } = basis.space;
    while (basis.size < n) {
      const capacity = Math.min(goal.basisSize - Math.min(basis.size, goal.k), n - basis.size);
      using arnoldi = new Arnoldi(basis, problem, capacity);
      const { survey, stopped } = await this.iterate(arnoldi);
      const { ritz, tolerances, better, wanted, settled } = survey;
      await this.lock(arnoldi, ritz, stopped ? better : wanted);
      // More copies of this round's values matter only if they would displace something worse.
      const isComplete = problem.rank(ritz.values[0]) >= (this.held[goal.k - 1] ?? Infinity) - TIE * tolerances[0];
      if (stopped) return (isComplete || basis.size === n) && settled && wanted === better;
      if (isComplete) break;
      if (wanted < better) await problem.onDominant?.();
    }
    return true;
  }

  private ranks(): number[] {
    return this.rounds
      .flat()
      .map(this.problem.rank)
      .sort((a, b) => a - b);
  }

  private async iterate(arnoldi: Arnoldi): Promise<{ survey: Survey; stopped: boolean }> {
    const { goal, held } = this;
    for (;;) {
      const before = arnoldi.steps;
      await arnoldi.extend();
      const survey = this.survey(arnoldi);
      const products = this.products + arnoldi.steps - before;
      this.products = 0;
      const stopped = !(await goal.proceed(products, Math.min(held.length + survey.found, goal.k)));
      if (stopped || survey.settled) return { survey, stopped };
      // The better half of the other values stand in for the next part of the spectrum.
      const count = Math.floor((Math.max(survey.wanted, 1) + arnoldi.capacity) / 2);
      arnoldi.restart(this.spanNear(survey.ritz, count, -1, arnoldi.capacity - 1));
    }
  }

  private survey(arnoldi: Arnoldi): Survey {
    const { problem, epsilon } = this;
    const ritz = this.ritzOf(arnoldi.matrix);
    const { values, Q } = ritz;
    const floor = epsilon * arnoldi.reach;
    const tolerances = values.map((value) => Math.max(problem.tolerance(value), floor));
    const better = this.countBetter(values, tolerances);
    const wanted = this.countResolved(values, better);
    const residuals = values.map((_, j) => arnoldi.coupling * magnitude(Q.get(Q.rows - 1, j)));
    // What is left of a locked vector's residual becomes part of the residuals of those after it.
    const found = residuals.filter((residual, j) => j < wanted && residual <= Math.min(...tolerances.slice(j, wanted)));
    const settled =
      better > 0 ? found.length === wanted : residuals[0] <= Math.max(tolerances[0], this.clearance(ritz));
    return { ritz, tolerances, better, wanted, found: found.length, settled };
  }

  private ritzOf(H: SmallMatrix): Ritz {
    const { hermitian, rank } = this.problem;
    return ritzOf(this.basis.work.operation, H, hermitian, rank);
  }

  /** How many of the leading Ritz values belong among the best k. */
  private countBetter(values: readonly Complex[], tolerances: readonly number[]): number {
    const { goal, problem, held } = this;
    const beaten = (value: Complex, j: number): boolean =>
      j >= goal.k || (held[goal.k - 1 - j] ?? Infinity) <= problem.rank(value) + TIE * tolerances[j];
    const first = values.findIndex(beaten);
    return first < 0 ? values.length : first;
  }

  /** How many of the first `count` keep three quarters of their digits beside the first, if it dominates. */
  private countResolved(values: readonly Complex[], count: number): number {
    const least = this.epsilon ** 0.25 * magnitude(values[0]);
    const firstTiny = values.findIndex((value) => magnitude(value) < least);
    return firstTiny > 0 && firstTiny < count && dominate(values, 1) ? firstTiny : count;
  }

  /**
   * A Ritz vector holds at most residual / gap of the eigenvectors that are better than its value by `gap`. A random
   * start holds about 1 / √n of each, and the method only raises the share of a better one.
   */
  private clearance({ values }: Ritz): number {
    const { goal, problem, held } = this;
    return (CHANCE_OF_A_MISS * (problem.rank(values[0]) - held[goal.k - 1])) / Math.sqrt(this.basis.space.n);
  }

  /** The span of `count` Schur vectors, or of the nearest count, going by `step`, that has one of at most `most`. */
  private spanNear(ritz: Ritz, count: number, step: 1 | -1, most: number): SmallMatrix {
    const { task, dtype } = this.basis.space;
    for (let tried = count; ; tried += step) {
      const { W, invariant } = leadingSpan(task.operation, ritz, tried, isComplex(dtype));
      if ((invariant && W.cols <= most) || tried + step > ritz.values.length) return W;
    }
  }

  private async lock(arnoldi: Arnoldi, ritz: Ritz, count: number): Promise<void> {
    const { basis, problem } = this;
    const W = this.spanNear(ritz, count, 1, arnoldi.capacity);
    arnoldi.keep(W);
    if (count === 0) return;
    const values = problem.hermitian
      ? ritz.values.slice(0, count)
      : this.ritzOf(arnoldi.matrix.projected(basis.work.operation, W)).values;
    this.rounds.push(values);
    this.held = this.ranks();
    await this.polish(values, dominate(ritz.values, count));
  }

  /**
   * Makes the vectors just locked right in their least entries, such as the 1e-30 at a penalty. One more product scales
   * a vector's error along another by the ratio of their values, which helps if these `dominate`. And the operator would
   * magnify what is left along a far larger value's vector, of which each pass of Gram–Schmidt leaves only ε.
   */
  private async polish(values: readonly Complex[], dominate: boolean): Promise<void> {
    const { basis, problem, epsilon } = this;
    const { work } = basis;
    const [x, image] = [basis.newVector(), basis.newVector()];
    const largest = Math.max(...this.rounds.flat().map(magnitude));
    basis.size -= values.length;
    for (const value of values) {
      const j = basis.size++;
      const ratio = Math.max(magnitude(value) / largest, LEAST_RATIO);
      const passes = ratio < epsilon ** 0.25 ? Math.ceil(Math.log(ratio) / Math.log(epsilon)) : 0;
      work.copy(dominate ? x : image, basis.vector(j));
      if (dominate) problem.apply(x, image);
      for (let pass = dominate ? -1 : 0; pass < passes; pass++) {
        basis.size = j;
        await basis.append(image);
      }
      await work.task.pause();
    }
    work.task.free(x, image);
    if (dominate) this.products += values.length;
  }
}

/** Whether the first `count` values are about the largest in magnitude. */
function dominate(values: readonly Complex[], count: number): boolean {
  const sizes = values.map(magnitude);
  return Math.min(...sizes.slice(0, count)) >= DOMINANT_SHARE * Math.max(0, ...sizes.slice(count));
}

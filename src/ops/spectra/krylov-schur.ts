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
import type { Dense } from '../../arrays/array.js';
import { epsilonOf, isComplex } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Apply } from '../krylov/operator.js';
import { Arnoldi, type KrylovOperator } from './arnoldi.js';
import { BLOCK_WIDTH, BlockLanczos } from './block-lanczos.js';
import type { KrylovDecomposition } from './decomposition.js';
import { ChebyshevFilter } from './filter.js';
import { Basis, type Space } from './basis.js';
import { leadingSpan, type Rank, type Ritz, ritzOf } from './ritz.js';
import { complex, distance, magnitude, plus, SmallMatrix, times } from './small-matrix.js';

/** What lets a search for the values at one end of a Hermitian operator go faster. */
export interface Speeds {
  /** Whether a product costs less than a pass over the basis, so that a filter pays. */
  readonly isCheap?: boolean;
  /** Where products are dear: one with a row for each of several vectors. */
  readonly applyToBlock?: Apply;
}

export interface Eigenproblem extends KrylovOperator, Speeds {
  readonly rank: Rank;
  /** Whether the values that it locks need one more product, as an inverse's do. */
  readonly purifies?: boolean;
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

/** Where a step multiplies this many rows, a few take longer than a look at the projected problem, so looks are that frequent. */
const LONG_STEP = 20_000;
const STEPS_A_LOOK = 4;

/** The vectors that a search by blocks keeps, for each value and besides. */
const BLOCK_BASIS = { each: 2, besides: 8 * BLOCK_WIDTH };

/** A filter is made after this many restarts, cuts so many values past the wanted, and gives way to one so much steeper. */
const FILTERING = { restarts: 2, margin: 4, steeper: 2.5 };

/** A round's Ritz values, and how they stand. */
interface Survey {
  readonly ritz: Ritz;
  readonly tolerances: readonly number[];
  readonly residuals: readonly number[];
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

/** Locks the `count` values that are largest in magnitude, wanted or not, so that they hide no others. */
export async function lockOutliers(locked: Locked, problem: Eigenproblem, goal: Goal, count: number): Promise<void> {
  if (count === 0) return;
  const largest = { ...goal, k: count, basisSize: Math.min(goal.basisSize + 2 * count, locked.basis.space.n) };
  await lockBest(locked, { ...problem, purifies: true, rank: (theta) => -magnitude(theta) }, largest);
}

class Search {
  /** The ranks of the locked values, ascending. */
  private held: number[];
  /** Products that the goal has yet to be told of. */
  private products = 0;
  private readonly epsilon: number;
  private filter: ChebyshevFilter | undefined;
  private scratch: Dense[] | undefined;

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
    for (let locked = basis.size; locked < n;) {
      using krylov = this.begin(locked);
      const { survey, outcome } = await this.iterate(krylov);
      if (outcome === 'refiltered') continue;
      const { ritz, tolerances, better, wanted, settled } = survey;
      await this.lock(krylov, survey, outcome === 'stopped' ? better : wanted);
      locked = basis.size;
      // More copies of this round's values matter only if they would displace something worse.
      const isLast = problem.rank(ritz.values[0]) >= (this.held[goal.k - 1] ?? Infinity) - TIE * tolerances[0];
      const isComplete = isLast || locked === n || (wanted === better && mostCopies(survey) < krylov.width);
      if (outcome === 'stopped') return isComplete && settled && wanted === better;
      if (isComplete) break;
      if (wanted === better) continue;
      this.filter = undefined;
      await problem.onDominant?.();
    }
    return true;
  }

  private begin(locked: number): KrylovDecomposition {
    const { basis, problem, goal, filter } = this;
    const { n } = basis.space;
    const inBlocks = BLOCK_BASIS.each * goal.k + BLOCK_BASIS.besides;
    if (problem.applyToBlock && locked === 0 && 2 * inBlocks <= n)
      return new BlockLanczos(basis, problem.applyToBlock, inBlocks);
    const apply = filter?.of(basis.work, problem.apply, (this.scratch ??= basis.work.vectors(2, n))) ?? problem.apply;
    return new Arnoldi(
      basis,
      locked,
      { ...problem, apply },
      Math.min(goal.basisSize - Math.min(locked, goal.k), n - locked),
    );
  }

  private ranks(): number[] {
    return this.rounds
      .flat()
      .map(this.problem.rank)
      .sort((a, b) => a - b);
  }

  private async iterate(
    krylov: KrylovDecomposition,
  ): Promise<{ survey: Survey; outcome: 'settled' | 'stopped' | 'refiltered' }> {
    const { basis, goal, held } = this;
    const { capacity, width } = krylov;
    const stride = basis.space.n * (this.filter?.degree ?? 1) >= LONG_STEP ? STEPS_A_LOOK : capacity;
    for (let restarts = 0, told = 0; ;) {
      await krylov.extend(Math.max(krylov.size, goal.k + stride) + stride);
      const survey = this.survey(krylov);
      if (!survey.settled && !krylov.isFull) continue;
      const products = this.products + (krylov.products - told) * (this.filter?.degree ?? 1);
      [this.products, told] = [0, krylov.products];
      if (!(await goal.proceed(products, Math.min(held.length + survey.found, goal.k))))
        return { survey, outcome: 'stopped' };
      if (survey.settled) return { survey, outcome: 'settled' };
      if (width === 1 && ++restarts >= FILTERING.restarts && this.refilter(krylov, survey))
        return { survey, outcome: 'refiltered' };
      // The better half of the other values stand in for the next part of the spectrum.
      const count = Math.floor((Math.max(survey.wanted, 1) + krylov.size) / 2);
      krylov.restart(this.spanNear(survey.ritz, count, -1, capacity - width));
    }
  }

  /** Changes the filter, if there is a much better one, and then leaves the sum of the wanted vectors to start from. */
  private refilter(krylov: KrylovDecomposition, { ritz, residuals, better, wanted }: Survey): boolean {
    const { basis, problem, filter } = this;
    const values = ritz.values.map(({ re }) => re);
    const last = values.length - 1;
    if (!problem.isCheap || wanted < better) return false;
    // A Ritz value lies short of its eigenvalue, so all the values that are wanted pass the cut.
    const cut = values[Math.min(better + FILTERING.margin, last)];
    const far = filter?.far ?? values[last] + Math.sign(values[last] - cut) * residuals[last];
    const [best] = [ritz.values[0], ...this.rounds.flat()].sort((a, b) => problem.rank(a) - problem.rank(b));
    const steeper = values[better] === cut ? undefined : ChebyshevFilter.between(basis.work, far, cut, best.re);
    const isBlind = filter !== undefined && residuals[0] === Infinity;
    if (!isBlind && !(steeper && steeper.degree >= FILTERING.steeper * (filter?.degree ?? 0))) return false;
    this.filter = isBlind ? undefined : steeper;
    const weight = complex(1 / Math.sqrt(better + 1));
    const sum = (i: number): Complex =>
      sequence(better + 1)
        .map((j) => times(weight, ritz.Q.get(i, j)))
        .reduce(plus);
    krylov.keep(SmallMatrix.of(krylov.size, 1, false, sum));
    return true;
  }

  private survey(krylov: KrylovDecomposition): Survey {
    const { basis, problem, epsilon, filter } = this;
    const H = krylov.matrix;
    const raw = filter ? ritzOf(basis.work.operation, H, true, ({ re }) => -re) : this.ritzOf(H);
    const values = filter ? raw.values.map(({ re }) => complex(filter.unfiltered(re))) : raw.values;
    const residuals = raw.values.map(({ re }, j) => {
      const residual = krylov.residualOf(raw.Q, j);
      return filter?.residualOf(re, residual) ?? residual;
    });
    const floor = epsilon * (filter ? Math.max(Math.abs(filter.far), Math.abs(filter.cut)) : H.largest);
    const tolerances = values.map((value) => Math.max(problem.tolerance(value), floor));
    const better = this.countBetter(values, tolerances);
    const wanted = filter ? better : this.countResolved(values, better);
    // What is left of a locked vector's residual becomes part of the residuals of those after it.
    const found = residuals.filter((residual, j) => j < wanted && residual <= Math.min(...tolerances.slice(j, wanted)));
    const settled =
      better > 0 ? found.length === wanted : residuals[0] <= Math.max(tolerances[0], this.clearance(values[0]));
    return { ritz: { values, Q: raw.Q }, tolerances, residuals, better, wanted, found: found.length, settled };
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
  private clearance(value: Complex): number {
    const { goal, problem, held } = this;
    return (CHANCE_OF_A_MISS * (problem.rank(value) - held[goal.k - 1])) / Math.sqrt(this.basis.space.n);
  }

  /** The span of `count` Schur vectors, or of the nearest count, going by `step`, that has one of at most `most`. */
  private spanNear(ritz: Ritz, count: number, step: 1 | -1, most: number): SmallMatrix {
    const { task, dtype } = this.basis.space;
    for (let tried = count; ; tried += step) {
      const { W, invariant } = leadingSpan(task.operation, ritz, tried, isComplex(dtype));
      if ((invariant && W.cols <= most) || tried + step > ritz.values.length) return W;
    }
  }

  private async lock(krylov: KrylovDecomposition, { ritz, wanted, better }: Survey, count: number): Promise<void> {
    const { basis, problem } = this;
    const W = this.spanNear(ritz, count, 1, krylov.size);
    krylov.keep(W);
    if (count === 0) return;
    const values = problem.hermitian
      ? ritz.values.slice(0, count)
      : this.ritzOf(krylov.matrix.projected(basis.work.operation, W)).values;
    this.rounds.push(values);
    this.held = this.ranks();
    await this.polish(values, (problem.purifies || wanted < better) && dominate(ritz.values, count));
  }

  /**
   * Makes the vectors just locked right in their least entries, such as the 1e-30 at a penalty. One more product scales
   * a vector's error along another by the ratio of their values, which `purifies` those that dominate. And the operator would
   * magnify what is left along a far larger value's vector, of which each pass of Gram–Schmidt leaves only ε.
   */
  private async polish(values: readonly Complex[], purifies: boolean): Promise<void> {
    const { basis, problem, epsilon } = this;
    const { work } = basis;
    const [x, image] = [basis.newVector(), basis.newVector()];
    const largest = Math.max(...this.rounds.flat().map(magnitude));
    basis.size -= values.length;
    for (const value of values) {
      const j = basis.size++;
      const ratio = Math.max(magnitude(value) / largest, LEAST_RATIO);
      const passes = ratio < epsilon ** 0.25 ? Math.ceil(Math.log(ratio) / Math.log(epsilon)) : 0;
      if (!purifies && passes === 0) continue;
      work.copy(purifies ? x : image, basis.vector(j));
      if (purifies) problem.apply(x, image);
      for (let pass = purifies ? -1 : 0; pass < passes; pass++) {
        basis.size = j;
        await basis.append(image);
      }
      await work.task.pause();
    }
    work.task.free(x, image);
    if (purifies) this.products += values.length;
  }
}

/** The most values among the wanted that a search may have failed to tell apart. */
function mostCopies({ ritz: { values }, tolerances, wanted }: Survey): number {
  const copiesOf = (j: number): number =>
    values.filter((value) => distance(value, values[j]) <= tolerances[j] / CHANCE_OF_A_MISS).length;
  return Math.max(1, ...sequence(wanted).map(copiesOf));
}

/** Whether the first `count` values are about the largest in magnitude. */
function dominate(values: readonly Complex[], count: number): boolean {
  const sizes = values.map(magnitude);
  return Math.min(...sizes.slice(0, count)) >= DOMINANT_SHARE * Math.max(0, ...sizes.slice(count));
}

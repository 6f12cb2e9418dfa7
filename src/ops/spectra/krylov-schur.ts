/**
 * The k best eigenvalues of an operator by the Krylov–Schur method, which for a Hermitian one is thick-restart Lanczos.
 *
 * One starting vector reaches only one eigenvector of a repeated eigenvalue. So the search goes in rounds: each locks
 * what it has found, and the next starts from a new random vector, orthogonal to those. It ends with a round that finds
 * nothing better than the k already held, or with a proof that there is nothing to find.
 *
 * A round knows its values only to ε times the largest. So it stops short of any that are tiny beside that, and leaves
 * them to a round in which the large ones are locked.
 */
import type { Dense } from '../../arrays/array.js';
import { isComplex } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Apply } from '../krylov/operator.js';
import { Arnoldi } from './arnoldi.js';
import type { Basis } from './basis.js';
import { BLOCK_WIDTH, BlockLanczos } from './block-lanczos.js';
import { certify, withSpares } from './certificate.js';
import type { KrylovDecomposition } from './decomposition.js';
import { type Eigenproblem, type Goal, TIE } from './eigenproblem.js';
import { ChebyshevFilter } from './filter.js';
import type { Locked } from './locked.js';
import { leadingSpan, type Ritz, ritzOf } from './ritz.js';
import { complex, magnitude, plus, SmallMatrix, times } from './small-matrix.js';
import { dominate, mostCopies, resolutionOf, type SpectrumSurvey, surveyOf } from './survey.js';

/**
 * Where a step multiplies this many rows, a few take longer than a look at the projected problem, so looks are that
 * frequent. A look is the host's work, and beside a GPU's steps it grows with the square of the basis.
 */
const LONG_STEP = { cpu: () => 20_000, gpu: (capacity: number) => 4000 * capacity ** 2 };
const STEPS_A_LOOK = 4;

/** The vectors that a search by blocks keeps, for each value and besides. */
const BLOCK_BASIS = { each: 2, besides: 8 * BLOCK_WIDTH };

/**
 * A filter is made after this many restarts, cuts so many values past the wanted, and gives way to one so much steeper.
 */
const FILTERING = { restarts: 2, margin: 4, steeper: 2.5 };

/** Locks vectors until the best k are among them, and says whether it got there before it was stopped. */
export function lockBest(locked: Locked, problem: Eigenproblem, goal: Goal): Promise<boolean> {
  return new Search(locked, problem, goal).run();
}

/** Locks the `count` values that are largest in magnitude, wanted or not, so that they hide no others. */
export async function lockOutliers(locked: Locked, problem: Eigenproblem, goal: Goal, count: number): Promise<void> {
  if (count === 0) return;
  const largest = { ...goal, k: count, basisSize: Math.min(goal.basisSize + 2 * count, locked.basis.space.n) };
  await lockBest(locked, { ...problem, purifies: true, rank: (theta) => -magnitude(theta) }, largest);
}

class Search {
  /** Products that the goal has yet to be told of. */
  private products = 0;
  private filter: ChebyshevFilter | undefined;
  private scratch: Dense[] | undefined;

  constructor(
    private readonly locked: Locked,
    private readonly problem: Eigenproblem,
    private readonly goal: Goal,
  ) {}

  private get basis(): Basis {
    return this.locked.basis;
  }

  /** The ranks of the locked values, ascending. */
  private get held(): number[] {
    return this.locked.values.map(this.problem.rank).sort((a, b) => a - b);
  }

  /** The product with the filter, or if there is none, with the operator. */
  private get filtered(): Apply {
    const { basis, problem, filter } = this;
    const { work, space } = basis;
    return filter?.of(work, problem.apply, (this.scratch ??= work.vectors(2, space.n))) ?? problem.apply;
  }

  async run(): Promise<boolean> {
    const { basis, problem, goal } = this;
    const { n } = basis.space;
    for (let locked = basis.size; locked < n;) {
      using krylov = this.begin(locked);
      const { survey, outcome } = await this.iterate(krylov);
      if (outcome === 'refiltered') continue;
      const { ritz, tolerances, better, wanted, settled } = survey;
      const proof = outcome === 'settled' ? this.proofAfter(krylov, survey) : undefined;
      await this.lock(krylov, survey, outcome === 'stopped' ? better : wanted, proof?.spares);
      locked = basis.size;
      // More copies of this round's values matter only if they would displace something worse.
      const isLast = problem.rank(ritz.values[0]) >= (this.held[goal.k - 1] ?? Infinity) - TIE * tolerances[0];
      const isComplete = isLast || locked === n || (wanted === better && mostCopies(survey) < krylov.width);
      if (outcome === 'stopped') return isComplete && settled && wanted === better;
      if (isComplete || (await proof?.holds())) break;
      if (wanted === better) continue;
      this.filter = undefined;
      await problem.onDominant?.();
    }
    return true;
  }

  private begin(locked: number): KrylovDecomposition {
    const { basis, problem, goal } = this;
    const { n } = basis.space;
    const inBlocks = BLOCK_BASIS.each * goal.k + BLOCK_BASIS.besides;
    if (problem.applyToBlock && locked === 0 && 2 * inBlocks <= n)
      return new BlockLanczos(basis, problem.applyToBlock, inBlocks);
    return new Arnoldi(
      basis,
      locked,
      { ...problem, apply: this.filtered },
      Math.min(goal.basisSize - Math.min(locked, goal.k), n - locked),
    );
  }

  private async iterate(
    krylov: KrylovDecomposition,
  ): Promise<{ survey: SpectrumSurvey; outcome: 'settled' | 'stopped' | 'refiltered' }> {
    const { basis, problem, goal, held, filter } = this;
    const round = { space: basis.space, problem, k: goal.k, held, filter };
    const { capacity, width } = krylov;
    const { n, device } = basis.space;
    const isLong = n * (filter?.degree ?? 1) >= LONG_STEP[device.capabilities.schedule](capacity);
    const stride = isLong ? STEPS_A_LOOK : capacity;
    for (let restarts = 0, told = 0; ;) {
      await krylov.extend(Math.max(krylov.size, goal.k + stride) + stride);
      const survey = surveyOf(round, krylov);
      if (!survey.settled && !krylov.isFull) continue;
      const products = this.products + (krylov.products - told) * (filter?.degree ?? 1);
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

  /**
   * For a search at one end of a Hermitian operator: a way to show that nothing is better than the best k, once this
   * round's are locked. It needs so many `spares` of the next Ritz vectors to follow those in the basis.
   */
  private proofAfter(
    krylov: KrylovDecomposition,
    { ritz, better, wanted }: SpectrumSurvey,
  ): { spares: number; holds(): Promise<boolean> } | undefined {
    const { basis, problem, goal, filter } = this;
    const found = [...this.locked.values, ...ritz.values.slice(0, better)];
    if (!problem.isCheap || better === 0 || wanted < better || found.length < goal.k) return undefined;
    const kth = found.sort((a, b) => problem.rank(a) - problem.rank(b))[goal.k - 1];
    // One pass of Gram–Schmidt a step would not keep out the vector of a far larger value.
    if (found.some((value) => resolutionOf(basis.space.dtype) * magnitude(value) > magnitude(kth))) return undefined;
    const side = filter ? 1 : Math.sign(-problem.rank(complex(1)));
    const height = ({ re }: Complex): number => filter?.filtered(re) ?? side * re;
    const others = ritz.values.map((value, j) => ({ value: height(value), residual: krylov.residualOf(ritz.Q, j) }));
    const { count: spares, bound } = withSpares(height(kth), others.slice(better));
    const holds = async (): Promise<boolean> => {
      basis.size += spares;
      const { holds, steps } = await certify(basis, { apply: this.filtered, side, bound }, krylov.products);
      basis.size -= spares;
      this.products += steps * (filter?.degree ?? 1);
      if (holds) await goal.proceed(this.products, goal.k);
      return holds;
    };
    return { spares, holds };
  }

  /** Changes the filter, if there is a much better one, and then leaves the sum of the wanted vectors to start from. */
  private refilter(krylov: KrylovDecomposition, { ritz, residuals, better, wanted }: SpectrumSurvey): boolean {
    const { basis, problem, filter } = this;
    const values = ritz.values.map(({ re }) => re);
    const last = values.length - 1;
    if (!problem.isCheap || wanted < better) return false;
    // A Ritz value lies short of its eigenvalue, so all the values that are wanted pass the cut.
    const cut = values[Math.min(better + FILTERING.margin, last)];
    const far = filter?.far ?? values[last] + Math.sign(values[last] - cut) * residuals[last];
    const [best] = [ritz.values[0], ...this.locked.values].sort((a, b) => problem.rank(a) - problem.rank(b));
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

  /** The span of `count` Schur vectors, or of the nearest count, going by `step`, that has one of at most `most`. */
  private spanNear(ritz: Ritz, count: number, step: 1 | -1, most: number): SmallMatrix {
    const { task, dtype } = this.basis.space;
    for (let tried = count; ; tried += step) {
      const { W, invariant } = leadingSpan(task.operation, ritz, tried, isComplex(dtype));
      if ((invariant && W.cols <= most) || tried + step > ritz.values.length) return W;
    }
  }

  private async lock(
    krylov: KrylovDecomposition,
    { ritz, wanted, better }: SpectrumSurvey,
    count: number,
    spares = 0,
  ): Promise<void> {
    const { basis, problem } = this;
    const W = this.spanNear(ritz, count + spares, 1, krylov.size);
    krylov.keep(W);
    basis.size -= spares;
    if (count === 0) return;
    const { operation } = basis.work;
    const values = problem.hermitian
      ? ritz.values.slice(0, count)
      : ritzOf(operation, krylov.matrix.projected(operation, W), false, problem.rank).values;
    const purifies = (problem.purifies || wanted < better) && dominate(ritz.values, count);
    await this.locked.add(values, purifies ? problem.apply : undefined);
    if (purifies) this.products += values.length;
  }
}

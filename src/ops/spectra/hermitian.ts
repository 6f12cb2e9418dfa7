/** `eigsh`: chooses a method, judges what it finds, and goes on to another if that is not good enough. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { LimitError, OutOfMemoryError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import type { Task } from '../../runtime/task.js';
import type { Apply, Operator } from '../krylov/operator.js';
import { Basis, columnsIn, vectorOf } from './basis.js';
import type { Speeds } from './eigenproblem.js';
import { lockBest, lockOutliers } from './krylov-schur.js';
import { Locked } from './locked.js';
import { lobpcg } from './lobpcg.js';
import { checkShapes, countOutliers, type Pencil, pencilOf, productOf, widened, workspaceFor } from './pencil.js';
import { excessOf, Residuals, roundingOf, type Verdict } from './residual.js';
import { hasEntries, UNEVEN } from './row-sizes.js';
import { SpectrumSettings, type SpectrumOptions } from './settings.js';
import { blockProductOf, speedsFor } from './speeds.js';
import { distance, ranked } from './small-matrix.js';
import {
  dividedByMass,
  invertedAbout,
  invertedAside,
  SPARE_VALUES,
  invertedBeyond,
  type Side,
  stepsWorthAShift,
  type Transform,
} from './transforms.js';

export interface HermitianRequest {
  readonly side: Side;
  readonly sigma?: Complex;
  readonly mass?: Tensor;
  readonly preconditioner?: Operator;
}

export interface Eigenpairs {
  readonly values: Dense;
  readonly vectors: Dense;
  readonly converged: boolean;
  readonly iterations: number;
}

/** What one method found: k pairs, ascending, with a row for each vector. */
interface Outcome {
  readonly verdicts: readonly Verdict[];
  readonly rows: Dense;
  /** Whether the method ended by its own test, and was not stopped. */
  readonly finished: boolean;
}

const isConverged = ({ finished, verdicts }: Outcome): boolean => finished && excessOf(verdicts) <= 1;

/** Products that are tried first: before the rows' units, and before even predicting what a shift costs. */
const FIRST_PRODUCTS = { units: 1000, shift: 3000 };

class Search {
  private speeds: Speeds = {};

  constructor(
    private readonly pencil: Pencil,
    private readonly settings: SpectrumSettings,
    private readonly side: Side,
  ) {}

  /** With θ = λ. */
  private async byLanczos(transform: Transform, goal = this.settings.goal(), outliers = 0): Promise<Outcome> {
    // A filter would magnify outliers beyond all bounds.
    const problem = { ...transform.problem(this.settings.rtol), ...(outliers === 0 && this.speeds) };
    using locked = new Locked(this.pencil.space, goal);
    await lockOutliers(locked, problem, goal, outliers);
    const finished = await lockBest(locked, problem, goal);
    const { values } = locked;
    return await this.outcomeOf(
      locked.basis,
      ranked(values.length, (j) => problem.rank(values[j])),
      finished,
    );
  }

  /** The values nearest to `sigma`, by default the inverse's own shift. It knows a small one better than A·x does. */
  private async byInverse(inverse: Transform, goal = this.settings.goal(), sigma?: Complex): Promise<Outcome> {
    using transform = inverse;
    const problem = transform.problem(this.settings.rtol);
    using locked = new Locked(this.pencil.space, goal);
    const finished = await lockBest(locked, problem, goal);
    const [thetas, values] = [locked.values, locked.values.map(transform.eigenvalue)];
    const order = ranked(values.length, (j) => (sigma ? distance(values[j], sigma) : problem.rank(thetas[j])));
    return await this.outcomeOf(locked.basis, order, finished, values);
  }

  async byLobpcg(preconditioner: Apply, goal = this.settings.goal()): Promise<Outcome> {
    const { pencil, side, settings } = this;
    using basis = new Basis(pencil.space, 1, goal.seed);
    const finished = await lobpcg(pencil, preconditioner, { ...goal, side, rtol: settings.rtol }, basis);
    return await this.outcomeOf(basis, sequence(goal.k), finished);
  }

  /** A search about σ, and another from beside it if the first fails because σ is an eigenvalue. */
  async about(sigma: Complex): Promise<Outcome> {
    const { pencil, settings } = this;
    const first = await this.byInverse(await invertedAbout(pencil, sigma));
    const aside =
      isConverged(first) || settings.isSpent ? undefined : await invertedAside(pencil, sigma, first.verdicts);
    if (!aside) return first;
    const k = Math.min(settings.k + SPARE_VALUES, pencil.space.n);
    return this.betterOf(first, await this.byInverse(aside, { ...settings.goal(), k }, sigma));
  }

  /** In a tiny matrix the block comes to span every vector, and a penalty then swamps the small values with rounding. */
  async byPreconditioner(preconditioner: Apply): Promise<Outcome> {
    const outcome = await this.byLobpcg(preconditioner);
    return outcome.finished && !isConverged(outcome) ? this.atEnd() : outcome;
  }

  /**
   * Products alone know a value only to ε times the largest, and are slow to part values that are close beside it. Then
   * it is better to lock the few largest first, to precondition by the rows' units, or to shift beyond the end. Each
   * method that needs no factors may take as long as a shift is predicted to.
   */
  async atEnd(): Promise<Outcome> {
    const { pencil, settings, side } = this;
    const { work, units, space, matrix, mass } = pencil;
    if (matrix && !mass) {
      this.speeds = await speedsFor(work, settings, { matrix, passes: 1, n: space.n }, blockProductOf(work, matrix));
    }
    let mayFactor = hasEntries(matrix) && !settings.limits.work;
    let predicted: Promise<number> | undefined;
    const isCheaperThanShift = async (spent: number): Promise<boolean> =>
      !mayFactor || spent < (await (predicted ??= stepsWorthAShift(pencil)));
    const isUneven = units.greatest > UNEVEN * units.least;
    const goesOn = (spent: number): boolean | Promise<boolean> =>
      isUneven && side === 1 ? spent < FIRST_PRODUCTS.units : spent < FIRST_PRODUCTS.shift || isCheaperThanShift(spent);

    using plain = await dividedByMass(pencil, ({ re }) => side * re);
    let best = await this.byLanczos(plain, settings.goal(goesOn));
    if (isConverged(best)) return best;
    const wasCutShort = !best.finished && settings.iterations < settings.maxIterations;
    const { value, error } = best.verdicts[side === 1 ? 0 : settings.k - 1];
    // A preconditioner leads towards the values nearest 0. Products have shown whether any lie beyond those.
    let mayPrecondition = isUneven && side * value.re > -(roundingOf(space.dtype) * units.greatest + units.least);

    const byDeflation = async (): Promise<Outcome | undefined> => {
      const outliers = settings.limits.memory ? 0 : await countOutliers(pencil);
      if (outliers === 0) return undefined;
      const outcome = await this.byLanczos(plain, settings.goal(isCheaperThanShift), outliers);
      // If no large row is left to hide a value, only the rounding of the entries can be to blame.
      mayPrecondition &&= !outcome.finished;
      return outcome;
    };
    const byUnits = async (): Promise<Outcome | undefined> => {
      const jacobi: Apply = (x, out) => work.update([out], [x, pencil.sizes[0]], (x, size) => [x.div(size)]);
      return mayPrecondition ? this.byLobpcg(jacobi, settings.goal(isCheaperThanShift)) : undefined;
    };
    const byShift = async (): Promise<Outcome | undefined> => {
      if (!mayFactor) return undefined;
      mayFactor = false;
      try {
        const wide = await widened(pencil);
        const transform = await invertedBeyond(wide, side, { estimate: value.re, error });
        return transform && (await new Search(wide, settings, side).byInverse(transform));
      } catch (failure) {
        if (failure instanceof LimitError || failure instanceof OutOfMemoryError) return undefined;
        throw failure;
      }
    };
    const atLength = async (): Promise<Outcome | undefined> => (wasCutShort ? this.byLanczos(plain) : undefined);

    const isShiftDear = await isCheaperThanShift(FIRST_PRODUCTS.units);
    for (const method of [...(isShiftDear ? [] : [byShift]), byDeflation, byUnits, byShift, atLength]) {
      if (isConverged(best) || settings.isSpent) break;
      best = this.betterOf(best, await method());
    }
    return best;
  }

  /** It frees the other. */
  private betterOf(first: Outcome, second: Outcome | undefined): Outcome {
    const isBetter = second && (isConverged(second) || excessOf(second.verdicts) < excessOf(first.verdicts));
    this.pencil.space.task.free((isBetter ? first : second)?.rows);
    return isBetter ? second : first;
  }

  /** Judges the first k vectors in the order `best`: by their values if those are given, or else their Rayleigh quotients. */
  private async outcomeOf(
    basis: Basis,
    best: readonly number[],
    finished: boolean,
    values?: readonly Complex[],
  ): Promise<Outcome> {
    const chosen = best.slice(0, this.settings.k);
    const residuals = new Residuals(basis.work, this.pencil, this.settings.rtol);
    const x = basis.newVector();
    const verdicts: Verdict[] = [];
    for (const j of chosen) {
      basis.work.copy(x, basis.vector(j));
      verdicts.push(await residuals.judge(x, values?.[j]));
      await basis.work.task.pause();
    }
    const order = ranked(chosen.length, (j) => verdicts[j].value.re);
    const rows = basis.selection(order.map((j) => chosen[j]));
    return { verdicts: order.map((j) => verdicts[j]), rows, finished };
  }
}

export async function hermitianEigenpairs(
  task: Task,
  A: Operator,
  { side, sigma, mass, preconditioner }: HermitianRequest,
  options: SpectrumOptions,
): Promise<Eigenpairs> {
  const n = checkShapes(task.operation, A, mass);
  const work = workspaceFor(task, A, [mass ?? {}, preconditioner ?? {}]);
  const settings = new SpectrumSettings(task.operation, options, n, work.dtype);
  const given = await pencilOf(work, A, mass, true);
  const pencil = sigma ? await widened(given) : given;
  const search = new Search(pencil, settings, side);
  let outcome: Outcome;
  if (sigma) outcome = await search.about(sigma);
  else if (preconditioner) outcome = await search.byPreconditioner(productOf(work, preconditioner));
  else outcome = await search.atEnd();
  const values = outcome.verdicts.map(({ value }) => value);
  return {
    values: vectorOf(work, values, work.real),
    vectors: columnsIn(task, outcome.rows, work.dtype),
    converged: isConverged(outcome),
    iterations: settings.iterations,
  };
}

/**
 * When x is good enough. If A's rows and columns share their units, the test is ‖r‖ ≤ rtol·‖b‖, or for least squares
 * ‖Aᴴ·r‖ ≤ rtol·‖Aᴴ·b‖. If not, one large row would hide every other. So each row of r is also measured against its
 * own terms, |A|·|x| + |b|, which no change of units alters (Oettli and Prager, 1964), and each row of Aᴴ·r likewise.
 */
import type { Dense } from '../../arrays/array.js';
import { epsilonOf } from '../../core/dtype.js';
import { type Term, where } from '../../kernels/map/term.js';
import { magnitudesOf, onesIn } from './magnitudes.js';
import type { Problem } from './problem.js';
import { geometricMean, inverseOrOne, type Scaling } from './scaling.js';

export interface Measure {
  /** The norm that a cycle reduces. */
  readonly size: number;
  /** For least squares, ‖r‖: it may fall while the gradient rises. */
  readonly objective?: number;
}

export interface Standing extends Measure {
  /** The norm of r, as the method sees it. */
  readonly scale: number;
  /** How many times too large the residual is. At 1 or less, x has converged. */
  readonly excess: number;
}

export interface Criterion {
  /** Of the rows of the residual, or of the gradient. `judge` may change them. */
  readonly weights?: Dense;
  /** Below this size, a recurrence would go on falling and tell nothing. */
  readonly floor: number;
  /** Leaves b − A·x in r, and measures it. */
  measure(x: Dense): Promise<Measure>;
  /** For the x that was just measured. */
  judge(x: Dense, measure: Measure): Promise<Standing>;
  /** Whether the x that was just measured leaves no more than rounding error. */
  isAtRounding(x: Dense): Promise<boolean>;
}

/** The error in one row of a product, as a multiple of ε times the sum of its terms' sizes. */
const ROUNDINGS = 8;

const roundingOf = ({ space }: Problem): number => ROUNDINGS * epsilonOf(space.dtype);

/** size / allowed, where nothing is within any allowance. */
export const excessOf = (size: number, allowed: number): number => (size === 0 ? 0 : size / allowed);

const quotient = (value: Term, divisor: Term): Term => value.div(divisor);
const product = (value: Term, factor: Term): Term => value.mul(factor);

/** ‖b − A·x‖, which is left in r. With no x, that is b. */
export function residualOf({ space, A, b, r }: Problem, x?: Dense): Promise<number> {
  if (!x) return space.norm([b], (b) => b, r);
  A(x, r);
  return space.norm([b, r], (b, image) => b.sub(image), r);
}

/** A row's terms are negligible under ε to this power, times their typical size. */
const NEGLIGIBLE_POWER = 2;

/** What the rows of a residual are measured against. */
interface RowSizes {
  /** |A|·u, where u is the size that is typical of x. It does not grow with a part of x that runs away. */
  readonly typical: Dense;
  /** |A|·|x| + |b|. */
  readonly terms: Dense;
  /** Sets both, and says whether x is other than zero. */
  update(x: Dense): Promise<boolean>;
}

/**
 * A row whose b is 0 may have no terms but rounding errors, so it is allowed the typical size too (after Arioli, Demmel
 * and Duff, 1989). That is the lesser of two, in the given units and in those of `scaling`. Any other row is
 * allowed a negligible share of it, so that tails which decay to nothing need not be followed.
 */
function rowSizesOf(problem: Problem, scaling?: Scaling): RowSizes {
  const { space, rows, cols, b, operator } = problem;
  const { ofRows } = scaling?.magnitudes ?? magnitudesOf(space, problem);
  const [[typical, terms], sizes] = [space.vectors(2, rows, space.real), space.zeros([cols], space.real)];
  const units = scaling?.columns ?? onesIn(space, cols);
  const negligible = epsilonOf(space.dtype) ** NEGLIGIBLE_POWER;
  async function update(x: Dense): Promise<boolean> {
    const norms = [await space.norm([x], (x) => x.abs(), sizes), await space.norm([sizes, units], quotient)];
    const [given, scaled] = norms.map((norm) => norm / Math.sqrt(operator.shape[1]));
    ofRows(sizes, terms);
    space.update([sizes], [units], (unit) => [unit.mul(scaled).minimum(given)]);
    ofRows(sizes, typical);
    space.update([typical, terms], [typical, terms, b], (typical, terms, b) => {
      const orElse = (size: Term, other: Term | number): Term => where(size.eq(0), other, size);
      const allowance = where(b.eq(0), typical, typical.mul(negligible).add(b.abs()));
      return [orElse(typical, orElse(b.abs(), 1)), orElse(terms.add(allowance), 1)];
    });
    return given > 0;
  }
  return { typical, terms, update };
}

/** Whether `values` are, in the mean, within half the rounding error of `terms`. */
async function isNoise(problem: Problem, values: Dense, terms: Dense, count: number): Promise<boolean> {
  const norm = await problem.space.norm([values, terms], (value, terms) => value.mul(inverseOrOne(terms)));
  return norm <= (roundingOf(problem) / 2) * Math.sqrt(count);
}

/** `reference` is the tested norm at x = 0. `gradient`, which least squares has, is where Aᴴ·r goes. */
export function plainCriterion(problem: Problem, reference: number, gradient?: Dense): Criterion {
  const { space, settings, adjoint, r, operator } = problem;
  const tolerance = Math.max(settings.rtol * reference, settings.atol);
  return {
    floor: (epsilonOf(space.dtype) * reference) / 4,
    async measure(x) {
      const residual = await residualOf(problem, x);
      if (!gradient) return { size: residual };
      adjoint(r, gradient);
      return { size: await space.norm([gradient]), objective: residual };
    },
    judge: async (_, measure) => ({
      ...measure,
      scale: measure.objective ?? measure.size,
      excess: excessOf(measure.size, tolerance),
    }),
    async isAtRounding(x) {
      const { terms, typical, update } = rowSizesOf(problem);
      await update(x);
      space.update([terms], [terms, typical], (terms, typical) => [terms.maximum(typical)]);
      if (!gradient) return isNoise(problem, r, terms, operator.shape[0]);
      const ofGradient = space.zeros(gradient.shape, space.real);
      magnitudesOf(space, problem).ofColumns(terms, ofGradient);
      return isNoise(problem, gradient, ofGradient, operator.shape[1]);
    },
  };
}

/** Sets the weights to those of `formula`, in proportion, so that `values` then have the norm `scale`. */
async function reweigh(
  { space }: Problem,
  { weights, values, scale }: { weights: Dense; values: Dense; scale: number },
  inputs: readonly Dense[],
  formula: (...terms: Term[]) => Term,
): Promise<void> {
  const norm = await space.norm([values, ...inputs], (value, ...terms) => value.mul(formula(...terms)));
  space.update([weights], inputs, (...terms) => [formula(...terms).mul(norm > 0 ? scale / norm : 1)]);
}

/**
 * For A·x = b in mixed units. The residual must be small beside b with every row at its typical size, and again with
 * every row over its own terms. It must pass the plain test too, but for rows that hold only rounding error.
 */
export async function rowwiseCriterion(problem: Problem, scaling: Scaling): Promise<Criterion> {
  const { space, settings, b, r, rows, operator } = problem;
  const { rtol, atol } = settings;
  const { typical, terms, update } = rowSizesOf(problem, scaling);
  const weights = space.zeros([rows], space.real);
  space.copy(weights, scaling.rows);
  const tolerance = rtol * (await space.norm([b]));
  const beyondRounding = (r: Term, terms: Term): Term => where(r.abs().le(terms.mul(roundingOf(problem))), 0, r);
  const overallExcess = async (): Promise<number> =>
    excessOf(await space.norm([r, typical], quotient), rtol * (await space.norm([b, typical], quotient)));
  /** With each row's terms raised by a share of their typical size. */
  const rowwiseExcess = async (share: number): Promise<number> =>
    excessOf(
      await space.norm([r, terms, typical], (r, terms, typical) =>
        beyondRounding(r, terms).div(terms.add(typical.mul(share))),
      ),
      rtol * (await space.norm([b, terms], quotient)),
    );
  /** Rounding lets a cycle see only so far below the typical size, so rows with far smaller terms are reached in stages. */
  async function nextShare(): Promise<number> {
    const epsilon = epsilonOf(space.dtype);
    let share = Math.sqrt(epsilon);
    while (share > epsilon ** NEGLIGIBLE_POWER && (await rowwiseExcess(share)) <= 1) share *= Math.sqrt(epsilon);
    return share;
  }
  let residual = 0;
  return {
    weights,
    floor: 0,
    async measure(x) {
      residual = await residualOf(problem, x);
      return { size: await space.norm([r, weights], product) };
    },
    async judge(x) {
      const scale = await space.norm([r, scaling.rows], product);
      const standing = { size: scale, scale };
      if (residual <= atol) return { ...standing, excess: 0 };
      const outright = excessOf(residual, atol);
      if (!(await update(x))) return { ...standing, excess: Math.min(1 / rtol, outright) };
      const overall = await overallExcess();
      const rowwise = await rowwiseExcess(0);
      const plain = excessOf(await space.norm([r, terms], beyondRounding), tolerance);
      const isRowwise = rowwise > Math.max(overall, 1) && overall < 1 / Math.sqrt(rtol);
      const [own, share] = isRowwise ? [1, await nextShare()] : [0, 1];
      await reweigh(problem, { weights, values: r, scale }, [terms, typical], (terms, typical) =>
        inverseOrOne(terms.mul(own).add(typical.mul(share))),
      );
      return { ...standing, excess: Math.min(Math.max(overall, rowwise, plain), outright) };
    },
    async isAtRounding(x) {
      await update(x);
      return isNoise(problem, r, terms, operator.shape[0]);
    },
  };
}

/** Rounding in heavy rows is excused only up to this share of what a column's other rows add to its gradient. */
const MOST_HIDDEN = 1e-3;

/** A column whose cosines with all the others sum to less than this is settled by its own heavy rows. */
const LOOSELY_COUPLED = 0.5;

/**
 * For least squares in mixed units. Each row of the gradient is measured against |A|ᵀ·(|A|·|x| + |b|), with heavy rows
 * counted at the weight of a usual one. `units` are the inverses of the columns' norms.
 */
export async function columnwiseCriterion(problem: Problem, scaling: Scaling, units: Dense): Promise<Criterion> {
  const { space, settings, adjoint, b, r, rows, cols, operator } = problem;
  const { rtol, atol } = settings;
  const { ofRows, ofColumns } = scaling.magnitudes;
  const { terms, update } = rowSizesOf(problem, scaling);
  const [weights, coupling, noise, allowed, visible] = space.vectors(5, cols, space.real);
  const [gradient, lightened] = [space.zeros([cols]), space.zeros([rows], space.real)];
  space.copy(weights, units);
  ofRows(units, lightened);
  ofColumns(lightened, coupling);
  adjoint(b, gradient);
  const [plainReference, reference] = [await space.norm([gradient]), await space.norm([gradient, units], product)];
  const usualUnit = await geometricMean(space, scaling.rows);

  /** out = |A|ᵀ·terms, with each row divided by the factor, if over 1, by which it is heavier than usual. */
  function lighten(out: Dense, input: Dense, lightness: (input: Term) => Term): void {
    space.update([lightened], [terms, input], (terms, input) => {
      const factor = lightness(input).minimum(1);
      return [terms.mul(factor).mul(factor)];
    });
    ofColumns(lightened, out);
  }

  /** Sets `noise` to the rounding error that is excused in each row of the gradient. */
  async function findNoise(x: Dense): Promise<boolean> {
    const hasStarted = await update(x);
    ofColumns(terms, noise);
    lighten(visible, scaling.rows, (unit) => unit.div(usualUnit));
    space.update([noise], [noise, visible, coupling, units], (terms, visible, coupling, unit) => {
      const rounding = terms.mul(roundingOf(problem));
      return [where(coupling.mul(unit).lt(1 + LOOSELY_COUPLED), rounding, rounding.minimum(visible.mul(MOST_HIDDEN)))];
    });
    return hasStarted;
  }

  const columnwiseExcess = async (sizes: Dense): Promise<number> =>
    (await space.norm([gradient, sizes], (value, size) => value.mul(inverseOrOne(size)))) /
    Math.sqrt(operator.shape[1]);

  return {
    weights,
    floor: 0,
    async measure(x) {
      const objective = await residualOf(problem, x);
      adjoint(r, gradient);
      return { size: await space.norm([gradient, weights], product), objective };
    },
    async judge(x, { objective: scale = 0 }) {
      const standing = { size: scale, objective: scale, scale };
      const outright = excessOf(await space.norm([gradient]), atol);
      if (outright <= 1) return { ...standing, excess: 0 };
      const hasStarted = await findNoise(x);
      const usual = await geometricMean(space, terms);
      lighten(allowed, terms, (terms) => inverseOrOne(terms.div(usual)));
      space.update([allowed], [allowed, noise], (terms, noise) => [terms.mul(rtol).add(noise)]);
      const beyondRounding = await space.norm([gradient, noise], (value, noise) =>
        where(value.abs().le(noise), 0, value),
      );
      const excess = Math.max(
        excessOf(await space.norm([gradient, units], product), rtol * reference),
        excessOf(beyondRounding, rtol * plainReference),
        await columnwiseExcess(allowed),
      );
      const weighing = { weights, values: gradient, scale };
      if (hasStarted) await reweigh(problem, weighing, [allowed], inverseOrOne);
      else await reweigh(problem, weighing, [units], (unit) => unit);
      return { ...standing, excess: Math.min(excess, outright) };
    },
    async isAtRounding(x) {
      await findNoise(x);
      return (await columnwiseExcess(noise)) <= 1 / 2;
    },
  };
}

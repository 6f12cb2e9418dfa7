/**
 * A Chebyshev polynomial of a Hermitian operator, which keeps the unwanted part of its spectrum within ±1, and rises
 * steeply past the cut. Lanczos on it needs about as many products as before, and `degree` times fewer passes over the
 * basis, which is where the time goes when products are cheap.
 */
import type { Dense } from '../../arrays/array.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Apply } from '../krylov/operator.js';
import type { Workspace } from '../krylov/workspace.js';

/**
 * The polynomial rises to about the hyperbolic cosine of this at the best value. Any steeper, and products are wasted.
 */
const RISE = 3;

/**
 * Below the least, a filter saves too little. Its rounding error grows with the degree, which single precision feels.
 */
const DEGREES = { least: 5, mostInSingle: 11, most: 61 };

export class ChebyshevFilter {
  private readonly centre: number;
  /** It is negative if the wanted end is the lower. */
  private readonly radius: number;

  /**
   * The polynomial is −1 at `far`, and 1 at `cut`. Its degree is odd, so a value that turns out to lie beyond `far`
   * goes to the unwanted end.
   */
  constructor(
    readonly far: number,
    readonly cut: number,
    readonly degree: number,
  ) {
    this.radius = (cut - far) / 2;
    this.centre = far + this.radius;
  }

  /** The filter for a spectrum that reaches to about `best`, if one is worth having. */
  static between(work: Workspace, far: number, cut: number, best: number): ChebyshevFilter | undefined {
    const most = epsilonOf(work.dtype) > Number.EPSILON ? DEGREES.mostInSingle : DEGREES.most;
    const degree = Math.min(RISE / Math.acosh(1 + (2 * (best - cut)) / (cut - far)), most);
    return degree >= DEGREES.least ? new ChebyshevFilter(far, cut, (degree - 1) | 1) : undefined;
  }

  /** The product with the polynomial, by tⱼ₊₁ = 2·z·tⱼ − tⱼ₋₁. */
  of(work: Workspace, apply: Apply, [even, image]: readonly Dense[]): Apply {
    const { centre, radius, degree } = this;
    return (x, odd) => {
      apply(x, image);
      work.update([odd], [image, x], (y, t) => [y.sub(t.mul(centre)).mul(1 / radius)]);
      for (let j = 2; j <= degree; j++) {
        const [next, last] = j % 2 === 0 ? [even, odd] : [odd, even];
        apply(last, image);
        work.update([next], [image, last, j === 2 ? x : next], (y, t, before) => [
          y
            .sub(t.mul(centre))
            .mul(2 / radius)
            .sub(before),
        ]);
      }
    };
  }

  /** The polynomial's value for one of the operator's, or 1 for any that does not pass the cut. */
  filtered(value: number): number {
    return Math.cosh(this.degree * Math.acosh(Math.max((value - this.centre) / this.radius, 1)));
  }

  /** The operator's value for one of the polynomial's. All that do not pass the cut are put at it. */
  unfiltered(filtered: number): number {
    return this.centre + this.radius * Math.cosh(Math.acosh(Math.max(filtered, 1)) / this.degree);
  }

  /**
   * A bound on the operator's residual, given the polynomial's: an error along a damped vector shows in it the least.
   */
  residualOf(filtered: number, residual: number): number {
    return filtered > 1 ? (residual * Math.abs(this.unfiltered(filtered) - this.far)) / (filtered - 1) : Infinity;
  }
}

/**
 * Judges an eigenpair by r = A·x − λ·M·x, which is computed afresh from the problem as it was given.
 *
 * For any positive diagonal D, the pair is exact for a matrix that differs from A by ‖r‖_D⁻¹ / ‖x‖_D in the units of D,
 * and that moves λ by about ‖r‖_D⁻¹·‖x‖_D / ‖x‖²_M. With the sizes of the rows of A − λ·M as D, this does not depend on
 * their units, and ε·‖x‖²_D / ‖x‖²_M is how far rounding the entries moves λ. A large row counts only as far as x
 * reaches into it.
 */
import type { Dense } from '../../arrays/array.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { abs2, realProduct, type Workspace } from '../krylov/workspace.js';
import { TIE } from './eigenproblem.js';
import type { Pencil } from './pencil.js';
import { complex, magnitude } from './small-matrix.js';

/** How much rounding a long search may gather, as a share of the size of what it adds up. */
export function roundingOf(dtype: DType): number {
  return epsilonOf(dtype) * (epsilonOf(dtype) > Number.EPSILON ? 50 : 1000);
}

export interface Verdict {
  readonly value: Complex;
  /** A bound on the value's error if the problem is Hermitian, and the most that is allowed. */
  readonly error: number;
  readonly allowed: number;
  /** The usual size of the rows that x is spread over, in the units of λ. */
  readonly unit: number;
}

export class Residuals {
  /** The last residual, and the A·x that it came from. */
  readonly r: Dense;
  readonly image: Dense;
  private readonly weighted: Dense | undefined;

  constructor(
    private readonly work: Workspace,
    private readonly pencil: Pick<Pencil, 'A' | 'M' | 'sizes'>,
    private readonly rtol: number,
  ) {
    const { shape } = pencil.sizes[0];
    [this.r, this.image] = [work.zeros(shape), work.zeros(shape)];
    this.weighted = pencil.M && work.zeros(shape);
  }

  /** With no value given, it is the Rayleigh quotient of a Hermitian problem. */
  async judge(x: Dense, given?: Complex): Promise<Verdict> {
    const { work, pencil, rtol, r, image, weighted = x } = this;
    pencil.A(x, image);
    pencil.M?.(x, weighted);
    const [top, bottom, stiffness, inertia, logarithms] = await work.sums(
      5,
      [x, image, weighted, ...pencil.sizes],
      (x, Ax, Mx, a, m) => {
        const [inA, inM] = [a, m].map((size) => x.abs().mul(size).mul(x.abs()));
        return [realProduct(x, Ax), realProduct(x, Mx), inA, inM, inM.mul(a.div(m).log())];
      },
    );
    const value = given ?? complex(top / bottom);
    const size = magnitude(value);
    const energy = stiffness + size * inertia;
    const lambda = value.im === 0 ? value.re : value;
    const [inD, inM] = await work.sums(
      2,
      [image, weighted, ...pencil.sizes],
      (Ax, Mx, a, m) => {
        const residual = Ax.sub(Mx.mul(lambda));
        const scaled = residual.abs().div(Math.sqrt(energy));
        const mass = a.mul(0).add(m);
        const units = [a.add(mass.mul(size)), mass.mul(energy / inertia)];
        return [residual, ...units.map((unit) => abs2(scaled.div(unit.sqrt())))];
      },
      [r],
    );
    const [reach, unit, epsilon] = [energy / inertia, Math.exp(logarithms / inertia), epsilonOf(work.dtype)];
    // Rounding is no excuse if it leaves a value few digits, as where huge entries cancel in A·x.
    const rounding = Math.min(
      roundingOf(work.dtype) * reach,
      Math.max(epsilon ** 0.25 * size, Math.sqrt(epsilon) * unit),
    );
    const error = (Math.sqrt(Math.min(inD, inM)) + epsilon) * reach;
    return { value, error, allowed: TIE * rtol * size + rounding, unit };
  }
}

/** The worst error, in units of what is allowed. */
export function excessOf(verdicts: readonly Verdict[]): number {
  const excess = Math.max(...verdicts.map(({ error, allowed }) => error / allowed));
  return Number.isNaN(excess) ? Infinity : excess;
}

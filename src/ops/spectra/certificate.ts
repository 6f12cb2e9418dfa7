/**
 * Shows that a Hermitian operator has no eigenvalue past a bound outside a basis, in fewer products than a search for
 * one would take, and with three vectors.
 *
 * Lanczos's vector j is pⱼ(op)·v, of length 1, and pⱼ rises beyond its zeros. So if they are all short of the bound, v holds
 * at most 1 / pⱼ(bound) of any eigenvector past it (van Dorsselaer, Hochstenbach and van der Vorst, 2000). A random v
 * holds about 1 / √n of each.
 */
import { windowOf } from '../elementwise/dense.js';
import type { Apply } from '../krylov/operator.js';
import { abs2, inverseOrZero, realProduct, Workspace } from '../krylov/workspace.js';
import { type Basis, isSafeSquare } from './basis.js';
import { Repeats } from './repeats.js';
import { CHANCE_OF_A_MISS } from './survey.js';

/** That side·op is under `bound` wherever it is orthogonal to the basis. */
export interface Claim {
  readonly apply: Apply;
  readonly side: number;
  readonly bound: number;
}

/** A Ritz pair that is not wanted, with its value times the side. */
export interface Spare {
  readonly value: number;
  readonly residual: number;
}

/** The most spare vectors, each of which every step must read, and the share of their gap that their errors may take. */
const SPARES = { most: 16, share: 0.25 };

/**
 * The wider the gap under the bound, the sooner the proof. So the next few Ritz vectors stay in the basis, though they
 * have not converged. By the Schur complement, that is sound if the bound is lowered by Σ residual² / (bound − value).
 */
export function withSpares(bound: number, spares: readonly Spare[]): { count: number; bound: number } {
  let [count, lowered] = [0, bound];
  for (const { value, residual } of spares.slice(0, SPARES.most)) {
    const next = lowered - residual * (residual / (bound - value));
    if (!(value < bound && bound - next <= SPARES.share * (bound - value))) break;
    [count, lowered] = [count + 1, next];
  }
  return { count, bound: lowered };
}

/** It gives up at the first sign of such a value, or after `most` steps. The inner product must be the plain one. */
export async function certify(
  basis: Basis,
  { apply, side, bound }: Claim,
  most: number,
): Promise<{ holds: boolean; steps: number }> {
  const { task, device, dtype, n } = basis.space;
  using work = new Workspace(task, device, dtype);
  using repeats = new Repeats(device);
  const [[v, last, w], components] = [work.vectors(3, n), work.zeros([basis.size])];
  const scalars = work.zeros([2, 1], work.real);
  const [alpha, square] = [0, 1].map((row) => windowOf(scalars, row));
  const step = (): void => {
    apply(v, w);
    work.update([], [v, w], (v, w) => [realProduct(v, w)], alpha);
    work.update([w], [w, v, last, alpha, square], (w, v, last, alpha, square) => [
      w.sub(v.mul(alpha)).sub(last.mul(square.sqrt())),
    ]);
    basis.subtract(w, 0, basis.size, components);
    work.update([], [w], (w) => [abs2(w)], square);
    work.update([last, v], [v, w, square], (v, w, square) => [v, w.mul(inverseOrZero(square.sqrt()))]);
  };

  basis.draw(v);
  let isHopeful = (await basis.orthogonalise(v)).length > 0;
  let [steps, p, before, beta] = [0, 1, 0, 0];
  while (isHopeful && steps++ < most) {
    repeats.run('step', step);
    const [diagonal, squares] = Array.from(await work.read(scalars));
    [p, before, beta] = [((bound - side * diagonal) * p - beta * before) / Math.sqrt(squares), p, Math.sqrt(squares)];
    isHopeful = p > 0 && isSafeSquare(squares, work.real);
    if (isHopeful && p * CHANCE_OF_A_MISS >= Math.sqrt(n)) return { holds: true, steps };
    await task.pause();
  }
  return { holds: false, steps: Math.min(steps, most) };
}

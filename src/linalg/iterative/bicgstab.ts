/**
 * BiCGSTAB (van der Vorst, 1992), preconditioned on the right: a step of BiCG, s = r − α·A·M·p, and then one of least
 * residual, r = s − ω·A·M·s. Inner products are with the first residual, so a new cycle cures most breakdowns.
 */
import { magnitude } from '../../kernels/krylov/hessenberg.js';
import { fieldScalars } from '../../kernels/krylov/recurrence.js';
import type { Method, System } from './method.js';
import { inner, square, stepped } from './workspace.js';

const SCALARS = fieldScalars('rho', 'alpha', 'omega', 'beta');

const begin = SCALARS.step('bicgstabBegin', ({ rho }, { sum }) => rho.set(sum(0)));

const stepLength = SCALARS.step('bicgstabStepLength', ({ rho, alpha }, { sum, monitor }) => {
  monitor.checkDivisor(sum(0));
  alpha.set(rho.div(sum(0)));
});

/** A·M·s is zero where the first half of the step was exact. */
const stabilise = SCALARS.step('bicgstabStabilise', ({ omega }, { sum }) =>
  omega.set(
    sum(1)
      .eq(0)
      .select(0, sum(0).div(sum(1))),
  ),
);

const direction = SCALARS.step('bicgstabDirection', ({ rho, alpha, omega, beta }, { sum, monitor, epsilon }) => {
  const residual = sum(0).parts[0].sqrt();
  monitor.record(residual);
  monitor.checkDivisor(omega);
  monitor.checkDivisor(sum(1), magnitude(sum(1)).le(residual.mul(epsilon ** 2)));
  beta.set(sum(1).div(rho).mul(alpha.div(omega)));
  rho.set(sum(1));
});

export function stabilisedBiconjugateGradients({ space, cols, A, M, r }: System): Method {
  const [d, best, shadow, p, v, s, t] = space.vectors(7, cols);
  const [y, z] = M ? space.vectors(2, cols) : [p, s];
  const { alpha, omega, beta, reduce } = space.scalars(SCALARS);
  return {
    start() {
      space.clear(d);
      reduce([shadow, p], [r], (r) => [r, r, square(r)], begin);
    },
    step() {
      M?.(p, y);
      A(y, v);
      reduce([], [shadow, v], (shadow, v) => [inner(shadow, v)], stepLength);
      space.update([s], [r, v, alpha], (r, v, alpha) => [r.sub(v.mul(alpha))]);
      M?.(s, z);
      A(z, t);
      reduce([], [t, s], (t, s) => [inner(t, s), square(t)], stabilise);
      reduce(
        [r],
        [s, t, shadow, omega],
        (s, t, shadow, omega) => {
          const next = s.sub(t.mul(omega));
          return [next, square(next), inner(shadow, next)];
        },
        direction,
      );
      space.advance(
        { d, best },
        [d, p],
        [d, y, z, p, r, v, alpha, omega, beta, space.live],
        (d, y, z, p, r, v, alpha, omega, beta, live) => [
          stepped(live, d, y.mul(alpha).add(z.mul(omega))),
          r.add(p.sub(v.mul(omega)).mul(beta)),
        ],
      );
    },
    finish: ({ lastIsBest }) => (lastIsBest ? d : best),
  };
}

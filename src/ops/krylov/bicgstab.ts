/**
 * BiCGSTAB (van der Vorst, 1992), preconditioned on the right: a step of BiCG, s = r − α·A·M·p, and then one of least
 * residual, r = s − ω·A·M·s. Inner products are with the first residual, so a new cycle cures most breakdowns.
 */
import { magnitude } from '../../kernels/krylov/hessenberg.js';
import { fieldScalars } from '../../kernels/krylov/recurrence.js';
import type { Iteration, KrylovMethod, System } from './method.js';
import { inner, square } from './vectors.js';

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

function stabilisedBiconjugateGradients({ vectors, cols, A, M, isPreconditioned, r }: System): Iteration {
  const d = vectors.correction(cols, { keepsBest: true });
  const [shadow, p, v, s, t] = vectors.make(5, cols);
  const [y, z] = isPreconditioned ? vectors.make(2, cols) : [p, s];
  const { alpha, omega, beta, reduce } = vectors.scalars(SCALARS);
  return {
    start() {
      d.clear();
      shadow.set(r);
      p.set(r);
      reduce(begin, square(r));
    },
    step() {
      y.set(M(p, y));
      A(y, v);
      reduce(stepLength, inner(shadow, v));
      s.set(r.sub(v.mul(alpha)));
      z.set(M(s, z));
      A(z, t);
      reduce(stabilise, inner(t, s), square(t));
      r.set(s.sub(t.mul(omega)));
      reduce(direction, square(r), inner(shadow, r));
      d.advance(y.mul(alpha).add(z.mul(omega)));
      p.set(r.add(p.sub(v.mul(omega)).mul(beta)));
    },
    finish: d.result,
  };
}

export const BICGSTAB: KrylovMethod = { kind: 'general', begin: stabilisedBiconjugateGradients };

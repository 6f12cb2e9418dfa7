/** Conjugate gradients (Hestenes and Stiefel, 1952): d += α·p, r −= α·A·p, p = M·r + β·p. */
import type { Expr } from '../../compiler/language.js';
import { realScalars } from '../../kernels/krylov/recurrence.js';
import type { Iteration, KrylovMethod, System } from './method.js';
import { realInner } from './vectors.js';

/** rho is rᴴ·M·r, and curvature pᴴ·A·p. If either changes sign, M or A is indefinite. */
const SCALARS = realScalars('rho', 'curvature', 'alpha', 'beta');

const changesSign = (from: Expr, to: Expr): Expr => to.eq(0).or(from.ne(0).and(from.lt(0).xor(to.lt(0))));

const begin = SCALARS.step('cgBegin', ({ rho, curvature }, { sum, monitor }) => {
  rho.set(sum(0));
  curvature.set(0);
  monitor.checkDivisor(rho);
});

const stepLength = SCALARS.step('cgStepLength', ({ rho, curvature, alpha }, { sum, monitor }) => {
  monitor.checkDivisor(sum(0), changesSign(curvature, sum(0)));
  curvature.set(sum(0));
  alpha.set(rho.div(curvature));
});

const direction = SCALARS.step('cgDirection', ({ rho, beta }, { sum, monitor }) => {
  monitor.record(sum(1).sqrt());
  monitor.checkDivisor(sum(0), changesSign(rho, sum(0)));
  beta.set(sum(0).div(rho));
  rho.set(sum(0));
});

function conjugateGradients({ vectors, cols, A, M, measured, r }: System): Iteration {
  const d = vectors.correction(cols, { keepsBest: true });
  const [p, q] = vectors.make(2, cols);
  const { alpha, beta, reduce } = vectors.scalars(SCALARS);
  return {
    start() {
      d.clear();
      p.set(M(r, p));
      reduce(begin, realInner(r, p));
    },
    step() {
      A(p, q);
      reduce(stepLength, realInner(p, q));
      r.set(r.sub(q.mul(alpha)));
      const z = M(r, q);
      reduce(direction, realInner(r, z), measured(r));
      d.advance(p.mul(alpha));
      p.set(z.add(p.mul(beta)));
    },
    finish: d.result,
  };
}

export const CG: KrylovMethod = { kind: 'hermitian', begin: conjugateGradients };

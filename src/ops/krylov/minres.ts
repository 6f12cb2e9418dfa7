/**
 * MINRES (Paige and Saunders, 1975). Lanczos gives A·v = β·u₋ + α·u + β₊·u₊ with v = M·u, and reflections keep the QR
 * factors of its tridiagonal matrix, whose R has the diagonals γ, δ and ε. The residual has a recurrence of its own,
 * since the method's scalars give only its M-norm.
 */
import { hypot } from '../../compiler/math/float.js';
import { SINGULAR_ROUNDINGS } from '../../kernels/krylov/monitor.js';
import { realScalars } from '../../kernels/krylov/recurrence.js';
import type { Iteration, KrylovMethod, System } from './method.js';
import { inverse, realInner, square } from './vectors.js';

// prettier-ignore
const SCALARS = realScalars(
  'alpha', 'beta', 'cos', 'sin', 'gamma', 'delta', 'epsilon', 'nextDelta', 'nextEpsilon', 'phi', 'rest', 'largest',
);

const begin = SCALARS.step('minresBegin', (s, { sum, monitor }) => {
  monitor.checkDivisor(sum(0), sum(0).le(0));
  s.beta.set(sum(0).sqrt());
  s.rest.set(s.beta);
  s.cos.set(-1);
  for (const scalar of [s.sin, s.nextDelta, s.nextEpsilon]) scalar.set(0);
});

const diagonal = SCALARS.step('minresDiagonal', ({ alpha }, { sum }) => alpha.set(sum(0)));

const reflect = SCALARS.step('minresReflect', (s, { sum, monitor, epsilon }) => {
  const { alpha, beta, cos, sin, gamma } = s;
  monitor.stopIf(sum(0).lt(0), 'breakdown');
  beta.set(sum(0).sqrt());
  const pivot = sin.mul(s.nextDelta).sub(cos.mul(alpha));
  s.delta.set(cos.mul(s.nextDelta).add(sin.mul(alpha)));
  s.epsilon.set(s.nextEpsilon);
  s.nextEpsilon.set(sin.mul(beta));
  s.nextDelta.set(cos.mul(beta).neg());
  gamma.set(hypot(pivot, beta));
  s.largest.set(s.largest.max(gamma));
  monitor.checkDivisor(gamma, gamma.le(s.largest.mul(SINGULAR_ROUNDINGS * epsilon)));
  cos.set(pivot.div(gamma));
  sin.set(beta.div(gamma));
  s.phi.set(cos.mul(s.rest));
  s.rest.set(sin.mul(s.rest));
});

const record = SCALARS.step('minresRecord', (_, { sum, monitor }) => monitor.record(sum(0).sqrt()));

function minimumResidual({ vectors, cols, A, M, isPreconditioned, measured, r }: System): Iteration {
  const d = vectors.correction(cols, { keepsBest: true });
  const [u, uBefore, v, q, w, wBefore, room] = vectors.make(isPreconditioned ? 7 : 6, cols);
  const { alpha, beta, sin, gamma, delta, epsilon, phi, reduce } = vectors.scalars(SCALARS);
  return {
    start() {
      d.clear();
      vectors.clear(uBefore, w, wBefore);
      const z = M(r, room);
      reduce(begin, realInner(r, z));
      u.set(r.div(beta));
      v.set(z.div(beta));
    },
    step() {
      A(v, q);
      q.set(q.sub(uBefore.mul(beta)));
      reduce(diagonal, realInner(v, q));
      q.set(q.sub(u.mul(alpha)));
      const z = M(q, room);
      reduce(reflect, realInner(q, z));
      uBefore.set(u);
      u.set(q.mul(inverse(beta)));
      r.set(r.mul(square(sin)).sub(q.mul(phi.div(gamma))));
      reduce(record, measured(r));
      const next = v.sub(wBefore.mul(epsilon)).sub(w.mul(delta)).mul(inverse(gamma));
      d.advance(next.mul(phi));
      vectors.setTogether([wBefore, w], [w, next]);
      v.set(z.mul(inverse(beta)));
    },
    finish: d.result,
  };
}

export const MINRES: KrylovMethod = { kind: 'hermitian', begin: minimumResidual };

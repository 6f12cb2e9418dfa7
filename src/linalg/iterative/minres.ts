/**
 * MINRES (Paige and Saunders, 1975). Lanczos gives A·v = β·u₋ + α·u + β₊·u₊ with v = M·u, and reflections keep the QR
 * factors of its tridiagonal matrix, whose R has the diagonals γ, δ and ε. The residual has a recurrence of its own,
 * since the method's scalars give only its M-norm.
 */
import { hypot } from '../../compiler/math/float.js';
import { SINGULAR_ROUNDINGS } from '../../kernels/krylov/monitor.js';
import { realScalars } from '../../kernels/krylov/recurrence.js';
import type { Term } from '../../kernels/map/term.js';
import type { Method, System } from './method.js';
import { inverse, realInner, square, stepped } from './workspace.js';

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

export function minimumResidual({ space, cols, A, M, r }: System): Method {
  const [d, best, u, uBefore, v, q, w, wBefore] = space.vectors(8, cols);
  const z = M ? space.zeros([cols]) : q;
  const { alpha, beta, sin, gamma, delta, epsilon, phi, reduce } = space.scalars(SCALARS);
  const withSum = (next: Term, other = next): Term[] => [next, realInner(other, next)];
  return {
    start() {
      space.clear(d, uBefore, w, wBefore);
      if (M) M(r, z);
      else space.copy(z, r);
      reduce([], [r, z], (r, z) => [realInner(r, z)], begin);
      space.update([u, v], [r, z, beta], (r, z, beta) => [r.div(beta), z.div(beta)]);
    },
    step() {
      A(v, q);
      reduce([q], [q, uBefore, v, beta], (q, u, v, beta) => withSum(q.sub(u.mul(beta)), v), diagonal);
      if (M) {
        space.update([q], [q, u, alpha], (q, u, alpha) => [q.sub(u.mul(alpha))]);
        M(q, z);
        reduce([], [q, z], (q, z) => [realInner(q, z)], reflect);
      } else reduce([q], [q, u, alpha], (q, u, alpha) => withSum(q.sub(u.mul(alpha))), reflect);
      reduce(
        [uBefore, u, r],
        [u, q, r, beta, sin, phi, gamma],
        (u, q, r, beta, sin, phi, gamma) => {
          const next = r.mul(square(sin)).sub(q.mul(phi.div(gamma)));
          return [u, q.mul(inverse(beta)), next, square(next)];
        },
        record,
      );
      space.advance(
        { d, best },
        [wBefore, w, d, v],
        [wBefore, w, d, v, z, beta, gamma, delta, epsilon, phi, space.live],
        (wBefore, w, d, v, z, beta, gamma, delta, epsilon, phi, live) => {
          const next = v.sub(wBefore.mul(epsilon)).sub(w.mul(delta)).mul(inverse(gamma));
          return [w, next, stepped(live, d, next.mul(phi)), z.mul(inverse(beta))];
        },
      );
    },
    finish: ({ lastIsBest }) => (lastIsBest ? d : best),
  };
}

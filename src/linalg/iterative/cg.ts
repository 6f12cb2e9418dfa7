/** Conjugate gradients (Hestenes and Stiefel, 1952): d += α·p, r −= α·A·p, p = M·r + β·p. */
import type { Expr } from '../../compiler/language.js';
import { realScalars } from '../../kernels/krylov/recurrence.js';
import type { Term } from '../../kernels/map/term.js';
import type { Method, System } from './method.js';
import { realInner, square, stepped } from './workspace.js';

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

export function conjugateGradients({ space, cols, A, M, r }: System): Method {
  const [d, best, p, q] = space.vectors(4, cols);
  const z = M ? q : r;
  const { alpha, beta, reduce } = space.scalars(SCALARS);
  const descend = (r: Term, q: Term, alpha: Term): Term => r.sub(q.mul(alpha));
  return {
    start() {
      space.clear(d);
      M?.(r, z);
      reduce([p], [r, z], (r, z) => [z, realInner(r, z)], begin);
    },
    step() {
      A(p, q);
      reduce([], [p, q], (p, q) => [realInner(p, q)], stepLength);
      if (M) {
        space.update([r], [r, q, alpha], (r, q, alpha) => [descend(r, q, alpha)]);
        M(r, z);
        reduce([], [r, z], (r, z) => [realInner(r, z), square(r)], direction);
      } else {
        const withNorm = (next: Term): Term[] => [next, square(next), square(next)];
        reduce([r], [r, q, alpha], (r, q, alpha) => withNorm(descend(r, q, alpha)), direction);
      }
      space.advance({ d, best }, [d, p], [d, p, z, alpha, beta, space.live], (d, p, z, alpha, beta, live) => [
        stepped(live, d, p.mul(alpha)),
        z.add(p.mul(beta)),
      ]);
    },
    finish: ({ lastIsBest }) => (lastIsBest ? d : best),
  };
}

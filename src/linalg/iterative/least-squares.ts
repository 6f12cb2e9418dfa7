/**
 * LSQR (Paige and Saunders, 1982) and LSMR (Fong and Saunders, 2011), which are CG and MINRES on Aᴴ·A·d = Aᴴ·r. Both
 * rotate the bidiagonal matrix of Golub and Kahan's process, β·u₊ = A·v − α·u and α₊·p₊ = Aᴴ·u₊ − β·p. With v = M·p, a
 * preconditioner needs no factors (Arridge, Betcke and Harhanen, 2014).
 */
import type { DenseArray } from '../../api/arrays.js';
import type { Expr, Variable } from '../../compiler/language.js';
import { hypot } from '../../compiler/math/float.js';
import { realScalars, type Recurrence, type Step } from '../../kernels/krylov/recurrence.js';
import type { Term } from '../../kernels/map/term.js';
import type { Method, System } from './method.js';
import { inverse, realInner, type Scalars, square, stepped } from './workspace.js';

/** u and p are stored times β and α. Each half of a step ends in the sums pᴴ·M·p and pᴴ·p, which `then` takes. */
interface Bidiagonalisation {
  readonly p: DenseArray;
  /** M·p. The caller sets v to z / α, in a pass that it makes anyway. */
  readonly z: DenseArray;
  readonly v: DenseArray;
  start(then: Recurrence): void;
  step(then: Recurrence): void;
}

function bidiagonalise(
  { space, rows, cols, A, adjoint, M, r: u }: System,
  { alpha, beta, reduce }: Scalars<'alpha' | 'beta'>,
  takeBeta: Recurrence,
): Bidiagonalisation {
  const [p, v, s] = space.vectors(3, cols);
  const t = space.zeros([rows]);
  const z = M ? s : p;
  function turnBack(then: Recurrence): void {
    adjoint?.(u, s);
    const next = (s: Term, p: Term, alpha: Term, beta: Term): Term =>
      s.mul(inverse(beta)).sub(p.mul(beta.mul(inverse(alpha))));
    space.update([p], [s, p, alpha, beta], (s, p, alpha, beta) => [next(s, p, alpha, beta)]);
    M?.(p, z);
    reduce([], [p, z], (p, z) => [realInner(p, z), square(p)], then);
  }
  return {
    ...{ p, z, v },
    start(then) {
      space.clear(p);
      reduce([], [u], (u) => [square(u)], takeBeta);
      turnBack(then);
    },
    step(then) {
      A(v, t);
      reduce(
        [u],
        [t, u, alpha, beta],
        (t, u, alpha, beta) => {
          const next = t.sub(u.mul(alpha.mul(inverse(beta))));
          return [next, square(next)];
        },
        takeBeta,
      );
      turnBack(then);
    },
  };
}

function takeAlpha(alpha: Variable, { sum, monitor }: Step<Expr>): void {
  monitor.stopIf(sum(0).lt(0), 'breakdown');
  alpha.set(sum(0).sqrt());
}

/** The rotation that takes (a, b) to (length, 0). */
function rotation(a: Expr, b: Expr, { monitor }: Step<Expr>): { length: Expr; cos: Expr; sin: Expr } {
  const length = hypot(a, b);
  monitor.checkDivisor(length);
  return { length, cos: a.div(length), sin: b.div(length) };
}

const LSQR = realScalars('alpha', 'beta', 'pivot', 'rest', 'stride', 'turn');

const lsqrBeta = LSQR.step('lsqrBeta', ({ beta }, { sum }) => beta.set(sum(0).sqrt()));

const lsqrBegin = LSQR.step('lsqrBegin', ({ alpha, beta, pivot, rest }, step) => {
  takeAlpha(alpha, step);
  pivot.set(alpha);
  rest.set(beta);
});

const lsqrRotate = LSQR.step('lsqrRotate', ({ alpha, beta, pivot, rest, stride, turn }, step) => {
  takeAlpha(alpha, step);
  const { length, cos, sin } = rotation(pivot, beta, step);
  stride.set(cos.mul(rest).div(length));
  turn.set(sin.mul(alpha).div(length));
  pivot.set(cos.mul(alpha).neg());
  rest.set(sin.mul(rest));
  step.monitor.record(rest.mul(cos.abs()).mul(step.sum(1).sqrt()));
});

export function leastSquaresQr(system: System): Method {
  const { space, cols } = system;
  const scalars = space.scalars(LSQR);
  const { alpha, stride, turn } = scalars;
  const { z, v, ...process } = bidiagonalise(system, scalars, lsqrBeta);
  const [d, w] = space.vectors(2, cols);
  return {
    start() {
      space.clear(d);
      process.start(lsqrBegin);
      space.update([v, w], [z, alpha], (z, alpha) => [z.div(alpha), z.div(alpha)]);
    },
    step() {
      process.step(lsqrRotate);
      space.update([v, d, w], [z, d, w, alpha, stride, turn, space.live], (z, d, w, alpha, stride, turn, live) => {
        const v = z.mul(inverse(alpha));
        return [v, stepped(live, d, w.mul(stride)), v.sub(w.mul(turn))];
      });
    },
    finish: () => d,
  };
}

/** rho and rhoBar are the diagonals of the two QR factorisations; cos and sin are the second one's last rotation. */
// prettier-ignore
const LSMR = realScalars(
  'alpha', 'beta', 'pivot', 'rest', 'rho', 'rhoBar', 'cos', 'sin', 'stride', 'turn', 'secondTurn', 'pull',
);

const lsmrBeta = LSMR.step('lsmrBeta', ({ beta }, { sum }) => beta.set(sum(0).sqrt()));

const lsmrBegin = LSMR.step('lsmrBegin', (s, step) => {
  takeAlpha(s.alpha, step);
  s.pivot.set(s.alpha);
  s.rest.set(s.alpha.mul(s.beta));
  for (const scalar of [s.rho, s.rhoBar, s.cos]) scalar.set(1);
  s.sin.set(0);
});

const lsmrRotate = LSMR.step('lsmrRotate', (s, step) => {
  takeAlpha(s.alpha, step);
  const first = rotation(s.pivot, s.beta, step);
  const theta = first.sin.mul(s.alpha);
  const second = rotation(s.cos.mul(first.length), theta, step);
  const zeta = second.cos.mul(s.rest).div(second.length);
  s.secondTurn.set(s.sin.mul(first.length.div(s.rho)).mul(first.length.div(s.rhoBar)));
  s.stride.set(zeta.div(first.length));
  s.turn.set(theta.div(first.length));
  s.pull.set(zeta.mul(first.sin));
  s.pivot.set(first.cos.mul(s.alpha));
  s.rest.set(second.sin.mul(s.rest).neg());
  s.rho.set(first.length);
  s.rhoBar.set(second.length);
  s.cos.set(second.cos);
  s.sin.set(second.sin);
});

const lsmrRecord = LSMR.step('lsmrRecord', (_, { sum, monitor }) => monitor.record(sum(0).sqrt()));

export function leastSquaresMinimumResidual(system: System): Method {
  const { space, cols } = system;
  const scalars = space.scalars(LSMR);
  const { alpha, beta, sin, stride, turn, secondTurn, pull, reduce } = scalars;
  const { p, z, v, ...process } = bidiagonalise(system, scalars, lsmrBeta);
  // The gradient Aᴴ·r has a recurrence of its own, since the method's scalars give only its M-norm.
  const [d, h, hBar, gradient] = space.vectors(4, cols);
  return {
    start() {
      space.clear(d, hBar);
      process.start(lsmrBegin);
      space.update([v, h, gradient], [z, p, alpha, beta], (z, p, alpha, beta) => [
        z.div(alpha),
        z.div(alpha),
        p.mul(beta),
      ]);
    },
    step() {
      process.step(lsmrRotate);
      reduce(
        [gradient],
        [gradient, p, sin, pull],
        (gradient, p, sin, pull) => {
          const next = gradient.mul(square(sin)).sub(p.mul(pull));
          return [next, square(next)];
        },
        lsmrRecord,
      );
      space.update(
        [v, hBar, d, h],
        [z, hBar, d, h, alpha, stride, turn, secondTurn, space.live],
        (z, hBar, d, h, alpha, stride, turn, secondTurn, live) => {
          const [v, next] = [z.mul(inverse(alpha)), h.sub(hBar.mul(secondTurn))];
          return [v, next, stepped(live, d, next.mul(stride)), v.sub(h.mul(turn))];
        },
      );
    },
    finish: () => d,
  };
}

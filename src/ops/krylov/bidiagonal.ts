/**
 * LSQR (Paige and Saunders, 1982) and LSMR (Fong and Saunders, 2011), which are CG and MINRES on Aᴴ·A·d = Aᴴ·r. Both
 * rotate the bidiagonal matrix of Golub and Kahan's process, β·u₊ = A·v − α·u and α₊·p₊ = Aᴴ·u₊ − β·p. With v = M·p, a
 * preconditioner needs no factors (Arridge, Betcke and Harhanen, 2014).
 */
import type { Expr, Variable } from '../../compiler/language.js';
import { hypot } from '../../compiler/math/float.js';
import { realScalars, type Recurrence, type RecurrenceStep } from '../../kernels/krylov/recurrence.js';
import type { Iteration, KrylovMethod, System } from './method.js';
import { inverse, type Quantity, realInner, type Scalars, square, type StoredVector } from './vectors.js';

/** u and p are stored times β and α. Each half of a step ends in the sums pᴴ·M·p and ‖p‖², which `then` takes. */
interface Bidiagonalisation {
  readonly p: StoredVector;
  readonly v: StoredVector;
  start(then: Recurrence): void;
  step(then: Recurrence): void;
}

function bidiagonalise(
  { vectors, rows, cols, A, adjoint, M, measured, r: u }: System,
  { alpha, beta, reduce }: Scalars<'alpha' | 'beta'>,
  takeBeta: Recurrence,
): Bidiagonalisation {
  const [p, v, s] = vectors.make(3, cols);
  const [t] = vectors.make(1, rows);
  /** Returns the next v. */
  function turnBack(then: Recurrence): Quantity {
    reduce(takeBeta, square(u));
    adjoint(u, s);
    p.set(s.mul(inverse(beta)).sub(p.mul(beta.mul(inverse(alpha)))));
    const z = M(p, s);
    reduce(then, realInner(p, z), measured(p));
    return z.mul(inverse(alpha));
  }
  return {
    p,
    v,
    start(then) {
      vectors.clear(p);
      v.set(turnBack(then));
    },
    step(then) {
      A(v, t);
      u.set(t.sub(u.mul(alpha.mul(inverse(beta)))));
      v.set(turnBack(then));
    },
  };
}

function takeAlpha(alpha: Variable, { sum, monitor }: RecurrenceStep<Expr>): void {
  monitor.stopIf(sum(0).lt(0), 'breakdown');
  alpha.set(sum(0).sqrt());
}

/** The rotation that takes (a, b) to (length, 0). */
function rotation(a: Expr, b: Expr, { monitor }: RecurrenceStep<Expr>): { length: Expr; cos: Expr; sin: Expr } {
  const length = hypot(a, b);
  monitor.checkDivisor(length);
  return { length, cos: a.div(length), sin: b.div(length) };
}

const LSQR_SCALARS = realScalars('alpha', 'beta', 'pivot', 'rest', 'stride', 'turn');

const lsqrBeta = LSQR_SCALARS.step('lsqrBeta', ({ beta }, { sum }) => beta.set(sum(0).sqrt()));

const lsqrBegin = LSQR_SCALARS.step('lsqrBegin', ({ alpha, beta, pivot, rest }, step) => {
  takeAlpha(alpha, step);
  pivot.set(alpha);
  rest.set(beta);
});

const lsqrRotate = LSQR_SCALARS.step('lsqrRotate', ({ alpha, beta, pivot, rest, stride, turn }, step) => {
  takeAlpha(alpha, step);
  const { length, cos, sin } = rotation(pivot, beta, step);
  stride.set(cos.mul(rest).div(length));
  turn.set(sin.mul(alpha).div(length));
  pivot.set(cos.mul(alpha).neg());
  rest.set(sin.mul(rest));
  step.monitor.record(rest.mul(cos.abs()).mul(step.sum(1).sqrt()));
});

function leastSquaresQr(system: System): Iteration {
  const { vectors, cols } = system;
  const scalars = vectors.scalars(LSQR_SCALARS);
  const { stride, turn } = scalars;
  const { v, ...process } = bidiagonalise(system, scalars, lsqrBeta);
  const d = vectors.correction(cols, { keepsBest: false });
  const [w] = vectors.make(1, cols);
  return {
    start() {
      d.clear();
      process.start(lsqrBegin);
      w.set(v);
    },
    step() {
      process.step(lsqrRotate);
      d.advance(w.mul(stride));
      w.set(v.sub(w.mul(turn)));
    },
    finish: d.result,
  };
}

export const LSQR: KrylovMethod = { kind: 'least-squares', begin: leastSquaresQr };

/** rho and rhoBar are the diagonals of the two QR factorisations; cos and sin are the second one's last rotation. */
// prettier-ignore
const LSMR_SCALARS = realScalars(
  'alpha', 'beta', 'pivot', 'rest', 'rho', 'rhoBar', 'cos', 'sin', 'stride', 'turn', 'secondTurn', 'pull',
);

const lsmrBeta = LSMR_SCALARS.step('lsmrBeta', ({ beta }, { sum }) => beta.set(sum(0).sqrt()));

const lsmrBegin = LSMR_SCALARS.step('lsmrBegin', (s, step) => {
  takeAlpha(s.alpha, step);
  s.pivot.set(s.alpha);
  s.rest.set(s.alpha.mul(s.beta));
  for (const scalar of [s.rho, s.rhoBar, s.cos]) scalar.set(1);
  s.sin.set(0);
});

const lsmrRotate = LSMR_SCALARS.step('lsmrRotate', (s, step) => {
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

const lsmrRecord = LSMR_SCALARS.step('lsmrRecord', (_, { sum, monitor }) => monitor.record(sum(0).sqrt()));

function leastSquaresMinimumResidual(system: System): Iteration {
  const { vectors, cols, measured } = system;
  const scalars = vectors.scalars(LSMR_SCALARS);
  const { beta, sin, stride, turn, secondTurn, pull, reduce } = scalars;
  const { p, v, ...process } = bidiagonalise(system, scalars, lsmrBeta);
  const d = vectors.correction(cols, { keepsBest: false });
  // The gradient Aᴴ·r has a recurrence of its own, since the method's scalars give only its M-norm.
  const [h, hBar, gradient] = vectors.make(3, cols);
  return {
    start() {
      d.clear();
      vectors.clear(hBar);
      process.start(lsmrBegin);
      h.set(v);
      gradient.set(p.mul(beta));
    },
    step() {
      process.step(lsmrRotate);
      gradient.set(gradient.mul(square(sin)).sub(p.mul(pull)));
      reduce(lsmrRecord, measured(gradient));
      hBar.set(h.sub(hBar.mul(secondTurn)));
      d.advance(hBar.mul(stride));
      h.set(v.sub(h.mul(turn)));
    },
    finish: d.result,
  };
}

export const LSMR: KrylovMethod = { kind: 'least-squares', begin: leastSquaresMinimumResidual };

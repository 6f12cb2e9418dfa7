/**
 * The secular equation f(λ) = 1 + Σ wᵢ/(pᵢ − λ) = 0, whose roots are the eigenvalues of diag(p) + z·zᵀ for wᵢ = zᵢ². The
 * poles ascend and the weights are positive, so root j lies just after pole j. It is kept as a shift from the nearer pole,
 * which gives every pᵢ − λ to full relative accuracy.
 */
import { breakIf, type Expr, forRange, type Source, variable, when } from '../../compiler/language.js';
import { formatOf } from '../../compiler/math/float.js';
import type { Crew } from './crew.js';

export interface SecularEquation {
  /** Pole i, or what stands for it, is source[poles + i], and its weight is source[weights + i], for i in [begin, end). */
  readonly source: Source;
  readonly poles: Expr;
  readonly weights: Expr;
  readonly begin: Expr;
  readonly end: Expr;
  /** The difference of two poles. */
  gap(a: Expr, b: Expr): Expr;
}

/** Three or four turns are usual. After the first limit come only bisections, which cannot need the second. */
const TURNS = { interpolating: 30, all: 100 };

/** The zero of c − a/μ + b/(far − μ) that lies between 0 and `far`, or with `isOutside`, on the other side of 0. */
function zeroOfModel(c: Expr, a: Expr, b: Expr, far: Expr, isOutside: Expr): Expr {
  // For t = μ/far, C·t² − B·t + a = 0. Of the two ways to write a root, one does not cancel.
  const C = c.mul(far);
  const B = C.add(a).add(b);
  const size = C.sub(a).add(b).abs2().add(a.mul(b).mul(4)).sqrt();
  const root = isOutside.select(size.neg(), size);
  const agree = B.gt(0).xor(isOutside);
  const t = agree.select(a.mul(2), B.sub(root)).div(agree.select(B.add(root), C.mul(2)));
  return t.mul(far);
}

/**
 * Root j, as `base` + `shift`. Each turn fits f and its slope with two poles, the root's neighbours, and takes the zero of
 * that. As in Li's solver, it changes between two fits when one is slow: the poles behind the base add to the weight
 * either of the base (the middle way), or of the other neighbour (fixed weight).
 */
export function secularRoot(crew: Crew, equation: SecularEquation, j: Expr): { base: Expr; shift: Expr } {
  const { source, poles, weights, begin, end, gap } = equation;
  const isLast = j.add(1).eq(end);
  const left = isLast.select(j.sub(1), j);
  const other = isLast.select(left.max(begin), j.add(1));
  const [base, neighbour] = [j, other].map((i) => variable(source.at(poles.add(i))));
  const nearWeight = variable(source.at(weights.add(j)));
  const farWeight = variable(other.eq(j).select(0, source.at(weights.add(other))));
  const zero = base.like(0);
  const { bias, digits } = formatOf(zero);
  const epsilon = 2 ** (1 - digits);

  const [total] = crew.sum(begin, isLast.select(end, begin), [zero], (run) => [run.load(source, weights)]);
  const far = variable(gap(neighbour, base));
  const shift = variable(isLast.select(total, far.mul(0.5)));
  const [low, high] = [variable(zero), variable(shift.mul(2))];
  const [previous, isMiddleWay] = [variable(zero), variable(zero.ne(0))];

  forRange(0, TURNS.all, (turn) => {
    const sumOver = (from: Expr, to: Expr): Expr[] =>
      crew.sum(from, to, [zero, zero], (run) => {
        const inverse = run.splat(zero.like(1)).div(gap(run.load(source, poles), base).sub(shift));
        const term = run.load(source, weights).mul(inverse);
        return [term, term.mul(inverse)];
      });
    const [[below, slopeBelow], [above, slopeAbove]] = [sumOver(begin, left), sumOver(left.add(2), end)];
    const [nearTerm, farTerm] = [nearWeight.div(shift), farWeight.div(far.sub(shift))];
    const rest = below.add(above).add(1);
    const f = rest.add(farTerm.sub(nearTerm));

    when(turn.eq(0).and(isLast.not()).and(f.lt(0)), () => {
      const weight = nearWeight.get();
      nearWeight.set(farWeight);
      farWeight.set(weight);
      base.set(neighbour);
      for (const distance of [far, shift]) distance.set(distance.neg());
      high.set(0);
    });
    const size = above.sub(below).add(nearTerm.abs()).add(farTerm.abs()).add(1);
    breakIf(f.abs().gt(size.mul(epsilon)).not());
    when(
      f.gt(0),
      () => high.set(shift),
      () => low.set(shift),
    );

    const isSlow = f.mul(previous).gt(0).and(f.abs().mul(10).gt(previous.abs()));
    isMiddleWay.set(isMiddleWay.xor(isSlow).and(isLast.not()));
    previous.set(f);
    const [behind, beyond] = [shift.gt(0), shift.lt(0)].map((isBelow) => isBelow.select(slopeBelow, slopeAbove));
    const [nearSlope, farSlope] = [isMiddleWay.select(behind, 0), isMiddleWay.select(beyond, beyond.add(behind))];
    const toFar = far.sub(shift);
    const [nearPull, farPull] = [shift.mul(nearSlope), toFar.mul(farSlope)];
    const [a, b] = [nearWeight.add(shift.mul(nearPull)), farWeight.add(toFar.mul(farPull))];
    const next = variable(zeroOfModel(rest.add(nearPull).sub(farPull), a, b, far, isLast));
    breakIf(next.sub(shift).abs().le(shift.abs().mul(epsilon)));

    const isInside = (): Expr => next.gt(low).and(next.lt(high));
    when(isInside().and(turn.lt(TURNS.interpolating)).not(), () => {
      const [one, two] = [low, high].map((bound) => bound.abs().max(2 ** (digits - bias)));
      const middle = one.sqrt().mul(two.sqrt());
      next.set(shift.gt(0).select(middle, middle.neg()));
      isMiddleWay.set(isMiddleWay.not());
    });
    breakIf(isInside().not());
    shift.set(next);
  });
  return { base: base.get(), shift: shift.get() };
}

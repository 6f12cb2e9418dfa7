/** Comparisons for every type, as NumPy has them: false is below true, and complex numbers go by real part first. */
import { ComplexExpr, type Expr, type Value } from '../language.js';

export function less(a: Value, b: Value): Expr {
  const [[x, xi], [y, yi]] = [a.parts, b.parts];
  if (a.type === 'bool') return x.not().and(y);
  if (!(a instanceof ComplexExpr)) return x.lt(y);
  const ordered = a.isNaN().or(b.isNaN()).not();
  return ordered.and(x.lt(y).or(x.eq(y).and(xi.lt(yi))));
}

export function lessOrEqual(a: Value, b: Value): Expr {
  return a.type === 'bool' || a instanceof ComplexExpr ? less(a, b).or(a.eq(b)) : a.parts[0].le(b);
}

/** The smaller, or NaN if either is. */
export function minimum(a: Value, b: Value): Value {
  return a instanceof ComplexExpr ? lessOrEqual(a, b).or(a.isNaN()).select(a, b) : a.parts[0].min(b);
}

/** The larger, or NaN if either is. */
export function maximum(a: Value, b: Value): Value {
  return a instanceof ComplexExpr ? lessOrEqual(b, a).or(a.isNaN()).select(a, b) : a.parts[0].max(b);
}

/** Whether two values are equal, counting NaN as equal to NaN. */
export function same(a: Value, b: Value): Expr {
  const alike = a.parts.map((part, k) => part.eq(b.parts[k]).or(part.isNaN().and(b.parts[k].isNaN())));
  return alike.reduce((all, one) => all.and(one));
}

export function isFinite(value: Value): Expr {
  const finite = value.parts.map((part) => (part.isFloat ? part.abs().lt(Infinity) : part.eq(part)));
  return finite.reduce((all, one) => all.and(one));
}

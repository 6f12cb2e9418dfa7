/**
 * GMRES's small problem, min ‖e₁ − H·y‖ for an upper Hessenberg H, which plane rotations reduce to R·y = g one column
 * at a time. Column j of R is at j·width, and rotation j is [c s; −s̄ c] with c real.
 */
import {
  cast,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  variable,
} from '../../compiler/language.js';
import { abs } from '../../compiler/math/complex.js';
import { hypot } from '../../compiler/math/float.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import { monitorOf, type Real, SINGULAR_ROUNDINGS } from './monitor.js';

export function magnitude(value: Value): Expr {
  return value.parts.length === 1 ? value.parts[0].abs() : abs(value as never);
}

/**
 * Adds column j. Its entries are the conjugates of `first` + `second`, from two passes of Gram–Schmidt, and under them
 * the root of `squares`.
 */
export const addColumn = memo((type: DType) => {
  const params = {
    ...{ first: input(type), second: input(type), squares: input(realOf(type)) },
    ...{ R: output(type), rotations: output(type), g: output(type) },
    ...{ j: int, width: int, monitor: monitorOf(realOf(type) as Real) },
  };
  return kernel('addColumn', params, ({ first, second, squares, R, rotations, g, j, width, monitor }) =>
    monitor.step(() => {
      const entry = (i: Expr | number): Value => (first.at(i) as Value).add(second.at(i)).conj();
      const column = j.mul(width);
      const pivot = variable(entry(0));
      const size = variable(magnitude(pivot));
      forRange(0, j, (i) => {
        const [cos, sin]: Value[] = [rotations.at(i.mul(2)), rotations.at(i.mul(2).add(1))];
        const below = entry(i.add(1));
        R.store(column.add(i), cos.mul(pivot).add(sin.mul(below)));
        pivot.set(cos.mul(below).sub(sin.conj().mul(pivot)));
        size.set(size.max(magnitude(below)));
      });

      const [height, last] = [magnitude(pivot), squares.at(0).sqrt()];
      const length = hypot(height, last);
      monitor.checkDivisor(length, length.le(size.mul(SINGULAR_ROUNDINGS * epsilonOf(type))));
      const phase = height.eq(0).select(1, pivot.div(height));
      const [cos, sin] = [height.div(length), phase.mul(last.div(length))];
      rotations.store(j.mul(2), cast(cos, type));
      rotations.store(j.mul(2).add(1), sin);
      R.store(column.add(j), phase.mul(length));

      const rest: Value = j.eq(0).select(1, g.at(j));
      const left = sin.conj().mul(rest).neg();
      g.store(j, rest.mul(cos));
      g.store(j.add(1), left);
      monitor.record(magnitude(left));
    }),
  );
});

/** y = R⁻¹·g, for the first `count` columns. */
export const backSubstitute = memo((type: DType) => {
  const params = { R: input(type), g: input(type), y: output(type), count: int, width: int };
  return kernel('backSubstitute', params, ({ R, g, y, count, width }) =>
    forRange(0, count, (done) => {
      const i = count.sub(done).sub(1);
      const rest = variable<Value>(g.at(i));
      forRange(i.add(1), count, (j) => rest.set(rest.sub((y.at(j) as Value).mul(R.at(j.mul(width).add(i))))));
      y.store(i, rest.div(R.at(i.mul(width).add(i))));
    }),
  );
});

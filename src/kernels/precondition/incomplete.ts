/** A ≈ L·U on A's own pattern, with both factors in place of its values. L's diagonal is 1, and is not stored. */
import { bisect, type Expr, forRange, input, memo, output, type Value, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { wavefront } from '../direct/wavefront.js';

/** `diagonals` has the position of each row's diagonal entry. */
const PATTERN = { ptr: input('i32'), idx: input('i32'), diagonals: input('i32') };

/** Gaussian elimination by rows, which drops whatever falls outside the pattern. */
export const eliminate = memo((type: DType) =>
  wavefront('eliminate', 'lower', { ...PATTERN, values: output(type) }, ({ ptr, idx, diagonals, values }, row) =>
    forRange(ptr.at(row), diagonals.at(row), (p) => {
      const earlier = idx.at(p);
      const pivot = diagonals.at(earlier);
      const multiplier = (values.at(p) as Value).div(values.at(pivot));
      values.store(p, multiplier);

      // The shorter row is walked and the longer one searched, so a dense row costs no more than its entries.
      const own = [p.add(1), ptr.at(row.add(1))];
      const other = [pivot.add(1), ptr.at(earlier.add(1))];
      const ownIsShorter = own[1].sub(own[0]).le(other[1].sub(other[0]));
      const walked = own.map((bound, k) => ownIsShorter.select(bound, other[k]));
      const searched = own.map((bound, k) => ownIsShorter.select(other[k], bound));
      forRange(walked[0], walked[1], (step) => {
        const column = idx.at(step);
        const found = bisect(searched[0], searched[1], (q) => idx.at(q).ge(column));
        const subtract = (target: Expr, source: Expr): void =>
          values.store(target, (values.at(target) as Value).sub(multiplier.mul(values.at(source))));
        when(found.lt(searched[1]), () =>
          when(idx.at(found).eq(column), () =>
            subtract(ownIsShorter.select(step, found), ownIsShorter.select(found, step)),
          ),
        );
      });
    }),
  ),
);

/**
 * Long sums in f32. Adding n terms one by one can lose n roundings: a million tenths are out by 1%. So terms are added
 * in short blocks, and each block's sum is carried to a total, with what that rounds off going on to the next block
 * (Kahan). The error is then that of one block, however many there are, and a short sum is just what it would have been.
 */
import { breakIf, type Expr, forRange, loop, type Value, type Variable, variable } from '../language.js';
import type { DType, ElementType } from '../../core/dtype.js';
import { asRounded, minus } from './float.js';

/** Turns a block. A carry costs about as much as four, and a block's error is at most about 2⁻²⁶ for each. */
export const BLOCK = { statistic: 16, product: 64 };

/** Whether sums that are computed in this type need such care. In f64, 2³¹ terms still leave seven digits at the worst. */
export function drifts(type: ElementType): boolean {
  return type === 'f32' || type === 'c64';
}

export interface Stepping {
  readonly step?: number;
  readonly block?: number;
}

/** `forRange`, for a `body` that adds terms to `sums`, and does nothing else with them. */
export function forTerms(
  sums: readonly Variable<Value>[],
  begin: Expr | number,
  end: Expr | number,
  body: (index: Expr) => void,
  { step = 1, block = BLOCK.product }: Stepping = {},
): void {
  if (!sums.some((sum) => drifts(sum.type))) return forRange(begin, end, body, step);
  const [from, last, span] = [variable(begin), variable(end), block * step];
  // Adding −0 changes nothing, not even the sign of a zero.
  const totals = sums.map((sum) => variable(sum.mapParts((part) => part.like(-0))));
  loop(() => {
    const isLast = last.sub(from).le(span);
    forRange(from, isLast.select(last, from.add(span)), body, step);
    breakIf(isLast);
    sums.forEach((sum, k) => {
      const total = totals[k].add(sum).mapParts(asRounded);
      sum.set(total.mapParts((part, p) => lost(part, totals[k].parts[p], sum.parts[p])));
      totals[k].set(total);
    });
    from.set(from.add(span));
  });
  sums.forEach((sum, k) => sum.set(totals[k].add(sum)));
}

/** What rounding took from `later` in total = earlier + later. An infinite total has no such part. */
function lost(total: Expr, earlier: Expr, later: Expr): Expr {
  const rest = minus(later, minus(total, earlier));
  return rest.abs().lt(Infinity).select(rest, 0);
}

/** high + low + term, as the real and imaginary parts of a c64: twice f32's digits, where there is no f64. */
export function addToPair<V extends Value>(pair: V, term: Expr): V {
  const [high, low] = pair.parts;
  const later = asRounded(term.add(low));
  const total = asRounded(high.add(later));
  return pair.withParts([total, lost(total, high, later)]);
}

/** The type with twice the digits, for sums that lie in memory, where blocks will not do. */
export function doubled(type: DType): DType {
  return type === 'f32' ? 'f64' : type === 'c64' ? 'c128' : type;
}

/** Up to this many terms, such a sum keeps five digits as it is. */
export const LONGEST_PLAIN_SUM = 512;

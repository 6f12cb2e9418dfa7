/**
 * Where a merge stands after some number of steps, by bisection: the merge path of Odeh, Green, Mwassi, Shmueli and
 * Birk (2012). Cutting there shares work evenly, whatever the data.
 */
import { bisect, type Expr } from '../../compiler/language.js';

/**
 * Where the first of two sorted ranges has got to, once the places in both add up to `diagonal`. `isAfter` says whether
 * the first's element at one place comes after the second's at another.
 */
export function cutLists(
  [beginA, endA]: readonly [Expr, Expr],
  [beginB, endB]: readonly [Expr, Expr],
  diagonal: Expr,
  isAfter: (inA: Expr, inB: Expr) => Expr,
): Expr {
  const [least, most, lastB] = [beginA.max(diagonal.sub(endB)), endA.min(diagonal.sub(beginB)), diagonal.sub(1)];
  return bisect(least, most, (at) => isAfter(at, lastB.sub(at)));
}

/**
 * How many rows have ended after `steps`, where taking an entry and ending a row are one step each (Merrill and Garland,
 * 2016). It is known to be from `least` to `most`. Rows and entries together can pass 2³¹, so steps count as u32.
 */
export function cutRows(entriesBefore: (row: Expr) => Expr, least: Expr | number, most: Expr, steps: Expr): Expr {
  return bisect(least, most, (row) => entriesBefore(row.add(1)).to('u32').add(row.to('u32')).ge(steps.to('u32')));
}

/** An axis, cut into one run of indices for each rank. */
import { sequence } from '../core/shape.js';
import type { Communicator } from './communicator.js';

/** The indices from `start` up to but not including `end`. It is what `slice` takes. */
export type Range = readonly [start: number, end: number];

/** Rank r has the indices from cuts[r] to cuts[r + 1]. */
export type Cuts = readonly number[];

export function rangeOf(cuts: Cuts, rank: number): Range {
  return [cuts[rank], cuts[rank + 1]];
}

export function lengthOf([start, end]: Range): number {
  return end - start;
}

export function evenCuts(length: number, parts: number): Cuts {
  const [each, spare] = [Math.floor(length / parts), length % parts];
  return sequence(parts + 1).map((part) => part * each + Math.min(part, spare));
}

export function cutsOfLengths(lengths: readonly number[]): Cuts {
  const cuts = [0];
  lengths.forEach((length, k) => cuts.push(cuts[k] + length));
  return cuts;
}

export function lengthsOf(cuts: Cuts): number[] {
  return cuts.slice(1).map((end, k) => end - cuts[k]);
}

/** How many of a sorted list are below `value`. */
export function countBelow(sorted: ArrayLike<number>, value: number): number {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Cuts that give each rank an equal share of the entries, to within a row. `rows` are those of this rank's entries,
 * sorted. All the cuts are bisected for at once, so no rank ever counts the whole axis.
 */
export function balancedCuts(ranks: Communicator, rows: Int32Array, length: number): Cuts {
  const [total] = ranks.sumCounts([rows.length]);
  if (total === 0 || ranks.size === 1) return evenCuts(length, ranks.size);
  const targets = evenCuts(total, ranks.size).slice(1, -1);
  const [low, high] = [0, length].map((bound) => targets.map(() => bound));
  while (low.some((bound, k) => bound < high[k])) {
    const middles = low.map((bound, k) => Math.floor((bound + high[k]) / 2));
    ranks.sumCounts(middles.map((middle) => countBelow(rows, middle))).forEach((below, k) => {
      if (below < targets[k]) low[k] = middles[k] + 1;
      else high[k] = middles[k];
    });
  }
  return [0, ...low, length];
}

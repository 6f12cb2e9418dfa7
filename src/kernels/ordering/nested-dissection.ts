/**
 * Nested dissection: a separator is eliminated after the two parts that it leaves, so no fill joins them. All the parts
 * of one depth are cut at once, and the leaves are left to minimum fill.
 */
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { SEPARATOR } from './cut.js';
import { isWorthCutting, trialsFor } from './effort.js';
import { type Graph, isAsSparseAsSquareGrid, workOf } from './graph.js';
import { type Leaf, leafKernel, orderLeaves } from './leaves.js';
import { type Part, type Portion, type Separation, split, wholeOf } from './parts.js';
import { findSeparators, separatorKernel } from './separator.js';

/** Lopsided cuts could go on for as many levels as there are vertices. */
const DEEPEST = 20;

/** A separator with more than this share of a part's weight saves nothing. */
const WIDEST_SEPARATOR = 0.4;

const ALL_SIDES = 0b111;

function separatorWeight(part: Part, { halves }: Separation): number {
  return part.weight - halves[0].weight - halves[1].weight;
}

function cheapest(part: Part, separations: readonly Separation[]): Separation {
  const costOf = (one: Separation): number =>
    (separatorWeight(part, one) + 1) / (one.halves[0].weight * one.halves[1].weight);
  return separations.reduce((best, one) => (costOf(one) < costOf(best) ? one : best));
}

/** An order for the Cholesky factor of a graph, or undefined if `suits` refuses what a first search shows of it. */
export function* nestedDissection(
  job: Job,
  graph: Graph,
  suits?: (whole: Part) => boolean,
): Steps<Indices | undefined> {
  const n = graph.rows;
  const dissection = { graph, order: job.alloc('i32', n), home: job.alloc('i32', n) };
  job.prepare([leafKernel, ...(isAsSparseAsSquareGrid(graph) ? [] : [separatorKernel])], workOf(graph));
  let { lists, parts } = yield* split(job, dissection, undefined, [{ ...wholeOf(graph), mask: 1, place: 0 }]);
  if (suits?.(parts[0]) === false) {
    job.free(dissection.order, dissection.home, ...Object.values(lists));
    return undefined;
  }
  const dense = n - parts[0].count;
  const last = { ...wholeOf(graph), mask: 1 << SEPARATOR, place: n - dense, home: -n };
  if (dense > 0) yield* split(job, dissection, undefined, [last]);
  if (dense === n) return dissection.order;

  const leaves: Leaf[] = [];
  let separated = dense;
  function portionsOf(from: Part, separation: Separation, depth: number): Portion[] {
    const [{ place, count, edges }, { halves }] = [from, separation];
    const [source, weight] = [{ from, separation }, separatorWeight(from, separation)];
    if (halves.some((half) => half.count === 0) || weight > WIDEST_SEPARATOR * from.weight) {
      return [{ ...source, mask: ALL_SIDES, place, count, edges, home: place }];
    }
    const both = halves.map((half, side) => {
      const portion = { ...source, ...half, mask: 1 << side, place: place + side * halves[0].count };
      const isCut = depth < DEEPEST && isWorthCutting(half, from, weight, n);
      return isCut ? portion : { ...portion, home: portion.place };
    });
    const [before, home] = [halves[0].count + halves[1].count, separated - n];
    separated += count - before;
    return [...both, { ...source, mask: 1 << SEPARATOR, place: place + before, count: count - before, edges, home }];
  }
  for (let depth = 1; parts.length > 0; depth++) {
    const trials = parts.flatMap(trialsFor);
    const { sides, separations } = yield* findSeparators(job, lists, trials);
    const portions = parts.flatMap((part) => {
      const found = separations.filter((_, k) => trials[k].part === part);
      return portionsOf(part, cheapest(part, [...found, part.sweep]), depth);
    });
    const next = yield* split(job, dissection, { lists, sides }, portions);
    leaves.push(...next.parts.filter(({ place }, k) => portions[k].home === place));
    job.free(sides, ...Object.values(lists));
    [lists, parts] = [next.lists, next.parts.filter((_, k) => portions[k].home === undefined)];
  }
  yield* orderLeaves(job, dissection, leaves, { separated, dense });
  job.free(dissection.home);
  return dissection.order;
}

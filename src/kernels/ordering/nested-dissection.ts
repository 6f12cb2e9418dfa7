/**
 * Nested dissection: a separator is eliminated after the two parts that it leaves, so no fill joins them. All the parts
 * of one depth are cut at once. What is tried depends on the graph alone, so the order is the same on any thread count.
 */
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { SEPARATOR } from './cut.js';
import type { Graph } from './graph.js';
import { type Leaf, orderLeaves } from './leaves.js';
import { type Part, type Selection, split } from './parts.js';
import { findSeparators, type Separation, type Trial } from './separator.js';

/** A part is a leaf if it has this few vertices, or this share of them all. That also bounds the number of parts. */
const SMALLEST_PART = 100;
const SMALLEST_SHARE = 1 / 64;

/** Lopsided cuts could go on for as many levels as there are vertices. */
const DEEPEST = 16;

/** A separator with more than this share of a part's weight saves nothing. */
const WIDEST_SEPARATOR = 0.4;

const SWEEPS = 1;
const TRIALS = 1;
const ATTEMPTS = 4;

function trialsFor(part: Part): Trial[] {
  const sweeps = Array.from({ length: SWEEPS }, (_, seed) => ({ part, seed, attempts: 0 }));
  return [...sweeps, ...Array.from({ length: TRIALS }, (_, seed) => ({ part, seed, attempts: ATTEMPTS }))];
}

/** An order for the Cholesky factor of a graph, or undefined if `suits` refuses what a first search shows of it. */
export function* nestedDissection(
  job: Job,
  graph: Graph,
  suits?: (whole: Part) => boolean,
): Steps<Indices | undefined> {
  const n = graph.rows;
  const dissection = { graph, order: job.alloc('i32', n), home: job.alloc('i32', n) };
  const whole = { from: { place: 0, count: n, listsAt: 0 }, sidesAt: 0, count: n, edges: graph.idx.length };
  let { lists, parts } = yield* split(job, dissection, undefined, [{ ...whole, mask: 1, place: 0 }]);
  if (suits?.(parts[0]) === false) return undefined;
  const dense = n - parts[0].count;
  if (dense > 0)
    yield* split(job, dissection, undefined, [{ ...whole, mask: 1 << SEPARATOR, place: n - dense, home: -n }]);
  if (dense === n) return dissection.order;

  const smallest = Math.max(SMALLEST_PART, n * SMALLEST_SHARE);
  const leaves: Leaf[] = [];
  let separated = dense;
  function selectionsOf({ trial: { part }, sidesAt, halves, weight, cost }: Separation, depth: number): Selection[] {
    const [source, { place, count, edges }] = [{ from: part, sidesAt }, part];
    const asLeaf = (selection: Selection): Selection => ({ ...selection, home: selection.place });
    if (cost === Infinity || weight > WIDEST_SEPARATOR * part.weight)
      return [asLeaf({ ...source, mask: 7, place, count, edges })];
    const inHalves = halves[0].count + halves[1].count;
    const separator = {
      ...source,
      mask: 1 << SEPARATOR,
      place: place + inHalves,
      count: count - inHalves,
      edges: 0,
      home: separated - n,
    };
    separated += separator.count;
    const both = halves.map((half, side) => ({
      ...source,
      ...half,
      mask: 1 << side,
      place: place + side * halves[0].count,
    }));
    return [...both.map((half) => (half.count > smallest && depth < DEEPEST ? half : asLeaf(half))), separator];
  }
  for (let depth = 1; parts.length > 0; depth++) {
    const { sides, separations } = yield* findSeparators(job, lists, parts.flatMap(trialsFor));
    const best = new Map<Part, Separation>();
    for (const one of separations)
      if (!(one.cost >= (best.get(one.trial.part)?.cost ?? NaN))) best.set(one.trial.part, one);
    const selections = [...best.values()].flatMap((separation) => selectionsOf(separation, depth));
    const next = yield* split(job, dissection, { lists, sides }, selections);
    leaves.push(...next.parts.filter(({ place }, k) => selections[k].home === place));
    job.free(sides, ...Object.values(lists));
    [lists, parts] = [next.lists, next.parts.filter((_, k) => selections[k].home === undefined)];
  }
  yield* orderLeaves(job, dissection, leaves, { separated, dense });
  job.free(dissection.home);
  return dissection.order;
}

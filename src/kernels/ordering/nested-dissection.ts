/**
 * Nested dissection: a separator is eliminated after the two parts that it leaves, so no fill joins them. All the parts
 * of one depth are cut at once. What is tried depends on the graph alone, so the order is the same on any thread count.
 */
import { sequence } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { SEPARATOR } from './cut.js';
import type { Graph } from './graph.js';
import { type Leaf, orderLeaves } from './leaves.js';
import { type Part, type Selection, split } from './parts.js';
import { findSeparators, type Separation, type Trial } from './separator.js';

/** A part with this few vertices is a leaf, and so is one with this share of them all, which bounds the number of parts. */
const SMALLEST_PART = 100;
const SMALLEST_SHARE = 1 / 1024;

/** A part with more than this share of the vertices is cut whatever is at stake, so that the cores have leaves to share. */
const LARGEST_SHARE = 1 / 20;

/** The stakes at which a smaller part is worth cutting, and at which any part is worth a further trial. */
const STAKE_TO_CUT = 2;
const STAKE_A_TRIAL = 1000;
const MOST_TRIALS = 4;
const ATTEMPTS = 4;

/** A part's separator is usually about this share of its front, and of the separator before it. */
const SHARE_OF_FRONT = 1 / 3;
const SHARE_OF_LAST = 0.6;

/** A part is a grid if no vertex has more neighbours than this, and on average they have this share of the most. */
const GRID_DEGREE = 6;
const GRID_SHARE = 0.9;

/** The square of a plane grid's front is under this multiple of its size. */
const PLANE_FRONT = 3;

/** Stars around hubs make poor groups. Above this stake they are used only if degrees average this share of the most. */
const STAKE_FOR_PAIRS = 100;
const EVEN_SHARE = 0.6;

/** Lopsided cuts could go on for as many levels as there are vertices. */
const DEEPEST = 16;

/** A separator with more than this share of a part's weight saves nothing. */
const WIDEST_SEPARATOR = 0.4;

/** A vertex takes about as long to cut as this many edges. */
const EDGES_A_VERTEX = 8;

/** What a better cut could save, against what it costs to seek: the separator's dense arithmetic, for each edge. */
function stakeOf({ count, edges }: Pick<Part, 'count' | 'edges'>, separator: number): number {
  return (separator * separator * separator) / (edges + EDGES_A_VERTEX * count);
}

/** On a regular grid, a sweep finds oblique cuts that coarsening would miss. Elsewhere coarsening does better. */
function trialsFor(part: Part): Trial[] {
  const { count, edges, weight, degree, front } = part;
  const stake = stakeOf(part, (SHARE_OF_FRONT * front * weight) / count);
  const further = Math.min(Math.floor(Math.sqrt(stake / STAKE_A_TRIAL)), MOST_TRIALS - 1);
  const evenness = edges / Math.max(degree * count, 1);
  const isGrid = degree <= GRID_DEGREE && evenness >= GRID_SHARE;
  const byStars = stake < STAKE_FOR_PAIRS || evenness >= EVEN_SHARE;
  const sweeps = isGrid || further > 0 ? [{ part, seed: 0, attempts: 0, byStars }] : [];
  const seeds = sequence(isGrid && front * front <= PLANE_FRONT * count ? further : further + 1);
  return [...sweeps, ...seeds.map((seed) => ({ part, seed, attempts: ATTEMPTS, byStars }))];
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
  function selectionsOf({ trial: { part }, sidesAt, halves, weight }: Separation, depth: number): Selection[] {
    const [source, { place, count, edges }] = [{ from: part, sidesAt }, part];
    const asLeaf = (selection: Selection): Selection => ({ ...selection, home: selection.place });
    if (halves.some((half) => half.count === 0) || weight > WIDEST_SEPARATOR * part.weight)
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
    const isWorthCutting = (half: Selection): boolean =>
      half.count > smallest && (half.count > LARGEST_SHARE * n || stakeOf(half, SHARE_OF_LAST * weight) > STAKE_TO_CUT);
    return [...both.map((half) => (depth < DEEPEST && isWorthCutting(half) ? half : asLeaf(half))), separator];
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

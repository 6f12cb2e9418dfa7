/** How hard nested dissection tries on each part. It depends on the part alone, and never on the number of threads. */
import { sequence } from '../../core/shape.js';
import type { Half, Part } from './parts.js';
import type { CutTrial } from './separator.js';

/** A part with this few vertices is a leaf, and so is one with this share of them all, which bounds the number of parts. */
const SMALLEST_PART = 100;
const SMALLEST_SHARE = 1 / 1024;

/** A part with more than this share of the vertices is cut whatever is at stake, so that the cores have leaves to share. */
const LARGEST_SHARE = 1 / 12;

/**
 * The stakes at which a smaller part is worth cutting. Minimum fill is at its best on a square grid, and poor on one of
 * triangles, which a sweep cuts for little.
 */
const STAKE_TO_CUT = { square: Infinity, triangular: 0.1, other: 3 };

/** Above this stake a trial makes more attempts, and avoids stars if some vertices are hubs. */
const HIGH_STAKE = 100;
const ATTEMPTS = { low: 2, high: 4 };

/** The trials of a part grow as the square root of its stake, in units of this. */
const STAKE_A_TRIAL = 1500;
const MOST_TRIALS = 4;

/** A part's separator is usually about this share of its front, and of the separator before it. */
const SHARE_OF_FRONT = 1 / 3;
const SHARE_OF_LAST = 0.6;

/** A vertex takes about as long to cut as this many edges. */
const EDGES_A_VERTEX = 8;

/** The average degree, as a share of the largest, in a graph with no hubs, and in a regular grid. */
const EVENNESS = { noHubs: 0.6, grid: 0.9 };

/** The square of a plane grid's front is under this multiple of its size. */
const PLANE_FRONT = 3;

/** A solid's front is under this multiple of n^(2/3). Above this stake it is thick. */
const SOLID = { front: 4, stake: 200 };

/** The size of a graph, in edges: about what it costs to cut. */
export function bulkOf({ count, edges }: Pick<Half, 'count' | 'edges'>): number {
  return edges + EDGES_A_VERTEX * count;
}

/** What a better cut could save, against what it costs to seek: the separator's dense arithmetic, for each edge. */
function stakeOf(part: Half, separator: number): number {
  return (separator * separator * separator) / bulkOf(part);
}

function stakeOfWhole(part: Part): number {
  return stakeOf(part, (SHARE_OF_FRONT * part.front * part.weight) / part.count);
}

function isEven({ count, edges, degree }: Part, share: number): boolean {
  return edges >= share * degree * count;
}

function kindOf(part: Part): keyof typeof STAKE_TO_CUT {
  const { count, degree, front } = part;
  if (degree > 6 || !isEven(part, EVENNESS.grid) || front * front > PLANE_FRONT * count) return 'other';
  return degree > 4 ? 'triangular' : 'square';
}

/** Whether a part is a regular solid mesh with so much at stake that minimum fill cannot compete. */
export function isThickSolid(part: Part): boolean {
  const { count, front } = part;
  const isSolid = isEven(part, EVENNESS.noHubs) && front ** 3 <= SOLID.front ** 3 * count * count;
  return isSolid && stakeOfWhole(part) > SOLID.stake;
}

/** A plane grid needs none: its sweep is as good as any cut that coarsening finds. */
export function trialsFor(part: Part): CutTrial[] {
  if (kindOf(part) !== 'other') return [];
  const stake = stakeOfWhole(part);
  const count = Math.min(1 + Math.floor(Math.sqrt(stake / STAKE_A_TRIAL)), MOST_TRIALS);
  const [attempts, byStars] =
    stake < HIGH_STAKE ? [ATTEMPTS.low, true] : [ATTEMPTS.high, isEven(part, EVENNESS.noHubs)];
  return sequence(count).map((seed) => ({ part, seed, attempts, byStars }));
}

/** Whether to go on with one half that a separator of this weight left of `parent`, in a graph of `n` vertices. */
export function isWorthCutting(half: Half, parent: Part, separator: number, n: number): boolean {
  if (half.count <= Math.max(SMALLEST_PART, SMALLEST_SHARE * n)) return false;
  return half.count > LARGEST_SHARE * n || stakeOf(half, SHARE_OF_LAST * separator) > STAKE_TO_CUT[kindOf(parent)];
}

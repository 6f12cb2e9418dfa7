/**
 * The sequence in which fronts are taken, and where their rests wait. On a CPU, small subtrees come first, each one task.
 * The other fronts go level by level, from the deepest to the roots.
 */
import type { Capabilities } from '../../runtime/backend.js';
import { trapezoidSize } from '../dense/trapezoid.js';
import { NONE } from '../ordering/records.js';

/** Front `s` has the steps from `first[s]` up to `first[s + 1]`. They are in postorder. */
export interface Forest {
  readonly first: Int32Array;
  readonly height: Int32Array;
  readonly parent: Int32Array;
}

export interface Sequence {
  /** The fronts in sequence. All else here counts places in it. */
  readonly fronts: Int32Array;
  /** Where each run of subtrees starts, and the last ends. */
  readonly subtrees: readonly number[];
  /** Likewise each level. */
  readonly levels: readonly number[];
  /** About how many multiplications each front takes. */
  readonly work: Float64Array;
  /** Where each front's rest is stored, and the room for all. */
  readonly places: Float64Array;
  readonly scratch: number;
}

/** Multiplications that a launch must have before sharing it repays waking a CPU's threads. */
export const SMALLEST_SHARED = 400_000;

/** Multiplications for each thread in one launch, a few hundredths of a second: it can be cancelled between two. */
export const LARGEST_SHARE = 2 ** 29;

/** Tasks for each thread among the subtrees. More even out the load, and leave more levels above them. */
const TASKS_PER_THREAD = 8;

/** What moving one value costs, in multiplications. */
const MOVE_COST = 8;

/** The most work of a subtree that is one task. */
function grainOf(total: number, { schedule, workers }: Pick<Capabilities, 'schedule' | 'workers'>): number {
  if (schedule === 'gpu') return 0;
  const isShared = workers > 1 && total >= TASKS_PER_THREAD * SMALLEST_SHARED;
  return Math.min(isShared ? total / (workers * TASKS_PER_THREAD) : 2 * total, LARGEST_SHARE);
}

/**
 * A rest lives until its parent is assembled. So within a run of subtrees, the rests of even and of odd depth make two
 * stacks. Returns where the run's room ends.
 */
function stackRests(
  { parent }: Forest,
  depth: Int32Array,
  sizeOf: (front: number) => number,
  run: { fronts: Int32Array; places: Float64Array; start: number },
): number {
  const { fronts, places, start } = run;
  const [top, peak, waiting] = [[0, 0], [0, 0], [] as number[]];
  for (let k = 0; k < fronts.length; k++) {
    const side = depth[fronts[k]] & 1;
    places[k] = top[side];
    top[side] += sizeOf(fronts[k]);
    peak[side] = Math.max(peak[side], top[side]);
    while (waiting.length > 0 && parent[waiting[waiting.length - 1]] === fronts[k]) {
      top[1 - side] -= sizeOf(waiting.pop() as number);
    }
    waiting.push(fronts[k]);
  }
  for (let k = 0; k < fronts.length; k++) places[k] += start + (depth[fronts[k]] & 1) * peak[0];
  return start + peak[0] + peak[1];
}

/** How many fronts lie above each. */
export function depthsOf(parent: Int32Array): Int32Array {
  const depth = new Int32Array(parent.length);
  for (let s = parent.length - 1; s >= 0; s--) depth[s] = parent[s] === NONE ? 0 : depth[parent[s]] + 1;
  return depth;
}

export function sequenceOf(
  forest: Forest,
  halves: number,
  device: Pick<Capabilities, 'schedule' | 'workers'>,
): Sequence {
  const { first, height, parent } = forest;
  const count = parent.length;
  const restOf = (s: number): number => height[s] - (first[s + 1] - first[s]);
  const sizeOf = (s: number): number => halves * trapezoidSize(restOf(s), restOf(s));
  const [own, below, depth] = [new Float64Array(count), new Float64Array(count), depthsOf(parent)];
  let total = 0;
  for (let s = 0; s < count; s++) {
    const [h, r] = [height[s], restOf(s)];
    own[s] = halves * ((h * h * h - r * r * r) / 6 + MOVE_COST * h * h);
    below[s] += own[s];
    total += own[s];
    if (parent[s] !== NONE) below[parent[s]] += below[s];
  }
  const grain = grainOf(total, device);
  const members: number[] = [];
  for (let s = count - 1; s >= 0; s--) if (below[s] > grain) members[depth[s]] = (members[depth[s]] ?? 0) + 1;

  const [sequence, work, places] = [new Int32Array(count), new Float64Array(count), new Float64Array(count)];
  const levels = [count - members.reduce((sum, size) => sum + size, 0)];
  for (const size of members.reverse()) levels.push(levels[levels.length - 1] + size);
  const [next, subtrees] = [levels.slice(), [0]];
  for (let s = 0, placed = 0, sum = 0; s < count; s++) {
    const place = below[s] > grain ? next[members.length - 1 - depth[s]]++ : placed++;
    sequence[place] = s;
    work[place] = own[s];
    if (below[s] > grain) continue;
    sum += own[s];
    const endsSubtree = parent[s] === NONE || below[parent[s]] > grain;
    if (!endsSubtree || (sum <= grain / 2 && placed < levels[0])) continue;
    subtrees.push(placed);
    sum = 0;
  }

  let start = 0;
  for (let k = 1; k < subtrees.length; k++) {
    const [begin, end] = [subtrees[k - 1], subtrees[k]];
    const run = { fronts: sequence.subarray(begin, end), places: places.subarray(begin, end), start };
    start = stackRests(forest, depth, sizeOf, run);
  }
  // Levels take turns at the two ends of one room.
  const used = members.map((_, level) => {
    let sum = 0;
    for (let k = levels[level]; k < levels[level + 1]; sum += sizeOf(sequence[k++])) places[k] = sum;
    return sum;
  });
  const room = used.reduce((most, size, level) => Math.max(most, size + (used[level - 1] ?? 0)), 0);
  used.forEach((size, level) => {
    for (let k = levels[level]; k < levels[level + 1]; k++) places[k] += start + (level & 1) * (room - size);
  });
  return { fronts: sequence, subtrees, levels, work, places, scratch: start + room };
}

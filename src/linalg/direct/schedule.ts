/**
 * Shares a factorisation among threads. Small subtrees of panels are independent tasks. Above them, panels go level by
 * level, and a large one is split by rows. No sum's order depends on any of this.
 */
import { GATHER, PIVOT, SOLVE, TASK_SIZE } from '../../kernels/factor/left-looking.js';
import type { Panels, Updates } from '../../kernels/factor/panel-structure.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import { groupedBy, identityOrder } from '../ordering/graph.js';

/** Multiplications that a launch must have before sharing it repays waking the threads. */
const SMALLEST_SHARED = 400_000;

/** Multiplications for each thread in one launch, a few hundredths of a second: it can be cancelled between two. */
const LARGEST_SHARE = 2 ** 29;

/** Where launches copy their operands, they may do this many times the copying's work besides. */
const COPIES_A_LAUNCH = 8;

/** Tasks for each thread among the subtrees. More even out the load, and leave more levels above them. */
const TASKS_PER_THREAD = 8;

/** What moving one value costs, in multiplications. */
const MOVE_COST = 8;

export interface Schedule {
  readonly tasks: Int32Array;
  readonly sequence: Int32Array;
  /** Launches, in order. The tasks of one are independent. */
  readonly phases: readonly { readonly firstTask: number; readonly count: number }[];
  /** About how many multiplications there are in all. */
  readonly work: number;
}

interface Task {
  readonly fields: [from: number, to: number, begin: number, end: number, steps: number];
  readonly work: number;
}

function wholePanels(from: number, to: number, work: number): Task {
  return { fields: [from, to, 0, MAX_AXIS, GATHER | PIVOT | SOLVE], work };
}

/** Each panel's work, and its parent: the first panel that it updates. */
function measure({ first, height }: Panels, updates: Updates): { work: Float64Array; parent: Int32Array } {
  const work = new Float64Array(first.length - 1);
  const parent = new Int32Array(work.length).fill(-1);
  for (let p = 0; p < work.length; p++) {
    const width = first[p + 1] - first[p];
    work[p] = (width + MOVE_COST) * width * height[p];
    for (let u = updates.ptr[p]; u < updates.ptr[p + 1]; u++) {
      const s = updates.source[u];
      const entries = (updates.to[u] - updates.from[u]) * (height[s] - updates.from[u]);
      work[p] += (first[s + 1] - first[s] + MOVE_COST) * entries;
      if (parent[s] < 0) parent[s] = p;
    }
  }
  return { work, parent };
}

/** Level 0 for the panels of subtrees with at most `grain` work, and for the others their height above those. */
function levelsOf(work: Float64Array, parent: Int32Array, grain: number): Int32Array {
  const subtree = work.slice();
  const level = new Int32Array(work.length);
  for (let p = 0; p < work.length; p++) {
    if (subtree[p] > grain) level[p] = Math.max(level[p], 1);
    if (parent[p] < 0) continue;
    subtree[parent[p]] += subtree[p];
    if (level[p] > 0) level[parent[p]] = Math.max(level[parent[p]], level[p] + 1);
  }
  return level;
}

export function schedulePanels(
  panels: Panels,
  updates: Updates,
  device: Pick<Capabilities, 'workers' | 'copiesOperands'>,
): Schedule {
  const threads = device.workers;
  const { work, parent } = measure(panels, updates);
  let total = 0;
  for (let p = 0; p < work.length; p++) total += work[p];
  const tasks: number[] = [];
  const phases: { firstTask: number; count: number }[] = [];
  const launch = (list: readonly Task[]): void => {
    let room = 0;
    for (const task of list) {
      if (room <= 0) {
        phases.push({ firstTask: tasks.length / TASK_SIZE, count: 0 });
        room = threads * largest;
      }
      tasks.push(...task.fields);
      phases[phases.length - 1].count++;
      room -= task.work;
    }
  };
  // Any launch may copy the whole factor, there and back.
  const copying = device.copiesOperands ? 2 * MOVE_COST * panels.offset[work.length] : 0;
  const largest = LARGEST_SHARE + COPIES_A_LAUNCH * copying;
  if (total < (threads === 1 ? 4 * largest : TASKS_PER_THREAD * SMALLEST_SHARED)) {
    launch([wholePanels(0, work.length, total)]);
    return { tasks: Int32Array.from(tasks), sequence: identityOrder(work.length), phases, work: total };
  }

  const grain = Math.min(total / (threads * TASKS_PER_THREAD), largest / 2);
  const level = levelsOf(work, parent, grain);
  const { ptr, idx: sequence } = groupedBy(level, level.reduce((most, value) => Math.max(most, value), 0) + 1);

  const subtrees: Task[] = [];
  for (let k = 0, from = 0, sum = 0, awaited = 0; k < ptr[1]; k++) {
    const p = sequence[k];
    sum += work[p];
    // Subtrees interleave where a supernode has several panels, so a task runs on to the last parent that it feeds.
    if (parent[p] >= 0 && level[parent[p]] === 0) awaited = Math.max(awaited, parent[p]);
    if (awaited > p || (sum < grain / 2 && k + 1 < ptr[1])) continue;
    subtrees.push(wholePanels(from, k + 1, sum));
    [from, sum] = [k + 1, 0];
  }
  launch(subtrees.sort((a, b) => b.work - a.work));

  // Levels with too little work to share wait here, and run as one task.
  let waiting = ptr[1];
  for (let height = 1; height + 1 < ptr.length; height++) {
    const members = Array.from(sequence.subarray(ptr[height], ptr[height + 1]));
    const levelWork = members.reduce((sum, p) => sum + work[p], 0);
    if (levelWork < SMALLEST_SHARED + 2 * copying) continue;
    if (waiting < ptr[height]) launch([wholePanels(waiting, ptr[height], 0)]);
    waiting = ptr[height + 1];

    const share = Math.min(Math.max(levelWork / (2 * threads), SMALLEST_SHARED / 2), largest / 2);
    const split = members.map((p, k) =>
      splitPanel(ptr[height] + k, panels.first[p + 1] - panels.first[p], panels.height[p], work[p], share),
    );
    launch(split.flatMap(({ gathering }) => gathering));
    launch(split.flatMap(({ solving }) => solving));
  }
  if (waiting < sequence.length) launch([wholePanels(waiting, sequence.length, 0)]);
  return { tasks: Int32Array.from(tasks), sequence, phases, work: total };
}

/** Each piece packs the right operand again, so it needs this many rows to be worth having. */
const FEWEST_ROWS = 32;

/** The tasks of two launches for the panel at place `k` of the sequence, each with about `share` of its `work`. */
function splitPanel(
  k: number,
  width: number,
  height: number,
  work: number,
  share: number,
): Record<'gathering' | 'solving', Task[]> {
  const pieces = Math.round(work / share);
  if (pieces <= 1) return { gathering: [wholePanels(k, k + 1, work)], solving: [] };
  const task = (begin: number, rows: number, steps: number): Task => ({
    fields: [k, k + 1, begin, begin + rows, steps],
    work: steps === SOLVE ? width * width * rows : (work * rows) / height,
  });
  const rows = FEWEST_ROWS * Math.ceil(height / pieces / FEWEST_ROWS);
  const below = (steps: number): Task[] =>
    Array.from({ length: Math.ceil((height - width) / rows) }, (_, i) => task(width + i * rows, rows, steps));
  return { gathering: [task(0, width, GATHER | PIVOT), ...below(GATHER)], solving: below(SOLVE) };
}

/**
 * Turns a forest of fronts into launches. A small front is taken *whole* by one team. The large ones of a level are
 * *split*: they go through their blocks of columns in step, and teams share each step. No result depends on any of this.
 */
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import { SUMS_AT_ONCE } from '../dense/substitution.js';
import { BLOCK_COLUMNS, trapezoidSize } from '../dense/trapezoid.js';
import { NONE } from '../ordering/records.js';
import {
  ALL_STEPS,
  FACTOR_STEPS,
  FRONT_FIELDS,
  type Fronts,
  type Launch,
  SEGMENT_COLUMNS,
  SWEEP_STEPS,
  TASK_FIELDS,
} from './fronts.js';
import { type Forest, LARGEST_SHARE, SMALLEST_SHARED, type Sequence, sequenceOf } from './sequence.js';

export interface Schedule extends Pick<Fronts, 'launches' | 'stored' | 'scratch'> {
  readonly table: Int32Array;
  readonly tasks: Int32Array;
  /** Each front's row in the table. */
  readonly rowOf: Int32Array;
  /** The rows of all rests. */
  readonly listed: number;
}

type Device = Pick<Capabilities, 'schedule' | 'workers'>;

/** The threads of a team, and what it is given of a split front at each step. */
const SHARES = {
  cpu: { whole: 1, split: 1, assembled: 32, solved: 96, tile: [256, 64], swept: [512, 32] },
  gpu: {
    whole: 64,
    split: 256,
    assembled: 16,
    solved: 256,
    tile: [64, 64],
    swept: [SUMS_AT_ONCE.rows, SUMS_AT_ONCE.columns],
  },
} as const;

/** The tallest front that one workgroup takes whole. */
const TALLEST_WHOLE = 96;

/** Multiplications of a front that make a CPU's threads worth waking for each step of its factorisation. */
const SMALLEST_SPLIT = 8 * SMALLEST_SHARED;

/** Values of a front that make a CPU's threads worth waking for each step of a sweep. */
const SMALLEST_SHARED_SWEEP = 2 ** 17;

/** The most levels in one task, which keeps a launch far below a display's watchdog. */
const LONGEST_RUN = 4096;

/** A front at its place in the sequence. */
interface Member {
  readonly place: number;
  readonly width: number;
  readonly height: number;
}

/** Tasks, of which each is needed only while the pivots before its `expiry` are being eliminated. */
class Tasks {
  private readonly listed: { fields: number[]; expiry: number }[] = [];

  add({ place, width }: Member, rows: readonly number[], columns: readonly number[], expiry = width): void {
    this.listed.push({ fields: [place, place + 1, ...rows, ...columns], expiry });
  }

  /** Appends them to `fields`, the longest lived first. The function returned gives those that pivot `from` needs. */
  writeTo(fields: number[]): (from: number) => Pick<Launch, 'firstTask' | 'count'> {
    const listed = this.listed.sort((a, b) => b.expiry - a.expiry);
    const firstTask = fields.length / TASK_FIELDS.length;
    for (const task of listed) fields.push(...task.fields);
    return (from) => {
      let count = listed.length;
      while (count > 0 && listed[count - 1].expiry <= from) count--;
      return { firstTask, count };
    };
  }
}

const EVERY = [0, MAX_AXIS];

function forPieces(begin: number, end: number, size: number, body: (piece: [number, number]) => void): void {
  for (let start = begin; start < end; start += size) body([start, Math.min(start + size, end)]);
}

function sumOf<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((sum, item) => sum + measure(item), 0);
}

class Scheduler {
  readonly tasks: number[] = [];
  readonly launches: Record<keyof Fronts['launches'], Launch[]> = { factor: [], forwards: [], backwards: [] };
  private readonly shares: (typeof SHARES)['cpu' | 'gpu'];

  constructor(
    private readonly forest: Forest,
    private readonly sequence: Sequence,
    private readonly device: Device,
  ) {
    this.shares = SHARES[device.schedule];
    const { subtrees, levels, work } = sequence;
    this.takeWhole(subtrees.slice(1).map((end, k) => [subtrees[k], end]));

    // Levels that have nothing to share wait here, and run as one task.
    let [waiting, sum] = [levels[0], 0];
    const flush = (end: number): void => {
      if (waiting < end) this.takeWhole([[waiting, end]]);
      [waiting, sum] = [end, 0];
    };
    for (let level = 1; level < levels.length; level++) {
      const [begin, end] = [levels[level - 1], levels[level]];
      let levelWork = 0;
      for (let place = begin; place < end; place++) levelWork += work[place];
      const isLight =
        device.schedule === 'gpu'
          ? end === begin + 1 && this.memberAt(begin).height <= TALLEST_WHOLE
          : levelWork < SMALLEST_SHARED;
      if (isLight && (sum += levelWork) < LARGEST_SHARE && end - waiting < LONGEST_RUN) continue;
      flush(begin);
      this.takeLevel(
        Array.from({ length: end - begin }, (_, k) => this.memberAt(begin + k)),
        levelWork,
      );
      waiting = end;
    }
    flush(levels[levels.length - 1]);
    this.launches.backwards.reverse();
  }

  private memberAt(place: number): Member {
    const [{ first, height }, s] = [this.forest, this.sequence.fronts[place]];
    return { place, width: first[s + 1] - first[s], height: height[s] };
  }

  /** A launch that would run for long is cut into several. */
  private launch(kind: keyof Fronts['launches'], launch: Launch): void {
    const size = Math.ceil(launch.count / (Math.ceil(launch.work / (this.device.workers * LARGEST_SHARE)) || 1));
    forPieces(0, launch.count, Math.max(size, this.device.workers), ([begin, end]) =>
      this.launches[kind].push({
        ...launch,
        firstTask: launch.firstTask + begin,
        count: end - begin,
        work: (launch.work * (end - begin)) / launch.count,
      }),
    );
  }

  /** A task for each run of places. */
  private takeWhole(runs: readonly (readonly number[])[], purposes = ['factor', 'sweeps']): void {
    const firstTask = this.tasks.length / TASK_FIELDS.length;
    let [work, values] = [0, 0];
    for (const [begin, end] of runs) {
      this.tasks.push(begin, end, 0, MAX_AXIS, 0, MAX_AXIS);
      for (let place = begin; place < end; place++) {
        const { width, height } = this.memberAt(place);
        work += this.sequence.work[place];
        values += (width + 1) * height;
      }
    }
    const launch = {
      threads: this.shares.whole,
      steps: ALL_STEPS,
      firstTask,
      count: runs.length,
      from: 0,
      to: MAX_AXIS,
    };
    if (purposes.includes('factor')) this.launch('factor', { ...launch, work });
    if (!purposes.includes('sweeps')) return;
    for (const direction of ['forwards', 'backwards'] as const) this.launch(direction, { ...launch, work: values });
  }

  private takeLevel(members: readonly Member[], levelWork: number): void {
    const { workers, schedule } = this.device;
    const { work } = this.sequence;
    const valuesOf = ({ width, height }: Member): number => width * height;
    const levelValues = sumOf(members, valuesOf);
    const isUneven = members.some(
      ({ place }) => work[place] > Math.min(workers > 1 ? levelWork / (2 * workers) : Infinity, LARGEST_SHARE),
    );
    const isTall = ({ height }: Member): boolean => height > TALLEST_WHOLE;
    // A few small fronts go along with the tall ones, which saves a GPU their launch.
    const splitsAll = members.length <= 2 * workers && members.some(isTall);
    const splits = {
      factor: (member: Member) => isUneven && work[member.place] > SMALLEST_SPLIT,
      sweeps: (member: Member) => valuesOf(member) > Math.max(levelValues / workers, SMALLEST_SHARED_SWEEP),
    };
    for (const purpose of ['factor', 'sweeps'] as const) {
      const isSplit = schedule === 'gpu' ? (member: Member) => splitsAll || isTall(member) : splits[purpose];
      const runs = members.filter((member) => !isSplit(member)).map(({ place }) => [place, place + 1]);
      this.takeWhole(runs, [purpose]);
      if (purpose === 'factor') this.splitFactors(members.filter(isSplit));
      else this.splitSweeps(members.filter(isSplit));
    }
  }

  private splitFactors(members: readonly Member[]): void {
    const { assembled, solved, tile, split: threads } = this.shares;
    const block = BLOCK_COLUMNS[this.device.schedule];
    const lists = Array.from({ length: 5 }, () => new Tasks());
    const [assembling, pivoting, solving, updating, contributing] = lists;
    for (const member of members) {
      const { width, height } = member;
      const forTiles = (begin: number, end: number, body: (rows: number[], columns: number[]) => void): void =>
        forPieces(begin, end, tile[1], (columns) =>
          forPieces(columns[0], height, tile[0], (rows) => body(rows, columns)),
        );
      forPieces(0, height, assembled, (columns) => assembling.add(member, EVERY, columns));
      pivoting.add(member, EVERY, EVERY);
      forPieces(0, height, solved, (rows) =>
        solving.add(member, rows, EVERY, rows[1] > width ? width : rows[1] - block),
      );
      forTiles(0, width, (rows, columns) => updating.add(member, rows, columns, columns[1] - block));
      forTiles(width, height, (rows, columns) => contributing.add(member, rows, columns));
    }
    const [assemble, pivot, solve, update, contribute] = lists.map((list) => list.writeTo(this.tasks));
    const total = (measure: (member: Member) => number): number => sumOf(members, measure);
    const once = { threads, from: 0, to: 0 };
    this.launch('factor', {
      ...once,
      ...assemble(0),
      steps: FACTOR_STEPS.assemble,
      work: total(({ height }) => height ** 2),
    });
    forPieces(0, Math.max(0, ...new Set(members.map(({ width }) => width))), block, ([from]) => {
      const left = (measure: (width: number, height: number) => number): number =>
        total(({ width, height }) => (width > from ? block * measure(width - from, height - from) : 0));
      const step = { threads, from, to: from + block };
      this.launch('factor', { ...step, ...pivot(from), steps: FACTOR_STEPS.pivot, work: left(() => block * block) });
      this.launch('factor', { ...step, ...solve(from), steps: FACTOR_STEPS.solve, work: left((_, h) => block * h) });
      this.launch('factor', { ...step, ...update(from), steps: FACTOR_STEPS.update, work: left(trapezoidSize) });
    });
    const work = total(({ width, height }) => width * trapezoidSize(height - width, height - width));
    this.launch('factor', { ...once, ...contribute(0), steps: FACTOR_STEPS.contribute, work });
  }

  /** The launches of the backward sweep are listed last first. */
  private splitSweeps(members: readonly Member[]): void {
    const { swept, split: threads } = this.shares;
    const lists = [new Tasks(), new Tasks(), new Tasks()];
    for (const member of members) {
      const { width, height } = member;
      lists[0].add(member, EVERY, EVERY);
      forPieces(Math.min(width, SEGMENT_COLUMNS), height, swept[0], (rows) =>
        lists[1].add(member, rows, EVERY, rows[1] > width ? width : rows[1] - SEGMENT_COLUMNS),
      );
      forPieces(0, Math.min(width, SEGMENT_COLUMNS), swept[1], (columns) =>
        lists[2].add(member, EVERY, columns, width - columns[0]),
      );
    }
    const [triangles, rows, columns] = lists.map((list) => list.writeTo(this.tasks));
    forPieces(0, Math.max(0, ...new Set(members.map(({ width }) => width))), SEGMENT_COLUMNS, ([from]) => {
      const work = sumOf(
        members,
        ({ width, height }) => Math.max(Math.min(width - from, SEGMENT_COLUMNS), 0) * (height - from),
      );
      const step = { threads, from, to: from + SEGMENT_COLUMNS, work };
      const steps = SWEEP_STEPS.triangle | (from === 0 ? SWEEP_STEPS.children : 0);
      for (const [direction, pieces] of [
        ['forwards', rows],
        ['backwards', columns],
      ] as const) {
        this.launch(direction, { ...step, ...triangles(from), steps });
        this.launch(direction, { ...step, ...pieces(from), steps: SWEEP_STEPS.rectangle });
      }
    });
  }
}

/** The values that a forest's factors take. */
export function storedBy({ first, height }: Forest, halves: number): number {
  let stored = 0;
  for (let s = 0; s < height.length; s++) stored += halves * trapezoidSize(first[s + 1] - first[s], height[s]);
  return stored;
}

/** The forest's factors must fit in one buffer. */
export function scheduleFronts(forest: Forest, halves: number, device: Device): Schedule {
  const { first, height, parent } = forest;
  const sequence = sequenceOf(forest, halves, device);
  const count = parent.length;
  const [rowOf, table] = [new Int32Array(count), new Int32Array(count * FRONT_FIELDS.length).fill(NONE)];
  for (let place = 0; place < count; place++) rowOf[sequence.fronts[place]] = place;
  const [child, sibling] = (['child', 'sibling'] as const).map((name) => FRONT_FIELDS.indexOf(name));
  let [stored, listed] = [0, 0];
  for (let s = 0; s < count; s++) {
    const [row, width] = [rowOf[s] * FRONT_FIELDS.length, first[s + 1] - first[s]];
    table.set([first[s], width, height[s], stored, sequence.places[rowOf[s]], listed], row);
    stored += halves * trapezoidSize(width, height[s]);
    listed += height[s] - width;
    if (parent[s] === NONE) continue;
    const head = rowOf[parent[s]] * FRONT_FIELDS.length + child;
    table[row + sibling] = table[head];
    table[head] = rowOf[s];
  }
  const { tasks, launches } = new Scheduler(forest, sequence, device);
  return { table, tasks: Int32Array.from(tasks), rowOf, launches, stored, scratch: sequence.scratch, listed };
}

/**
 * Turns a forest of fronts into launches. A small front is taken *whole* by one team. The large ones of a level are
 * *split*: they go through their blocks of columns in step, and teams share each step. No result depends on any of this.
 */
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import { SUMS_AT_ONCE } from '../dense/substitution.js';
import { BLOCK_COLUMNS, trapezoidSize } from '../dense/trapezoid.js';
import {
  ALL_STEPS,
  FACTOR_STEPS,
  FRONT_FIELDS,
  type FrontLaunch,
  Launches,
  SEGMENT_COLUMNS,
  SWEEP_STEPS,
  TASK_FIELDS,
} from './fronts.js';
import { LARGEST_SHARE, type Sequence, SMALLEST_SHARED } from './sequence.js';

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
  writeTo(fields: number[]): (from: number) => Pick<FrontLaunch, 'firstTask' | 'count'> {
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

/** In the order of `Sequence.costs`. */
const PURPOSES = ['factor', 'sweeps'] as const;

type Purpose = (typeof PURPOSES)[number];

const EVERY = [0, MAX_AXIS];

function forPieces(begin: number, end: number, size: number, body: (piece: [number, number]) => void): void {
  for (let start = begin; start < end; start += size) body([start, Math.min(start + size, end)]);
}

function sumOf<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((sum, item) => sum + measure(item), 0);
}

class Scheduler {
  readonly tasks: number[] = [];
  readonly launches = new Launches();
  private readonly shares: (typeof SHARES)['cpu' | 'gpu'];

  constructor(
    private readonly sequence: Sequence,
    private readonly table: Int32Array,
    private readonly device: Device,
  ) {
    this.shares = SHARES[device.schedule];
    const { subtrees, levels } = sequence;
    this.takeWhole(PURPOSES, (add) => subtrees.subarray(1).forEach((end, k) => add(subtrees[k], end)));

    // Levels that have nothing to share wait here, and run as one task.
    let waiting = levels[0];
    const flush = (end: number): void => this.takeWhole(PURPOSES, (add) => waiting < end && add(waiting, end));
    for (let at = 0; at + 1 < levels.length; at += 2) {
      const [begin, firstTall, end] = levels.subarray(at, at + 3);
      const isLight =
        device.schedule === 'gpu'
          ? end === begin + 1 && firstTall === end
          : this.costOf('factor', begin, end) < SMALLEST_SHARED;
      if (isLight && this.costOf('factor', waiting, end) < LARGEST_SHARE && end - waiting < LONGEST_RUN) continue;
      flush(begin);
      for (const purpose of PURPOSES) this.takeLevel(purpose, begin, firstTall, end);
      waiting = end;
    }
    flush(levels[levels.length - 1]);
    this.launches.backwards.reverse();
  }

  private costOf(purpose: Purpose, begin: number, end = begin + 1): number {
    const [{ costs }, k] = [this.sequence, PURPOSES.indexOf(purpose)];
    return costs[2 * end + k] - costs[2 * begin + k];
  }

  private memberAt(place: number): Member {
    const field = (name: 'width' | 'height'): number =>
      this.table[place * FRONT_FIELDS.length + FRONT_FIELDS.indexOf(name)];
    return { place, width: field('width'), height: field('height') };
  }

  /** A launch that would run for long is cut into several. */
  private launch(kind: keyof Launches, launch: FrontLaunch): void {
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

  /** A task for each run of places that `list` adds. */
  private takeWhole(purposes: readonly Purpose[], list: (add: (begin: number, end: number) => void) => void): void {
    const firstTask = this.tasks.length / TASK_FIELDS.length;
    const work = { factor: 0, sweeps: 0 };
    list((begin, end) => {
      this.tasks.push(begin, end, 0, MAX_AXIS, 0, MAX_AXIS);
      for (const purpose of purposes) work[purpose] += this.costOf(purpose, begin, end);
    });
    const count = this.tasks.length / TASK_FIELDS.length - firstTask;
    const launch = { threads: this.shares.whole, steps: ALL_STEPS, firstTask, count, from: 0, to: MAX_AXIS };
    if (purposes.includes('factor')) this.launch('factor', { work: work.factor, ...launch });
    if (!purposes.includes('sweeps')) return;
    for (const direction of ['forwards', 'backwards'] as const)
      this.launch(direction, { work: work.sweeps, ...launch });
  }

  /** The fronts of a level that are worth splitting. */
  private splitAmong(purpose: Purpose, begin: number, firstTall: number, end: number): number[] {
    const { workers, schedule } = this.device;
    const from = (start: number): number[] => Array.from({ length: end - start }, (_, k) => start + k);
    // A few short fronts go along with the tall ones, which saves a GPU their launch.
    if (schedule === 'gpu') return from(firstTall < end && end - begin <= 2 * workers ? begin : firstTall);
    const [tall, share] = [from(firstTall), this.costOf(purpose, begin, end) / workers];
    const over = (cost: number): number[] => tall.filter((place) => this.costOf(purpose, place) > cost);
    if (purpose === 'sweeps') return over(Math.max(share, SMALLEST_SHARED_SWEEP));
    const isUneven = over(Math.min(workers > 1 ? share / 2 : Infinity, LARGEST_SHARE)).length > 0;
    return isUneven ? over(SMALLEST_SPLIT) : [];
  }

  private takeLevel(purpose: Purpose, begin: number, firstTall: number, end: number): void {
    const split = this.splitAmong(purpose, begin, firstTall, end);
    this.takeWhole([purpose], (add) => {
      for (let place = begin, next = 0; place < end; place++) {
        if (place === split[next]) next++;
        else add(place, place + 1);
      }
    });
    const members = split.map((place) => this.memberAt(place));
    if (members.length === 0) return;
    if (purpose === 'factor') this.splitFactors(members);
    else this.splitSweeps(members);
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
      steps: FACTOR_STEPS.assemble,
      work: total(({ height }) => height ** 2),
      ...once,
      ...assemble(0),
    });
    forPieces(0, Math.max(0, ...new Set(members.map(({ width }) => width))), block, ([from]) => {
      const left = (measure: (width: number, height: number) => number): number =>
        total(({ width, height }) => (width > from ? block * measure(width - from, height - from) : 0));
      const step = { threads, from, to: from + block };
      this.launch('factor', { steps: FACTOR_STEPS.pivot, work: left(() => block * block), ...step, ...pivot(from) });
      this.launch('factor', { steps: FACTOR_STEPS.solve, work: left((_, h) => block * h), ...step, ...solve(from) });
      this.launch('factor', { steps: FACTOR_STEPS.update, work: left(trapezoidSize), ...step, ...update(from) });
    });
    const work = total(({ width, height }) => width * trapezoidSize(height - width, height - width));
    this.launch('factor', { steps: FACTOR_STEPS.contribute, work, ...once, ...contribute(0) });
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
        this.launch(direction, { steps, ...step, ...triangles(from) });
        this.launch(direction, { steps: SWEEP_STEPS.rectangle, ...step, ...pieces(from) });
      }
    });
  }
}

/** `table` is the sequence's, on the host. */
export function scheduleFronts(
  sequence: Sequence,
  table: Int32Array,
  device: Device,
): { tasks: Int32Array; launches: Launches } {
  const { tasks, launches } = new Scheduler(sequence, table, device);
  return { tasks: new Int32Array(tasks), launches };
}

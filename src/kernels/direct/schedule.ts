/**
 * Turns a forest of fronts into launches. A small front is taken *whole* by one team. The large ones of a level are
 * *split*: they go through their blocks of columns in step, and teams share each step. A CPU's results depend on none of this.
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
} from './fronts.js';
import { LARGEST_SHARE, type Sequence, SMALLEST_SHARED } from './sequence.js';
import { type Bounds, type Member, TaskTable, widestOf } from './tasks.js';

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

/** Where a sweep has more `teams` than this for each multiprocessor, smaller ones let more of them run at once. */
const CROWDED = { teams: 16, threads: 32 };

/** Multiplications of a front that make a CPU's threads worth waking for each step of its factorisation. */
const SMALLEST_SPLIT = 8 * SMALLEST_SHARED;

/** Values of a front that make a CPU's threads worth waking for each step of a sweep. */
const SMALLEST_SHARED_SWEEP = 2 ** 17;

/** The most levels in one task, which keeps a launch far below a display's watchdog. */
const LONGEST_RUN = 4096;

const [WIDTH, HEIGHT] = [FRONT_FIELDS.indexOf('width'), FRONT_FIELDS.indexOf('height')];

/** In the order of `Sequence.costs`. */
const PURPOSES = ['factor', 'sweeps'] as const;

type Purpose = (typeof PURPOSES)[number];

function forPieces(begin: number, end: number, size: number, body: (begin: number, end: number) => void): void {
  for (let start = begin; start < end; start += size) body(start, Math.min(start + size, end));
}

function sumOf<T>(items: readonly T[], measure: (item: T) => number): number {
  return items.reduce((sum, item) => sum + measure(item), 0);
}

class Scheduler {
  readonly tasks = new TaskTable();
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
    const { costs } = this.sequence;
    const k = PURPOSES.indexOf(purpose);
    return costs[2 * end + k] - costs[2 * begin + k];
  }

  private memberAt(place: number): Member {
    const start = place * FRONT_FIELDS.length;
    return { place, width: this.table[start + WIDTH], height: this.table[start + HEIGHT] };
  }

  /** A launch that would run for long is cut into several. */
  private launch(kind: keyof Launches, launch: FrontLaunch): void {
    const size = Math.ceil(launch.count / (Math.ceil(launch.work / (this.device.workers * LARGEST_SHARE)) || 1));
    forPieces(0, launch.count, Math.max(size, this.device.workers), (begin, end) =>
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
    const firstTask = this.tasks.count;
    const work = { factor: 0, sweeps: 0 };
    list((begin, end) => {
      this.tasks.addWhole(begin, end);
      work.factor += this.costOf('factor', begin, end);
      work.sweeps += this.costOf('sweeps', begin, end);
    });
    const count = this.tasks.count - firstTask;
    const { whole } = this.shares;
    const isCrowded = count > CROWDED.teams * this.device.workers;
    const sweeping = isCrowded ? Math.min(whole, CROWDED.threads) : whole;
    const launch = { steps: ALL_STEPS, firstTask, count, from: 0, to: MAX_AXIS };
    if (purposes.includes('factor')) this.launch('factor', { threads: whole, work: work.factor, ...launch });
    if (!purposes.includes('sweeps')) return;
    for (const direction of ['forwards', 'backwards'] as const)
      this.launch(direction, { threads: sweeping, work: work.sweeps, ...launch });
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
    const forTiles = (height: number, begin: number, end: number, body: (...bounds: Bounds) => void): void =>
      forPieces(begin, end, tile[1], (left, right) =>
        forPieces(left, height, tile[0], (top, bottom) => body(top, bottom, left, right)),
      );
    const assemble = this.tasks.addSplit(members, ({ width, height }, add) =>
      forPieces(0, height, assembled, (left, right) => add(width, 0, MAX_AXIS, left, right)),
    );
    const pivot = this.tasks.addSplit(members, ({ width }, add) => add(width, 0, MAX_AXIS, 0, MAX_AXIS));
    const solve = this.tasks.addSplit(members, ({ width, height }, add) =>
      forPieces(0, height, solved, (top, bottom) =>
        add(bottom > width ? width : bottom - block, top, bottom, 0, MAX_AXIS),
      ),
    );
    const update = this.tasks.addSplit(members, ({ width, height }, add) =>
      forTiles(height, 0, width, (top, bottom, left, right) => add(right - block, top, bottom, left, right)),
    );
    const contribute = this.tasks.addSplit(members, ({ width, height }, add) =>
      forTiles(height, width, height, (top, bottom, left, right) => add(width, top, bottom, left, right)),
    );
    const total = (measure: (member: Member) => number): number => sumOf(members, measure);
    const once = { threads, from: 0, to: 0 };
    this.launch('factor', {
      steps: FACTOR_STEPS.assemble,
      work: total(({ height }) => height ** 2),
      ...once,
      ...assemble(0),
    });
    forPieces(0, widestOf(members), block, (from) => {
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
    const triangles = this.tasks.addSplit(members, ({ width }, add) => add(width, 0, MAX_AXIS, 0, MAX_AXIS));
    const rows = this.tasks.addSplit(members, ({ width, height }, add) =>
      forPieces(Math.min(width, SEGMENT_COLUMNS), height, swept[0], (top, bottom) =>
        add(bottom > width ? width : bottom - SEGMENT_COLUMNS, top, bottom, 0, MAX_AXIS),
      ),
    );
    const columns = this.tasks.addSplit(members, ({ width }, add) =>
      forPieces(0, Math.min(width, SEGMENT_COLUMNS), swept[1], (left, right) =>
        add(width - left, 0, MAX_AXIS, left, right),
      ),
    );
    forPieces(0, widestOf(members), SEGMENT_COLUMNS, (from) => {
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
  return { tasks: tasks.fields, launches };
}

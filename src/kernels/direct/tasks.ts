/** The table of what each team of a launch does. A GPU's has hundreds of thousands of rows, so a task is never an object. */
import { MAX_AXIS } from '../../core/limits.js';
import { type FrontLaunch, TASK_FIELDS } from './fronts.js';

/** A front at its place in the sequence. */
export interface Member {
  readonly place: number;
  readonly width: number;
  readonly height: number;
}

/** The part of a front that a task covers. */
export type Bounds = [top: number, bottom: number, left: number, right: number];

/** Lists a task that is needed only while the pivots before `expiry` are being eliminated. */
type AddTask = (expiry: number, ...bounds: Bounds) => void;

export function widestOf(members: readonly Member[]): number {
  return members.reduce((most, { width }) => Math.max(most, width), 0);
}

export class TaskTable {
  count = 0;
  private room = new Int32Array(TASK_FIELDS.length);

  get fields(): Int32Array {
    return this.room.subarray(0, this.count * TASK_FIELDS.length);
  }

  /** One task, for the whole of each front in a run of places. */
  addWhole(begin: number, end: number): void {
    this.write(this.reserve(1), begin, end, 0, MAX_AXIS, 0, MAX_AXIS);
  }

  /** The tasks that `list` gives for each member, the longest lived first. The result gives those that pivot `from` needs. */
  addSplit(
    members: readonly Member[],
    list: (member: Member, add: AddTask) => void,
  ): (from: number) => Pick<FrontLaunch, 'firstTask' | 'count'> {
    const needed = new Int32Array(widestOf(members) + 1);
    const tally: AddTask = (expiry) => expiry > 0 && needed[expiry - 1]++;
    for (const member of members) list(member, tally);
    for (let from = needed.length - 1; from > 0; from--) needed[from - 1] += needed[from];

    const firstTask = this.reserve(needed[0]);
    const next = needed.slice();
    for (const member of members) {
      list(member, (expiry, top, bottom, left, right) => {
        if (expiry > 0)
          this.write(firstTask + next[expiry]++, member.place, member.place + 1, top, bottom, left, right);
      });
    }
    return (from) => ({ firstTask, count: needed[from] });
  }

  /** The first of so many new rows. */
  private reserve(count: number): number {
    const length = (this.count + count) * TASK_FIELDS.length;
    if (length > this.room.length) {
      const larger = new Int32Array(2 * length);
      larger.set(this.fields);
      this.room = larger;
    }
    this.count += count;
    return this.count - count;
  }

  private write(task: number, ...fields: [begin: number, end: number, ...Bounds]): void {
    for (let k = 0; k < fields.length; k++) this.room[task * fields.length + k] = fields[k];
  }
}

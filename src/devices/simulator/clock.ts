import { DeviceError } from '../../core/errors.js';
import { SUBGROUP } from '../../compiler/builder/workgroup.js';
import type { Program } from '../../compiler/ir/program.js';

/** When a workgroup, and each of its subgroups, last passed a barrier that covers one space of memory. */
export class Fences {
  group = 0;
  readonly subgroups: Int32Array;

  constructor(threads: number) {
    this.subgroups = new Int32Array(Math.ceil(threads / SUBGROUP));
  }
}

/**
 * Who is running a program, and when. Time passes at each barrier and each new workgroup, and never goes back, so a
 * thread and a time are enough to tell whether an earlier access is ordered before the present.
 */
export class Clock {
  operation = '';
  /** The running item, or the running thread of its workgroup. */
  thread = 0;
  group = 0;
  now = 1;
  readonly global: Fences;
  readonly workgroup: Fences;
  /** When each workgroup of this launch started. */
  private readonly starts: [time: number, group: number][] = [];
  private groupStart = 0;

  constructor(readonly program: Program) {
    this.global = new Fences(program.groupSize ?? 0);
    this.workgroup = new Fences(program.groupSize ?? 0);
  }

  startLaunch(operation: string): void {
    this.operation = operation;
    this.starts.length = 0;
  }

  startGroup(group: number): void {
    this.group = group;
    this.groupStart = ++this.now;
    this.starts.push([this.now, group]);
  }

  /** A barrier for the whole workgroup, or for one subgroup. */
  passBarrier(global: boolean, subgroup?: number): void {
    this.now++;
    for (const fences of global ? [this.workgroup, this.global] : [this.workgroup]) {
      if (subgroup === undefined) fences.group = this.now;
      else fences.subgroups[subgroup] = this.now;
    }
  }

  /** Whether an access by `thread` at `time` is sure to come before the running thread's. Time 0 is no access. */
  follows(fences: Fences, thread: number, time: number): boolean {
    if (time === 0) return true;
    // Each workgroup has workgroup memory of its own.
    if (time < this.groupStart) return fences === this.workgroup;
    if (thread === this.thread || time < fences.group) return true;
    return this.groupStart > 0 && this.isNear(thread, time) && time < fences.subgroups[Math.floor(thread / SUBGROUP)];
  }

  /** Whether an access came from the running thread's subgroup. */
  isNear(thread: number, time: number): boolean {
    return time >= this.groupStart && Math.floor(thread / SUBGROUP) === Math.floor(this.thread / SUBGROUP);
  }

  describe(thread = this.thread, time = this.now): string {
    const start = this.starts.findLast(([started]) => started <= time);
    return start ? `thread ${thread} of workgroup ${start[1]}` : `item ${thread}`;
  }

  /** Reports a fault of the running thread. */
  fail(fault: string): never {
    throw new DeviceError(`${this.operation}: kernel ${this.program.name}: ${this.describe()} ${fault}.`);
  }
}

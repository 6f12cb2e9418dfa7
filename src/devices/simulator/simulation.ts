import { hostArray } from '../../core/dtype.js';
import { SUBGROUP } from '../../compiler/builder/workgroup.js';
import { type Program, type Region, STORED_BYTES } from '../../compiler/ir/program.js';
import { TEAM } from '../../compiler/ir/tensor.js';
import type { Launch } from '../../runtime/backend.js';
import { Clock } from './clock.js';
import type { SimulatedBlock } from './memory.js';
import { type Exchange, type Meeting, printChecked, type Printed, type Scratch, type Thread } from './printer.js';
import { Shadow } from './shadow.js';

/** In place of a meeting's number, for a thread that has ended. */
const ENDED = -1;

/** What a shuffle from past the ends of a subgroup gives to an integer, so that a kernel which uses it goes wrong. */
const POISON = 0x5eadbeef;

/**
 * A program, ready to be simulated. Items and threads run from last to first, so that a kernel which counts on the
 * obvious order (of its atomics, say) gives a wrong answer here too.
 */
export class Simulation {
  private readonly clock: Clock;
  private readonly exchange: Exchange;
  private readonly printed: Printed;
  /** Each thread's view of the program's regions. Threads that never pause can share their private arrays. */
  private readonly scratch: Scratch[][];
  private readonly privates: number[];

  constructor(private readonly program: Program) {
    const threads = program.groupSize ?? 0;
    this.clock = new Clock(program);
    this.exchange = {
      sent: new Float64Array(threads),
      wanted: new Int32Array(threads),
      received: new Float64Array(threads),
      shown: [],
      held: [],
    };
    this.printed = printChecked(program, this.clock, this.exchange);
    const common = program.regions.map((region) => this.makeScratch(region));
    this.privates = program.regions.flatMap((region, k) => (region.space === 'private' ? [k] : []));
    this.scratch = Array.from({ length: this.printed.meetings.length > 0 ? threads : 1 }, () =>
      program.regions.map((region, k) => (region.space === 'private' ? this.makeScratch(region) : common[k])),
    );
  }

  /** `backwards`: whether workgroups, too, run from last to first. */
  run({ operation, count, args }: Launch<SimulatedBlock>, backwards: boolean): void {
    const { clock, program } = this;
    clock.startLaunch(operation);
    const thread = this.printed.bind(
      args.map((arg) => (typeof arg === 'number' ? arg : hostArray(arg.type, arg.length, arg.block.data.buffer, 0))),
      args.map((arg, k) =>
        typeof arg === 'number'
          ? undefined
          : new Shadow(clock, program.params[k] as Region, arg.block.defined.subarray(0, arg.bytes)),
      ),
    );
    if (program.groupSize === undefined) return this.runApart(thread, count);
    for (let k = 0; k < count; k++) {
      clock.startGroup(backwards ? count - 1 - k : k);
      for (const { shadow } of this.scratch[0]) shadow.defined.fill(0);
      if (this.printed.meetings.length > 0) this.runTogether(thread, program.groupSize);
      else this.runApart(thread, program.groupSize);
    }
  }

  private makeScratch(region: Region): Scratch {
    const defined = new Uint8Array(region.length * STORED_BYTES[region.stored]);
    return { data: hostArray(region.stored, region.length), shadow: new Shadow(this.clock, region, defined) };
  }

  private start(thread: Thread, index: number, scratch: readonly Scratch[]): ReturnType<Thread> {
    for (const k of this.privates) scratch[k].shadow.defined.fill(0);
    this.clock.thread = index;
    return thread(index, this.clock.group, scratch);
  }

  private runApart(thread: Thread, count: number): void {
    for (let index = count - 1; index >= 0; index--) this.start(thread, index, this.scratch[0]);
  }

  /** Runs each subgroup in turn as far as the next workgroup barrier or product, which all must agree on. */
  private runTogether(thread: Thread, size: number): void {
    const threads = this.scratch.map((scratch, index) => this.start(thread, index, scratch));
    const last = Math.ceil(size / SUBGROUP) - 1;
    for (;;) {
      const stop = this.runSubgroup(threads, last);
      for (let subgroup = last - 1; subgroup >= 0; subgroup--) {
        const other = this.runSubgroup(threads, subgroup);
        if (other !== stop) this.diverge(other, size - 1, stop);
      }
      if (stop === ENDED) return;
      const meeting = this.printed.meetings[stop];
      if (meeting.op === 'barrier') this.clock.passBarrier(meeting.global);
      else {
        this.checkTeams();
        this.holdFragments(0, size - 1);
      }
    }
  }

  private checkTeams(): void {
    const { clock } = this;
    const panels = this.exchange.sent;
    if (panels.length % TEAM !== 0) clock.fail(`multiplies in a workgroup that is not whole teams of ${TEAM}`);
    const odd = panels.findIndex((own, thread) => own !== panels[thread - (thread % TEAM)]);
    if (odd < 0) return;
    clock.thread = odd;
    clock.fail('multiplies other panels than the first thread of its team');
  }

  private runSubgroup(threads: readonly ReturnType<Thread>[], subgroup: number): number {
    const { clock } = this;
    const first = subgroup * SUBGROUP;
    const last = Math.min(first + SUBGROUP, threads.length) - 1;
    for (;;) {
      let stop = ENDED;
      for (let index = last; index >= first; index--) {
        clock.thread = index;
        const reached = threads[index].next().value ?? ENDED;
        if (index === last) stop = reached;
        else if (reached !== stop) this.diverge(reached, last, stop);
      }
      if (stop === ENDED) return stop;
      const meeting = this.printed.meetings[stop];
      if (meeting.op === 'shuffle' || meeting.op === 'ballot') this.trade(meeting, first);
      else if (meeting.op === 'tensor' && meeting.action === 'multiplyFragments') this.holdFragments(first, last);
      else if (meeting.op === 'barrier' && meeting.scope === 'subgroup') clock.passBarrier(meeting.global, subgroup);
      else return stop;
    }
  }

  private holdFragments(first: number, last: number): void {
    const { shown, held } = this.exchange;
    if (last - first + 1 < SUBGROUP) this.clock.fail('multiplies fragments in a subgroup that is not whole');
    for (let index = first; index <= last; index++) held[index] = shown[index];
  }

  private trade(meeting: Extract<Meeting, { op: 'shuffle' | 'ballot' }>, first: number): void {
    const { sent, wanted, received } = this.exchange;
    if (meeting.op === 'ballot') {
      let votes = 0;
      for (let lane = 0; lane < SUBGROUP; lane++) votes |= sent[first + lane] << lane;
      received.fill(votes >>> 0, first, first + SUBGROUP);
      return;
    }
    const unspecified = meeting.result.type === 'f32' || meeting.result.type === 'f64' ? NaN : POISON;
    for (let index = first; index < first + SUBGROUP; index++) {
      const lane = wanted[index];
      received[index] = lane >= 0 && lane < SUBGROUP ? sent[first + lane] : unspecified;
    }
  }

  private diverge(reached: number, other: number, expected: number): never {
    const place = (stop: number): string => {
      if (stop === ENDED) return 'the end';
      const { op } = this.printed.meetings[stop];
      return `a ${op === 'tensor' ? 'product' : op} (collective operation ${stop} of the kernel)`;
    };
    return this.clock.fail(`diverges: it reaches ${place(reached)}, while thread ${other} reaches ${place(expected)}`);
  }
}

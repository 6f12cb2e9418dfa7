/** Runs a method's iterations in batches, replayed from recordings, with one look at the device after each batch. */
import { hostArray } from '../../core/dtype.js';
import { HISTORY, MOST_COUNTED, SLOT, STATUSES } from '../../kernels/krylov/monitor.js';
import { Recording } from '../../runtime/recording.js';
import type { Method, Outcome } from './method.js';
import { bufferOf, type Workspace } from './workspace.js';

/** A long recording saves microseconds on each iteration, and takes milliseconds to make: it is for long solves. */
const LONG_RECORDING = 8;
const LONG_SOLVE = 1000;

export interface Goal {
  /** The residual at the start, and the one to reach. */
  readonly initial: number;
  readonly target: number;
  readonly limit: number;
  /** Called with each iteration's residual. */
  report(residual: number): void;
}

/**
 * Iterations to run before the next look. Those past the end are wasted, so it is half of what the rate so far
 * predicts, and at most as many as have been done.
 */
function batchSize({ initial, target }: Goal, count: number, least: number): number {
  const predicted = least < initial ? (count * Math.log(target / least)) / Math.log(least / initial) : Infinity;
  return Math.max(1, Math.floor(Math.min(predicted / 2, count, HISTORY)) || 1);
}

export class Cycles {
  /** By first iteration and length. Steps run once before they are recorded, so that whatever they cache is made. */
  private readonly recordings = new Map<string, Recording | undefined>();

  constructor(
    private readonly space: Workspace,
    private readonly method: Method,
    private readonly recordable: boolean,
    private readonly breathe: () => Promise<void>,
  ) {}

  async run(goal: Goal): Promise<Outcome> {
    const { space, method } = this;
    const { schedule, late } = space.device.capabilities;
    // A look costs a CPU nothing; and an operator that is not ours should see no vectors from past the end.
    const inBatches = this.recordable && (schedule === 'gpu' || late);
    const limit = Math.min(goal.limit, method.length ?? MOST_COUNTED);
    this.reset(goal, limit);
    method.start();
    for (let count = 0, least = goal.initial; ;) {
      this.advance(count, inBatches ? Math.min(batchSize(goal, count, least), limit - count) : 1);
      const slots = await space.read(space.monitor);
      for (; count < slots[SLOT.count]; count++) goal.report(slots[SLOT.history + (count % HISTORY)]);
      least = slots[SLOT.least];
      await this.breathe();
      const status = STATUSES[slots[SLOT.status]];
      if (status !== 'running') return { status, count, least, lastIsBest: slots[SLOT.lastIsBest] !== 0 };
    }
  }

  private reset({ initial, target }: Goal, limit: number): void {
    const { space } = this;
    const slots = hostArray(space.real, SLOT.history);
    slots[SLOT.limit] = limit;
    slots[SLOT.target] = target;
    slots[SLOT.least] = initial;
    slots[SLOT.lastIsBest] = 1;
    const { monitor } = space;
    space.run((job) => job.write(bufferOf(monitor), slots));
  }

  private advance(first: number, count: number): void {
    const isUniform = this.method.length === undefined;
    for (let done = 0; done < count;) {
      const length = isUniform && first >= LONG_SOLVE && count - done >= LONG_RECORDING ? LONG_RECORDING : 1;
      this.replay(isUniform ? 0 : first + done, length);
      done += length;
    }
  }

  private replay(first: number, length: number): void {
    const { recordings, space } = this;
    const key = `${first} ${length}`;
    const steps = (): void => {
      for (let k = first; k < first + length; k++) this.method.step(k);
    };
    const known = recordings.get(key);
    if (known) return known.replay();
    if (this.recordable && recordings.has(`${first} 1`) && !space.device.queue.busy) {
      const recording = new Recording(space.device, steps);
      space.owned.push(recording);
      recordings.set(key, recording);
    } else {
      steps();
      recordings.set(key, undefined);
    }
  }
}

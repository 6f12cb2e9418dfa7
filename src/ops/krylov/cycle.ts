/** Runs a method's iterations in batches, replayed from recordings, with one look at the device after each batch. */
import { hostArray } from '../../core/dtype.js';
import { HISTORY, MOST_COUNTED, SLOT, STATUSES } from '../../kernels/krylov/monitor.js';
import { CommandList } from '../../runtime/recording.js';
import type { Iteration, Outcome, System } from './method.js';

export interface Goal {
  /** The residual at the start, and the one to reach. */
  readonly initial: number;
  readonly target: number;
  readonly limit: number;
  /** Called with each iteration's residual. */
  report(residual: number): void;
  /** Asked at each look. */
  givesUp(): Promise<boolean>;
}

/**
 * Iterations to run before the next look. Those past the end are wasted, so it is half of what the rate so far
 * predicts, and at most as many as have been done.
 */
function batchSize({ initial, target }: Goal, count: number, least: number): number {
  const predicted = least < initial ? (count * Math.log(target / least)) / Math.log(least / initial) : Infinity;
  return Math.max(1, Math.floor(Math.min(predicted / 2, count, HISTORY)) || 1);
}

/** The fewest in a batch where an iteration takes much less time than a look. */
const QUICK_BATCH = 16;

export class Cycles implements Disposable {
  /** One for each kind of step that has run more than once. */
  private readonly recordings = new Map<number, CommandList | undefined>();

  /** `recordable` is whether A and M both are. */
  constructor(
    private readonly system: System,
    private readonly iteration: Iteration,
    private readonly recordable: boolean,
  ) {}

  async run(goal: Goal): Promise<Outcome> {
    const { iteration } = this;
    const { vectors, isPreconditioned, rows, cols } = this.system;
    const { space } = vectors;
    const { schedule, isAsync } = space.device.capabilities;
    // A look costs a CPU nothing; and an operator that is not ours should see no vectors from past the end.
    const inBatches = this.recordable && (schedule === 'gpu' || isAsync);
    const fewest = !isPreconditioned && vectors.isLatencyBound(Math.max(rows, cols)) ? QUICK_BATCH : 1;
    const limit = Math.min(goal.limit, iteration.length ?? MOST_COUNTED);
    this.reset(goal, limit);
    iteration.start();
    vectors.flush();
    for (let count = 0, least = goal.initial; ;) {
      const batch = inBatches ? Math.min(Math.max(batchSize(goal, count, least), fewest), limit - count) : 1;
      for (let k = count; k < count + batch; k++) this.step(k);
      const slots = await space.read(vectors.monitor);
      for (; count < slots[SLOT.count]; count++) goal.report(slots[SLOT.history + (count % HISTORY)]);
      least = slots[SLOT.least];
      await space.task.pause();
      const status = STATUSES[slots[SLOT.status]];
      const givesUp = status !== 'reached' && (await goal.givesUp());
      if (status === 'running' && !givesUp) continue;
      const lastIsBest = slots[SLOT.lastIsBest] !== 0;
      return { status: status === 'running' ? 'limit' : status, count, least, lastIsBest };
    }
  }

  [Symbol.dispose](): void {
    for (const recording of this.recordings.values()) recording?.dispose();
  }

  private reset({ initial, target }: Goal, limit: number): void {
    const { space, monitor } = this.system.vectors;
    const slots = hostArray(space.real, SLOT.history);
    slots[SLOT.limit] = limit;
    slots[SLOT.target] = target;
    slots[SLOT.least] = initial;
    slots[SLOT.lastIsBest] = 1;
    space.run((job) => job.write(monitor.data.value, slots));
  }

  /** Iteration k. A recording of several would be no quicker on a GPU, and would take longer to make. */
  private step(k: number): void {
    const { recordings, iteration } = this;
    const { vectors } = this.system;
    const kind = iteration.length === undefined ? 0 : k;
    const work = (): void => {
      iteration.step(k);
      vectors.flush();
    };
    // A first run lets a preconditioner make whatever it caches. After that, a step that recurs is recorded at once.
    const isDue = recordings.has(kind) || (iteration.length === undefined && this.system.isWarm());
    if (!this.recordable || !isDue) {
      recordings.set(kind, undefined);
      return work();
    }
    const recording = recordings.get(kind) ?? new CommandList(vectors.space.device, work);
    recordings.set(kind, recording);
    recording.replay();
  }
}

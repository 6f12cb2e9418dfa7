/** Runs a method's iterations in batches, replayed from recordings, with one look at the device after each batch. */
import type { DenseArray } from '../../api/arrays.js';
import { hostArray } from '../../core/dtype.js';
import { HISTORY, MOST_COUNTED, SLOT, STATUSES } from '../../kernels/krylov/monitor.js';
import { CommandList } from '../../runtime/recording.js';
import type { Pause } from '../pacer.js';
import type { Method, Outcome } from './method.js';
import type { Problem } from './problem.js';
import { bufferOf } from './workspace.js';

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

/** The fewest in a batch where an iteration takes much less time than a look. */
const QUICK_BATCH = 16;

export class Cycles {
  /** One for each kind of step. A step runs once before it is recorded, so that whatever it caches is made. */
  private readonly recordings = new Map<number, CommandList | undefined>();

  /** Whether an iteration is a few short launches, so that a solve's time is largely the host's. */
  private readonly isQuick: boolean;

  /** `scratch` is a vector like x, which is overwritten. */
  constructor(
    private readonly problem: Problem,
    private readonly method: Method,
    private readonly pause: Pause,
    scratch: DenseArray,
  ) {
    const { space, recordable, rows, cols, A, M, adjoint, r } = problem;
    this.isQuick = !M && space.isLatencyBound(Math.max(rows, cols));
    // Here only A can have anything to cache, and one product costs the host much less than a whole step.
    if (this.isQuick && recordable && !adjoint && method.length === undefined) {
      A(r, scratch);
      this.recordings.set(0, undefined);
    }
  }

  async run(goal: Goal): Promise<Outcome> {
    const { method } = this;
    const { space, recordable } = this.problem;
    const { schedule, isAsync } = space.device.capabilities;
    // A look costs a CPU nothing; and an operator that is not ours should see no vectors from past the end.
    const inBatches = recordable && (schedule === 'gpu' || isAsync);
    const fewest = this.isQuick ? QUICK_BATCH : 1;
    const limit = Math.min(goal.limit, method.length ?? MOST_COUNTED);
    this.reset(goal, limit);
    method.start();
    for (let count = 0, least = goal.initial; ;) {
      const batch = inBatches ? Math.min(Math.max(batchSize(goal, count, least), fewest), limit - count) : 1;
      for (let k = count; k < count + batch; k++) this.step(k);
      const slots = await space.read(space.monitor);
      for (; count < slots[SLOT.count]; count++) goal.report(slots[SLOT.history + (count % HISTORY)]);
      least = slots[SLOT.least];
      await this.pause();
      const status = STATUSES[slots[SLOT.status]];
      if (status !== 'running') return { status, count, least, lastIsBest: slots[SLOT.lastIsBest] !== 0 };
    }
  }

  private reset({ initial, target }: Goal, limit: number): void {
    const { space } = this.problem;
    const slots = hostArray(space.real, SLOT.history);
    slots[SLOT.limit] = limit;
    slots[SLOT.target] = target;
    slots[SLOT.least] = initial;
    slots[SLOT.lastIsBest] = 1;
    const { monitor } = space;
    space.run((job) => job.write(bufferOf(monitor), slots));
  }

  /** Iteration k. A recording of several would be no quicker on a GPU, and would take longer to make. */
  private step(k: number): void {
    const { recordings, method } = this;
    const { space, recordable } = this.problem;
    const kind = method.length === undefined ? 0 : k;
    const known = recordings.get(kind);
    if (known) return known.replay();
    if (recordable && recordings.has(kind) && !space.device.queue.busy) {
      const recording = new CommandList(space.device, () => method.step(k));
      space.owned.push(recording);
      recordings.set(kind, recording);
      recording.replay();
    } else {
      method.step(k);
      recordings.set(kind, undefined);
    }
  }
}

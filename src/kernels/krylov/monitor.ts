/**
 * A solver's progress, kept on the device so that many iterations can run between two looks from the host. Once its
 * status is not `running`, nothing in it changes, and `live` stays 0: iterations past the end have no effect.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  type Param,
  type Value,
  type Variable,
  variable,
  view,
  when,
} from '../../compiler/language.js';
import { isFinite } from '../../compiler/math/order.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

export type Real = 'f32' | 'f64';

/** `reached` is the target for the recurrence's residual, which only suggests that the true one is as small. */
export const STATUSES = ['running', 'reached', 'limit', 'breakdown', 'not-finite'] as const;
export type Status = (typeof STATUSES)[number];

/** The places in a monitor's buffer, which is real. */
export const SLOT = {
  status: 0,
  /** Iterations done, and the most to do. */
  count: 1,
  limit: 2,
  target: 3,
  /** The least residual so far, and whether it is the last one. */
  least: 4,
  lastIsBest: 5,
  /** Whether the latest step completed an iteration, so that the iterate is to be updated. */
  live: 6,
  /** Whether that update is about to overwrite the best iterate with a worse one. */
  worsens: 7,
  /** The residual of iteration k, counted from 0, is at history + k mod `HISTORY`. */
  history: 8,
} as const;

/** The most iterations between two looks. */
export const HISTORY = 64;

/** The most iterations that f32 counts exactly. */
export const MOST_COUNTED = 2 ** 24;

/** A pivot of the small problem that is within this many roundings of its largest entry shows that A is singular. */
export const SINGULAR_ROUNDINGS = 10;

const SCALARS = ['status', 'count', 'limit', 'target', 'least', 'lastIsBest', 'live', 'worsens'] as const;

/** A monitor as one thread sees it. It loads every slot at once and stores them at the end, since a GPU waits long for each. */
export class Monitor {
  private readonly now: Readonly<Record<(typeof SCALARS)[number], Variable>>;

  constructor(private readonly slots: Memory) {
    this.now = Object.fromEntries(SCALARS.map((name) => [name, variable(slots.at(SLOT[name]))])) as Monitor['now'];
  }

  /** Runs a step of the solver, unless it has stopped. The other methods are for its body. */
  step(body: () => void): void {
    this.now.live.set(0);
    this.now.worsens.set(0);
    this.whileRunning(body);
    for (const name of SCALARS) this.slots.store(SLOT[name], this.now[name]);
  }

  /** The first reason to stop is the one that stays. */
  stopIf(condition: Expr, status: Status): void {
    this.whileRunning(() => when(condition, () => this.now.status.set(STATUSES.indexOf(status))));
  }

  /** Stops unless `divisor` is finite and, as far as `vanishes` can tell, not zero. */
  checkDivisor(divisor: Value, vanishes: Expr = divisor.eq(0)): void {
    this.stopIf(isFinite(divisor).not(), 'not-finite');
    this.stopIf(vanishes, 'breakdown');
  }

  /** Completes an iteration. The caller updates the iterate next, where `live` is set. */
  record(residual: Expr): void {
    const { count, limit, target, least, lastIsBest, live, worsens } = this.now;
    this.stopIf(isFinite(residual).not(), 'not-finite');
    this.whileRunning(() => {
      const improves = residual.le(least);
      this.slots.store(count.to('i32').rem(HISTORY).add(SLOT.history), residual);
      count.set(count.add(1));
      live.set(1);
      worsens.set(improves.select(0, lastIsBest.get()));
      lastIsBest.set(improves.to(residual.type));
      least.set(least.min(residual));
      this.stopIf(residual.le(target), 'reached');
      this.stopIf(count.ge(limit), 'limit');
    });
  }

  private whileRunning(body: () => void): void {
    when(this.now.status.eq(STATUSES.indexOf('running')), body);
  }
}

export function monitorOf(type: Real): Param<Monitor, DeviceBuffer> {
  return view(output(type), (slots) => new Monitor(slots));
}

/** Items of a copy that is seldom made. More would copy faster, and take longer to find that there is nothing to do. */
const COPIERS = { cpu: 16, gpu: 2 ** 16 };

const saveKernel = memo((type: DType, real: Real, onGpu: boolean) => {
  const params = { slots: input(real), iterate: input(type), best: output(type), length: int, items: int };
  return kernel('saveBest', params, ({ slots, iterate, best, length, items }, item) =>
    when(slots.at(SLOT.worsens).ne(0), () => {
      const copy = (i: Expr): void => best.store(i, iterate.at(i));
      if (onGpu) return forRange(item, length, copy, items);
      const share = length.div(items).add(1);
      forRange(item.mul(share), item.add(1).mul(share).min(length), copy);
    }),
  );
});

/** Copies the iterate, but only if it is the best so far and the next one is worse. */
export function saveBest(job: Job, slots: DeviceBuffer, iterate: DeviceBuffer<DType>, best: DeviceBuffer<DType>): void {
  const { length } = iterate;
  const items = Math.min(length, COPIERS[job.capabilities.schedule]);
  const program = saveKernel(iterate.type, slots.type as Real, job.onGpu);
  job.run(program, items, { slots, iterate, best, length, items }, length);
}

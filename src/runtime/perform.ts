/** Running a job: at once where the device allows, and otherwise in its turn. */
import { DeviceError } from '../core/errors.js';
import { type Backend, checkStream } from './backend.js';
import { currentContext } from './context.js';
import type { StreamOptions } from './device.js';
import { Job, type Steps } from './job.js';
import type { WorkQueue } from './queue.js';
import { unrecordable } from './recording.js';
import { releaseAll, Resource, retainAll } from './resource.js';

/** A job's work: a plain function, or a generator if it reads from the device. */
export type Body<T> = (job: Job) => T | Steps<T>;

const GENERATOR: object = Object.getPrototypeOf(continued.prototype);

export function isSteps<T>(result: T | Steps<T>): result is Steps<T> {
  return typeof result === 'object' && Object.prototype.isPrototypeOf.call(GENERATOR, result as object);
}

function* continued<T, U>(steps: Steps<T>, next: (value: T) => U | Steps<U>): Steps<U> {
  const result = next(yield* steps);
  return isSteps(result) ? yield* result : result;
}

/**
 * `next` of a result that may still have steps to take. It spares a quick call a generator function of its own: V8
 * gives each one that is evaluated a new prototype, which takes longer than a small kernel.
 */
export function andThen<T, U>(result: T | Steps<T>, next: (value: T) => U | Steps<U>): U | Steps<U> {
  return isSteps(result) ? continued(result, next) : next(result);
}

const FREED = { error: new TypeError('A result is used after it was freed.') };

/** A job's result, which owns the buffers in it. A later job on the same device can always read `value`. */
export class Later<T> extends Resource {
  private outcome: { value: T; held: Resource[] } | { error: unknown } | undefined;
  private left = false;

  /** The job takes its turn in `queue`, and an error that its caller missed is kept by `blamed`. */
  constructor(
    private readonly device: Backend,
    private readonly queue: WorkQueue,
    private readonly blamed: WorkQueue,
  ) {
    super();
  }

  get ready(): boolean {
    return this.outcome !== undefined;
  }

  /** Throws if the job failed. */
  get value(): T {
    const { outcome } = this;
    if (!outcome) throw new DeviceError(`The array is still being made on ${this.device.name}. Await ready() first.`);
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  }

  resolve(value: T): void {
    this.outcome = { value, held: retainAll(value) };
  }

  reject(error: unknown): void {
    this.outcome = { error };
    if (this.left) this.blamed.fail(error);
  }

  /** The caller's last look: it throws an error that is known by now, and leaves a later one to the next `await`. */
  leave(): this {
    if (this.outcome && 'error' in this.outcome) throw this.outcome.error;
    this.left = true;
    return this;
  }

  /** Jobs that are already queued may still need the buffers, so freeing takes its turn too. */
  protected destroy(): void {
    const { queue } = this;
    if (queue.busy) queue.add(() => this.free());
    else this.free();
  }

  private free(): undefined {
    if (this.outcome && 'held' in this.outcome) releaseAll(this.outcome.held);
    this.outcome = FREED;
  }
}

/** The results made in the innermost `withResults`. */
let made: Resource[] | undefined;

/** Runs `work`, then releases every result that it made. So operations compose with nothing to free. */
export function withResults<T>(work: () => T): T {
  const outer = made;
  const results: Resource[] = (made = []);
  try {
    return work();
  } finally {
    made = outer;
    releaseAll(results);
  }
}

/** Retains a result until the enclosing `withResults` ends: the way to hand one out of an inner `withResults`. */
export function borrow<R extends Resource>(resource: R): R {
  if (!made) throw new TypeError('An operation must run inside withResults.');
  made.push(resource.retain());
  return resource;
}

/**
 * Runs `body` as a job, and returns at once. The body is the only place to look at an operand's buffers, and it calls
 * algorithms, never other operations. An error is thrown here if it is known by now, and otherwise by the result and
 * by the device's next `sync`.
 */
export function perform<T>(operation: string, device: Backend, body: Body<T>, options?: StreamOptions): Later<T> {
  const context = currentContext();
  const stream = options?.stream ?? (context.stream?.device === device ? context.stream : undefined);
  const job = new Job(operation, device, checkStream(operation, device, stream), context);
  // Other calls expect a device that answers at once to have nothing queued, so a job that may pause waits elsewhere.
  const queue = (context.turn && !device.capabilities.isAsync && context.queue) || device.queue;
  const result = borrow(new Later<T>(device, queue, context.queue ?? device.queue));
  result.release();
  const run = new Run(job, body, result);
  queue.add(() => run.advance());
  return result.leave();
}

/** Runs a job whose result is host data, and waits for it. It throws the error of any earlier work, too. */
export async function fetchFrom<T>(operation: string, device: Backend, body: Body<T>): Promise<T> {
  const { queue } = currentContext();
  const outcome = await new Promise<{ value: T } | { error: unknown }>((settle) => {
    const run = new Run(new Job(operation, device), body, {
      resolve: (value) => settle({ value }),
      reject: (error) => settle({ error }),
    });
    device.queue.add(() => run.advance());
  });
  device.queue.throwFailure();
  queue?.throwFailure();
  if ('error' in outcome) throw outcome.error;
  return outcome.value;
}

/** As `fetchFrom`, at once. An asynchronous device cannot. */
export function fetchNow<T>(operation: string, device: Backend, body: Body<T>): T {
  if (currentContext().recording) throw unrecordable(operation);
  if (device.capabilities.isAsync) {
    throw new DeviceError(
      `${operation}: ${device.name} cannot return data at once. Bring the array back first, with await a.read().`,
    );
  }
  // Host data holds no buffers, so it is kept out of the job's result, which is searched for them.
  let data: T | undefined;
  withResults(() => perform(operation, device, (job) => andThen(body(job), (value) => void (data = value))).value);
  return data as T;
}

let running = false;

/** A job's body on its way to its end. */
class Run<T> {
  private steps: Steps<T> | undefined;

  constructor(
    private readonly job: Job,
    private readonly body: Body<T>,
    private readonly outcome: { resolve(value: T): void; reject(error: unknown): void },
  ) {}

  /** Runs the body to its end or its next pause. A paused body is given what it waited for, or has it thrown. */
  advance(arrived?: unknown, isError = false): Promise<void> | undefined {
    const { job } = this;
    const nested = running;
    running = true;
    try {
      if (nested && job.capabilities.isAsync)
        throw new TypeError(`${job.operation}: an operation is called inside a job`);
      let result = this.steps ?? this.body(job);
      if (isSteps(result)) {
        const step = isError ? result.throw(arrived) : result.next(arrived);
        if (!step.done) return this.pause(result, step.value);
        result = step.value;
      }
      if (job.mayHaveOverflowed) {
        this.steps = job.unlessOverflowed(result);
        running = nested;
        return this.advance();
      }
      this.outcome.resolve(result);
      job.end();
    } catch (error) {
      job.recording?.fail(error);
      this.outcome.reject(error);
      job.end();
    } finally {
      running = nested;
    }
    return undefined;
  }

  private pause(steps: Steps<T>, wait: Promise<unknown>): Promise<void> {
    this.steps = steps;
    return wait.then(
      (arrived) => this.advance(arrived),
      (error: unknown) => this.advance(error, true),
    );
  }
}

/** An asynchronous operation, such as an iterative solver: many jobs, with looks at their results in between. */
import type { Backend } from './backend.js';
import { type Context, within } from './context.js';
import { type Body, fetchFrom, withResults } from './perform.js';
import { WorkQueue } from './queue.js';
import { releaseAll, type Resource, resourcesIn, retainAll } from './resource.js';

/** How long the event loop may have to wait. The clock decides nothing else. */
const TURN_EVERY_MS = 20;

/**
 * Owns the operation's operands and whatever it makes, until it ends, well or badly. It is also the one place where
 * long work lets the event loop turn, and is cancelled.
 */
export class Task {
  private readonly held: Resource[] = [];
  private readonly disposables: Disposable[] = [];
  private readonly queue = new WorkQueue();
  private readonly context: Context;
  private lastTurn = performance.now();

  constructor(
    readonly operation: string,
    { signal, stream }: Pick<Context, 'signal' | 'stream'> = {},
  ) {
    this.context = { signal, stream, queue: this.queue };
  }

  get signal(): AbortSignal | undefined {
    return this.context.signal;
  }

  /** Calls operations. What they make is freed at once, except the arrays and other results that `work` returns. */
  run<T>(work: () => T): T {
    return within(this.context, () => withResults(() => this.hold(work())));
  }

  /**
   * As `run`, for operations that take long, and waits for them. Each `job.pause()` may let the event loop turn, so a
   * job must be done by then with any dense operand that its owner could write to.
   */
  async finish<T>(device: Backend, work: () => T): Promise<T> {
    let result: T;
    try {
      result = within({ turn: () => this.turn() }, () => this.run(work));
    } finally {
      await this.queue.drained();
    }
    await this.fetch(device, () => {});
    return result;
  }

  /** Runs a job whose result is host data, and waits for it. It throws the error of any earlier job, too. */
  fetch<T>(device: Backend, body: Body<T>): Promise<T> {
    return within(this.context, () => fetchFrom(this.operation, device, body));
  }

  /** To be awaited at each step of a long loop. It lets the event loop turn now and then, and throws if cancelled. */
  async pause(): Promise<void> {
    await this.turn();
    this.signal?.throwIfAborted();
  }

  /** Keeps the results in a tree of lists and plain objects, such as arrays, until the end or until `free`. */
  hold<T>(tree: T): T {
    retainAll(tree, this.held);
    return tree;
  }

  /** Disposes of something at the end. */
  own<T extends Disposable>(made: T): T {
    this.disposables.push(made);
    return made;
  }

  /** Lets go early of what `run`, `finish` or `hold` kept. */
  free(...trees: unknown[]): void {
    for (const resource of resourcesIn(trees)) {
      const at = this.held.lastIndexOf(resource);
      if (at >= 0) this.held.splice(at, 1)[0].release();
    }
  }

  end(): void {
    for (const made of this.disposables.splice(0)) made[Symbol.dispose]();
    releaseAll(this.held.splice(0));
  }

  private turn(): Promise<void> | undefined {
    if (performance.now() - this.lastTurn <= TURN_EVERY_MS) return undefined;
    return new Promise((resume) => (globalThis.setImmediate ?? setTimeout)(resume)).then(() => {
      this.lastTurn = performance.now();
    });
  }
}

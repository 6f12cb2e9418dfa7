/** A step of work. It returns a promise only if it has to wait for the device. */
export type Task = () => Promise<void> | undefined;

/** Runs tasks in order. While none is waiting, each runs at once, so most devices never queue anything. */
export class WorkQueue {
  private readonly waiting: Task[] = [];
  private draining: Promise<void> | undefined;
  private failure: { error: unknown } | undefined;
  private depth = 0;

  /** After each task, `backlog` may give a promise that the next must wait for. */
  constructor(private readonly backlog?: Task) {}

  get busy(): boolean {
    return this.draining !== undefined;
  }

  add(task: Task): void {
    if (this.draining) this.waiting.push(task);
    else {
      const wait = this.run(task);
      if (wait) this.draining = this.drain(wait);
    }
  }

  /** Resolves once every task added so far has run. */
  drained(): Promise<void> {
    return new Promise((resolve) => this.add(() => void resolve()));
  }

  /** Keeps the first error of work whose caller has already returned. */
  fail(error: unknown): void {
    this.failure ??= { error };
  }

  /** Throws that error, once. */
  throwFailure(): void {
    const { failure } = this;
    this.failure = undefined;
    if (failure) throw failure.error;
  }

  private run(task: Task): Promise<void> | undefined {
    if (!this.backlog) return task();
    this.depth++;
    try {
      return task() ?? (this.depth === 1 ? this.backlog() : undefined);
    } finally {
      this.depth--;
    }
  }

  private async drain(first: Promise<void>): Promise<void> {
    await first.catch((error: unknown) => this.fail(error));
    while (this.waiting.length > 0) {
      // A task is dropped as soon as it has run, since it may be all that holds its result.
      const tasks = this.waiting.splice(0).reverse();
      while (tasks.length > 0) {
        try {
          const wait = this.run(tasks.pop() as Task);
          if (wait) await wait;
        } catch (error) {
          this.fail(error);
        }
      }
    }
    this.draining = undefined;
  }
}

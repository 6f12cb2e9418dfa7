/** A step of work. It returns a promise only if it has to wait for the device. */
type Step = () => Promise<void> | undefined;

/** Runs steps in order. While none is waiting, each runs at once, so most devices never queue anything. */
export class WorkQueue {
  private readonly waiting: Step[] = [];
  private draining: Promise<void> | undefined;
  private failure: { error: unknown } | undefined;
  private depth = 0;

  /** After each step, `backlog` may give a promise that the next must wait for. */
  constructor(private readonly backlog?: Step) {}

  get busy(): boolean {
    return this.draining !== undefined;
  }

  add(step: Step): void {
    if (this.draining) this.waiting.push(step);
    else {
      const wait = this.run(step);
      if (wait) this.draining = this.drain(wait);
    }
  }

  /** Resolves once every step added so far has run. */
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

  private run(step: Step): Promise<void> | undefined {
    if (!this.backlog) return step();
    this.depth++;
    try {
      return step() ?? (this.depth === 1 ? this.backlog() : undefined);
    } finally {
      this.depth--;
    }
  }

  private async drain(first: Promise<void>): Promise<void> {
    await first.catch((error: unknown) => this.fail(error));
    while (this.waiting.length > 0) {
      // A step is dropped as soon as it has run, since it may be all that holds its result.
      const steps = this.waiting.splice(0).reverse();
      while (steps.length > 0) {
        try {
          const wait = this.run(steps.pop() as Step);
          if (wait) await wait;
        } catch (error) {
          this.fail(error);
        }
      }
    }
    this.draining = undefined;
  }
}

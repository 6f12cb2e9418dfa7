/** Memory that has been idle for one or two of these is given back. Fetching it again costs a small part of that time. */
const PERIOD_MS = 2000;

/** Tidying that is done now and then, whether the program is busy or idle. It keeps no process alive. */
export class Chore {
  private doneAt = performance.now();
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** `tidy` says whether anything is left for a next time. */
  constructor(private readonly tidy: () => boolean) {}

  /** Says that there may be something to tidy, and that now would be a safe time. */
  remind(): void {
    if (!this.timer) {
      this.doneAt = performance.now();
      this.schedule();
    } else if (performance.now() - this.doneAt > PERIOD_MS) this.run();
  }

  private run(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.doneAt = performance.now();
    if (this.tidy()) this.schedule();
  }

  private schedule(): void {
    this.timer = setTimeout(() => this.run(), PERIOD_MS);
    // A browser's timer is a number.
    this.timer.unref?.();
  }
}

import { byId, tell } from './dom.js';

export interface RunnerTask {
  readonly signal: AbortSignal;
  progress(news: string): void;
  /** `tidy` is called if the task is stopped, and gives the line to show. */
  onStop(tidy: () => string): void;
}

/** A button that starts a long task and then stops it, and the line that tells how it went. */
export class Runner {
  /** The engine does one thing at a time, so a new task stops the last. */
  private static active: Runner | undefined;
  private readonly button: HTMLButtonElement;
  private readonly status: HTMLElement;
  private readonly label: string;
  private controller: AbortController | undefined;
  private tidy = (): string => 'Stopped.';

  /** `task` gives the line to show at its end. */
  constructor(
    id: string,
    private readonly task: (task: RunnerTask) => Promise<string>,
  ) {
    [this.button, this.status] = [byId<HTMLButtonElement>(`${id}-button`), byId(`${id}-status`)];
    this.label = this.button.textContent.trim();
    this.button.onclick = () => (this.controller ? Runner.stop() : void this.start());
  }

  /** Stops whichever task is running. */
  static stop(): void {
    if (Runner.active?.controller) Runner.active.end(Runner.active.tidy());
  }

  /** Stops the task if it is running, and shows `news`. */
  end(news: string | Error): void {
    this.controller?.abort();
    this.controller = undefined;
    this.button.textContent = this.label;
    this.status.ariaBusy = 'false';
    tell(this.status, news);
  }

  private async start(): Promise<void> {
    Runner.stop();
    Runner.active = this;
    const { signal } = (this.controller = new AbortController());
    this.button.textContent = 'Stop';
    this.status.ariaBusy = 'true';
    tell(this.status, 'Starting…');
    const news = await this.task({
      signal,
      progress: (text) => tell(this.status, text),
      onStop: (tidy) => (this.tidy = tidy),
    }).catch((error: Error) => error);
    if (!signal.aborted) this.end(news);
  }
}

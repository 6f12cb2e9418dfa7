/** Waiting for the card without blocking the event loop, and timing it by its own clock. */
import type { Context } from './context.js';
import type { Handle } from './driver.js';

const [WITH_TIMING, WITHOUT_TIMING] = [0, 2];

/** Milliseconds for which a wait polls at every turn of the event loop, before it sleeps. It trades a core for latency. */
const EAGER_WAIT = 5;

function newEvent(context: Context, flags: number): Handle {
  return context.create('cuEventDestroy_v2', (output) => context.api.cuEventCreate(output, flags));
}

/** An event that only marks a point in a stream, which is cheaper than one that tells the time. */
export function newMarker(context: Context): Handle {
  return newEvent(context, WITHOUT_TIMING);
}

export class Events {
  private readonly spare: Handle[] = [];
  private lastReading: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: Context) {}

  /** Resolves once a stream has run all that it has been given so far. */
  async drained(stream: Handle): Promise<void> {
    const event = this.record(stream);
    await this.reached(event);
    this.spare.push(event);
  }

  /** Starts a clock on a stream. The function returned stops it, and gives milliseconds. */
  stopwatch(stream: Handle): () => Promise<number> {
    const start = this.record(stream);
    let reading: Promise<number> | undefined;
    return () => (reading ??= this.elapsed(start, this.record(stream)));
  }

  /** Readings take turns, so that a profile of thousands of kernels polls only one event at a time. */
  private elapsed(start: Handle, stop: Handle): Promise<number> {
    const { context } = this;
    const reading = this.lastReading.then(async () => {
      await this.reached(stop);
      const milliseconds = new Float32Array(1);
      context.within(() => context.api.cuEventElapsedTime(milliseconds, start, stop));
      this.spare.push(start, stop);
      return milliseconds[0];
    });
    // The failure goes to whoever asked for this reading.
    this.lastReading = reading.catch(() => {});
    return reading;
  }

  private record(stream: Handle): Handle {
    const { api } = this.context;
    return this.context.within(() => {
      const event = this.spare.pop() ?? newEvent(this.context, WITH_TIMING);
      api.cuEventRecord(event, stream);
      return event;
    });
  }

  private async reached(event: Handle): Promise<void> {
    const { context } = this;
    const start = performance.now();
    while (!context.within(() => context.api.cuEventQuery(event))) {
      await new Promise((wake) => (performance.now() - start < EAGER_WAIT ? setImmediate(wake) : setTimeout(wake, 1)));
    }
  }
}

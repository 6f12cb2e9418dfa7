/** Waiting for the card without blocking the event loop, and timing it by its own clock. */
import type { CudaContext } from './context.js';
import type { DriverHandle } from './driver.js';

const [WITH_TIMING, WITHOUT_TIMING] = [0, 2];

/** Milliseconds for which a wait polls at every turn of the event loop, before it sleeps. It trades a core for latency. */
const EAGER_WAIT = 5;

function newEvent(context: CudaContext, flags: number): DriverHandle {
  return context.create('cuEventDestroy_v2', (output) => context.api.cuEventCreate(output, flags));
}

/** An event that only marks a point in a stream, which is cheaper than one that tells the time. */
export function newMarker(context: CudaContext): DriverHandle {
  return newEvent(context, WITHOUT_TIMING);
}

export class Events {
  private readonly spare: DriverHandle[] = [];
  private lastReading: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: CudaContext) {}

  /** Resolves once a stream has run all that it has been given so far. */
  async drained(stream: DriverHandle): Promise<void> {
    const event = this.record(stream);
    await this.reached(event);
    this.spare.push(event);
  }

  /** Starts a clock on a stream. The function returned stops it, and gives milliseconds. */
  stopwatch(stream: DriverHandle): () => Promise<number> {
    const start = this.record(stream);
    let reading: Promise<number> | undefined;
    return () => (reading ??= this.elapsed(start, this.record(stream)));
  }

  /** Readings take turns, so that a profile of thousands of kernels polls only one event at a time. */
  private elapsed(start: DriverHandle, stop: DriverHandle): Promise<number> {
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

  private record(stream: DriverHandle): DriverHandle {
    const { api } = this.context;
    return this.context.within(() => {
      const event = this.spare.pop() ?? newEvent(this.context, WITH_TIMING);
      api.cuEventRecord(event, stream);
      return event;
    });
  }

  private async reached(event: DriverHandle): Promise<void> {
    const { context } = this;
    const start = performance.now();
    while (!context.within(() => context.api.cuEventQuery(event))) {
      await new Promise((wake) => (performance.now() - start < EAGER_WAIT ? setImmediate(wake) : setTimeout(wake, 1)));
    }
  }
}

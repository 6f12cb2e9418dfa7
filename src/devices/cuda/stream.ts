import { type Backend, BackendStream } from '../../runtime/backend.js';
import type { Events } from './events.js';
import type { Lane, Timeline } from './timeline.js';

const forgotten = new FinalizationRegistry<[Timeline, Lane]>(([timeline, lane]) => {
  try {
    timeline.close(lane);
  } catch {
    // The card has failed, and its next call says so to someone who can catch it.
  }
});

export class CudaStream extends BackendStream {
  readonly lane: Lane;

  constructor(
    device: Backend,
    private readonly timeline: Timeline,
    private readonly events: Events,
  ) {
    super(device);
    this.lane = timeline.open();
    forgotten.register(this, [timeline, this.lane], this);
  }

  override sync(): Promise<void> {
    return this.events.drained(this.lane.handle);
  }

  override dispose(): void {
    if (this.disposed) return;
    super.dispose();
    forgotten.unregister(this);
    this.timeline.close(this.lane);
  }
}

export function laneOf(timeline: Timeline, stream: unknown): Lane {
  return stream instanceof CudaStream ? stream.lane : timeline.main;
}

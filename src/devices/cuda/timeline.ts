/**
 * Order among streams. Each block remembers its last write and the reads since; a command waits, on the card, for just
 * those that it conflicts with. So readers overlap, and any block is safe on any stream. While there is only the main
 * stream, nothing is tracked.
 */
import type { CudaContext } from './context.js';
import type { DriverHandle } from './driver.js';
import { newMarker } from './events.js';

/** How many of a lane's latest commands can be waited for exactly. For an older one, a later one stands in. */
const MARKERS = 64;

/** A CUDA stream, with its commands numbered from 1. */
export class Lane {
  readonly handle: DriverHandle;
  /** The number of the latest command. */
  clock = 0;
  /** For each other lane, the latest command that this one has waited for. */
  private readonly seen = new Map<Lane, number>();
  /** Made on first use. */
  private readonly markers: DriverHandle[] = [];

  constructor(private readonly context: CudaContext) {
    this.handle = context.createStream();
  }

  /** Numbers all that has been given since the last tick as one command. */
  tick(): number {
    const marker = (this.markers[(this.clock + 1) % MARKERS] ??= newMarker(this.context));
    this.context.api.cuEventRecord(marker, this.handle);
    return ++this.clock;
  }

  follows(other: Lane, command: number): boolean {
    return other === this || command <= (this.seen.get(other) ?? 0);
  }

  hasFinished(command: number): boolean {
    return this.context.within(() => this.context.api.cuEventQuery(this.markers[command % MARKERS]));
  }

  waitFor(other: Lane, command: number): void {
    if (this.follows(other, command)) return;
    this.context.api.cuStreamWaitEvent(this.handle, other.markers[command % MARKERS], 0);
    this.seen.set(other, command);
  }
}

/** The commands that may still be using a block. */
export interface UseHistory {
  lastWrite?: readonly [Lane, number];
  /** Each lane's latest use, since that write and including it. */
  lastUses?: Map<Lane, number>;
}

export interface Use {
  readonly block: UseHistory;
  readonly writes: boolean;
}

export class Timeline {
  readonly main: Lane;
  /** Lanes are reused and never destroyed, since histories name them. */
  readonly lanes: Lane[];
  private readonly closed: Lane[] = [];
  /** The main lane's command that stands for all the work from before tracking began. */
  private untracked = 0;
  /** Set while a graph is captured: its uses are ordered when it is launched. */
  private captured: Use[] | undefined;

  constructor(private readonly context: CudaContext) {
    this.main = new Lane(context);
    this.lanes = [this.main];
  }

  private get isTracking(): boolean {
    return this.lanes.length - this.closed.length > 1;
  }

  /** Whether a command can go straight to the main stream, with no account kept of what it uses. */
  get isPlain(): boolean {
    return !this.isTracking && !this.captured;
  }

  open(): Lane {
    return this.context.within(() => {
      if (!this.isTracking) this.untracked = this.main.tick();
      if (this.closed.length === 0) {
        const made = new Lane(this.context);
        this.lanes.push(made);
        this.closed.push(made);
      }
      const lane = this.closed.pop() as Lane;
      lane.waitFor(this.main, this.untracked);
      return lane;
    });
  }

  close(lane: Lane): void {
    this.closed.push(lane);
    if (!this.isTracking) this.context.within(() => this.closed.forEach((one) => this.main.waitFor(one, one.clock)));
  }

  /** Gives a command to a lane, in the context, after whatever it conflicts with. */
  submit(lane: Lane, uses: readonly Use[], command: (stream: DriverHandle) => unknown): void {
    this.context.within(() => {
      this.captured?.push(...uses);
      if (this.captured || !this.isTracking) return command(lane.handle);
      for (const { block, writes } of uses) {
        if (writes) block.lastUses?.forEach((used, other) => lane.waitFor(other, used));
        else if (block.lastWrite) lane.waitFor(...block.lastWrite);
      }
      command(lane.handle);
      const now = lane.tick();
      for (const { block, writes } of uses) {
        if (writes) Object.assign(block, { lastWrite: [lane, now], lastUses: new Map() });
        (block.lastUses ??= new Map()).set(lane, now);
      }
    });
  }

  /** Whether `lane` could write a block without waiting for another. */
  isFreeFor(lane: Lane, { lastUses }: UseHistory): boolean {
    if (!lastUses || !this.isTracking) return true;
    return [...lastUses].every(([other, used]) => lane.follows(other, used) || other.hasFinished(used));
  }

  /** Runs `work` with no ordering, and lists what its commands use. */
  capture(work: () => void): Use[] {
    const uses: Use[] = (this.captured = []);
    try {
      work();
      return uses;
    } finally {
      this.captured = undefined;
    }
  }
}

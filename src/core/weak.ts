/**
 * Learning what the collector has freed, in a loop that never yields. No finaliser runs there, and a `WeakRef` keeps its
 * target until microtasks have run. In Node a context with a microtask queue of its own can run that one at any time.
 */
import { inNode, nodeModule } from './node.js';

let checkpoint: (() => void) | undefined;

/** Deno and Bun have Node's modules, but do not promise this of them. */
export const hasCheckpoints = (): boolean => inNode && !process.versions.deno && !process.versions.bun;

/** Lets the collector have whatever has been given to a `WeakRef`, or taken from one. */
export function letGo(): void {
  if (!hasCheckpoints()) return;
  if (!checkpoint) {
    const { createContext, Script } = nodeModule('vm');
    const [context, script] = [createContext({}, { microtaskMode: 'afterEvaluate' }), new Script('')];
    checkpoint = () => void script.runInContext(context);
  }
  checkpoint();
}

/** A reference that is weak from now on, where there can be one. Call `letGo` after looking through it. */
export function weakly<T extends object>(target: T): WeakRef<T> | undefined {
  if (!hasCheckpoints()) return undefined;
  const reference = new WeakRef(target);
  letGo();
  return reference;
}

/** V8 collects all its garbage before it refuses an allocation, and offers no other way to ask it to. */
function collectGarbage(): void {
  try {
    new ArrayBuffer(2 ** 52);
  } catch {
    // No machine has so much.
  }
}

/** Bun hands freed pages to the system from another thread, about half a second later. */
const BUN_RELEASE = { looks: 40, pauseMs: 20 };

/** Collects garbage, so that the system has its memory back, and says whether there is now room. */
export function collectUntil(hasRoom: () => boolean): boolean {
  const { Bun } = globalThis as { Bun?: { gc(atOnce: boolean): void; sleepSync(milliseconds: number): void } };
  if (Bun) {
    Bun.gc(true);
    for (let k = 0; k < BUN_RELEASE.looks && !hasRoom(); k++) Bun.sleepSync(BUN_RELEASE.pauseMs);
  } else collectGarbage();
  return hasRoom();
}

/** Bytes of new objects, beyond as many as outlived the last sweep, that make another worthwhile. */
const BYTES_BETWEEN_SWEEPS = 2 ** 27;

/** Measuring costs about as much as making a small buffer, so it is done once in so many bytes. */
const BYTES_BETWEEN_MEASURES = 2 ** 24;

interface Member {
  readonly bytes: number;
  readonly reference: WeakRef<object> | undefined;
  readonly whenCollected: (() => void) | undefined;
}

/** The bytes of some objects, less those that have been collected. */
export class Census {
  private listed = 0;
  private cap = 0;
  private unmeasured = 0;
  private readonly members = new Set<Member>();
  private readonly byObject = new WeakMap<object, { member: Member; watched: object }>();
  private readonly registry = new FinalizationRegistry<Member>((member) => this.bury(member));
  private sweepAt = BYTES_BETWEEN_SWEEPS;
  /** Garbage since the last `refresh`, so that it is gone if the collector has run. */
  private canary: WeakRef<object> | undefined;

  /**
   * V8's frequent, minor collections spare whatever is watched. Given `atMost`, a bound on the live bytes, a stand-in is
   * watched, which only the object keeps alive. The object can then die young, and the bound makes up for hearing of it late.
   */
  constructor(private readonly atMost?: () => number) {}

  get bytes(): number {
    return Math.min(this.listed, this.cap + this.unmeasured);
  }

  /** Collects garbage now, where that can be learnt of. It takes as long as a few full collections. */
  reclaim(): void {
    if (!this.canary) return;
    collectGarbage();
    this.sweep();
  }

  private bury(member: Member): void {
    this.strike(member);
    member.whenCollected?.();
  }

  add(object: object, bytes: number, whenCollected?: () => void): void {
    if (this.listed > this.sweepAt) this.sweep();
    const watched = this.atMost ? {} : object;
    const member = { bytes, reference: weakly(watched), whenCollected };
    this.canary ??= weakly({});
    this.members.add(member);
    this.byObject.set(object, { member, watched });
    this.registry.register(watched, member, member);
    this.listed += bytes;
    this.unmeasured += bytes;
    if (this.unmeasured >= BYTES_BETWEEN_MEASURES) this.measure();
  }

  remove(object: object): void {
    const member = this.byObject.get(object)?.member;
    if (member) this.strike(member);
  }

  /** Takes account of the last collection. Looking at garbage while it is being marked would save it, so this is sparing. */
  refresh(): void {
    if (!this.canary) return;
    if (!this.canary.deref()) this.sweep();
    this.canary = weakly({});
    this.measure();
  }

  private measure(): void {
    this.cap = this.atMost?.() ?? Infinity;
    this.unmeasured = 0;
  }

  private sweep(): void {
    for (const member of this.members) if (member.reference && !member.reference.deref()) this.bury(member);
    this.sweepAt = 2 * this.listed + BYTES_BETWEEN_SWEEPS;
    letGo();
  }

  private strike(member: Member): void {
    if (this.members.delete(member)) this.listed -= member.bytes;
    this.registry.unregister(member);
  }
}

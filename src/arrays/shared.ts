import type { CommandSink } from '../runtime/context.js';
import type { Job, Steps } from '../runtime/job.js';
import { type Body, isSteps } from '../runtime/perform.js';
import { releaseAll, Resource, retainAll } from '../runtime/resource.js';

interface Derived {
  readonly value: unknown;
  readonly held: readonly Resource[];
}

const hasFailed = (resource: Resource): boolean => resource.hasFailed;

function* stepsOf<T>(job: Job, body: Body<T>): Steps<T> {
  const result = body(job);
  return isSteps(result) ? yield* result : result;
}

/** Immutable data that several arrays share, with whatever has been worked out from it. */
export abstract class Shared extends Resource {
  private readonly held: Resource[];
  private derived: Map<unknown, Derived> | undefined;

  constructor(contents: unknown) {
    super();
    this.held = retainAll(contents);
  }

  override get hasFailed(): boolean {
    return this.held.some(hasFailed);
  }

  /** What `make` gave the first time that `key` was asked for. It is freed with this object, so it must not hold it. */
  *derive<T>(job: Job, key: unknown, make: Body<T>): Steps<T> {
    const derived = (this.derived ??= new Map<unknown, Derived>());
    const known = derived.get(key);
    if (known && !(job.capabilities.isAsync && known.held.some(hasFailed))) return known.value as T;
    // What a recording does not compute is the same at each run, so it is worked out now, and only once.
    const steps = stepsOf(job, make);
    const value = yield* job.recording && !this.isComputedBy(job.recording) ? job.atOnce(steps) : steps;
    const rival = derived.get(key);
    // Another call may have made it too, while this one paused.
    if (rival && rival !== known) return rival.value as T;
    for (const resource of known?.held ?? []) job.own(resource);
    derived.set(key, { value, held: retainAll(value) });
    return value;
  }

  private isComputedBy(recording: CommandSink): boolean {
    return this.held.some((part) => (part instanceof Shared ? part.isComputedBy(recording) : recording.writes(part)));
  }

  protected destroy(): void {
    releaseAll(this.held);
    this.derived?.forEach(({ held }) => releaseAll(held));
    this.derived = undefined;
  }
}

import type { Job, Steps } from '../runtime/job.js';
import { type Body, isSteps } from '../runtime/perform.js';
import { releaseAll, Resource, retainAll } from '../runtime/resource.js';

/** Immutable data that several arrays share, with whatever has been worked out from it. */
export abstract class Shared extends Resource {
  private readonly held: Resource[];
  private derived: Map<unknown, unknown> | undefined;

  constructor(contents: unknown) {
    super();
    this.held = retainAll(contents);
  }

  /** What `make` gave the first time that `key` was asked for. It is freed with this object, so it must not hold it. */
  *derive<T>(job: Job, key: unknown, make: Body<T>): Steps<T> {
    const derived = (this.derived ??= new Map());
    if (!derived.has(key)) {
      const result = make(job);
      const value = isSteps(result) ? yield* result : result;
      retainAll(value, this.held);
      derived.set(key, value);
    }
    return derived.get(key) as T;
  }

  protected destroy(): void {
    releaseAll(this.held);
    this.derived = undefined;
  }
}

import type { Job, Steps } from '../runtime/job.js';
import { type Body, isSteps } from '../runtime/perform.js';
import { releaseAll, Resource, retainAll } from '../runtime/resource.js';

interface Derived {
  readonly value: unknown;
  readonly held: readonly Resource[];
}

const isSpoilt = (resource: Resource): boolean => resource.spoilt;

/** Immutable data that several arrays share, with whatever has been worked out from it. */
export abstract class Shared extends Resource {
  private readonly held: Resource[];
  private derived: Map<unknown, Derived> | undefined;

  constructor(contents: unknown) {
    super();
    this.held = retainAll(contents);
  }

  override get spoilt(): boolean {
    return this.held.some(isSpoilt);
  }

  /** What `make` gave the first time that `key` was asked for. It is freed with this object, so it must not hold it. */
  *derive<T>(job: Job, key: unknown, make: Body<T>): Steps<T> {
    const derived = (this.derived ??= new Map<unknown, Derived>());
    const known = derived.get(key);
    if (known && !(job.capabilities.late && known.held.some(isSpoilt))) return known.value as T;
    const result = make(job);
    const value = isSteps(result) ? yield* result : result;
    derived.set(key, { value, held: retainAll(value) });
    for (const resource of known?.held ?? []) job.own(resource);
    return value;
  }

  protected destroy(): void {
    releaseAll(this.held);
    this.derived?.forEach(({ held }) => releaseAll(held));
    this.derived = undefined;
  }
}

import { releaseAll, Resource, retainAll } from '../runtime/resource.js';

/** The part of a handle that new values replace. It owns the buffers and results in `value`. */
export class Replaceable<T> extends Resource {
  private held: Resource[];

  constructor(public value: T) {
    super();
    this.held = retainAll(value);
  }

  replace(value: T): void {
    const old = this.held;
    [this.value, this.held] = [value, retainAll(value)];
    releaseAll(old);
  }

  protected destroy(): void {
    releaseAll(this.held);
  }
}

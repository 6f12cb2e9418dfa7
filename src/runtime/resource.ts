/** Something with a count of owners. It starts with one, and is destroyed when the last lets go. */
export abstract class Resource {
  private owners = 1;

  get alive(): boolean {
    return this.owners > 0;
  }

  /** Whether the work that made it has turned out to have failed, as a `late` device may learn. */
  get spoilt(): boolean {
    return false;
  }

  retain(): this {
    if (this.owners === 0) throw new TypeError(`A ${this.constructor.name} is used after it was freed.`);
    this.owners++;
    return this;
  }

  release(): void {
    if (--this.owners === 0) this.destroy();
  }

  protected abstract destroy(): void;
}

/** Retains every resource in a tree of lists, plain objects and buffers, and returns them. */
export function retainAll(tree: unknown, held: Resource[] = []): Resource[] {
  if (typeof tree !== 'object' || tree === null) return held;
  if (tree instanceof Resource) held.push(tree.retain());
  else if (Array.isArray(tree)) for (const branch of tree) retainAll(branch, held);
  else if ('allocation' in tree) retainAll(tree.allocation, held);
  else if (Object.getPrototypeOf(tree) === Object.prototype) retainAll(Object.values(tree), held);
  return held;
}

export function releaseAll(resources: readonly Resource[]): void {
  for (const resource of resources) resource.release();
}

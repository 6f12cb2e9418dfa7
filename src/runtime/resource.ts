/** Something with a count of owners. It starts with one, and is destroyed when the last lets go. */
export abstract class Resource {
  private owners = 1;

  get alive(): boolean {
    return this.owners > 0;
  }

  /** Whether the work that made it has turned out to have failed, as an asynchronous device may learn. */
  get hasFailed(): boolean {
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

/** Every resource in a tree of lists, plain objects and buffers. */
export function resourcesIn(tree: unknown, found: Resource[] = []): Resource[] {
  if (typeof tree !== 'object' || tree === null) return found;
  if (tree instanceof Resource) found.push(tree);
  else if (Array.isArray(tree)) for (const branch of tree) resourcesIn(branch, found);
  else if ('allocation' in tree) resourcesIn(tree.allocation, found);
  // An array's shape may not be known yet, and then looking at it throws.
  else if ('kind' in tree && 'order' in tree && 'data' in tree) resourcesIn(tree.data, found);
  else if (Object.getPrototypeOf(tree) === Object.prototype) resourcesIn(Object.values(tree), found);
  return found;
}

/** Retains those resources, and adds them to `held`. */
export function retainAll(tree: unknown, held: Resource[] = []): Resource[] {
  for (const resource of resourcesIn(tree)) held.push(resource.retain());
  return held;
}

export function releaseAll(resources: readonly Resource[]): void {
  for (const resource of resources) resource.release();
}

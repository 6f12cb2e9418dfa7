/** A place in a tree of lists of keys, which are compared by identity. */
export class Trie<T> {
  value: T | undefined;
  private children: Map<unknown, Trie<T>> | undefined;
  /** A loop asks for the same child again and again, and comparing is quicker than hashing. */
  private lastKey: unknown;
  private last: Trie<T> | undefined;

  /** The place one key further on, which is made if it is new. */
  at(key: unknown): Trie<T> {
    return this.last !== undefined && this.lastKey === key ? this.last : this.find(key);
  }

  private find(key: unknown): Trie<T> {
    // Most places have one child, and need no map.
    if (this.last) this.children ??= new Map([[this.lastKey, this.last]]);
    const child = this.children?.get(key) ?? new Trie<T>();
    this.children?.set(key, child);
    this.lastKey = key;
    return (this.last = child);
  }
}

/** `make`, called at most once for each list of arguments. Arguments are compared by identity, and kept for good. */
/* @__NO_SIDE_EFFECTS__ */
export function memo<Args extends unknown[], R extends object>(make: (...args: Args) => R): (...args: Args) => R {
  const root = new Trie<R>();
  return (...args) => {
    let place = root;
    for (let k = 0; k < args.length; k++) place = place.at(args[k]);
    return (place.value ??= make(...args));
  };
}

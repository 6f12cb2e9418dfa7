interface Node<R> {
  readonly children: Map<unknown, Node<R>>;
  result?: R;
}

/** `make`, called at most once for each list of arguments. Arguments are compared by identity. */
export function memo<Args extends unknown[], R extends object>(make: (...args: Args) => R): (...args: Args) => R {
  const root: Node<R> = { children: new Map() };
  return (...args) => {
    let node = root;
    for (const arg of args) {
      let child = node.children.get(arg);
      if (!child) node.children.set(arg, (child = { children: new Map() }));
      node = child;
    }
    return (node.result ??= make(...args));
  };
}

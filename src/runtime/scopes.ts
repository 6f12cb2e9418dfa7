import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';

interface Owned {
  /** Whether it is a dense array, whose content may change. */
  readonly isWritable?: boolean;
  dispose(): void;
}

/** The open calls of `device.scope`, and what has been made in each. */
export class Scopes {
  private readonly open: Set<Owned>[] = [];

  add(made: Owned): void {
    this.open.at(-1)?.add(made);
  }

  /** Forgets something that was disposed by hand, or that must outlive every scope. */
  remove(made: Owned): void {
    for (const scope of this.open) scope.delete(made);
  }

  /** Opens a scope. The function returned closes it, and frees what was made in it, except what `result` holds or `keeps` picks. */
  begin(): (result?: unknown, keeps?: (made: Owned) => boolean) => void {
    const scope = new Set<Owned>();
    this.open.push(scope);
    return (result, keeps) => {
      this.open.splice(this.open.indexOf(scope), 1);
      if (scope.size === 0) return;
      const kept = reachable(result);
      for (const made of scope) {
        if (kept.has(made) || keeps?.(made)) this.add(made);
        else made.dispose();
      }
    };
  }

  run<T>(fn: () => T): T {
    if (typeof fn !== 'function') throw new ArgumentError(`scope: expected a function, not ${show(fn)}.`);
    const close = this.begin();
    let result: T | undefined;
    try {
      result = fn();
      if (!(result instanceof Promise)) return result;
      // Its arrays are about to be freed under it, and this error already says so.
      result.catch(() => {});
      throw new ArgumentError('scope: the function must be synchronous. In async code, use `using` or dispose().');
    } finally {
      close(result);
    }
  }
}

/** The objects in a returned value, however it nests them. */
function reachable(root: unknown): Set<unknown> {
  // A set's iterator also visits what is added on the way.
  const found = new Set([root]);
  for (const value of found) {
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) continue;
    for (const member of value instanceof Map || value instanceof Set ? value : Object.values(value)) {
      if (typeof member === 'object') found.add(member);
    }
  }
  return found;
}

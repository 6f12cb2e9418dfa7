/** Opening arguments that may be arrays or plain lists. */
import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import type { Listed } from '../ops/structure/listed.js';
import type { Opener } from './call.js';
import { Handle } from './handle.js';

export function listed(open: Opener, value: unknown, name: string): Listed {
  return value instanceof Handle || value instanceof Promise ? open.array(value, name) : { kind: 'host', data: value };
}

/** `listed`, for an operation that finds its own operands in an object. */
export function opener(open: Opener): (value: unknown, name: string) => Listed {
  return (value, name) => listed(open, value, name);
}

export function openAll<T>({ operation }: Opener, list: unknown, openOne: (item: unknown) => T): T[] {
  if (Array.isArray(list)) return Array.from(list, (item) => openOne(item));
  throw new ArgumentError(`${operation}: expected a list of arrays, not ${show(list)}.`);
}

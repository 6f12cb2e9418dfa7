import { LimitError } from './errors.js';

/** The longest axis: indices are signed 32-bit integers. */
export const MAX_AXIS = 2 ** 31 - 1;

/**
 * The most stored entries of a sparse array, or elements of a dense one. It stops 2²⁰ short of 2³¹ so that a kernel
 * can step a whole tile past the last position without wrapping.
 */
export const MAX_ENTRIES = 2 ** 31 - 2 ** 20;

/** The most axes of an array. */
export const MAX_RANK = 32;

/** The most values and lists in plain JavaScript lists. Many more would end the process, not throw, when V8's heap fills. */
export const MAX_NESTED = 2 ** 25;

/** Returns `count`, or refuses it if an array cannot hold so many. */
export function checkEntries(operation: string, count: number, what = 'entries'): number {
  if (count <= MAX_ENTRIES) return count;
  const [wanted, most] = [count, MAX_ENTRIES].map((n) => n.toLocaleString('en-US'));
  throw new LimitError(`${operation}: the result needs ${wanted} ${what}, and an array holds at most ${most}.`);
}

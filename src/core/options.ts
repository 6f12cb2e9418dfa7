/** Checks for the options that callers pass, which plain JavaScript does not hold to their types. */
import { ArgumentError } from './errors.js';
import { show } from './show.js';

export function checkChoice<T extends string | number>(
  operation: string,
  option: string,
  value: unknown,
  choices: readonly T[],
): T {
  if (choices.includes(value as T)) return value as T;
  const list = choices.map((choice) => show(choice)).join(', ');
  throw new ArgumentError(`${operation}: ${option} must be one of ${list}, not ${show(value)}.`);
}

export function checkInteger(
  operation: string,
  option: string,
  value: unknown,
  least = 0,
  most = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
  throw new ArgumentError(`${operation}: ${option} must be a whole number, ${range}, not ${show(value)}.`);
}

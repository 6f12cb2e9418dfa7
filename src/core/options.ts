/** Checks for the options that callers pass, which plain JavaScript does not hold to their types. */
import { ArgumentError } from './errors.js';
import { show } from './show.js';

/** Options that are true or false, wherever they are taken. */
const FLAGS = new Set([
  'accumulate',
  'background',
  'complement',
  'equalNaN',
  'keepDims',
  'largest',
  'normalized',
  'portable',
  'sparse',
  'strong',
  'unweighted',
]);

/**
 * Refuses anything but a plain object as the last argument, and with `names`, any other option. Ignoring a bare axis
 * or NumPy's `keepdims` would give an answer to another question.
 */
export function checkOptions(operation: string, options: unknown, names?: readonly string[]): void {
  if (options === undefined) return;
  if (!isPlain(options)) {
    const hint = names ? `: { ${names.join(', ')} }` : '';
    throw new ArgumentError(`${operation}: ${show(options)} stands where an object of options belongs${hint}.`);
  }
  if (!names) return;
  for (const name in options) {
    const value = options[name];
    if (value === undefined) continue;
    if (!names.includes(name)) {
      throw new ArgumentError(`${operation}: there is no option ${show(name)}. It takes { ${names.join(', ')} }.`);
    }
    if (FLAGS.has(name) && typeof value !== 'boolean') {
      throw new ArgumentError(`${operation}: ${name} must be true or false, not ${show(value)}.`);
    }
  }
}

/** Refuses arguments past the last that a function takes. Ignoring one would give an answer to another question. */
export function checkArgumentCount(operation: string, given: ArrayLike<unknown>, most: number): void {
  for (let k = most; k < given.length; k++) {
    if (given[k] === undefined) continue;
    const count = most === 0 ? 'no arguments' : `at most ${most} argument${most === 1 ? '' : 's'}`;
    throw new ArgumentError(`${operation}: it takes ${count}, and has no use for ${show(given[k])}.`);
  }
}

/** An object literal, from this realm or another: no list, array, device or promise. */
export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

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

export function checkFinite(operation: string, name: string, value: unknown, least = -Infinity): number {
  if (typeof value === 'number' && Number.isFinite(value) && value >= least) return value;
  const range = least === -Infinity ? '' : `, ${least} or more`;
  throw new ArgumentError(`${operation}: ${name} must be a finite number${range}, not ${show(value)}.`);
}

export function checkSignal(operation: string, signal: AbortSignal | undefined): void {
  if (signal === undefined || typeof signal?.throwIfAborted === 'function') return;
  throw new ArgumentError(`${operation}: signal must be an AbortSignal, not ${show(signal)}.`);
}

/** Refuses a key that an object among the arguments, such as a semiring or a format, has no use for. */
export function checkKeys(operation: string, what: string, object: object, names: readonly string[]): void {
  const surplus = Object.entries(object).find(([key, value]) => value !== undefined && !names.includes(key));
  if (surplus)
    throw new ArgumentError(`${operation}: ${what} is { ${names.join(', ')} }, and has no ${show(surplus[0])}.`);
}

/** The options that would settle a reader's doubt, for a program that can ask its user. The message lists them too. */
import type { ParseOptions } from './options.js';

export type Choices = readonly Readonly<ParseOptions>[];

const offered = new WeakMap<Error, Choices>();

export function offering<E extends Error>(error: E, choices: Choices): E {
  offered.set(error, choices);
  return error;
}

export const choicesOf = (error: Error): Choices => offered.get(error) ?? [];

export const eachMember = (names: readonly string[]): Choices => names.map((member) => ({ member }));

export const either = (items: readonly string[]): string => `${items.slice(0, -1).join(', ')} or ${items.at(-1)}`;

/** Options whose values are words or booleans, as a caller would type them. */
export function spell(options: ParseOptions): string {
  const pairs = Object.entries(options).map(
    ([key, value]) => `${key}: ${typeof value === 'string' ? `'${value}'` : value}`,
  );
  return `{ ${pairs.join(', ')} }`;
}

/** One rank's error, as every rank throws it. */
import * as errors from '../core/errors.js';

/** An error as JSON. `fields` are its own, such as a `FormatError`'s line. */
export interface Failure {
  readonly name: string;
  readonly message: string;
  readonly fields: object;
}

const culprits = new WeakMap<object, number>();

export function describeFailure(error: unknown): Failure {
  const { name, message } = error instanceof Error ? error : new Error(String(error));
  return { name, message, fields: error instanceof errors.LacunaError ? { ...error } : { name } };
}

/** The error of the lowest rank that has one. The message names that rank, unless all have the same. */
export function agreedError(failures: readonly (Failure | null)[], cause: unknown): Error {
  const culprit = failures.findIndex((failure) => failure !== null);
  const { name, message, fields } = failures[culprit] as Failure;
  const isCommon = failures.every((failure) => failure?.message === message);
  const Kind = (Object.hasOwn(errors, name) ? errors[name as keyof typeof errors] : Error) as ErrorConstructor;
  const error = Object.assign(new Kind(isCommon ? message : `rank ${culprit}: ${message}`), fields);
  if (cause !== undefined) Object.defineProperty(error, 'cause', { value: cause });
  return blame(error, culprit);
}

/** Marks an error that every rank throws, and that `rank` is to report. */
export function blame(error: Error, rank: number): Error {
  culprits.set(error, rank);
  return error;
}

/** The rank that reports this error, if every rank has thrown it. */
export function culpritOf(error: unknown): number | undefined {
  return culprits.get(error as object);
}

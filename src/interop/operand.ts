import type { SparseArray } from '../api/arrays.js';
import { Opener } from '../api/call.js';
import { isComplex } from '../core/dtype.js';
import { ArgumentError, DTypeError } from '../core/errors.js';
import { isZero, showScalar } from '../core/scalar.js';
import { show } from '../core/show.js';

/** The name of a column or an attribute. */
export function checkName(operation: string, option: string, name: unknown): string {
  if (typeof name === 'string') return name;
  throw new ArgumentError(`${operation}: ${option} must be a name, not ${show(name)}.`);
}

/** Refuses what the other library has no place for. */
export function checkExportable(operation: string, array: SparseArray, { complex }: { complex: boolean }): void {
  const { fill, dtype } = new Opener(operation).sparse(array, 'the array');
  if (!isZero(fill))
    throw new ArgumentError(`${operation}: the fill must be 0, not ${showScalar(fill)}. Use toDense().`);
  if (isComplex(dtype) && !complex) throw new DTypeError(`${operation}: the values must be real, not ${dtype}.`);
}

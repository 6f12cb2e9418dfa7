import type { DenseArray, SparseArray } from '../../api/arrays.js';
import type { DType } from '../../core/dtype.js';
import type { Backend } from '../../runtime/backend.js';
import type { Group } from '../results.js';

/** `random` values leave only the pattern to be exploited. `own` are those that the matrix really has. */
export const VALUE_KINDS = ['random', 'own'] as const;
export type ValueKind = (typeof VALUE_KINDS)[number];

export interface OwnValues {
  readonly values: DenseArray;
  /** How many different ones there are. */
  readonly distinct: number;
}

/** A matrix to measure on. */
export interface Workload {
  /** `--workload` matches the whole of it, or its first word. */
  readonly name: string;
  readonly group: Group;
  /** Its pattern in compressed rows, with about `scale` times its usual entries. The values mean nothing. */
  pattern(device: Backend, scale: number): SparseArray | Promise<SparseArray>;
  /** The values that belong to that pattern, if any do. */
  ownValues?(pattern: SparseArray, dtype: DType): OwnValues | Promise<OwnValues>;
}

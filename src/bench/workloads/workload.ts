import type { SparseArray } from '../../api/arrays.js';
import type { Backend } from '../../runtime/backend.js';
import type { Group } from '../results.js';

/** A matrix to measure on. */
export interface Workload {
  /** `--workload` matches the whole of it, or its first word. */
  readonly name: string;
  readonly group: Group;
  /** Its pattern in compressed rows, with about `scale` times its usual entries. The values mean nothing. */
  pattern(device: Backend, scale: number): SparseArray | Promise<SparseArray>;
}

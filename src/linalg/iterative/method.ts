/**
 * What a Krylov method has to supply. It works in cycles: each starts from a residual r of norm 1, and finds a
 * correction d with A·d ≈ r. Testing, restarting and reporting are left to `iterate`.
 */
import type { DenseArray } from '../../api/arrays.js';
import type { Status } from '../../kernels/krylov/monitor.js';
import type { Apply } from '../operator.js';
import type { Workspace } from './workspace.js';

export interface System {
  readonly space: Workspace;
  /** The lengths of the vectors here. No choice may depend on them: other processes have others. */
  readonly rows: number;
  readonly cols: number;
  /** The length of the whole of x. */
  readonly unknowns: number;
  readonly A: Apply;
  /** For least squares. */
  readonly adjoint?: Apply;
  readonly M?: Apply;
  /** The method's to overwrite. */
  readonly r: DenseArray;
}

export interface Outcome {
  readonly status: Status;
  readonly count: number;
  /** The least residual that the recurrences gave, and whether it was the last. */
  readonly least: number;
  readonly lastIsBest: boolean;
}

export interface Method {
  /** The most iterations in a cycle, if each differs from the others. With none, every `step` runs the same commands. */
  readonly length?: number;
  start(): void;
  /** Iteration k of the cycle. It allocates no array, and reads nothing back. */
  step(k: number): void;
  /** The best correction that the cycle found. */
  finish(outcome: Outcome): DenseArray;
}

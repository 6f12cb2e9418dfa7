/**
 * What a Krylov method is given, and has to supply. It works in cycles: each starts from a residual r of norm 1, and
 * finds a correction d with A·d ≈ r. Judging, restarting and reporting are left to `iterate`.
 */
import type { Dense } from '../../arrays/array.js';
import type { Status } from '../../kernels/krylov/monitor.js';
import type { Quantity, StoredVector, Vectors } from './vectors.js';

export interface System {
  readonly vectors: Vectors;
  /** The lengths of the vectors here. No choice may depend on them: other processes have others. */
  readonly rows: number;
  readonly cols: number;
  /** The method's to overwrite. */
  readonly r: StoredVector;
  /** Whether M is other than the identity. */
  readonly isPreconditioned: boolean;
  /** Whether the preconditioner, if there is one, has run. */
  isWarm(): boolean;
  /** out = A·v, and for least squares Aᴴ·v. */
  A(v: StoredVector, out: StoredVector): void;
  adjoint(v: StoredVector, out: StoredVector): void;
  /** M·v. It is a formula of v if M is diagonal, and otherwise it is in `room`. */
  M(v: StoredVector, room: StoredVector): Quantity;
  /** The terms of the squared norm to monitor: of a residual, or for least squares of a gradient. */
  measured(v: Quantity): Quantity;
}

export interface Outcome {
  readonly status: Status;
  readonly count: number;
  /** The least residual that the recurrences gave, and whether it was the last. */
  readonly least: number;
  readonly lastIsBest: boolean;
}

export interface Iteration {
  /** The most steps in a cycle, if each differs from the others. With none, every `step` runs the same commands. */
  readonly length?: number;
  start(): void;
  /** Step k of the cycle. It allocates no array, and reads nothing back. */
  step(k: number): void;
  /** The best correction that the cycle found. */
  finish(outcome: Outcome): Dense;
}

export interface KrylovMethod {
  /**
   * A Hermitian or least-squares method would be ruined by scaling A's rows, so it is told how to weigh its norm instead.
   */
  readonly kind: 'hermitian' | 'general' | 'least-squares';
  begin(system: System): Iteration;
}

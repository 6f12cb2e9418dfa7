/** What a solver is asked, and what it answers. */
import type { Dense } from '../../arrays/array.js';
import type { Apply, Operator } from './operator.js';
import type { Workspace } from './workspace.js';

export type StopReason = 'converged' | 'max-iterations' | 'breakdown' | 'stagnation' | 'not-finite';

export interface SolverProgress {
  /** Counted from 1. */
  readonly iteration: number;
  /** This iteration's entry in `history`. */
  readonly residual: number;
  /** What the residual has to fall to. */
  readonly tolerance: number;
}

export interface SolverSettings {
  readonly rtol: number;
  readonly atol: number;
  /** Whether the caller named no tolerance. An x that rounding keeps from the default one is then good enough. */
  readonly isDefault: boolean;
  /** The share of the tolerance to aim for. The tolerance alone decides `converged`. */
  readonly margin: number;
  readonly maxIterations: number;
  readonly onProgress?: (progress: SolverProgress) => void;
  /** Asked at each look at the device. If it says so, the solve ends as it would at `maxIterations`. */
  readonly givesUp?: (history: readonly number[], tolerance: number) => Promise<boolean>;
}

export interface Solution {
  readonly x: Dense;
  readonly converged: boolean;
  readonly reason: StopReason;
  readonly iterations: number;
  readonly residual: number;
  readonly normalResidual?: number;
  readonly history: number[];
}

/** A matrix and its preconditioner, ready for any number of right-hand sides. */
export interface Products {
  readonly operator: Operator;
  /** The lengths of this process's parts of b and x. */
  readonly rows: number;
  readonly cols: number;
  readonly A: Apply;
  /** It makes its plan when it is first called. */
  readonly adjoint: Apply;
  readonly M?: Apply;
  readonly recordable: boolean;
}

export interface Problem extends Products {
  readonly space: Workspace;
  readonly settings: SolverSettings;
  readonly b: Dense;
  /** Whether the start is a direct method's answer, which has not run away along a null space. */
  readonly startsFromAnswer: boolean;
  /** Where residuals are computed, and then overwritten by the method. */
  readonly r: Dense;
}

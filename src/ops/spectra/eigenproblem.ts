/** What a Krylov search is given. */
import type { Complex } from '../../core/scalar.js';
import type { Apply } from '../krylov/operator.js';
import type { KrylovOperator } from './arnoldi.js';
import type { Rank } from './ritz.js';

/** Values closer than this many tolerances are taken for equal. */
export const TIE = 10;

/** What lets a search for the values at one end of a Hermitian operator go faster. */
export interface Speeds {
  /** Whether a product costs less than a pass over the basis, so that a filter pays. */
  readonly isCheap?: boolean;
  /** Where products are dear: one with a row for each of several vectors. */
  readonly applyToBlock?: Apply;
}

export interface Eigenproblem extends KrylovOperator, Speeds {
  readonly rank: Rank;
  /** Whether the values that it locks need one more product, as an inverse's do. */
  readonly purifies?: boolean;
  /** The residual that is small enough for a value. */
  tolerance(value: Complex): number;
  /** Called when all the locked vectors have values far larger than those that are still to be found. */
  onDominant?(): Promise<void>;
}

/** What is asked for, and the work that has gone into it. */
export interface Goal {
  readonly k: number;
  readonly seed: number;
  /** The most vectors between restarts. */
  readonly basisSize: number;
  /** Called at each restart, with the products since the last one. It says whether the search may go on. */
  proceed(products: number, found: number): boolean | Promise<boolean>;
}

/** What `eigsh`, `eigs` and `svds` all take, and the count of their work. */
import { type DType, epsilonOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { checkFinite, checkInteger } from '../../core/options.js';
import { show } from '../../core/show.js';
import type { Goal } from './eigenproblem.js';

export interface SpectrumProgress {
  /** Products with the operator so far. */
  readonly iterations: number;
  /** How many of the k values have converged. Some may yet be displaced by better ones. */
  readonly found: number;
}

export interface SpectrumOptions {
  /** How many values to find. By default 6, or all if there are fewer. */
  readonly k?: number;
  /** Chooses the starting vectors. By default 0. */
  readonly seed?: number;
  /** The residual to reach, relative to each value. By default 1e-10, or 1e-5 in single precision. */
  readonly rtol?: number;
  /** A search stops at the first restart after this many products. By default 10·n, and at least 20,000. */
  readonly maxIterations?: number;
  /** Vectors kept between restarts, at least 2·k + 8. More take more memory, and fewer products. */
  readonly basisSize?: number;
  /** Cancels the search, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called at each restart. */
  readonly onProgress?: (progress: SpectrumProgress) => void;
}

export const SPECTRUM_OPTIONS = ['k', 'seed', 'rtol', 'maxIterations', 'basisSize', 'signal', 'onProgress'];

const SMALLEST_BASIS = 32;

export class SpectrumSettings {
  readonly k: number;
  readonly seed: number;
  readonly rtol: number;
  readonly basisSize: number;
  readonly maxIterations: number;
  /** Whether the caller has limited the work or the memory, so that a harder try may not take more. */
  readonly limits: { readonly work: boolean; readonly memory: boolean };
  /** Products so far, in all searches. */
  iterations = 0;
  private readonly onProgress: SpectrumOptions['onProgress'];

  constructor(operation: string, options: SpectrumOptions, n: number, dtype: DType) {
    const { onProgress, maxIterations, basisSize, rtol = epsilonOf(dtype) > Number.EPSILON ? 1e-5 : 1e-10 } = options;
    if (n === 0) throw new ArgumentError(`${operation}: the matrix is empty, so it has no values to find.`);
    this.k = checkInteger(operation, 'k', options.k ?? Math.min(6, n), 1, n);
    const least = Math.min(2 * this.k + 8, n);
    const size = checkInteger(operation, 'basisSize', basisSize ?? Math.max(least, SMALLEST_BASIS), least);
    this.basisSize = Math.min(size, n);
    this.rtol = checkFinite(operation, 'rtol', rtol, 0);
    this.seed = checkInteger(operation, 'seed', options.seed ?? 0);
    this.maxIterations = checkInteger(operation, 'maxIterations', maxIterations ?? Math.max(10 * n, 20_000), 1);
    this.limits = { work: maxIterations !== undefined, memory: basisSize !== undefined };
    if (onProgress !== undefined && typeof onProgress !== 'function') {
      throw new ArgumentError(`${operation}: onProgress must be a function, not ${show(onProgress)}.`);
    }
    this.onProgress = onProgress;
  }

  /** Whether the caller's limit has been reached, so that no other method may be tried. */
  get isSpent(): boolean {
    return this.limits.work && this.iterations >= this.maxIterations;
  }

  /** The goal of one search, which goes on only while `isWorthwhile` says so of the products that it has taken. */
  goal(isWorthwhile?: (products: number) => boolean | Promise<boolean>): Goal {
    const { k, seed, basisSize, iterations: start } = this;
    const proceed: Goal['proceed'] = (products, found) => {
      this.iterations += products;
      this.onProgress?.({ iterations: this.iterations, found });
      const spent = this.iterations - start;
      return spent < this.maxIterations && (isWorthwhile?.(spent) ?? true);
    };
    return { k, seed, basisSize, proceed };
  }
}

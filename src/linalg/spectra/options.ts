/** What `eigsh`, `eigs` and `svds` all take. */
import { type DType, epsilonOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { checkInteger, checkSignal } from '../../core/options.js';
import { show } from '../../core/show.js';
import { checkNonNegative } from '../iterative/options.js';
import { pacer } from '../pacer.js';
import type { Search } from './krylov-schur.js';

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
  /** The search stops at the first restart after this many products. By default 10·n, and at least 20,000. */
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

export interface Settings extends Omit<Search, 'rank' | 'graded'> {
  readonly seed: number;
  readonly capacity: number;
}

export function checkSettings(operation: string, options: SpectrumOptions, n: number, dtype: DType): Settings {
  const { signal, onProgress = () => {}, rtol = epsilonOf(dtype) > Number.EPSILON ? 1e-5 : 1e-10 } = options;
  if (n === 0) throw new ArgumentError(`${operation}: the matrix is empty, so it has no values to find.`);
  const k = checkInteger(operation, 'k', options.k ?? Math.min(6, n), 1, n);
  const least = Math.min(2 * k + 8, n);
  const basisSize = checkInteger(operation, 'basisSize', options.basisSize ?? Math.max(least, SMALLEST_BASIS), least);
  if (typeof onProgress !== 'function') {
    throw new ArgumentError(`${operation}: onProgress must be a function, not ${show(onProgress)}.`);
  }
  checkSignal(operation, signal);
  signal?.throwIfAborted();
  return {
    k,
    rtol: checkNonNegative(operation, 'rtol', rtol),
    capacity: Math.min(basisSize, n),
    seed: checkInteger(operation, 'seed', options.seed ?? 0),
    maxIterations: checkInteger(operation, 'maxIterations', options.maxIterations ?? Math.max(10 * n, 20_000), 1),
    pause: pacer(signal),
    report: onProgress,
  };
}

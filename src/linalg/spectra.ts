/** A few eigenvalues or singular values of a large matrix, and their vectors; and its exponential. */
import type { AnyArray, DenseArray } from '../api/arrays.js';
import { callAsync, type Opener, takes } from '../api/call.js';
import type { Tensor } from '../arrays/array.js';
import { ArgumentError } from '../core/errors.js';
import { checkChoice } from '../core/options.js';
import { type Complex, imaginaryPart, isScalar, realPart } from '../core/scalar.js';
import { show } from '../core/show.js';
import type { Operator } from '../ops/krylov/operator.js';
import { exponentialTimes } from '../ops/spectra/exponential.js';
import { generalEigenpairs } from '../ops/spectra/general.js';
import { hermitianEigenpairs } from '../ops/spectra/hermitian.js';
import type { Rank } from '../ops/spectra/ritz.js';
import { SPECTRUM_OPTIONS, type SpectrumOptions } from '../ops/spectra/settings.js';
import { largestTriplets } from '../ops/spectra/singular.js';
import { complex, distance, magnitude } from '../ops/spectra/small-matrix.js';
import { type LinearOperator, operatorFrom, preconditionerFrom } from './open-operator.js';
import type { SolverOptions } from './solver-options.js';

export type { SpectrumOptions, SpectrumProgress } from '../ops/spectra/settings.js';

export interface EigshOptions extends SpectrumOptions {
  /** The end of the spectrum, algebraically. By default the largest. */
  readonly which?: 'largest' | 'smallest';
  /** In place of `which`: finds the values nearest to this, by factoring A − sigma·M. */
  readonly sigma?: number;
  /** The positive definite M of A·x = λ·M·x. */
  readonly mass?: AnyArray;
  /** About A⁻¹, for the smallest values of a positive definite or semidefinite A. Nothing is then factored. */
  readonly preconditioner?: SolverOptions['preconditioner'];
}

export interface EigsOptions extends SpectrumOptions {
  /** The largest (the default) or smallest in magnitude, or in real part. */
  readonly which?: 'largest' | 'smallest' | 'largest-real' | 'smallest-real';
  /** In place of `which`: finds the values nearest to this, by factoring A − sigma·M. */
  readonly sigma?: number | Complex;
  /** The M of A·x = λ·M·x. */
  readonly mass?: AnyArray;
}

export interface EigenResult {
  /** Shape [k]. */
  readonly values: DenseArray;
  /** Shape [n, k]: column j belongs to value j. */
  readonly vectors: DenseArray;
  /** Whether the search finished, and every value passed its test of accuracy. */
  readonly converged: boolean;
  /** Products with the operator. */
  readonly iterations: number;
}

export interface SvdsOptions extends SpectrumOptions {
  /** Works as if each column's mean had been subtracted from it, as PCA needs. The matrix stays sparse. */
  readonly center?: boolean;
}

export interface SvdsResult {
  /** Shape [m, k], with orthonormal columns. */
  readonly u: DenseArray;
  /** Shape [k], descending. */
  readonly s: DenseArray;
  /** Shape [k, n], with orthonormal rows. */
  readonly vt: DenseArray;
  /** Whether the search finished, and every value passed its test of accuracy. */
  readonly converged: boolean;
  /** Pairs of products, with the matrix and with its adjoint. */
  readonly iterations: number;
}

export interface ExpmOptions {
  /** The t of e^(t·A)·b, real or complex. By default 1. */
  readonly t?: number | Complex;
  /** Cancels the call, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

const EIGS_OPTIONS = [...SPECTRUM_OPTIONS, 'which', 'sigma', 'mass'];

function checkNumber(operation: string, name: string, value: unknown, mayBeComplex: boolean): Complex {
  const isNumber = typeof value === 'number' || (mayBeComplex && typeof value === 'object' && isScalar(value));
  const number = isNumber ? complex(realPart(value), imaginaryPart(value)) : complex(NaN);
  if (Number.isFinite(magnitude(number))) return number;
  throw new ArgumentError(
    `${operation}: ${name} must be a finite ${mayBeComplex ? '' : 'real '}number, not ${show(value)}.`,
  );
}

function shiftOf(operation: 'eigsh' | 'eigs', { sigma, which }: EigsOptions): Complex | undefined {
  if (sigma === undefined) return undefined;
  const shift = checkNumber(operation, 'sigma', sigma, operation === 'eigs');
  if (which === undefined) return shift;
  throw new ArgumentError(
    `${operation}: sigma asks for the values nearest to it, so which has no effect. Leave one out.`,
  );
}

function checkFactorable(operation: string, A: Operator, cause: string): void {
  if (A.matrix) return;
  throw new ArgumentError(`${operation}: ${cause} factors the matrix, and this is an operator. Pass its entries.`);
}

function massOf(open: Opener, { mass }: EigsOptions): Tensor | undefined {
  return mass === undefined ? undefined : open.array(mass, 'the mass matrix');
}

function checkPreconditioned({ which, basisSize }: EigshOptions): void {
  if (which !== 'smallest') throw new ArgumentError("eigsh: a preconditioner is only for which: 'smallest'.");
  if (basisSize !== undefined) throw new ArgumentError('eigsh: with a preconditioner, basisSize has no effect.');
}

/**
 * k eigenvalues of a symmetric or Hermitian matrix, ascending and repeated by multiplicity, with orthonormal vectors.
 * With a mass matrix the vectors are orthonormal under it.
 */
export function eigsh(A: AnyArray | LinearOperator, options: EigshOptions = {}): Promise<EigenResult> {
  return callAsync('eigsh', arguments, takes(1, [...EIGS_OPTIONS, 'preconditioner']), (open, task) => {
    const operator = operatorFrom(open, A, 'the matrix');
    const which = checkChoice('eigsh', 'which', options.which ?? 'largest', ['largest', 'smallest']);
    const sigma = shiftOf('eigsh', options);
    if (sigma) checkFactorable('eigsh', operator, 'sigma');
    const preconditioner = preconditionerFrom(open, options.preconditioner, operator);
    if (preconditioner) checkPreconditioned(options);
    const request = {
      side: which === 'smallest' ? 1 : -1,
      sigma,
      mass: massOf(open, options),
      preconditioner,
    } as const;
    return hermitianEigenpairs(task, operator, request, options);
  });
}

const RANKS = {
  largest: (value) => -magnitude(value),
  smallest: magnitude,
  'largest-real': (value) => -value.re,
  'smallest-real': (value) => value.re,
} satisfies Record<string, Rank>;

/**
 * k eigenvalues of a square matrix, the most wanted first, with unit vectors. Both are complex, even for a real matrix.
 */
export function eigs(A: AnyArray | LinearOperator, options: EigsOptions = {}): Promise<EigenResult> {
  return callAsync('eigs', arguments, takes(1, EIGS_OPTIONS), (open, task) => {
    const operator = operatorFrom(open, A, 'the matrix');
    const which = checkChoice(
      'eigs',
      'which',
      options.which ?? 'largest',
      Object.keys(RANKS) as (keyof typeof RANKS)[],
    );
    // The smallest in magnitude are inside the spectrum, where products alone may settle on the wrong values.
    const sigma = shiftOf('eigs', options) ?? (which === 'smallest' ? complex(0) : undefined);
    if (sigma) checkFactorable('eigs', operator, "sigma, or which: 'smallest',");
    const rank: Rank = sigma ? (value) => distance(value, sigma) : RANKS[which];
    return generalEigenpairs(task, operator, { rank, sigma, mass: massOf(open, options) }, options);
  });
}

/** The k largest singular values, descending, and their vectors: A ≈ u·diag(s)·vt. */
export function svds(A: AnyArray | LinearOperator, options: SvdsOptions = {}): Promise<SvdsResult> {
  return callAsync('svds', arguments, takes(1, [...SPECTRUM_OPTIONS, 'center']), (open, task) => {
    const { center = false } = options;
    if (typeof center !== 'boolean')
      throw new ArgumentError(`svds: center must be true or false, not ${show(center)}.`);
    return largestTriplets(task, operatorFrom(open, A, 'the matrix'), center, options);
  });
}

/** e^(t·A)·b, for b of shape [n] or [n, k], without forming the exponential. */
export function expmMultiply(
  A: AnyArray | LinearOperator,
  b: DenseArray,
  options: ExpmOptions = {},
): Promise<DenseArray> {
  return callAsync('expmMultiply', arguments, takes(2, ['t', 'signal']), (open, task) => {
    const t = checkNumber('expmMultiply', 't', options.t ?? 1, true);
    return exponentialTimes(task, operatorFrom(open, A, 'the matrix'), open.dense(b, 'b'), t);
  });
}

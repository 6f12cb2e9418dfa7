/** Approximate inverses, for a solver's `preconditioner` option. */
import type { AnyArray, DenseArray } from '../api/arrays.js';
import { call, callAsync, type Opener, takes } from '../api/call.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import type { Tensor } from '../arrays/array.js';
import type { DType } from '../core/dtype.js';
import type { Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { incompleteCholesky, incompleteLu } from '../ops/precondition/incomplete.js';
import { applyInverse, type Inverse, updatedInverse } from '../ops/precondition/inverse.js';
import { inverseDiagonal } from '../ops/precondition/jacobi.js';
import { multigrid } from '../ops/precondition/multigrid/amg.js';
import { thresholdLu } from '../ops/precondition/threshold.js';
import type { Device } from '../runtime/device.js';
import { Replaceable } from './replaceable.js';

export interface SetUpOptions {
  /**
   * On WebGPU and a background CPU it stops the work between two steps, and its reason comes from the next `await`.
   * Elsewhere the call does not return to the event loop, so only a signal that is already aborted has any effect.
   */
  readonly signal?: AbortSignal;
}

export interface IncompleteOptions extends SetUpOptions {
  /** Factors the matrix with its diagonal times 1 + shift, which is less exact and more stable. By default 0. */
  readonly shift?: number;
}

export interface IluOptions extends IncompleteOptions {
  /** Entries up to this share of their row's largest are dropped, from 0 up to 1. By default 1e-4, if `fillFactor` is given. */
  readonly dropTolerance?: number;
  /** The factors have at most this many times the matrix's entries: 1 or more. By default 10, if `dropTolerance` is given. */
  readonly fillFactor?: number;
}

export interface AmgOptions extends SetUpOptions {
  /**
   * Vectors that A takes nearly to zero, as the columns of [n, k] or as one of [n]: for elasticity, the rigid motions.
   * By default, a constant for each unknown of a node.
   */
  readonly nearNullSpace?: DenseArray;
  /** Unknowns at each node, numbered one after another, which are to stay together: up to 32. By default 1. */
  readonly blockSize?: number;
  /**
   * Couplings under this share of their rows' strongest are ignored in coarsening, from 0 up to 1. By default 0.4, or
   * with `nearNullSpace` or `blockSize`, 0.
   */
  readonly threshold?: number;
  /** Smoothing sweeps on each level, on the way down and again on the way up: from 1 to 8. By default 2. */
  readonly sweeps?: number;
}

/** An approximate inverse of a matrix, on the matrix's device, for a solver's `preconditioner` option. */
export class Preconditioner extends Handle {
  readonly method: 'jacobi' | 'ilu' | 'ichol' | 'amg';
  readonly recordable = true;
  readonly #current: Replaceable<Inverse>;

  /** @internal */
  constructor(method: Preconditioner['method'], inverse: Inverse) {
    const current = new Replaceable(inverse);
    super(inverse.device, current);
    current.release();
    this.method = method;
    this.#current = current;
  }

  get shape(): Shape {
    const { size } = this.#current.value;
    return [size, size];
  }

  get dtype(): DType {
    return this.#current.value.dtype;
  }

  get device(): Device {
    return this.#current.value.device;
  }

  /** An approximation to A⁻¹·x. */
  apply(x: DenseArray, options?: { readonly out?: DenseArray }): DenseArray {
    const { method } = this;
    return call(method, arguments, takes(1, ['out']), (open) =>
      applyInverse(method, this.#open(method), open.dense(x, 'x'), open.out(options?.out)),
    );
  }

  /**
   * Follows new values of the matrix, for less than starting afresh, and returns this object. If it throws, the old
   * values stay.
   */
  update(A: AnyArray, options?: SetUpOptions): this {
    call('update', arguments, takes(1, ['signal']), (open) =>
      this.#current.replace(updatedInverse(this.method, this.#open('update'), open.array(A, 'the matrix'))),
    );
    return this;
  }

  /** Waits until it has been set up, and throws if that failed. Only WebGPU and a background CPU ever have to wait. */
  async ready(): Promise<this> {
    await callAsync('ready', arguments, takes(0), (_, task) => {
      const { device, data } = this.#open('ready');
      return task.fetch(device, () => void data.value);
    });
    return this;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.disposed
      ? 'Preconditioner (disposed)'
      : `Preconditioner ${this.method} ${show(this.shape)} ${this.dtype}`;
  }

  #open(operation: string): Inverse {
    checkNotDisposed(operation, this, 'the preconditioner');
    return this.#current.value;
  }
}

function precondition(
  method: Preconditioner['method'],
  A: AnyArray,
  given: IArguments,
  options: readonly string[],
  make: (matrix: Tensor, open: Opener) => Inverse,
): Preconditioner {
  return call(
    method,
    given,
    takes(1, [...options, 'signal']),
    (open) => new Preconditioner(method, make(open.array(A, 'the matrix'), open)),
  );
}

/**
 * The inverse of the diagonal: nearly free, and a cure for rows of very different sizes.
 *
 * @throws SingularError if the diagonal has a zero.
 */
export function jacobi(A: AnyArray, options?: SetUpOptions): Preconditioner {
  return precondition('jacobi', A, arguments, [], (matrix) => inverseDiagonal('jacobi', matrix));
}

/**
 * Incomplete LU factors, for `gmres` and `bicgstab`. By default they are ILU(0), on the matrix's own pattern. With
 * `dropTolerance` or `fillFactor` they keep whatever fill is large, and the diagonal may have zeros.
 *
 * @throws SingularError if a pivot is zero.
 */
export function ilu(A: AnyArray, options: IluOptions = {}): Preconditioner {
  return precondition('ilu', A, arguments, ['shift', 'dropTolerance', 'fillFactor'], (matrix) => {
    const hasThreshold = options.dropTolerance !== undefined || options.fillFactor !== undefined;
    return (hasThreshold ? thresholdLu : incompleteLu)('ilu', matrix, options);
  });
}

/**
 * IC(0): Cholesky factors on the pattern of a positive definite matrix, for `cg` and `minres`. Where dropping the fill
 * would turn a pivot negative, it raises `shift` until none is.
 *
 * @throws SingularError if one entry is enough to show that the matrix is not positive definite.
 */
export function ichol(A: AnyArray, options?: IncompleteOptions): Preconditioner {
  return precondition('ichol', A, arguments, ['shift'], (matrix) => incompleteCholesky('ichol', matrix, options));
}

/**
 * One V-cycle of algebraic multigrid. On problems like diffusion and elasticity, `cg` then needs about as many
 * iterations at every size. `update` keeps the coarse spaces, and recomputes only their matrices.
 *
 * @throws SingularError if the diagonal has a zero.
 */
export function amg(A: AnyArray, options?: AmgOptions): Preconditioner {
  return precondition('amg', A, arguments, ['nearNullSpace', 'blockSize', 'threshold', 'sweeps'], (matrix, open) => {
    const given = options?.nearNullSpace;
    const nearNullSpace = given === undefined ? undefined : open.dense(given, 'nearNullSpace');
    return multigrid('amg', matrix, { ...options, nearNullSpace });
  });
}

/** Direct solvers: `cholesky`, `ldl` and `lu`, of sparse or dense matrices on any device. */
import { type AnyArray, DenseArray, type SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import { checkNotDisposed, Handle } from '../../api/handle.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { ArgumentError, DeviceError } from '../../core/errors.js';
import { checkArgumentCount } from '../../core/options.js';
import type { Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { checkSquare } from '../../ops/dense/checks.js';
import { explicitFactors, inverseDiagonal } from '../../ops/direct/export.js';
import { type Factored, factorize, type FactorMethod, summaryNow } from '../../ops/direct/factor.js';
import { checkOrdering } from '../../ops/direct/ordering.js';
import { recordRefactor, refactorize } from '../../ops/direct/refactor.js';
import { solveFactored } from '../../ops/direct/solve.js';
import { currentContext, type CommandSink } from '../../runtime/context.js';
import type { Device, StreamOptions } from '../../runtime/device.js';
import { Replaceable } from '../replaceable.js';

/** A named ordering, or the columns in the order in which to eliminate them. */
export type Ordering =
  'auto' | 'amd' | 'amf' | 'nested-dissection' | 'rcm' | 'natural' | ArrayLike<number> | DenseArray;

export interface RefactorOptions extends StreamOptions {
  /**
   * On WebGPU and a background CPU it stops the work between two steps, and its reason comes from the next `await`.
   * Elsewhere the call does not return to the event loop, so only a signal that is already aborted has any effect.
   */
  readonly signal?: AbortSignal;
}

export interface FactorOptions extends RefactorOptions {
  /** The order of elimination. By default, minimum fill, or nested dissection where that saves more than it costs. */
  readonly ordering?: Ordering;
}

export interface SubstitutionOptions extends StreamOptions {
  /** Where to write the solution. It may be `b`. */
  readonly out?: DenseArray;
  /** True solves Aᵀ·x = b, and `'conjugate'` solves Aᴴ·x = b. */
  readonly transpose?: boolean | 'conjugate';
}

const CURRENT = Symbol('lacuna.factors');

/** A factored square matrix. The factors stay on its device, in double precision if the device has that. */
export class Factorization extends Handle {
  readonly method: 'cholesky' | 'ldl' | 'lu';
  /** @internal */
  readonly [CURRENT]: Replaceable<Factored>;
  /** Those that use the present factors. */
  readonly #recordings: WeakRef<CommandSink>[] = [];

  /** @internal */
  constructor(record: Factored) {
    const current = new Replaceable(record);
    super(record.device, current);
    current.release();
    this.method = record.method;
    this[CURRENT] = current;
  }

  get shape(): Shape {
    const { n } = this[CURRENT].value;
    return [n, n];
  }

  /** The dtype of solutions, unless the right-hand side's is wider. */
  get dtype(): DType {
    return this[CURRENT].value.dtype;
  }

  get device(): Device {
    return this[CURRENT].value.device;
  }

  /** The entries of L, and for `lu` of U too, with the diagonal counted once. */
  get nnz(): number {
    return this.#finished('nnz', []).data.value.entries;
  }

  /** The x of A·x = b, for b of shape [n] or [n, k]. */
  solve(b: DenseArray, options?: SubstitutionOptions): DenseArray {
    return call('solve', arguments, takes(1, ['out', 'transpose', 'stream']), (open) => {
      this.#noteRecording();
      const settings = { out: open.out(options?.out), transpose: options?.transpose };
      return solveFactored('solve', factoredOf('solve', this), open.dense(b, 'b'), settings);
    });
  }

  /**
   * Replaces the factors with those of a matrix that has the same pattern, reusing the analysis, and returns this
   * object. If it throws, the old factors stay. In a recording it comes before the solves. A run whose values cannot be
   * factored in the way that the last ones were throws, and solutions are NaN until a refactorisation succeeds.
   */
  refactor(A: AnyArray, options?: RefactorOptions): this {
    call('refactor', arguments, takes(1, ['signal', 'stream']), (open) => {
      const [F, matrix, { recording }] = [factoredOf('refactor', this), open.array(A, 'the matrix'), currentContext()];
      if (recording && !F.isWritable && this.#isRecordedIn(recording))
        throw new ArgumentError('refactor: in a recording, it must come before the first solve with these factors.');
      this.#replace((recording ? recordRefactor : refactorize)('refactor', F, matrix));
      this.#noteRecording();
    });
    return this;
  }

  /** log |det A|. */
  logDet(): number {
    return summaryNow('logDet', this.#finished('logDet', arguments)).logDet;
  }

  /** det A / |det A|: 1 or −1, or for a complex matrix `{ re, im }`. */
  signDet<T extends Scalar = number>(): T {
    const { sign } = summaryNow('signDet', this.#finished('signDet', arguments));
    return (isComplex(this.dtype) ? { ...sign } : sign.re) as T;
  }

  /** How many of the matrix's eigenvalues are positive, and how many negative. It is for `cholesky` and `ldl`. */
  inertia(): { positive: number; negative: number } {
    if (this.method === 'lu') throw new ArgumentError('inertia: lu does not find it. Use ldl.');
    const { negatives } = summaryNow('inertia', this.#finished('inertia', arguments));
    return { positive: this.shape[0] - negatives, negative: negatives };
  }

  /**
   * Sparse L, D and U, and two orders, with A.take(rows, { axis: 0 }).take(cols, { axis: 1 }) = L·D·U. D is the identity,
   * except that `ldl`'s has blocks of 1 × 1 and 2 × 2. For `cholesky` and `ldl`, U is Lᴴ and `cols` is `rows`.
   */
  factors(): Record<'L' | 'D' | 'U', SparseArray> & Record<'rows' | 'cols', DenseArray> {
    return call('factors', arguments, takes(0), () => explicitFactors('factors', factoredOf('factors', this)));
  }

  /** The diagonal of A⁻¹, at a few times the cost of factoring. It is for `cholesky` and `ldl`. */
  inverseDiagonal(options?: RefactorOptions): DenseArray {
    return call('inverseDiagonal', arguments, takes(0, ['signal', 'stream']), () => {
      this.#noteRecording();
      return inverseDiagonal('inverseDiagonal', factoredOf('inverseDiagonal', this));
    });
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    if (this.disposed) return 'Factorization (disposed)';
    const { device } = this[CURRENT].value;
    const size = device.capabilities.isAsync ? `on ${device.name}` : `${this.nnz.toLocaleString('en-US')} entries`;
    return `Factorization ${this.method} ${show(this.shape)} ${this.dtype}, ${size}`;
  }

  #isRecordedIn(recording: CommandSink): boolean {
    return this.#recordings.at(-1)?.deref() === recording;
  }

  #noteRecording(): void {
    const { recording } = currentContext();
    if (recording && !this.#isRecordedIn(recording)) this.#recordings.push(new WeakRef(recording));
  }

  #replace(record: Factored): void {
    if (record === this[CURRENT].value) return;
    this[CURRENT].replace(record);
    for (const recording of this.#recordings.splice(0)) {
      recording
        .deref()
        ?.fail(new ArgumentError('run: refactor has replaced the factors that this uses. Record it again.'));
    }
  }

  #finished(operation: string, given: ArrayLike<unknown>): Factored {
    checkArgumentCount(operation, given, 0);
    const record = factoredOf(operation, this);
    if (!record.data.ready)
      throw new DeviceError(`${operation}: the factorisation is still being made. Await device.sync() first.`);
    try {
      void record.data.value;
      return record;
    } catch (cause) {
      throw new DeviceError(`${operation}: the factorisation has failed.`, { cause });
    }
  }
}

/** The record behind a handle, as it is now. */
export function factoredOf(operation: string, F: Factorization): Factored {
  checkNotDisposed(operation, F, 'the factorisation');
  return F[CURRENT].value;
}

function factor(method: FactorMethod, given: ArrayLike<unknown>, A: AnyArray, options?: FactorOptions): Factorization {
  return call(method, given, takes(1, ['ordering', 'signal', 'stream']), (open) => {
    const record = open.array(A, 'the matrix');
    const ordering = options?.ordering instanceof DenseArray ? options.ordering.toTypedArray() : options?.ordering;
    const checked =
      ordering === undefined ? undefined : checkOrdering(method, ordering, checkSquare(method, record.shape));
    return new Factorization(factorize(method, method, record, checked));
  });
}

/** Factors a symmetric or Hermitian positive definite matrix. Both triangles must be stored. */
export function cholesky(A: AnyArray, options?: FactorOptions): Factorization {
  return factor('cholesky', arguments, A, options);
}

/** Factors any non-singular symmetric or Hermitian matrix as L·D·Lᴴ. Both triangles must be stored. */
export function ldl(A: AnyArray, options?: FactorOptions): Factorization {
  return factor('ldl', arguments, A, options);
}

/** Factors any non-singular square matrix, with partial pivoting. */
export function lu(A: AnyArray, options?: FactorOptions): Factorization {
  return factor('lu', arguments, A, options);
}

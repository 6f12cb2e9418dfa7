/** Direct solvers: `cholesky`, `ldl` and `lu`, of sparse or dense matrices on the CPU. */
import { type AnyArray, call, type DenseArray } from '../../api/arrays.js';
import { isBackground } from '../../api/delegate.js';
import { from } from '../../api/dense.js';
import { checkNotDisposed, Handle } from '../../api/handle.js';
import type { Tensor } from '../../arrays/array.js';
import { type DType, isComplex, promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { checkOptions, checkSignal } from '../../core/options.js';
import type { Complex, Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Backend } from '../../runtime/backend.js';
import type { Device } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchNow } from '../../runtime/perform.js';
import { factorizeInBackground } from '../background/factorization.js';
import { asDoubles, checkOnHost, inexactOf } from '../dense/operands.js';
import { atOnce, inJob, paced, type Pause } from '../pacer.js';
import { Replaceable } from '../replaceable.js';
import type { OrderingName } from '../../kernels/ordering/choice.js';
import { Analysis } from './analysis.js';
import { decompose, type Decomposition, type Method } from './decomposition.js';
import { determinant } from './determinant.js';
import { equilibrate, type Equilibrated } from './equilibrate.js';
import {
  checkOrdering,
  checkSamePattern,
  openSquare,
  type Ordering,
  type SquareMatrix,
  squareMatrixOf,
} from './input.js';
import { solveWith } from './refinement.js';

export interface FactorOptions {
  /** The order of elimination. By default, minimum fill, or nested dissection where that saves more than it costs. */
  readonly ordering?: Ordering;
  /**
   * On a background CPU it stops the work between two steps, and its reason comes from the next `await`. Elsewhere the
   * call does not return to the event loop, so only a signal that is already aborted has any effect.
   */
  readonly signal?: AbortSignal;
}

interface Numeric {
  readonly dtype: DType;
  readonly matrix: Equilibrated;
  readonly decomposition: Decomposition;
  readonly pattern: Analysis['buffers'];
}

function* factor(job: Job, method: Method, analysis: Analysis, A: SquareMatrix): Steps<Numeric> {
  const hermitian = method !== 'lu';
  const matrix = yield* equilibrate(job, analysis, A, hermitian);
  const inPanels = hermitian || (A.isSparse && analysis.isNearlySymmetric);
  const decomposition = yield* decompose(job, method, analysis, matrix.values, inPanels);
  return { dtype: inexactOf(A.dtype), matrix, decomposition, pattern: analysis.buffers };
}

/** Multiplies each row of a row-major matrix by its scale, in place. */
function scaleRows(data: Float64Array, scales: Float64Array): Float64Array {
  const length = data.length / scales.length;
  for (let i = 0; i < scales.length; i++) for (let at = i * length; at < (i + 1) * length; at++) data[at] *= scales[i];
  return data;
}

function asComplex(data: Float64Array): Float64Array {
  const result = new Float64Array(2 * data.length);
  for (let i = 0; i < data.length; i++) result[2 * i] = data[i];
  return result;
}

/** A factored square matrix. Factors are held in double precision whatever the matrix's dtype. */
export class Factorization extends Handle {
  readonly method: 'cholesky' | 'ldl' | 'lu';
  readonly #device: Backend;
  readonly #analysis: Analysis;
  readonly #current: Replaceable<Numeric>;

  /** @internal */
  constructor(method: Method, device: Backend, analysis: Analysis, numeric: Numeric) {
    const current = new Replaceable(numeric);
    super(device, current);
    current.release();
    this.method = method;
    this.#device = device;
    this.#analysis = analysis;
    this.#current = current;
  }

  get shape(): Shape {
    return [this.#analysis.n, this.#analysis.n];
  }

  /** The dtype of solutions, unless the right-hand side's is wider. */
  get dtype(): DType {
    return this.#current.value.dtype;
  }

  get device(): Device {
    return this.#device;
  }

  /** The entries of L, and for `lu` of U too, with the diagonal counted once. */
  get nnz(): number {
    return this.#open('nnz').decomposition.factors.entries;
  }

  /** The x of A·x = b, for b of shape [n] or [n, k]. */
  solve(b: DenseArray): DenseArray {
    return call('solve', (open) => {
      const { dtype, matrix, decomposition } = this.#open('solve');
      const { n } = this.#analysis;
      checkOnHost('solve', open.dense(b, 'b'), 'b');
      const { shape } = b;
      if (shape[0] !== n || shape.length > 2) {
        throw new ShapeError(`solve: b must have shape [${n}] or [${n}, k], not ${show(shape)}.`);
      }

      // Real factors take the two parts of a complex column as two columns.
      const parts = matrix.values.type === 'f64' ? 1 : 2;
      const given = asDoubles(b.toTypedArray());
      const rhs = scaleRows(parts === 2 && !isComplex(b.dtype) ? asComplex(given) : given, matrix.rowScale);
      const problem = { b: rhs, count: rhs.length / (n * parts), refines: this.method !== 'cholesky' };
      const x =
        rhs.length === 0 ? rhs : fetchNow('solve', this.#device, (job) => solveWith(job, decomposition, problem));
      return from(scaleRows(x, matrix.columnScale), { shape, dtype: promote(dtype, b.dtype), device: this.#device });
    });
  }

  /**
   * Replaces the factors with those of a matrix that has the same pattern, reusing the analysis, and returns this
   * object. If it throws, the old factors stay.
   */
  refactor(A: AnyArray): this {
    call('refactor', () => {
      this.#open('refactor');
      const record = openSquare('refactor', A);
      atOnce(inJob('refactor', record.device, (job) => this.#refactor(job, record)));
    });
    return this;
  }

  /** log |det A|. */
  logDet(): number {
    return this.#determinant('logDet').log;
  }

  /** det A / |det A|: 1 or −1, or for a complex matrix `{ re, im }`. */
  signDet<T extends Scalar = number>(): T {
    const { sign } = this.#determinant('signDet');
    return (isComplex(this.dtype) ? sign : sign.re) as T;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    if (this.disposed) return 'Factorization (disposed)';
    return `Factorization ${this.method} ${show(this.shape)} ${this.dtype}, ${this.nnz.toLocaleString('en-US')} entries`;
  }

  *#refactor(job: Job, record: Tensor): Steps<void> {
    const A = yield* squareMatrixOf(job, record);
    checkSamePattern(job.operation, this.#analysis.rows, A.rows);
    this.#current.replace(yield* factor(job, this.method, this.#analysis, A));
  }

  #determinant(operation: string): { log: number; sign: Complex } {
    const { matrix, decomposition } = this.#open(operation);
    return fetchNow(operation, this.#device, (job) => determinant(job, decomposition.factors, matrix));
  }

  #open(operation: string): Numeric {
    checkNotDisposed(operation, this, 'the factorisation');
    return this.#current.value;
  }
}

function* factorIn(
  job: Job,
  method: Method,
  record: Tensor,
  ordering: OrderingName | Int32Array,
): Steps<Factorization> {
  const A = yield* squareMatrixOf(job, record);
  const analysis = new Analysis(job, A, ordering);
  return new Factorization(method, job.device, analysis, yield* factor(job, method, analysis, A));
}

function factoring(method: Method, A: AnyArray, options: FactorOptions = {}): Steps<Factorization> {
  const record = openSquare(method, A);
  const { ordering = record.kind === 'sparse' ? 'auto' : 'natural' } = options;
  const checked = checkOrdering(method, ordering, record.shape[0]);
  return inJob(method, record.device, (job) => factorIn(job, method, record, checked));
}

function factorize(method: Method, A: AnyArray, options: FactorOptions = {}): Factorization {
  checkOptions(method, options, ['ordering', 'signal']);
  checkSignal(method, options.signal);
  options.signal?.throwIfAborted();
  if (isBackground(A?.device)) return factorizeInBackground(method, A, options);
  return call(method, () => atOnce(factoring(method, A, options)));
}

/** For the asynchronous solvers and the background worker: a factorisation that lets the event loop turn, and can be cancelled. */
export function factorPaced(
  method: Method,
  A: AnyArray,
  pause: Pause,
  options?: FactorOptions,
): Promise<Factorization> {
  return paced(factoring(method, A, options), pause);
}

/** Factors a symmetric or Hermitian positive definite matrix. Both triangles must be stored. */
export function cholesky(A: AnyArray, options?: FactorOptions): Factorization {
  return factorize('cholesky', A, options);
}

/** Factors a quasi-definite matrix, [[H, Bᴴ], [B, −C]] with H and C positive definite, as L·D·Lᴴ with D diagonal. */
export function ldl(A: AnyArray, options?: FactorOptions): Factorization {
  return factorize('ldl', A, options);
}

/** Factors any non-singular square matrix, with partial pivoting. */
export function lu(A: AnyArray, options?: FactorOptions): Factorization {
  return factorize('lu', A, options);
}

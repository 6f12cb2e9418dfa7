/** Direct solvers: `cholesky`, `ldl` and `lu`, of sparse or dense matrices on the CPU. */
import { type AnyArray, call, type DenseArray, SparseArray } from '../../api/arrays.js';
import { isBackground } from '../../api/delegate.js';
import { from } from '../../api/dense.js';
import { checkNotDisposed, Handle } from '../../api/handle.js';
import { type DType, isComplex, promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import type { Complex, Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Backend } from '../../runtime/backend.js';
import type { Device } from '../../runtime/device.js';
import { fetchNow, type Later, perform } from '../../runtime/perform.js';
import { Resource } from '../../runtime/resource.js';
import { factorizeInBackground } from '../background/factorization.js';
import { asymmetryAllowed, notHermitian } from '../dense/decompositions.js';
import { asDoubles, checkOnHost, inexactOf } from '../dense/operands.js';
import { Analysis } from './analysis.js';
import { decompose, type Decomposition, type Method } from './decomposition.js';
import { determinant } from './determinant.js';
import { equilibrate, type Equilibrated, findAsymmetry } from './equilibrate.js';
import { checkOrdering, checkSamePattern, type Ordering, type SquareMatrix, squareMatrixOf } from './input.js';
import { solveWith } from './refinement.js';

export interface FactorOptions {
  /** The order of elimination. By default, minimum fill, or nested dissection where that saves more than it costs. */
  readonly ordering?: Ordering;
}

interface Numeric {
  readonly dtype: DType;
  readonly matrix: Equilibrated;
  readonly decomposition: Later<Decomposition>;
}

/** The part of a factorisation that `refactor` replaces. */
class Current extends Resource {
  constructor(public numeric: Numeric) {
    super();
    numeric.decomposition.retain();
  }

  replace(numeric: Numeric): void {
    numeric.decomposition.retain();
    this.destroy();
    this.numeric = numeric;
  }

  protected destroy(): void {
    this.numeric.decomposition.release();
  }
}

function factor(operation: string, method: Method, analysis: Analysis, A: AnyArray, input: SquareMatrix): Numeric {
  const hermitian = method !== 'lu';
  const matrix = equilibrate(operation, analysis, input, hermitian);
  const stray = hermitian && findAsymmetry(analysis, matrix, asymmetryAllowed(A.dtype));
  if (stray) throw notHermitian(operation, stray, 'Store both triangles, or use lu.');
  const inPanels = hermitian || (A instanceof SparseArray && analysis.isNearlySymmetric);
  const decomposition = perform(operation, A.device as Backend, (job) =>
    decompose(job, method, analysis, matrix, inPanels),
  );
  return { dtype: inexactOf(A.dtype), matrix, decomposition };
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
  readonly #current: Current;

  /** @internal */
  constructor(method: Method, device: Backend, analysis: Analysis, numeric: Numeric) {
    const current = new Current(numeric);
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
    return this.#current.numeric.dtype;
  }

  get device(): Device {
    return this.#device;
  }

  /** The entries of L, and for `lu` of U too, with the diagonal counted once. */
  get nnz(): number {
    return this.#open('nnz').decomposition.value.factors.entries;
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
      const parts = matrix.type === 'f64' ? 1 : 2;
      const given = asDoubles(b.toTypedArray());
      const rhs = scaleRows(parts === 2 && !isComplex(b.dtype) ? asComplex(given) : given, matrix.rowScale);
      const problem = { b: rhs, count: rhs.length / (n * parts), refines: this.method !== 'cholesky' };
      const x =
        rhs.length === 0 ? rhs : fetchNow('solve', this.#device, (job) => solveWith(job, decomposition.value, problem));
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
      const input = squareMatrixOf('refactor', A);
      checkSamePattern('refactor', this.#analysis.rows, input.rows);
      this.#current.replace(factor('refactor', this.method, this.#analysis, A, input));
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

  #determinant(operation: string): { log: number; sign: Complex } {
    const { matrix, decomposition } = this.#open(operation);
    return fetchNow(operation, this.#device, (job) => determinant(job, decomposition.value.factors, matrix));
  }

  #open(operation: string): Numeric {
    checkNotDisposed(operation, this, 'the factorisation');
    return this.#current.numeric;
  }
}

function factorize(method: Method, A: AnyArray, options: FactorOptions = {}): Factorization {
  return call(method, () => {
    checkOptions(method, options, ['ordering']);
    if (isBackground(A?.device)) return factorizeInBackground(method, A, options);
    const input = squareMatrixOf(method, A);
    const { ordering = A instanceof SparseArray ? 'auto' : 'natural' } = options;
    const analysis = new Analysis(input.rows, checkOrdering(method, ordering, A.shape[0]));
    return new Factorization(method, A.device as Backend, analysis, factor(method, method, analysis, A, input));
  });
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

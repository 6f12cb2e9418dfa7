/** An orthonormal basis that grows a vector at a time, held as the rows of a matrix on any device. */
import { call, type DenseArray } from '../../api/arrays.js';
import { normal, zeros } from '../../api/dense.js';
import { vdot } from '../../api/elementwise.js';
import { matmul } from '../../api/products.js';
import { makeDense, rowMajor } from '../../arrays/array.js';
import { isComplex } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { perform } from '../../runtime/perform.js';
import { Matrix } from '../dense/matrix.js';
import { arrayOf, type Placement } from '../dense/operands.js';
import { axpy, complex, norm, type Vector, zeroVector } from '../dense/vector.js';
import type { Apply } from '../operator.js';

export interface Space extends Placement {
  /** For error messages. */
  readonly operation: string;
  readonly n: number;
  readonly seed: number;
  /** The M of the inner product xᴴ·M·y, if it is not the identity. */
  readonly metric?: Apply;
}

/**
 * A pass of Gram–Schmidt that leaves less than this share of a vector has cancelled too much to be trusted, and is
 * repeated (Daniel, Gragg, Kaufman and Stewart, 1976). What still cancels after the last pass was only rounding error.
 */
const SAFE_SHARE = Math.SQRT1_2;
const MOST_PASSES = 3;

/** Reads a scalar or a vector to the host, and frees it. */
export async function fetchVector(array: DenseArray): Promise<Vector> {
  using held = array;
  using host = await held.read();
  const data = host.toTypedArray();
  const parts = isComplex(host.dtype) ? 2 : 1;
  return Matrix.fromRowMajor(data, data.length / parts, 1, parts === 2).columns[0];
}

export class Basis implements Disposable {
  size = 0;
  private readonly rows: DenseArray;
  /** M times the vector last measured. */
  private readonly weighted: DenseArray | undefined;
  private draws = 0;

  constructor(
    readonly space: Space,
    capacity: number,
  ) {
    const { n, dtype, device } = space;
    this.rows = zeros([capacity, n], { dtype, device });
    this.weighted = space.metric && this.vector();
  }

  /** A new vector of zeros. */
  vector(): DenseArray {
    const { n, dtype, device } = this.space;
    return zeros([n], { dtype, device });
  }

  /** A copy of basis vector `j`. */
  row(j: number): DenseArray {
    const { operation, n } = this.space;
    return call(operation, (open) => {
      const rows = open.dense(this.rows);
      return makeDense(operation, { device: rows.device, dtype: rows.dtype, shape: [n] }, (job) => {
        const copy = job.alloc(rows.dtype, n);
        job.copy(rows.data.value, copy, { from: j * n, length: n });
        return copy;
      });
    });
  }

  /** The vectors, as a view of shape [size, n]. */
  view(): DenseArray {
    const { operation, n } = this.space;
    const { size } = this;
    return call(operation, (open) => {
      const rows = open.dense(this.rows);
      return makeDense(operation, { ...rows, shape: [size, n] }, () => rows.data.value.first(size * n));
    });
  }

  /** Takes the basis's components out of `w`. Returns them, and the length left, which is 0 if `w` was in the span. */
  async orthogonalise(w: DenseArray): Promise<{ components: Vector; length: number }> {
    const components = zeroVector(this.size, isComplex(w.dtype));
    if (this.size === 0) return { components, length: await this.measure(w) };
    using V = this.view();
    using columns = V.T;
    if (this.weighted) this.space.metric?.(w, this.weighted);
    for (let pass = 0; pass < MOST_PASSES; pass++) {
      const onDevice = this.componentsOf(V, this.weighted ?? w);
      matmul(columns, onDevice, { alpha: -1, beta: 1, out: w });
      const [found, length] = await Promise.all([fetchVector(onDevice), this.measure(w)]);
      axpy(complex(1), found, components);
      if (length >= SAFE_SHARE * Math.hypot(length, norm(found))) return { components, length };
    }
    return { components, length: 0 };
  }

  /** Adds w / length, or if `length` is 0 a random direction, and returns the new vector. It overwrites `w`. */
  async append(w: DenseArray, length: number): Promise<DenseArray> {
    const { n, dtype, device, seed } = this.space;
    while (length === 0) {
      using draw = normal([n], { dtype, device, seed: (seed + this.draws++) % 2 ** 32 });
      w.copyFrom(draw);
      ({ length } = await this.orthogonalise(w));
      if (length === 0 && this.weighted) throw this.notPositive();
    }
    const unit = w.div(length);
    this.write(unit, this.size++);
    return unit;
  }

  /** Replaces the basis V with V·P. */
  combine(P: Matrix): void {
    if (P.cols > 0) {
      using combined = this.combinations(P);
      this.write(combined, 0);
    }
    this.size = P.cols;
  }

  /** (V·P)ᵀ, with a row for each column of P, in `dtype`. */
  combinations(P: Matrix, dtype = this.space.dtype): DenseArray {
    const { device } = this.space;
    return device.scope(() => matmul(arrayOf(P, { dtype, device }).T, this.view()));
  }

  [Symbol.dispose](): void {
    this.rows.dispose();
    this.weighted?.dispose();
  }

  /** V̄·w, which is the conjugate of V·w̄: conjugating a vector is cheaper than conjugating the basis. */
  private componentsOf(V: DenseArray, w: DenseArray): DenseArray {
    return isComplex(w.dtype) ? w.device.scope(() => matmul(V, w.conj()).conj()) : matmul(V, w);
  }

  private async measure(w: DenseArray): Promise<number> {
    const { weighted, space } = this;
    if (weighted) space.metric?.(w, weighted);
    const [size] = (await fetchVector(weighted ? vdot(w, weighted) : w.norm())).re;
    if (!Number.isFinite(size)) {
      throw new ArgumentError(
        `${space.operation}: a product with the matrix gave ${size}. Every entry must be finite, and an operator must write all of out, or return its product.`,
      );
    }
    if (size < 0) throw this.notPositive();
    return weighted ? Math.sqrt(size) : size;
  }

  private notPositive(): ArgumentError {
    return new ArgumentError(`${this.space.operation}: the mass matrix must be positive definite.`);
  }

  private write(vectors: DenseArray, firstRow: number): void {
    const { operation, n } = this.space;
    call(operation, (open) => {
      const [source, rows] = [open.dense(vectors), open.dense(this.rows)];
      perform(operation, rows.device, (job) => job.copy(rowMajor(job, source), rows.data.value, { to: firstRow * n }));
    });
  }
}

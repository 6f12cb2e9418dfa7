/** An orthonormal basis that grows a vector at a time, on any device. */
import { type Dense, makeDense, transposed } from '../../arrays/array.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import {
  adjointOf,
  blockOf,
  columnMajorMatrix,
  copyMatrix,
  multiply,
  newMatrix,
  type Submatrix,
} from '../../kernels/dense/matrix.js';
import type { Term } from '../../kernels/map/term.js';
import type { Job } from '../../runtime/job.js';
import type { Task } from '../../runtime/task.js';
import { type Window, windowOf } from '../elementwise/dense.js';
import { normal } from '../elementwise/generate.js';
import { astype } from '../elementwise/map.js';
import type { Apply } from '../krylov/operator.js';
import { realProduct, Workspace } from '../krylov/workspace.js';
import { complex, magnitude, SmallMatrix } from './small-matrix.js';

/** The vectors that a problem is posed in. */
export interface Space extends Pick<Workspace, 'task' | 'device' | 'dtype'> {
  readonly n: number;
  /** The M of the inner product xᴴ·M·y, if it is not the identity, and the size of each of its rows. */
  readonly metric?: { readonly apply: Apply; readonly sizes: Dense };
}

/** A vector as V·components + length·(a unit vector that is orthogonal to V). */
export interface Parts {
  readonly components: Complex[];
  readonly length: number;
}

/**
 * A pass of Gram–Schmidt that leaves less than this share of a vector has cancelled too much to be trusted, and is
 * repeated (Daniel, Gragg, Kaufman and Stewart, 1976).
 */
export const SAFE_SHARE = Math.SQRT1_2;

/** Each pass gains a factor of ε. What still cancels after this many was in the span. */
const MOST_PASSES = 12;

/** A sum of squares between this and its inverse has lost nothing to overflow or underflow. */
const LEAST_SQUARE = { f32: 2 ** -80, f64: 2 ** -900 };

export const isSafeSquare = (square: number, real: 'f32' | 'f64'): boolean =>
  square > LEAST_SQUARE[real] && square < 1 / LEAST_SQUARE[real];

export const lengthOf = (vector: readonly Complex[]): number =>
  vector.reduce((length, entry) => Math.hypot(length, magnitude(entry)), 0);

/** Fills `out` with normal numbers. Each `draw` of a seed gives other ones. */
export function drawInto(work: Workspace, out: Dense, seed: number, draw: number): void {
  const { task, device, operation } = work;
  const options = { dtype: out.dtype, device, seed: (seed % 2 ** 52) + draw * 2 ** 32 };
  task.run(() => work.copy(out, normal(operation, out.shape, options)));
}

/** A few numbers as an array, which the task holds. */
export function vectorOf({ task, device }: Workspace, values: readonly Complex[], dtype: DType): Dense {
  const column = SmallMatrix.of(values.length, 1, isComplex(dtype), (i) => values[i]);
  return task.run(() =>
    makeDense(task.operation, { device, dtype, shape: [values.length] }, (job) => column.on(job, dtype).buffer),
  );
}

/** The vectors that are the rows of an array, as the columns of one in `dtype`. The task holds it. */
export function columnsIn(task: Task, rows: Dense, dtype: DType): Dense {
  return transposed(rows.dtype === dtype ? rows : task.run(() => astype(task.operation, rows, dtype)));
}

/** Refuses the size of a product if it is not a number. */
export function checkProduct(operation: string, size: number): number {
  if (Number.isFinite(size)) return size;
  throw new ArgumentError(
    `${operation}: a product with the matrix gave ${size}. Every entry must be finite, and an operator must write all of out, or return its product.`,
  );
}

/** For a job's body: `count` of the vectors that are the rows of an array, as the columns of a matrix. */
export function columnsOf({ data, shape }: Dense, first: number, count: number): Submatrix {
  const n = shape.at(-1) as number;
  return blockOf(columnMajorMatrix(data.value, n, first + count), 0, first);
}

/** C = Vᴴ·W. A product copies a factor to conjugate it, so a complex one goes by Wᴴ·V: W is much the narrower. */
export function componentsAlong(job: Job, V: Submatrix, W: Submatrix, C: Submatrix): void {
  if (!isComplex(V.buffer.type)) return multiply(job, adjointOf(V), W, C);
  const adjoint = newMatrix(job, V.buffer.type, W.cols, V.cols);
  multiply(job, adjointOf(W), V, adjoint);
  copyMatrix(job, adjointOf(adjoint), C);
}

export class Basis implements Disposable {
  size = 0;
  readonly work: Workspace;
  /** A row for each vector. */
  rows: Dense;
  private coefficients: Dense;
  /** M times the vector last measured. */
  private readonly weighted: Dense | undefined;
  private draws = 0;

  constructor(
    readonly space: Space,
    capacity: number,
    private readonly seed: number,
  ) {
    this.work = new Workspace(space.task, space.device, space.dtype);
    this.rows = this.work.zeros([capacity, space.n]);
    this.coefficients = this.work.zeros([capacity]);
    this.weighted = space.metric && this.newVector();
  }

  newVector(): Dense {
    return this.work.zeros([this.space.n]);
  }

  vector(j: number): Window {
    return windowOf(this.rows, j);
  }

  /** Makes room for this many vectors. */
  reserve(capacity: number): void {
    const { work, rows, space } = this;
    if (capacity <= rows.shape[0]) return;
    const larger = (this.rows = work.zeros([capacity, space.n]));
    this.coefficients = work.zeros([capacity]);
    work.run((job) => job.copy(rows.data.value, larger.data.value));
    space.task.free(rows);
  }

  /** M·w, which lasts until the next call. */
  weigh(w: Dense): Dense {
    if (!this.weighted) return w;
    this.space.metric?.apply(w, this.weighted);
    return this.weighted;
  }

  /** One pass of Gram–Schmidt against some of the vectors. Its components along them go to `record`. */
  subtract(w: Dense, first: number, count: number, record: Window): void {
    if (count === 0) return;
    const [rows, weighted] = [this.rows, this.weigh(w)];
    this.work.run((job) => {
      const V = columnsOf(rows, first, count);
      const components = { ...columnMajorMatrix(record.data.value, count, 1), offset: record.offset ?? 0 };
      componentsAlong(job, V, columnsOf(weighted, 0, 1), components);
      multiply(job, V, components, columnsOf(w, 0, 1), { alpha: -1, beta: 1 });
    });
  }

  /** The components that `subtract` recorded from element `start` on. */
  componentsIn(data: ArrayLike<number>, start: number, count: number): Complex[] {
    const at = (i: number): Complex => complex(data[2 * i], data[2 * i + 1]);
    return sequence(count).map((i) => (isComplex(this.space.dtype) ? at(start + i) : complex(data[start + i])));
  }

  /**
   * Splits w against the first `count` vectors, whatever its scale and however much of it cancels. Unless the length
   * is 0, w becomes the unit vector.
   */
  async orthogonalise(w: Dense, count = this.size): Promise<Parts> {
    let components = sequence(count).map(() => complex(0));
    let length = await this.normalise(w);
    for (let pass = 0; length > 0 && count > 0; pass++) {
      if (pass === MOST_PASSES || (pass === 2 && count === this.space.n)) return { components, length: 0 };
      this.subtract(w, 0, count, this.coefficients);
      const [data, share] = await Promise.all([this.work.read(this.coefficients), this.normalise(w)]);
      components = this.componentsIn(data, 0, count).map(({ re, im }, i) =>
        complex(components[i].re + length * re, components[i].im + length * im),
      );
      length *= share;
      if (share >= SAFE_SHARE) break;
    }
    return { components, length };
  }

  /**
   * Adds the part of w that is outside the span, or if there is none, a random direction. It overwrites w with that.
   */
  async append(w: Dense): Promise<Parts> {
    const parts = await this.orthogonalise(w);
    if (parts.length === 0) await this.appendRandom(w);
    else this.work.copy(this.vector(this.size++), w);
    return parts;
  }

  /** Adds a random direction, and leaves it in `out`. */
  async appendRandom(out: Dense): Promise<void> {
    this.draw(out);
    if ((await this.orthogonalise(out)).length === 0) throw this.notPositive();
    this.work.copy(this.vector(this.size++), out);
  }

  /** A random vector, in which every row counts alike in the inner product. */
  draw(out: Dense): void {
    const { work, space } = this;
    drawInto(work, out, this.seed, this.draws++);
    if (space.metric) work.update([out], [out, space.metric.sizes], (x, size) => [x.div(size.sqrt())]);
  }

  /** Replaces the vectors V from `first` on with V·P. Any after those stay where they are. */
  combine(first: number, P: SmallMatrix): void {
    const { rows, space } = this;
    this.size = first + P.cols;
    this.work.run((job) => {
      const combined = newMatrix(job, space.dtype, space.n, P.cols);
      multiply(job, columnsOf(rows, first, P.rows), P.on(job, space.dtype), combined);
      job.copy(combined.buffer, rows.data.value, { to: first * space.n });
    });
  }

  /** The rows of (V·P)ᵀ, which the task holds. */
  combinations(P: SmallMatrix, dtype: DType = this.space.dtype): Dense {
    const { rows } = this;
    const { task, device, n } = this.space;
    return task.run(() =>
      makeDense(task.operation, { device, dtype, shape: [P.cols, n] }, (job) => {
        const combined = newMatrix(job, dtype, n, P.cols);
        multiply(job, columnsOf(rows, 0, P.rows), P.on(job, dtype), combined);
        return combined.buffer;
      }),
    );
  }

  /** A copy of some vectors, as rows, which the task holds. */
  selection(chosen: readonly number[]): Dense {
    const { rows } = this;
    const { task, device, dtype, n } = this.space;
    return task.run(() =>
      makeDense(task.operation, { device, dtype, shape: [chosen.length, n] }, (job) => {
        const copy = job.alloc(dtype, chosen.length * n);
        chosen.forEach((j, place) => job.copy(rows.data.value, copy, { from: j * n, to: place * n, length: n }));
        return copy;
      }),
    );
  }

  [Symbol.dispose](): void {
    this.work[Symbol.dispose]();
  }

  /** Scales w to unit length, unless it is 0, and gives the length that it had. */
  private async normalise(w: Dense): Promise<number> {
    const { work } = this;
    const divide = (size: number): number => {
      if (size > 0) work.update([w], [w], (x: Term) => [x.div(size)]);
      return size;
    };
    const plain = divide(checkProduct(work.operation, await work.norm([w])));
    if (!this.weighted || plain === 0) return plain;
    const [square] = await work.sums(1, [w, this.weigh(w)], (x, y) => [realProduct(x, y)]);
    if (checkProduct(work.operation, square) < 0) throw this.notPositive();
    return plain * divide(Math.sqrt(square));
  }

  private notPositive(): ArgumentError {
    return new ArgumentError(`${this.work.operation}: the mass matrix must be positive definite.`);
  }
}

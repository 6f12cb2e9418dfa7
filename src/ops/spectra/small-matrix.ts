/** The projected problems: matrices of the basis's size, which are kept on the host in double precision. */
import { computeOnHost } from '../../arrays/host.js';
import { type DType, hostArray, isComplex, realOf } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import { adjointOf, columnMajorMatrix, multiply, newMatrix, type Submatrix } from '../../kernels/dense/matrix.js';
import type { Job, Steps } from '../../runtime/job.js';

export const complex = (re: number, im = 0): Complex => ({ re, im });
export const magnitude = ({ re, im }: Complex): number => (im === 0 ? Math.abs(re) : Math.hypot(re, im));
export const distance = (a: Complex, b: Complex): number => Math.hypot(a.re - b.re, a.im - b.im);
export const conjugate = ({ re, im }: Complex): Complex => complex(re, -im);
export const plus = (a: Complex, b: Complex): Complex => complex(a.re + b.re, a.im + b.im);
export const times = (a: Complex, b: Complex): Complex => complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);

/** 0 … count − 1, in ascending order of `key`. Ties keep their order. */
export function ranked(count: number, key: (index: number) => number): number[] {
  return Array.from({ length: count }, (_, index) => index).sort((a, b) => key(a) - key(b) || 0);
}

/** Column-major, with the parts of a complex number side by side. */
export class SmallMatrix {
  private readonly parts: number;

  constructor(
    readonly rows: number,
    readonly cols: number,
    readonly isComplex: boolean,
    private readonly data: Float64Array = new Float64Array(rows * cols * (isComplex ? 2 : 1)),
  ) {
    this.parts = isComplex ? 2 : 1;
  }

  /** The matrix of `value(i, j)`. A real matrix drops imaginary parts. */
  static of(rows: number, cols: number, isComplex: boolean, value: (i: number, j: number) => Complex): SmallMatrix {
    const matrix = new SmallMatrix(rows, cols, isComplex);
    for (let j = 0; j < cols; j++) for (let i = 0; i < rows; i++) matrix.set(i, j, value(i, j));
    return matrix;
  }

  /** A copy of a column-major matrix with no gaps. */
  static *read(job: Job, { buffer, rows, cols }: Submatrix): Steps<SmallMatrix> {
    return new SmallMatrix(rows, cols, isComplex(buffer.type), new Float64Array(yield* job.read(buffer)));
  }

  get(i: number, j: number): Complex {
    const at = (j * this.rows + i) * this.parts;
    return complex(this.data[at], this.isComplex ? this.data[at + 1] : 0);
  }

  set(i: number, j: number, { re, im }: Complex): void {
    const at = (j * this.rows + i) * this.parts;
    this.data[at] = re;
    if (this.isComplex) this.data[at + 1] = im;
  }

  /** The largest real or imaginary part. */
  get largest(): number {
    const { data } = this;
    let most = 0;
    for (let at = 0; at < data.length; at++) most = Math.max(most, Math.abs(data[at]));
    return most;
  }

  /** Frobenius's. */
  get norm(): number {
    return Math.hypot(...this.data);
  }

  /**
   * For a few rows: the upper triangular R with Rᴴ·R = this, and its inverse. They are not finite unless this is positive
   * definite.
   */
  cholesky(): { R: SmallMatrix; inverse: SmallMatrix } {
    const [R, inverse] = [0, 1].map(() => new SmallMatrix(this.rows, this.cols, this.isComplex));
    const less = (start: Complex, count: number, term: (k: number) => Complex): Complex =>
      sequence(count).reduce((rest, k) => plus(rest, times(complex(-1), term(k))), start);
    for (let j = 0; j < this.cols; j++) {
      for (let i = 0; i <= j; i++) {
        const rest = less(this.get(i, j), i, (k) => times(conjugate(R.get(k, i)), R.get(k, j)));
        R.set(i, j, i < j ? times(rest, inverse.get(i, i)) : complex(Math.sqrt(rest.re)));
      }
      for (let i = 0; i <= j; i++) {
        const rest = less(complex(Number(i === j)), j, (k) => times(inverse.get(i, k), R.get(k, j)));
        inverse.set(i, j, times(rest, complex(1 / R.get(j, j).re)));
      }
    }
    return { R, inverse };
  }

  /** The Hermitian matrix that has the lower triangle of the first `size` rows and columns. */
  mirrored(size: number): SmallMatrix {
    const result = new SmallMatrix(size, size, this.isComplex);
    result.paste(this);
    const { data, parts } = result;
    for (let j = 1; j < size; j++) {
      for (let i = 0; i < j; i++) {
        const to = (j * size + i) * parts;
        const from = (i * size + j) * parts;
        data[to] = data[from];
        if (parts === 2) data[to + 1] = -data[from + 1];
      }
    }
    return result;
  }

  /** The chosen columns. */
  select(columns: readonly number[]): SmallMatrix {
    const [result, length] = [new SmallMatrix(this.rows, columns.length, this.isComplex), this.rows * this.parts];
    columns.forEach((j, place) => result.data.set(this.data.subarray(j * length, (j + 1) * length), place * length));
    return result;
  }

  /** Copies the top left corner of another, as far as both reach. */
  paste(other: SmallMatrix): void {
    const [rows, cols] = [Math.min(this.rows, other.rows), Math.min(this.cols, other.cols)];
    const { data, parts } = other;
    for (let j = 0; j < cols; j++) {
      const first = j * other.rows * parts;
      if (parts === this.parts) this.data.set(data.subarray(first, first + rows * parts), j * this.rows * parts);
      else for (let i = 0; i < rows; i++) this.set(i, j, other.get(i, j));
    }
  }

  /** Wᴴ·this·W. */
  projected(operation: string, W: SmallMatrix): SmallMatrix {
    return computeOnHost(operation, (job) => {
      const [A, basis] = [this.on(job), W.on(job)];
      const [image, result] = [W.rows, W.cols].map((rows) => newMatrix(job, A.buffer.type, rows, W.cols));
      multiply(job, A, basis, image);
      multiply(job, adjointOf(basis), image, result);
      return SmallMatrix.read(job, result);
    });
  }

  /** A copy on a job's device, in the precision of `dtype`. */
  on(job: Job, dtype: DType = 'f64'): Submatrix {
    const real = realOf(dtype) as 'f32' | 'f64';
    const type = !this.isComplex ? real : real === 'f32' ? 'c64' : 'c128';
    const data = hostArray(type, this.rows * this.cols);
    data.set(this.data);
    return columnMajorMatrix(job.adopt(type, data), this.rows, this.cols);
  }
}

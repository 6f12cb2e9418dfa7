import type { Complex } from '../../core/scalar.js';
import { axpy, complex, conjugate, entry, largestPart, scale, setEntry, type Vector, zeroVector } from './vector.js';

/** A small matrix on the host, in double precision, as a list of columns. */
export class Matrix {
  constructor(
    readonly rows: number,
    readonly columns: readonly Vector[],
    readonly isComplex: boolean,
  ) {}

  static zeros(rows: number, cols: number, isComplex: boolean): Matrix {
    const columns = Array.from({ length: cols }, () => zeroVector(rows, isComplex));
    return new Matrix(rows, columns, isComplex);
  }

  static identity(rows: number, cols: number, isComplex: boolean): Matrix {
    const matrix = Matrix.zeros(rows, cols, isComplex);
    for (let i = 0; i < Math.min(rows, cols); i++) matrix.columns[i].re[i] = 1;
    return matrix;
  }

  /** The matrix of `value(i, j)`. A real matrix drops imaginary parts. */
  static of(rows: number, cols: number, isComplex: boolean, value: (i: number, j: number) => Complex): Matrix {
    const matrix = Matrix.zeros(rows, cols, isComplex);
    for (let j = 0; j < cols; j++) for (let i = 0; i < rows; i++) matrix.set(i, j, value(i, j));
    return matrix;
  }

  /** From row-major data, with complex numbers interleaved. With `isTurned`, it is the transpose of that matrix. */
  static fromRowMajor(
    data: ArrayLike<number>,
    rows: number,
    cols: number,
    isComplex: boolean,
    isTurned = false,
  ): Matrix {
    const entryAt = (at: number): Complex => (isComplex ? complex(data[2 * at], data[2 * at + 1]) : complex(data[at]));
    if (isTurned) return Matrix.of(cols, rows, isComplex, (i, j) => entryAt(j * cols + i));
    return Matrix.of(rows, cols, isComplex, (i, j) => entryAt(i * cols + j));
  }

  get cols(): number {
    return this.columns.length;
  }

  get(i: number, j: number): Complex {
    return entry(this.columns[j], i);
  }

  set(i: number, j: number, value: Complex): void {
    setEntry(this.columns[j], i, value);
  }

  /** The elements by rows, or with `isTurned`, those of the transpose. */
  toRowMajor(isTurned = false): Float64Array {
    const parts = this.isComplex ? 2 : 1;
    const data = new Float64Array(this.rows * this.cols * parts);
    this.columns.forEach(({ re, im }, j) => {
      for (let i = 0; i < this.rows; i++) {
        const at = (isTurned ? j * this.rows + i : i * this.cols + j) * parts;
        data[at] = re[i];
        if (im) data[at + 1] = im[i];
      }
    });
    return data;
  }

  /** A copy of the leading rows and columns. */
  corner(rows: number, cols: number, isComplex = this.isComplex): Matrix {
    return Matrix.of(rows, cols, isComplex, (i, j) => this.get(i, j));
  }

  /** The chosen columns, shared and not copied. */
  select(indices: readonly number[]): Matrix {
    const columns = indices.map((j) => this.columns[j]);
    return new Matrix(this.rows, columns, this.isComplex);
  }

  conjugate(): Matrix {
    const columns = this.columns.map(({ re, im }) => ({ re, im: im?.map((part) => -part) }));
    return new Matrix(this.rows, columns, this.isComplex);
  }

  adjoint(): Matrix {
    return Matrix.of(this.cols, this.rows, this.isComplex, (i, j) => conjugate(this.get(j, i)));
  }

  times(other: Matrix): Matrix {
    const product = Matrix.zeros(this.rows, other.cols, this.isComplex);
    product.columns.forEach((sum, j) => this.columns.forEach((column, k) => axpy(other.get(k, j), column, sum)));
    return product;
  }

  /** This matrix as `unit`·`scaled`, where `unit` is a power of two and `scaled` is a copy with entries near 1. */
  normalised(): { scaled: Matrix; unit: number } {
    const largest = this.columns.reduce((most, column) => Math.max(most, largestPart(column)), 0);
    const unit = largest === 0 ? 1 : 2 ** Math.min(Math.max(Math.floor(Math.log2(largest)), -1022), 1023);
    const scaled = this.corner(this.rows, this.cols);
    for (const column of scaled.columns) scale(complex(1 / unit), column);
    return { scaled, unit };
  }
}

/** 0 … count − 1, in ascending order of `key`. Ties keep their order. */
export function ranked(count: number, key: (index: number) => number): number[] {
  return Array.from({ length: count }, (_, index) => index).sort((a, b) => key(a) - key(b) || 0);
}

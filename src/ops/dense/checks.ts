/** What the dense and sparse factorisations ask of a matrix, and the dtype that they answer in. */
import { type DType, epsilonOf } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';

/** The dtype of a result: single precision stays single, and whole numbers become f64. */
export function inexactOf(dtype: DType): 'f32' | 'f64' | 'c64' | 'c128' {
  if (dtype === 'f16') return 'f32';
  return dtype === 'i32' || dtype === 'bool' ? 'f64' : dtype;
}

export function checkSquare(operation: string, shape: readonly number[]): number {
  if (shape.length === 2 && shape[0] === shape[1]) return shape[0];
  throw new ShapeError(`${operation}: expected a square matrix, not an array of shape ${show(shape)}.`);
}

/** How far a matrix with entries near 1 may be from Hermitian: what rounding leaves in one that was computed. */
export function asymmetryAllowed(dtype: DType): number {
  return epsilonOf(inexactOf(dtype)) ** (2 / 3);
}

export function notHermitian(operation: string, [row, column]: readonly number[], wayOut: string): ArgumentError {
  const fault = row === column ? 'is not real' : `does not mirror entry (${column}, ${row})`;
  return new ArgumentError(
    `${operation}: the matrix is not symmetric (Hermitian, if complex): entry (${row}, ${column}) ${fault}. ${wayOut}`,
  );
}

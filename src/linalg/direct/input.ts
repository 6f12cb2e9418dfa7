/** Reads a square matrix, sparse or dense, into the lists that orderings and factorisations work on. */
import { type AnyArray, type DenseArray, Opener, SparseArray } from '../../api/arrays.js';
import { isComplex } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { show } from '../../core/show.js';
import type { FactorType } from '../../kernels/factor/panels.js';
import { checkZeroFill } from '../../ops/checks.js';
import { asDoubles, checkOnHost, checkSquare } from '../dense/operands.js';
import { identityOrder, type Lists } from '../ordering/graph.js';
import { type OrderingName, ORDERINGS } from './analysis.js';

export interface SquareMatrix {
  readonly rows: Lists;
  readonly type: FactorType;
  readonly values: Float64Array;
}

/** A copy by rows. A dense matrix has every position in its pattern. */
export function squareMatrixOf(operation: string, A: AnyArray): SquareMatrix {
  const record = new Opener(operation).array(A, 'the matrix');
  const n = checkSquare(operation, record.shape);
  checkOnHost(operation, record);
  if (record.kind === 'sparse') checkZeroFill(operation, record);
  const type = isComplex(record.dtype) ? 'c128' : 'f64';
  if (A instanceof SparseArray) {
    const { indptr, indices, values } = A.toCsr();
    return { rows: { ptr: indptr, idx: indices }, type, values: asDoubles(values) };
  }
  const ptr = identityOrder(n + 1).map((row) => row * n);
  const idx = new Int32Array(n * n);
  for (let row = 0, columns = identityOrder(n); row < n; row++) idx.set(columns, row * n);
  return { rows: { ptr, idx }, type, values: asDoubles(A.toTypedArray()) };
}

export function checkSamePattern(operation: string, first: Lists, second: Lists): void {
  const [n, m] = [first.ptr.length - 1, second.ptr.length - 1];
  if (n !== m) throw new ShapeError(`${operation}: the matrix has shape [${m}, ${m}], and the first had [${n}, ${n}].`);
  for (let row = 0; row < n; row++) {
    let same = first.ptr[row + 1] === second.ptr[row + 1];
    for (let p = first.ptr[row]; same && p < first.ptr[row + 1]; p++) same = first.idx[p] === second.idx[p];
    if (same) continue;
    throw new ShapeError(
      `${operation}: row ${row} stores other columns than in the first matrix. ` +
        'Keep one pattern with withValues() or sparse.assembler(), or factor the new matrix afresh.',
    );
  }
}

/** A named ordering, or the columns in the order in which to eliminate them. */
export type Ordering = OrderingName | ArrayLike<number> | DenseArray;

export function checkOrdering(operation: string, ordering: Ordering, n: number): OrderingName | Int32Array {
  if (typeof ordering !== 'object' || ordering === null) return checkChoice(operation, 'ordering', ordering, ORDERINGS);
  const list = Array.from('toTypedArray' in ordering ? ordering.toTypedArray() : ordering);
  const seen = new Uint8Array(n);
  const bad = list.findIndex((column) => typeof column !== 'number' || seen[column]++ !== 0);
  if (bad < 0 && list.length === n) return Int32Array.from(list);
  const fault = bad < 0 ? `has ${list.length} entries` : `has ${show(list[bad])} at position ${bad}`;
  throw new ArgumentError(`${operation}: ordering must list each of the ${n} columns once, but ${fault}.`);
}

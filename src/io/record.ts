/** Arrays as plain host data: what each format parses to and is written from. */
import type { DType, HostArray } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';

export interface Labels {
  /** A name for each row, where the file has them. For svmlight, each row's target. */
  rowLabels?: readonly string[];
  /** A name for each column, where the file has them. */
  columnLabels?: readonly string[];
}

interface Values extends Labels {
  shape: Shape;
  dtype: DType;
  values: HostArray;
}

export interface DenseRecord extends Values {
  kind: 'dense';
  /** The first axis varies fastest. */
  columnMajor?: boolean;
}

/** How a sparse array was held when it was saved. */
export interface SavedLayout {
  /** Axes, outermost first. */
  order: readonly number[];
  levels: readonly string[];
}

interface SparseValues extends Values {
  fill?: Scalar;
  layout?: SavedLayout;
}

/** Entries in any order, perhaps repeated. */
export interface CoordsRecord extends SparseValues {
  kind: 'coords';
  coords: readonly Int32Array[];
  /** By default, the least of the entries at one position stands for them all. */
  keepsLeast?: boolean;
}

export interface CompressedRecord extends SparseValues {
  kind: 'csr' | 'csc';
  indptr: Int32Array;
  indices: Int32Array;
  /** The indices rise within each line, so there is nothing to sort or sum. */
  isCanonical?: boolean;
}

export type ArrayRecord = DenseRecord | CoordsRecord | CompressedRecord;

/** The row of each entry, from where each row starts. */
export function expandPointers(indptr: Int32Array, rows: Int32Array): Int32Array {
  for (let row = 0; row + 1 < indptr.length; row++) {
    for (let k = indptr[row]; k < indptr[row + 1]; k++) rows[k] = row;
  }
  return rows;
}

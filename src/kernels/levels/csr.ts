import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';

/** A dense level over a compressed one: row r has the entries ptr[r] to ptr[r + 1] − 1, in rising order of column. */
export interface CsrIndex {
  readonly rows: number;
  readonly cols: number;
  readonly nnz: number;
  readonly ptr: Indices;
  readonly idx: Indices;
}

export interface Csr extends CsrIndex {
  readonly values: DeviceBuffer<DType>;
}

/** Adding to a matrix's diagonal. */
import { type Dense, makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { iota } from '../../kernels/primitives/move.js';
import { applyNamed } from '../elementwise/map.js';

/** It shares the values, so nobody may write to them. */
export function diagonalMatrix(operation: string, values: Dense): Sparse {
  const [n] = values.shape;
  return makeSparse(operation, { ...values, ...CSR, shape: [n, n], fill: 0 }, (job) =>
    Entries.ofCsr(job, { rows: n, cols: n, ptr: iota(job, n + 1), idx: iota(job, n), values: rowMajor(job, values) }),
  );
}

export function plusDiagonal(operation: string, A: Tensor, values: Dense): Tensor {
  return applyNamed('add', [A, diagonalMatrix(operation, values)]);
}

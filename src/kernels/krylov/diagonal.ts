/** Looking up the diagonal of a square matrix in compressed rows. */
import { bisect, choose, type Expr, input, kernel, output, type Source } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Csr, CsrIndex } from '../levels/csr.js';
import { compute } from '../map/compute.js';
import type { WalkOperand } from '../map/walk.js';

/** The position of an entry, or −1. */
export function placeOf(ptr: Source, idx: Source, row: Expr, column: Expr): Expr {
  const end = ptr.at(row.add(1));
  const place = bisect(ptr.at(row), end, (p) => idx.at(p).ge(column));
  return choose(place.lt(end), () => idx.at(place).eq(column).select(place, -1), -1);
}

const PARAMS = { ptr: input('i32'), idx: input('i32'), places: output('i32') };

const findDiagonal = kernel('findDiagonal', PARAMS, ({ ptr, idx, places }, row) =>
  places.store(row, placeOf(ptr, idx, row, row)),
);

/** The position of each (i, i), or −1. */
export function diagonalPlaces(job: Job, { rows, nnz, ptr, idx }: CsrIndex): Indices {
  const places = job.alloc('i32', rows);
  job.run(findDiagonal, rows, { ptr, idx, places }, nnz);
  return places;
}

/** The elements at these places, and 0 for −1. */
export function valuesAt(buffer: DeviceBuffer, places: Indices): WalkOperand {
  return { buffer, through: places, strides: [1], missing: 0 };
}

export function diagonalOf(job: Job, A: Csr): DeviceBuffer<DType> {
  if (A.nnz === 0) return job.zeros(A.values.type, A.rows);
  return compute(job, [A.rows], [valuesAt(A.values, diagonalPlaces(job, A))], (value) => value);
}

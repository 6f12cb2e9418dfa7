/** The diagonal of a square matrix in compressed rows. */
import {
  bisect,
  choose,
  constant,
  type Expr,
  input,
  kernel,
  memo,
  output,
  type Param,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';

/** A matrix whose entries a kernel looks up. */
export interface Lookup {
  at(row: Expr, column: Expr): Value;
}

export function lookup(type: DType): Param<Lookup, Pick<Csr, 'ptr' | 'idx' | 'values'>> {
  return view(struct({ ptr: input('i32'), idx: input('i32'), values: input(type) }), ({ ptr, idx, values }) => ({
    at(row, column) {
      const end = ptr.at(row.add(1));
      const place = bisect(ptr.at(row), end, (p) => idx.at(p).ge(column));
      const zero: Value = constant(type, 0);
      return choose(place.lt(end), () => idx.at(place).eq(column).select(values.at(place), zero), zero);
    },
  }));
}

const diagonalKernel = memo((type: DType) =>
  kernel('diagonal', { A: lookup(type), out: output(type) }, ({ A, out }, row) => out.store(row, A.at(row, row))),
);

export function diagonalOf(job: Job, A: Csr): DeviceBuffer<DType> {
  const out = job.alloc(A.values.type, A.rows);
  job.run(diagonalKernel(out.type), A.rows, { A, out }, A.nnz);
  return out;
}

/** Kronecker products. */
import { forRange, input, int, kernel, memo, output, struct, when } from '../../compiler/language.js';
import { checkedMul } from '../../compiler/math/integer.js';
import type { DType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { converted } from '../dense/strided.js';
import type { Coo } from '../levels/canonical.js';
import type { Csr } from '../levels/csr.js';

/** With no `type`, coordinates: a·size + b. */
const pairsKernel = memo((type: DType | undefined) => {
  const element = type ?? 'i32';
  const params = { a: input(element), b: input(element), count: int, size: int, out: output(element) };
  return kernel('kron', params, ({ a, b, count, size, out }, at) => {
    const [left, right] = [a.at(at.div(count)), b.at(at.rem(count))];
    out.store(at, type ? checkedMul(left, right) : left.mul(size).add(right));
  });
});

/** The product of each entry of `a` with each of `b`, in that order of nesting. `inner` is the shape of `b`. */
export function kronEntries(job: Job, a: Coo, b: Coo, inner: Shape, dtype: DType): Coo {
  const count = b.values.length;
  const total = checkEntries(job.operation, a.values.length * count);
  const values = job.alloc(dtype, total);
  const factors = { a: converted(job, a.values, dtype), b: converted(job, b.values, dtype) };
  job.run(pairsKernel(dtype), total, { ...factors, count, size: 0, out: values });
  const coords = inner.map((size, axis) => {
    const out = job.alloc('i32', total);
    job.run(pairsKernel(undefined), total, { a: a.coords[axis], b: b.coords[axis], count, size, out });
    return out;
  });
  return { coords, values };
}

/** Row (i, k) has A's row i times B's row k, so where it starts follows from the two lists of pointers. */
const rowsKernel = memo((type: DType) => {
  const factor = struct({ rows: int, cols: int, nnz: int, ptr: input('i32'), idx: input('i32'), values: input(type) });
  const params = { A: factor, B: factor, ptr: output('i32'), idx: output('i32'), values: output(type) };
  return kernel('kronRows', params, ({ A, B, ptr, idx, values }, row) => {
    const [i, k] = [row.div(B.rows), row.rem(B.rows)];
    const [first, last, begin, end] = [A.ptr.at(i), A.ptr.at(i.add(1)), B.ptr.at(k), B.ptr.at(k.add(1))];
    const [count, length] = [last.sub(first), end.sub(begin)];
    const start = first.mul(B.nnz).add(count.mul(begin));
    when(row.eq(0), () => ptr.store(0, 0));
    ptr.store(row.add(1), start.add(count.mul(length)));
    // An empty row of B must not cost the length of A's.
    forRange(first, length.gt(0).select(last, first), (p) => {
      const [left, value, to] = [A.idx.at(p).mul(B.cols), A.values.at(p), start.add(p.sub(first).mul(length))];
      forRange(0, length, (q) => {
        idx.store(to.add(q), left.add(B.idx.at(begin.add(q))));
        values.store(to.add(q), checkedMul(value, B.values.at(begin.add(q))));
      });
    });
  });
});

/** For a CPU, on which an item may take a whole row. Both matrices have a row. */
export function kronRows(job: Job, a: Csr, b: Csr, dtype: DType): Omit<Csr, 'nnz'> {
  const [rows, nnz] = [a.rows * b.rows, checkEntries(job.operation, a.nnz * b.nnz)];
  const [A, B] = [a, b].map((factor) => ({ ...factor, values: converted(job, factor.values, dtype) }));
  const product = { ptr: job.alloc('i32', rows + 1), idx: job.alloc('i32', nnz), values: job.alloc(dtype, nnz) };
  job.run(rowsKernel(dtype), rows, { A, B, ...product }, rows + nnz);
  return { rows, cols: a.cols * b.cols, ...product };
}

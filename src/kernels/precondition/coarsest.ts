/** The last level of multigrid, which is small enough to invert. */
import {
  constant,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  type Value,
  variable,
} from '../../compiler/language.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import type { Job } from '../../runtime/job.js';
import { rowMajorMatrix, submatrix } from '../dense/matrix.js';
import { singularTriplets } from '../dense/svd.js';
import { gemm } from '../gemm/gemm.js';
import type { Vector } from '../krylov/buffers.js';
import type { Csr } from '../levels/csr.js';

const kernelsFor = memo((type: DType) => {
  const real = realOf(type);
  const common = { roots: input(real), n: int, out: output(type) };
  const rows = { ptr: input('i32'), idx: input('i32'), values: input(type) };
  const scale = kernel('scaleCoarsest', { ...common, ...rows }, ({ ptr, idx, values, roots, n, out }, i) =>
    forRange(ptr.at(i), ptr.at(i.add(1)), (p) =>
      out.store(i.mul(n).add(idx.at(p)), (values.at(p) as Value).mul(roots.at(i)).mul(roots.at(idx.at(p)))),
    ),
  );
  const triplets = { U: submatrix(type, 'input'), V: submatrix(type, 'input'), values: input(real) };
  const params = { ...common, ...triplets, cutoff: scalar(real) };
  const invert = kernel('invertCoarsest', params, ({ U, V, values, cutoff, roots, n, out }, at) => {
    const [i, j, sum] = [at.div(n), at.rem(n), variable<Value>(constant(type, 0))];
    forRange(0, n, (k) => {
      const left = values
        .at(k)
        .gt(values.at(0).mul(cutoff))
        .select(U.at(j, k).div(values.at(k)), V.at(j, k));
      sum.set(sum.add(V.at(i, k).mul(left.conj())));
    });
    out.store(at, sum.mul(roots.at(i)).mul(roots.at(j)));
  });
  return { scale, invert };
});

/**
 * A⁻¹, row-major, by the SVD of A scaled to a unit diagonal; `roots` are the scales. Directions in which A is singular
 * to rounding are left at their size, so the result is definite if A is semidefinite.
 */
export function denseInverse(job: Job, { rows: n, ptr, idx, values }: Csr, roots: Vector): Vector {
  const { type } = values;
  const { scale, invert } = kernelsFor(type);
  const [scaled, out] = [job.zeros(type, n * n), job.alloc(type, n * n)];
  if (n === 0) return out;
  job.run(scale, n, { ptr, idx, values, roots, n, out: scaled });
  const triplets = singularTriplets(job, rowMajorMatrix(scaled, n, n));
  job.run(invert, n * n, { ...triplets, cutoff: epsilonOf(type) ** (2 / 3), roots, n, out }, n ** 3);
  return out;
}

export function applyDense(job: Job, inverse: Vector, b: Vector, x: Vector): void {
  const n = b.length;
  gemm(job, { buffer: inverse, shape: [n, n], strides: [n, 1] }, { buffer: b, shape: [n, 1], strides: [1, 1] }, x);
}

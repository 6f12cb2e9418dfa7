/** The last level, which is small enough to invert. */
import type { Entries } from '../../../arrays/entries.js';
import { epsilonOf, hostArray, isComplex } from '../../../core/dtype.js';
import { imaginaryPart, realPart, scalarAt } from '../../../core/scalar.js';
import { gemm } from '../../../kernels/gemm/gemm.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { Matrix } from '../../dense/matrix.js';
import { singularTriplets } from '../../dense/singular-values.js';
import { complex, copyOf, scale, times } from '../../dense/vector.js';
import { onHost, type Vector } from '../vectors.js';

/**
 * A⁻¹, row-major, by the SVD of A scaled to a unit diagonal; `roots` are the scales. Directions in which A is singular
 * to rounding are left at their size, so the result is definite if A is semidefinite.
 */
export function* denseInverse(job: Job, { csr }: Entries, roots: Vector): Steps<Vector> {
  const { rows, values } = csr;
  const { type } = values;
  const [ptr, idx] = [yield* onHost(job, csr.ptr), yield* onHost(job, csr.idx)];
  const [data, scales] = [yield* job.read(values), yield* job.read(roots)];
  const A = Matrix.zeros(rows, rows, isComplex(type));
  for (let i = 0; i < rows; i++) {
    for (let p = ptr[i]; p < ptr[i + 1]; p++) {
      const [value, factor] = [scalarAt(data, type, p), scales[i] * scales[idx[p]]];
      A.set(i, idx[p], complex(realPart(value) * factor, imaginaryPart(value) * factor));
    }
  }

  const { U, values: sizes, V } = singularTriplets(A);
  const left = U.columns.map((column, k) => {
    if (!(sizes[k] > sizes[0] * epsilonOf(type) ** (2 / 3))) return copyOf(V.columns[k]);
    scale(complex(1 / sizes[k]), column);
    return column;
  });
  const scaled = V.times(new Matrix(rows, left, A.isComplex).adjoint());
  const inverse = hostArray(type, rows * rows);
  inverse.set(
    Matrix.of(rows, rows, A.isComplex, (i, j) => times(scaled.get(i, j), complex(scales[i] * scales[j]))).toRowMajor(),
  );
  return job.adopt(type, inverse);
}

export function applyDense(job: Job, inverse: Vector, b: Vector, x: Vector): void {
  const n = b.length;
  gemm(job, { buffer: inverse, shape: [n, n], strides: [n, 1] }, { buffer: b, shape: [n, 1], strides: [1, 1] }, x);
}

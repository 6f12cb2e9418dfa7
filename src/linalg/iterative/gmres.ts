/**
 * Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right, so that it minimises the true residual:
 * d = M·V·y. Each new row of V is made orthogonal by classical Gram–Schmidt, twice, which is as accurate as the
 * modified form and takes three rounds of sums, however many rows there are.
 */
import type { DenseArray } from '../../api/arrays.js';
import { isComplex } from '../../core/dtype.js';
import type { Strided } from '../../kernels/dense/strided.js';
import { gemm } from '../../kernels/gemm/gemm.js';
import { addColumn, backSubstitute } from '../../kernels/krylov/hessenberg.js';
import { windowOf } from '../../ops/elementwise/dense.js';
import type { Method, System } from './method.js';
import { bufferOf, buffersOf, inverse, recordOf, square } from './workspace.js';

/** The start of an array, as a row-major matrix. For a job's body. */
function matrixIn(array: DenseArray, rows: number, cols: number): Strided {
  return { buffer: bufferOf(array).first(rows * cols), shape: [rows, cols], strides: [cols, 1] };
}

export function generalisedMinimumResidual({ space, cols, unknowns, A, M, r: w }: System, restart: number): Method {
  const { dtype, monitor } = space;
  const width = Math.min(restart, unknowns);
  const [basis, R, rotations] = [cols, width, 2].map((length) => space.zeros([width, length]));
  const [first, second, g, y] = space.vectors(4, width + 1);
  const squares = space.zeros([1], space.real);
  const [v, z] = space.vectors(2, cols);

  /** target = beta·target + alpha·(the first rows of the basis, weighted). */
  function addRows(target: DenseArray, weights: DenseArray, count: number, alpha: number, beta: number): void {
    space.run((job) =>
      gemm(job, matrixIn(weights, 1, count), matrixIn(basis, count, cols), bufferOf(target), { alpha, beta }),
    );
  }

  /** Takes from w its parts along the first rows. V·w̄ is the conjugate of their sizes, and is left in `sums`. */
  function project(sums: DenseArray, count: number): void {
    const conjugate = (target: DenseArray, source: DenseArray): DenseArray => {
      if (!isComplex(dtype)) return source;
      space.update([target], [source], (value) => [value.conj()]);
      return target;
    };
    const column = conjugate(z, w);
    space.run((job) => {
      job.clear(bufferOf(sums));
      gemm(job, matrixIn(basis, count, cols), matrixIn(column, cols, 1), bufferOf(sums).first(count));
    });
    space.combine(sums);
    addRows(w, conjugate(y, sums), count, -1, 1);
  }

  return {
    length: width,
    start: () => space.update([], [w], (w) => [square(w)], squares),
    step(j) {
      space.update([v, windowOf(recordOf(basis), j)], [w, windowOf(recordOf(squares), 0)], (w, squares) => {
        const unit = w.mul(inverse(squares.sqrt()));
        return [unit, unit];
      });
      M?.(v, z);
      A(M ? z : v, w);
      project(first, j + 1);
      project(second, j + 1);
      space.update([], [w], (w) => [square(w)], squares);
      space.run((job) => {
        const buffers = buffersOf({ first, second, squares, R, rotations, g, monitor });
        job.run(addColumn(dtype), 1, { ...buffers, j, width }, j + 1);
      });
    },
    finish({ count }) {
      space.run((job) => job.run(backSubstitute(dtype), 1, { ...buffersOf({ R, g, y }), count, width }, count * count));
      addRows(v, y, count, 1, 0);
      M?.(v, z);
      return M ? z : v;
    },
  };
}

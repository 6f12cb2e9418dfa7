/**
 * Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right, so that it minimises the true residual:
 * d = M·V·y. Each new row of V is made orthogonal by classical Gram–Schmidt, twice, which is as accurate as the
 * modified form and takes three rounds of sums, however many rows there are.
 */
import type { Dense } from '../../arrays/array.js';
import { isComplex } from '../../core/dtype.js';
import type { Strided } from '../../kernels/dense/strided.js';
import { gemm } from '../../kernels/gemm/gemm.js';
import { addColumn, backSubstitute } from '../../kernels/krylov/hessenberg.js';
import { windowOf } from '../elementwise/dense.js';
import type { Iteration, KrylovMethod, System } from './method.js';
import { Quantity, square } from './vectors.js';
import { buffersOf, inverseOrZero } from './workspace.js';

/** The start of an array, as a row-major matrix. For a job's body. */
function matrixIn({ data }: Dense, rows: number, cols: number): Strided {
  return { buffer: data.value.first(rows * cols), shape: [rows, cols], strides: [cols, 1] };
}

function generalisedMinimumResidual({ vectors, cols, A, M, isPreconditioned, r: w }: System, width: number): Iteration {
  const { space, monitor } = vectors;
  const { dtype } = space;
  const [basis, R, rotations] = [cols, width, 2].map((length) => space.zeros([width, length]));
  const [first, second, g, y] = space.vectors(4, width + 1);
  const squares = space.zeros([1], space.real);
  const inverseNorm = new Quantity([vectors.of(windowOf(squares, 0))], (sum) => inverseOrZero(sum.sqrt()));
  const [v, spare] = vectors.make(2, cols);
  const z = isPreconditioned ? spare : v;

  /** target = beta·target + alpha·(the first rows of the basis, weighted). */
  function addRows(target: Dense, weights: Dense, count: number, alpha: number, beta: number): void {
    space.run((job) =>
      gemm(job, matrixIn(weights, 1, count), matrixIn(basis, count, cols), target.data.value, { alpha, beta }),
    );
  }

  function conjugate(target: Dense, source: Dense): Dense {
    if (!isComplex(dtype)) return source;
    space.update([target], [source], (value) => [value.conj()]);
    return target;
  }

  /** Takes from w its parts along the first rows. V·w̄ is the conjugate of their sizes, and is left in `sums`. */
  function project(sums: Dense, count: number): void {
    vectors.flush();
    const column = conjugate(spare.array, w.array);
    space.run((job) => {
      job.clear(sums.data.value);
      gemm(job, matrixIn(basis, count, cols), matrixIn(column, cols, 1), sums.data.value.first(count));
    });
    space.combine(sums);
    addRows(w.array, conjugate(y, sums), count, -1, 1);
  }

  return {
    length: width,
    start: () => vectors.flush([square(w)], squares),
    step(j) {
      v.set(w.mul(inverseNorm));
      vectors.of(windowOf(basis, j)).set(v);
      z.set(M(v, z));
      A(z, w);
      project(first, j + 1);
      project(second, j + 1);
      vectors.flush([square(w)], squares);
      space.run((job) => {
        const buffers = buffersOf({ first, second, squares, R, rotations, g, monitor });
        job.run(addColumn(dtype), 1, { ...buffers, j, width }, j + 1);
      });
    },
    finish({ count }) {
      space.run((job) => job.run(backSubstitute(dtype), 1, { ...buffersOf({ R, g, y }), count, width }, count * count));
      addRows(v.array, y, count, 1, 0);
      z.set(M(v, z));
      vectors.flush();
      return z.array;
    },
  };
}

/** With a restart after `length` steps. */
export function restartedGmres(length: number): KrylovMethod {
  return { kind: 'general', begin: (system) => generalisedMinimumResidual(system, length) };
}

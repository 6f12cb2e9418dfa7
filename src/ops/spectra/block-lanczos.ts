/**
 * Lanczos's steps for a block of vectors at once. A sparse matrix multiplies eight vectors in about the time of two,
 * and the basis is read once for all of them. A block also reaches as many copies of a repeated value as it is wide.
 */
import type { Dense } from '../../arrays/array.js';
import { epsilonOf, isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { multiply, newMatrix, type Submatrix } from '../../kernels/dense/matrix.js';
import { windowOf } from '../elementwise/dense.js';
import type { Apply } from '../krylov/operator.js';
import { type Basis, columnsOf, componentsAlong, isSafeSquare } from './basis.js';
import { KrylovDecomposition } from './decomposition.js';
import { plus, SmallMatrix } from './small-matrix.js';

export const BLOCK_WIDTH = 8;

/**
 * Making a block orthonormal by its Gram matrix loses as many digits as that has in its condition. This share of them
 * may go.
 */
const DIGITS_LOST = 0.2;

export class BlockLanczos extends KrylovDecomposition {
  /** A copy of U, and its image, with a row for each vector. */
  private readonly current: Dense;
  private readonly image: Dense;
  private readonly single: Dense;

  /** `apply` takes a row for each vector. The operator is Hermitian in the plain inner product. */
  constructor(
    basis: Basis,
    private readonly apply: Apply,
    capacity: number,
  ) {
    const { dtype, n } = basis.space;
    super(basis, basis.size, capacity, BLOCK_WIDTH, { hermitian: true, isComplex: isComplex(dtype) });
    [this.current, this.image] = [0, 1].map(() => this.work.zeros([BLOCK_WIDTH, n]));
    this.single = this.work.zeros([n]);
  }

  async extend(size: number): Promise<void> {
    const { basis, locked, width, work, current, image } = this;
    if (this.size === 0) while (basis.size < locked + width) await basis.appendRandom(this.single);
    while (this.size < size && !this.isFull) {
      const [{ rows, space }, first] = [basis, locked + this.size];
      work.run((job) =>
        job.copy(rows.data.value, current.data.value, { from: first * space.n, length: width * space.n }),
      );
      this.apply(current, image);
      await this.appendImage();
      this.products += width;
      this.size += width;
      await work.task.pause();
    }
  }

  /**
   * Two passes of Gram–Schmidt, the first against the two blocks of the recurrence. Then W = U·R, where Rᴴ·R = Wᴴ·W.
   */
  private async appendImage(): Promise<void> {
    const { basis, locked, size, width, work, image } = this;
    const { rows, size: count } = basis;
    const nearest = size > this.kept ? count - 2 * width : 0;
    const [near, all, gram] = await work.task.fetch(work.device, function* (job) {
      const W = columnsOf(image, 0, width);
      const along = (V: Submatrix): Submatrix => {
        const C = newMatrix(job, work.dtype, V.cols, width);
        componentsAlong(job, V, W, C);
        return C;
      };
      const passes = [nearest, 0].map((first) => {
        const V = columnsOf(rows, first, count - first);
        const C = along(V);
        multiply(job, V, C, W, { alpha: -1, beta: 1 });
        return C;
      });
      const results: SmallMatrix[] = [];
      for (const C of [...passes, along(W)]) results.push(yield* SmallMatrix.read(job, C));
      return results;
    });

    const factors = this.factorsOf(gram, all);
    if (factors) {
      work.run((job) =>
        multiply(job, columnsOf(image, 0, width), factors.inverse.on(job, work.dtype), columnsOf(rows, count, width)),
      );
      basis.size += width;
    }
    for (let j = 0; j < width; j++) {
      if (factors) for (let i = 0; i < width; i++) this.H.set(size + width + i, size + j, factors.R.get(i, j));
      else {
        work.copy(this.single, windowOf(image, j));
        await this.appendCarefully(this.single, size + j);
      }
      // Only the lower triangle of H is used.
      for (let i = locked + size + j; i < count; i++) {
        const parts = [this.H.get(i - locked, size + j), near.get(i - nearest, j), all.get(i, j)];
        this.H.set(i - locked, size + j, parts.reduce(plus));
      }
    }
  }

  /**
   * R and its inverse, unless W is too near to dependent, or the last pass, which found `removed`, took too much of it.
   */
  private factorsOf(gram: SmallMatrix, removed: SmallMatrix): { R: SmallMatrix; inverse: SmallMatrix } | undefined {
    const { width, work } = this;
    const squares = sequence(width).map((j) => gram.get(j, j).re);
    if (!squares.every((square) => isSafeSquare(square, work.real))) return undefined;
    const factors = gram.cholesky();
    // These bound the Gram matrix's eigenvalues, and usually overstate its condition by about its width.
    const [least, greatest] = [factors.inverse.norm ** -2, factors.R.norm ** 2];
    return least >= (greatest * epsilonOf(work.dtype) ** DIGITS_LOST) / width && least >= removed.largest ** 2
      ? factors
      : undefined;
  }
}

/**
 * The k values at one end of a Hermitian problem by LOBPCG (Knyazev, 2001), which factors nothing. Each step takes the
 * best block X in the span of the last X, the step that led to it, and its preconditioned residuals. That span has an
 * orthonormal basis, and the step is made orthogonal to X among the coefficients (Hetmaniuk and Lehoucq, 2006).
 */
import type { Dense } from '../../arrays/array.js';
import { computeOnHost } from '../../arrays/host.js';
import { isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { adjointOf, multiply, newMatrix } from '../../kernels/dense/matrix.js';
import { orthogonalFactors } from '../../kernels/dense/qr.js';
import type { Apply } from '../krylov/operator.js';
import { Basis, columnsOf } from './basis.js';
import type { Goal } from './eigenproblem.js';
import type { Pencil } from './pencil.js';
import { excessOf, Residuals, type Verdict } from './residual.js';
import { ritzOf } from './ritz.js';
import { complex, conjugate, SmallMatrix } from './small-matrix.js';
import type { Side } from './transforms.js';

/** Vectors in the block beyond those wanted. They widen the gap that the last wanted one converges by. */
const GUARDS = 2;

/** A vector is left alone once its error is this share of what is allowed. */
const MARGIN = 0.5;

/** Orthonormal columns that span the first `block` Ritz vectors, which come first, and the last X's `active` ones. */
function nextSpan(operation: string, Q: SmallMatrix, block: number, active: readonly number[]): SmallMatrix {
  const cols = Math.min(block + active.length, Q.rows);
  const both = SmallMatrix.of(Q.rows, cols, Q.isComplex, (i, j) =>
    j < block ? Q.get(i, j) : complex(Number(i === active[j - block])),
  );
  return computeOnHost(operation, (job) => SmallMatrix.read(job, orthogonalFactors(job, both.on(job)).Q));
}

/** Fills the empty `basis`, with the best vectors first, and says whether it ended before it was stopped. */
export async function lobpcg(
  pencil: Pencil,
  preconditioner: Apply,
  goal: Goal & { readonly side: Side; readonly rtol: number },
  basis: Basis,
): Promise<boolean> {
  const { task, device, dtype, n } = pencil.space;
  const { work } = basis;
  const block = Math.min(goal.k + GUARDS, n);
  basis.reserve(Math.min(3 * block, n));
  using images = new Basis({ task, device, dtype, n }, basis.rows.shape[0], 0);
  const residuals = new Residuals(work, pencil, goal.rtol);
  const [x, w] = work.vectors(2, n);
  let products = 0;

  async function addDirection(residual: Dense): Promise<void> {
    preconditioner(residual, w);
    await basis.append(w);
    pencil.A(w, x);
    work.copy(images.vector(basis.size - 1), x);
    products++;
  }

  while (basis.size < block) {
    basis.draw(x);
    await addDirection(basis.weigh(x));
  }
  for (let active: number[] = []; ;) {
    const [{ size, rows }, imageRows] = [basis, images.rows];
    const H = await task.fetch(device, (job) => {
      const projected = newMatrix(job, dtype, size, size);
      multiply(job, adjointOf(columnsOf(rows, 0, size)), columnsOf(imageRows, 0, size), projected);
      return SmallMatrix.read(job, projected);
    });
    // The upper triangle has the newer vector's product, and it is the lower one that is read.
    const newer = SmallMatrix.of(size, size, isComplex(dtype), (i, j) => conjugate(H.get(j, i)));
    const { Q } = ritzOf(task.operation, newer, true, ({ re }) => goal.side * re);
    const span = nextSpan(task.operation, Q, block, active);
    for (const vectors of [basis, images]) vectors.combine(0, span);

    const verdicts: Verdict[] = [];
    active = [];
    for (const j of sequence(block)) {
      work.copy(x, basis.vector(j));
      verdicts.push(await residuals.judge(x));
      work.copy(images.vector(j), residuals.image);
      if (excessOf([verdicts[j]]) <= MARGIN || basis.size === n) continue;
      active.push(j);
      await addDirection(residuals.r);
      await task.pause();
    }
    const found = verdicts.slice(0, goal.k).filter((verdict) => excessOf([verdict]) <= MARGIN).length;
    const mayProceed = await goal.proceed(products + block, found);
    if (found === goal.k || size === n) return true;
    if (!mayProceed) return false;
    products = 0;
    await task.pause();
  }
}

/** The levels, each with the matrix R·A·P of the one above, and the V-cycle through them. */
import { Entries } from '../../../arrays/entries.js';
import { epsilonOf } from '../../../core/dtype.js';
import { ArgumentError } from '../../../core/errors.js';
import { computed, firstSet, store, type Vector } from '../../../kernels/krylov/buffers.js';
import { diagonalOf } from '../../../kernels/krylov/diagonal.js';
import { applyDense, denseInverse } from '../../../kernels/precondition/coarsest.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { abs2 } from '../../krylov/workspace.js';
import { packCsr } from '../../spmv/layouts.js';
import type { InverseSteps } from '../inverse.js';
import { checkDiagonal } from '../pivots.js';
import { type Galerkin, galerkin } from './galerkin.js';
import { multiply, smooth, type Smoother, smootherOf, weightsOf } from './smoother.js';
import { type Coarsening, rootsOf, type Transfer } from './transfer.js';

/** The last level has an inverse if it is small, and is otherwise only smoothed. */
type Level =
  | { readonly inverse: Vector; readonly smoother?: never; readonly below?: never }
  | { readonly inverse?: never; readonly smoother: Smoother; readonly below?: Below };

interface Below {
  readonly transfer: Transfer;
  readonly products: Galerkin;
  readonly level: Level;
  readonly b: Vector;
  readonly x: Vector;
}

/** Where the transfers come from: they are made afresh, or kept from the same level of an earlier hierarchy. */
type Source = Coarsening | Level;

/** The most rows to invert. More would save a level's launches in each cycle, and cost their cube in each update. */
const COARSEST = 48;

/** Roundings that an entry of R·A·P may have gathered. */
const ROUNDINGS = 4;

function* checkFinite(job: Job, values: Vector): Steps<void> {
  const isBad = computed(job, [values], (value) => value.isFinite().not());
  if ((yield* firstSet(job, isBad)) < 0) return;
  throw new ArgumentError(
    `${job.operation}: the matrix has an entry that is not finite, or so large that sums overflow.`,
  );
}

function* levelOf(job: Job, matrix: Entries, noise: Vector, source: Source): Steps<Level> {
  yield* checkFinite(job, matrix.values);
  const weights = weightsOf(job, matrix, noise);
  if (matrix.csr.rows <= COARSEST) return { inverse: denseInverse(job, matrix.csr, rootsOf(job, weights)) };
  const smoother = yield* smootherOf(job, matrix, weights);
  yield* job.pause();
  const kept = typeof source === 'function' ? undefined : source.below;
  const transfer = typeof source === 'function' ? yield* source(job, matrix, smoother) : kept?.transfer;
  if (!transfer) return { smoother };
  const { P, R } = transfer;
  yield* job.pause();
  const [coarse, products] = yield* galerkin(job, R, matrix, P, kept?.products);
  yield* job.pause();

  const coarseNoise = job.alloc(noise.type, P.csr.cols);
  const squares = Entries.of(job, R.pattern, computed(job, [R.values], abs2));
  multiply(job, yield* packCsr(job, squares), noise, coarseNoise);
  const [b, x] = [0, 1].map(() => job.alloc(matrix.values.type, P.csr.cols));
  const level = yield* levelOf(job, coarse, coarseNoise, kept?.level ?? source);
  return { smoother, below: { transfer, products, level, b, x } };
}

/** x ≈ A⁻¹·b. The same polynomial smooths before and after, so the cycle is Hermitian and definite if A is. */
function cycle(job: Job, { smoother, inverse, below }: Level, sweeps: number, b: Vector, x: Vector): void {
  if (inverse) return applyDense(job, inverse, b, x);
  smooth(job, smoother, sweeps, b, x, true);
  if (below) {
    const { A, scratch } = smoother;
    multiply(job, A, x, scratch);
    store(job, scratch, [b, scratch], (b, product) => b.sub(product));
    multiply(job, below.transfer.restrict, scratch, below.b);
    cycle(job, below.level, sweeps, below.b, below.x);
    multiply(job, below.transfer.prolong, below.x, x, 1);
  }
  smooth(job, smoother, sweeps, b, x, false);
}

export function* hierarchyOf(job: Job, matrix: Entries, source: Source, sweeps: number): Steps<InverseSteps> {
  const diagonal = diagonalOf(job, matrix.csr);
  yield* checkDiagonal(job, diagonal);
  const noise = computed(job, [diagonal], (entry) => entry.abs().mul(ROUNDINGS * epsilonOf(diagonal.type)));
  const finest = yield* levelOf(job, matrix, noise, source);
  return {
    holds: finest,
    apply: (later, r, z) => cycle(later, finest, sweeps, r, z),
    update: (later, next) => hierarchyOf(later, next, finest, sweeps),
  };
}

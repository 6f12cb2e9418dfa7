/**
 * Smoothing by a polynomial in D⁻¹·A, which takes only products, and so is the same on every device and thread count.
 * It is Chebyshev's of the fourth kind (Lottes, 2023), applied as one Jacobi sweep for each root.
 */
import type { Entries } from '../../../arrays/entries.js';
import { epsilonOf } from '../../../core/dtype.js';
import { diagonalOf } from '../../../kernels/krylov/diagonal.js';
import { where } from '../../../kernels/map/term.js';
import { generate } from '../../../kernels/random/generate.js';
import { keyOf } from '../../../kernels/random/philox.js';
import { PLUS_TIMES } from '../../../kernels/semiring.js';
import { productOf } from '../../../kernels/spmv/product.js';
import type { Packed } from '../../../ops/spmv/layouts.js';
import { packBest } from '../../../ops/spmv/plan.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { Matrix } from '../../dense/matrix.js';
import { singularTriplets } from '../../dense/singular-values.js';
import { complex } from '../../dense/vector.js';
import { inverse, realInner, square } from '../../iterative/workspace.js';
import { reciprocal } from '../pivots.js';
import { computed, store, total, type Vector } from '../vectors.js';

export interface Smoother {
  readonly A: Packed;
  /** D⁻¹, with 0 where the diagonal is only rounding error. */
  readonly weights: Vector;
  /** About the largest eigenvalue of D⁻¹·A. */
  readonly radius: number;
  readonly scratch: Vector;
}

/** y = A·x + beta·y. */
export function multiply(job: Job, A: Packed, x: Vector, y: Vector, beta = 0): void {
  A.multiply(job, productOf(x.type, x.type, x.type, PLUS_TIMES), { x, y, alpha: 1, beta });
}

/** Enough to find, among millions, one eigenvalue that stands a quarter above the rest. Smoothing bears that much. */
const LANCZOS_STEPS = 12;

/** Lanczos comes at the radius from below. */
const MARGIN = 1.03;

/** By Lanczos in the inner product of |D|, where D⁻¹·A is Hermitian if A is. */
function* spectralRadius(job: Job, { A, weights, scratch }: Omit<Smoother, 'radius'>): Steps<number> {
  const { type, length } = weights;
  const metric = computed(job, [weights], (weight) => inverse(weight.abs()));
  const random = job.alloc('f32', length);
  generate(job, random, { name: 'uniform', shift: -1, scale: 2, most: 1 }, keyOf(0));
  let v = computed(job, [random, weights], (random, weight) => random.mul(weight.abs().sqrt()).astype(type));
  let before = job.zeros(type, length);
  const T = Matrix.zeros(LANCZOS_STEPS, LANCZOS_STEPS, false);
  for (let k = 0; k < LANCZOS_STEPS; k++) {
    const beta = Math.sqrt(yield* total(job, [v, metric], (v, metric) => square(v).mul(metric)));
    if (!(beta > Math.sqrt(epsilonOf(type)) && beta < Infinity)) break;
    store(job, v, [v], (v) => v.mul(1 / beta));
    multiply(job, A, v, scratch);
    store(job, before, [scratch, weights, before], (product, weight, before) =>
      product.mul(weight).sub(before.mul(beta)),
    );
    const alpha = yield* total(job, [v, before, metric], (v, next, metric) => realInner(v, next).mul(metric));
    store(job, before, [before, v], (next, v) => next.sub(v.mul(alpha)));
    [v, before] = [before, v];
    T.set(k, k, complex(Number.isFinite(alpha) ? alpha : 0));
    if (k === 0) continue;
    T.set(k, k - 1, complex(beta));
    T.set(k - 1, k, complex(beta));
  }
  job.free(random, metric, v, before);
  // The eigenvalues of D⁻¹·A have a mean of 1.
  return MARGIN * Math.max(singularTriplets(T).values[0], 1);
}

/** `noise` is the rounding error in each diagonal entry. A coarse unknown in A's null space has no more than that. */
export function* smootherOf(job: Job, matrix: Entries, noise: Vector): Steps<Smoother> {
  const [A] = yield* packBest(job, matrix);
  const weights = diagonalOf(job, matrix.csr);
  store(job, weights, [weights, noise], (entry, noise) => where(entry.abs().gt(noise), reciprocal(entry), 0));
  const parts = { A, weights, scratch: job.alloc(weights.type, weights.length) };
  return { ...parts, radius: yield* spectralRadius(job, parts) };
}

/** Improves x towards A·x = b, in `sweeps` products; or if x is to start from zero, in one fewer. */
export function smooth(
  job: Job,
  { A, weights, radius, scratch }: Smoother,
  sweeps: number,
  b: Vector,
  x: Vector,
  fromZero: boolean,
): void {
  for (let k = 0; k < sweeps; k++) {
    const step = 1 / (radius * Math.sin(((sweeps - k) * Math.PI) / (2 * sweeps + 1)) ** 2);
    if (k === 0 && fromZero) store(job, x, [b, weights], (b, weight) => b.mul(weight).mul(step));
    else {
      multiply(job, A, x, scratch);
      store(job, x, [x, b, scratch, weights], (x, b, product, weight) => x.add(b.sub(product).mul(weight).mul(step)));
    }
  }
}

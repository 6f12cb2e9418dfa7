/**
 * Smoothing by a polynomial in D⁻¹·A, which takes only products, and so is the same on every device and thread count.
 * It is Chebyshev's of the fourth kind (Lottes, 2023), applied as one Jacobi sweep for each root.
 */
import type { Entries } from '../../../arrays/entries.js';
import { epsilonOf, realOf } from '../../../core/dtype.js';
import { hermitianEigen } from '../../../kernels/dense/eigh.js';
import { rowMajorMatrix } from '../../../kernels/dense/matrix.js';
import { computed, elementOf, store, storeAndSum, type Vector } from '../../../kernels/krylov/buffers.js';
import { diagonalOf } from '../../../kernels/krylov/diagonal.js';
import { inOrder, tracedOnce } from '../../../kernels/map/compute.js';
import { type Term, where } from '../../../kernels/map/term.js';
import { isDiagonallyDominant } from '../../../kernels/precondition/strength.js';
import { generate } from '../../../kernels/random/generate.js';
import { keyOf } from '../../../kernels/random/philox.js';
import { PLUS_TIMES } from '../../../kernels/semiring.js';
import { productOf } from '../../../kernels/spmv/product.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { abs2, inverseOrZero, realProduct } from '../../krylov/workspace.js';
import { packCsr, type Packed } from '../../spmv/layouts.js';
import { packBest } from '../../spmv/plan.js';
import { reciprocal } from '../pivots.js';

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

/** Enough to find, among so many, one eigenvalue that stands a quarter above the rest. Smoothing bears that much. */
const lanczosSteps = (rows: number): number => Math.min(Math.ceil(2 + Math.log2(rows) / 2), 12);

/** Lanczos comes at the radius from below. */
const MARGIN = 1.03;

const withSquares = (v: Term, metric: Term): [Term, Term] => [v, abs2(v).mul(metric)];

/** The first vector; then each step's D⁻¹·A·v less the vector before, with α; and that less α·v, with β². */
const LANCZOS = {
  start: tracedOnce((random: Term, weight: Term, metric: Term) =>
    withSquares(random.mul(weight.abs().sqrt()).astype(weight.dtype), metric),
  ),
  advance: tracedOnce((...[product, v, last, weight, metric, squares, before]: Term[]): [Term, Term] => {
    const inverseBeta = inverseOrZero(squares.sqrt());
    const next = product
      .mul(weight)
      .mul(inverseBeta)
      .sub(last.mul(squares.mul(inverseOrZero(before)).sqrt()));
    return [next, realProduct(v, next).mul(metric).mul(inverseBeta)];
  }),
  orthogonalise: tracedOnce((...[next, v, metric, squares, alpha]: Term[]) =>
    withSquares(next.sub(v.mul(alpha.mul(inverseOrZero(squares.sqrt())))), metric),
  ),
};

/** The tridiagonal matrix of Lanczos's process in the inner product of |D|, where D⁻¹·A is Hermitian if A is: β₀², α₀, β₁², α₁… */
function lanczos(job: Job, { A, weights, scratch }: Omit<Smoother, 'radius'>, steps: number): Vector {
  const { type, length } = weights;
  const [random, scalars] = [job.alloc('f32', length), job.zeros(realOf(type), 2 * steps)];
  const metric = computed(job, [weights], (weight) => inverseOrZero(weight.abs()));
  const [ofWeights, ofMetric] = [weights, metric].map(inOrder);
  // Each vector is stored times its β.
  let [v, next] = [job.alloc(type, length), job.zeros(type, length)];
  generate(job, random, { name: 'uniform', shift: -1, scale: 2, most: 1 }, keyOf(0));
  storeAndSum(job, v, elementOf(scalars, 0), [inOrder(random), ofWeights, ofMetric], LANCZOS.start);
  for (let k = 0; k < steps; k++) {
    const [before, squares, alpha] = [Math.max(2 * k - 2, 0), 2 * k, 2 * k + 1].map((at) => elementOf(scalars, at));
    multiply(job, A, v, scratch);
    const inputs = [inOrder(scratch), inOrder(v), inOrder(next), ofWeights, ofMetric, squares, before];
    storeAndSum(job, next, alpha, inputs, LANCZOS.advance);
    if (k + 1 === steps) break;
    const rest = [inOrder(next), inOrder(v), ofMetric, squares, alpha];
    storeAndSum(job, next, elementOf(scalars, 2 * k + 2), rest, LANCZOS.orthogonalise);
    [v, next] = [next, v];
  }
  job.free(random, metric, v, next);
  return scalars;
}

/** The largest eigenvalue that n steps find. */
function* ritzRadius(job: Job, parts: Omit<Smoother, 'radius'>, n: number): Steps<number> {
  const scalars = yield* job.read(lanczos(job, parts, n));
  const T = new Float64Array(n * n);
  for (let k = 0; k < n; k++) {
    const [squares, alpha] = [scalars[2 * k], scalars[2 * k + 1]];
    if (!(squares > epsilonOf(parts.weights.type) && Number.isFinite(squares + alpha))) break;
    T[k * n + k] = alpha;
    if (k > 0) T[k * n + k - 1] = Math.sqrt(squares);
  }
  const { host } = job;
  const values = yield* host.read(hermitianEigen(host, rowMajorMatrix(host.upload('f64', T), n, n)).values);
  return Math.max(-values[0], values[n - 1]);
}

/** A dominant diagonal bounds the radius by 2. If these few steps come this near to that, the rest would change little. */
const DOMINANT = { bound: 2, steps: 3, near: 1.55 };

function* spectralRadius(job: Job, { csr }: Entries, parts: Omit<Smoother, 'radius'>): Steps<number> {
  const isDominant = yield* isDiagonallyDominant(job, csr, parts.weights);
  if (isDominant && (yield* ritzRadius(job, parts, DOMINANT.steps)) >= DOMINANT.near) return DOMINANT.bound;
  // The eigenvalues of D⁻¹·A have a mean of 1.
  return MARGIN * Math.max(yield* ritzRadius(job, parts, lanczosSteps(csr.rows)), 1);
}

/** D⁻¹. `noise` is the rounding error in each diagonal entry. A coarse unknown in A's null space has no more than that. */
export function weightsOf(job: Job, { csr }: Entries, noise: Vector): Vector {
  const weights = diagonalOf(job, csr);
  store(job, weights, [weights, noise], (entry, noise) => where(entry.abs().gt(noise), reciprocal(entry), 0));
  return weights;
}

/** A GPU multiplies fewer entries so quickly, as they are, that it would take several solves to repay packing them. */
const WORTH_PACKING_ON_GPU = 2 ** 23;

export function* smootherOf(job: Job, matrix: Entries, weights: Vector): Steps<Smoother> {
  const isPacked = !job.onGpu || matrix.csr.nnz >= WORTH_PACKING_ON_GPU;
  const A = isPacked ? (yield* packBest(job, matrix))[0] : yield* packCsr(job, matrix);
  const parts = { A, weights, scratch: job.alloc(weights.type, weights.length) };
  return { ...parts, radius: yield* spectralRadius(job, matrix, parts) };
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

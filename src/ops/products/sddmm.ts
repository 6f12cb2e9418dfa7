/** The sampled product S ∘ (X·Y). */
import { type Dense, makeSparse, rowMajor, type Sparse, transposed } from '../../arrays/array.js';
import { Entries } from '../../arrays/entries.js';
import { promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { type Scalar, toScalar } from '../../core/scalar.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import { checkedProduct } from '../../kernels/map/overflow.js';
import { intoBatches, suitsTiles } from '../../kernels/sddmm/batches.js';
import { cpuSddmm } from '../../kernels/sddmm/cpu.js';
import { gpuSddmm } from '../../kernels/sddmm/gpu.js';
import type { Samples } from '../../kernels/sddmm/problem.js';
import { type ProductKind, productOf } from '../../kernels/spmv/product.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkMatrix, commonDevice } from '../checks.js';
import { type MatmulRequest, operandFor } from './matmul.js';
import { checkSkippedFill, checkUnscaled, factorFor, resolveSemiring } from './semiring.js';
import { productShape } from './shape.js';

const OPERATION = 'sddmm';

/** `factors` has X and Yᵀ: a line for each row of S, and one for each column. Coordinates are kept with the pattern. */
function* sample(job: Job, product: ProductKind, S: Sparse, factors: readonly Dense[], alpha: Scalar): Steps<Entries> {
  const { pattern, values } = S.data.value;
  const out = job.alloc(product.y, pattern.nnz);
  const result = Entries.of(job, pattern, out);
  if (pattern.nnz === 0) return result;

  const [depth, byRows] = [factors[0].shape[1], S.order[0] === 0];
  const [outerLines, innerLines] = S.order.map((axis) => rowMajor(job, factors[axis], product.x));
  const operands = { values, outerLines, innerLines, depth, alpha, out };
  const listed = (): Samples => {
    const [outer, inner] = levelCoordinates(job, pattern.levels);
    return { outer, inner };
  };
  if (job.onGpu) {
    const sizes = pattern.levels.map(({ size }) => size);
    const tiled = suitsTiles(sizes, pattern.nnz, depth);
    const key = tiled ? 'batches by tiles' : 'batches';
    const batches = yield* pattern.derive(job, key, () => intoBatches(job, listed(), sizes, tiled));
    gpuSddmm(job, product, byRows, { ...operands, ...batches, count: batches.outer.length });
  } else {
    cpuSddmm(job, product, byRows, {
      ...operands,
      ...(yield* pattern.derive(job, 'samples', listed)),
      count: pattern.nnz,
    });
  }
  checkedProduct(job, out);
  return result;
}

export function sddmm(
  pattern: Sparse,
  left: Dense,
  right: Dense,
  options: Pick<MatmulRequest, 'alpha' | 'semiring' | 'stream'>,
): Sparse {
  const device = commonDevice(OPERATION, pattern, left, right);
  for (const operand of [pattern, left, right]) checkMatrix(OPERATION, operand);
  const shape = productShape(OPERATION, left.shape, right.shape);
  if (!sameList(shape, pattern.shape))
    throw new ShapeError(`${OPERATION}: S has shape ${show(pattern.shape)}, and X·Y has ${show(shape)}.`);

  const S = operandFor(OPERATION, pattern, options);
  const [X, Y] = [left, right].map((factor) => operandFor(OPERATION, factor, options));
  const factorType = promote(X.dtype, Y.dtype);
  const dtype = promote(S.dtype, factorType);
  const ring = resolveSemiring(OPERATION, options.semiring, dtype, device);
  checkUnscaled(OPERATION, ring, options.alpha);
  checkSkippedFill(OPERATION, S, ring);
  const alpha = factorFor(OPERATION, options.alpha ?? 1, dtype);
  const product = productOf(S.dtype, factorType, dtype, ring);
  const layout = { ...S, dtype, fill: toScalar(OPERATION, S.fill, dtype) };
  return makeSparse(OPERATION, layout, (job) => sample(job, product, S, [X, transposed(Y)], alpha), options);
}

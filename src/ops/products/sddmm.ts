/** The sampled product S ∘ (X·Y). */
import { type Dense, makeSparse, rowMajor, type Sparse, transposed } from '../../arrays/array.js';
import { Entries } from '../../arrays/entries.js';
import { computeOf, promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { type Scalar, toScalar } from '../../core/scalar.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import { cpuSddmm } from '../../kernels/sddmm/cpu.js';
import { gpuSddmm } from '../../kernels/sddmm/gpu.js';
import type { Samples } from '../../kernels/sddmm/problem.js';
import { inTiles, tileSide } from '../../kernels/sddmm/tiles.js';
import { type Product, productOf } from '../../kernels/spmv/product.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkMatrix, commonDevice } from '../checks.js';
import { type MatmulOptions, operandFor } from './matmul.js';
import { checkSkippedFill, checkUnscaled, resolveSemiring } from './semiring.js';
import { productShape } from './shape.js';

const OPERATION = 'sddmm';

/** The coordinates of the entries, by level. They are kept with the pattern. */
function* samplesOf(job: Job, { shape, order, data }: Sparse, depth: number): Steps<Samples> {
  const { pattern } = data.value;
  const stored = (): Samples => {
    const [outer, inner] = levelCoordinates(job, pattern.levels);
    return { outer, inner };
  };
  const sizes = order.map((axis) => shape[axis]);
  const side = tileSide(job, sizes, pattern.nnz, depth);
  if (side === undefined) return yield* pattern.derive(job, samplesOf, stored);
  return yield* pattern.derive(job, inTiles, () => inTiles(job, stored(), sizes, side));
}

/** `factors` has X and Yᵀ: a line for each row of S, and one for each column. */
function* sample(job: Job, product: Product, S: Sparse, factors: readonly Dense[], alpha: Scalar): Steps<Entries> {
  const { pattern, values } = S.data.value;
  const out = job.alloc(product.y, pattern.nnz);
  if (pattern.nnz > 0) {
    const depth = factors[0].shape[1];
    const [outerLines, innerLines] = S.order.map((axis) => rowMajor(job, factors[axis], product.x));
    const samples = yield* samplesOf(job, S, depth);
    const sampling = { ...samples, count: pattern.nnz, values, outerLines, innerLines, depth, alpha, out };
    (job.onGpu ? gpuSddmm : cpuSddmm)(job, product, S.order[0] === 0, sampling);
  }
  return Entries.of(job, pattern, out);
}

export function sddmm(
  pattern: Sparse,
  left: Dense,
  right: Dense,
  options: Pick<MatmulOptions, 'alpha' | 'semiring' | 'stream'>,
): Sparse {
  const device = commonDevice(OPERATION, pattern, left, right);
  for (const operand of [pattern, left, right]) checkMatrix(OPERATION, operand);
  const shape = productShape(OPERATION, left.shape, right.shape);
  if (!sameList(shape, pattern.shape))
    throw new ShapeError(`${OPERATION}: S has shape ${show(pattern.shape)}, and X·Y has ${show(shape)}.`);
  const { out, beta, mask } = options as MatmulOptions;
  if (out !== undefined || beta !== undefined || mask !== undefined)
    throw new ArgumentError(`${OPERATION}: the result is sparse, on S's pattern, so it takes no out, beta or mask.`);

  const S = operandFor(OPERATION, pattern, options);
  const [X, Y] = [left, right].map((factor) => operandFor(OPERATION, factor, options));
  const factorType = promote(X.dtype, Y.dtype);
  const dtype = promote(S.dtype, factorType);
  const ring = resolveSemiring(OPERATION, options.semiring, dtype, device);
  checkUnscaled(OPERATION, ring, options.alpha);
  checkSkippedFill(OPERATION, S, ring);
  const alpha = toScalar(OPERATION, options.alpha ?? 1, computeOf(dtype));
  const product = productOf(S.dtype, factorType, dtype, ring);
  const layout = { ...S, dtype, fill: toScalar(OPERATION, S.fill, dtype) };
  return makeSparse(OPERATION, layout, (job) => sample(job, product, S, [X, transposed(Y)], alpha), options);
}

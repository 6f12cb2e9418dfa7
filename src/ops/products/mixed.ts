/**
 * Products of a sparse and a dense operand. All come down to Y = A·X with A by rows: D·S is the transpose of Sᵀ·Dᵀ, and
 * the dense operand's other axes, however many, are the columns of X. A's transposed index is kept with its pattern.
 */
import { type Dense, rowMajor, type Sparse, transposed } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import type { DType } from '../../core/dtype.js';
import { inNode } from '../../core/node.js';
import { sequence, sizeOf } from '../../core/shape.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { opposite, PLUS_TIMES } from '../../kernels/semiring.js';
import { pairedSpmm, suitsPairs } from '../../kernels/spmm/paired/multiply.js';
import { toPairs } from '../../kernels/spmm/paired/pack.js';
import { type Placement, placeValues } from '../../kernels/spmm/placement.js';
import type { Matrices } from '../../kernels/spmm/problem.js';
import { cutIntoSegments, wordsFor } from '../../kernels/spmm/segments.js';
import { spmm } from '../../kernels/spmm/spmm.js';
import { depthFor, stagedSpmm, suitsStages } from '../../kernels/spmm/staged/multiply.js';
import { packCells } from '../../kernels/spmm/staged/pack.js';
import { suitsTensorCores, tensorSpmm, withZeros } from '../../kernels/spmm/tensor.js';
import { type ProductKind, productOf } from '../../kernels/spmv/product.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen, type Body } from '../../runtime/perform.js';
import { spmv } from '../spmv/multiply.js';
import { reshape } from '../structure/reshape.js';
import type { MaskedOptions } from './deliver.js';
import { lessFill, plusFill } from './fill.js';
import { denseProduct, type Result, type Target } from './output.js';
import { checkSkippedFill, skipsFill } from './semiring.js';

export interface MixedOperands {
  /** A matrix or a vector. */
  readonly sparse: Sparse;
  readonly dense: Dense;
  readonly sparseFirst: boolean;
}

function valuesIn(job: Job, entries: Entries, placement: Placement): Steps<DeviceBuffer<DType>> {
  return entries.derive(job, placement, () => placeValues(job, placement, entries.values));
}

function* multiplyRows(job: Job, product: ProductKind, matrix: Sparse, matrices: Matrices): Steps<void> {
  const entries = yield* entriesIn(job, matrix, CSR);
  const { pattern, csr } = entries;
  // Only CUDA has tensor cores and room for stages, so a browser's bundle can do without them.
  if (inNode && suitsTensorCores(job, product, csr, matrices)) {
    const pairs = suitsPairs(job, csr, matrices) && (yield* pattern.derive(job, toPairs, () => toPairs(job, csr)));
    if (pairs) return pairedSpmm(job, product, csr, pairs, yield* valuesIn(job, entries, pairs), matrices);
    return tensorSpmm(job, csr, yield* entries.derive(job, withZeros, () => withZeros(job, csr)), matrices);
  }
  if (inNode && suitsStages(job, product, csr, matrices)) {
    const cells = yield* pattern.derive(job, packCells, () => packCells(job, csr, depthFor(job.capabilities)));
    if (cells) return stagedSpmm(job, product, cells, yield* valuesIn(job, entries, cells), matrices);
  }
  const segments = yield* pattern.derive(job, cutIntoSegments, () => cutIntoSegments(job, csr));
  spmm(job, product, csr, segments, matrices);
}

/** `first`, then the other axes in order. */
function leadingWith(first: number, rank: number): number[] {
  return [first, ...sequence(rank).filter((axis) => axis !== first)];
}

/** The product as Y = A·X: A, the dense operand's axes in the order that X has them, and the result's in Y's. */
function byRows(
  operation: string,
  { sparse, dense, sparseFirst }: MixedOperands,
): { matrix: Sparse; axes: number[]; order: number[] } {
  const rank = dense.shape.length;
  // The dense operand's axis that is summed over stands where the sparse one's other axis does in the result.
  const axes = leadingWith(sparseFirst ? Math.max(rank - 2, 0) : rank - 1, rank);
  if (sparse.shape.length === 2) return { matrix: sparseFirst ? sparse : transposed(sparse), axes, order: axes };
  return { matrix: reshape(sparse, [1, ...sparse.shape], operation), axes, order: sequence(rank - 1) };
}

/** The product of the stored entries. */
function multiplyStored(operation: string, operands: MixedOperands, result: Result, options: MaskedOptions): Dense {
  const { sparse, dense, sparseFirst } = operands;
  const { allowed } = options;
  const ring = sparseFirst ? options.ring : opposite(options.ring);
  const isMatrix = sparse.shape.length === 2;
  const { matrix, axes, order } = byRows(operation, operands);
  const rank = dense.shape.length;
  const isOneColumn = rank === 1 || (sparseFirst && rank === 2 && dense.shape[1] === 1);
  if (isMatrix && isOneColumn && !allowed) return spmv(matrix, dense, sparseFirst ? options : { ...options, ring });

  // Each row is at least one segment. Too many are refused here, before the result is allocated.
  if (sizeOf(result.shape) > 0) wordsFor(operation, matrix.shape[0]);

  const product = productOf(sparse.dtype, dense.dtype, result.dtype, ring);
  const multiply = (job: Job, { y, alpha, beta }: Target): Steps<void> | undefined => {
    if (y.length === 0) return undefined;
    const x = rowMajor(job, transposed(dense, axes));
    const flags = allowed && rowMajor(job, transposed(allowed, order));
    return multiplyRows(job, product, matrix, {
      x,
      y,
      alpha,
      beta,
      columns: y.length / matrix.shape[0],
      allowed: flags,
    });
  };
  return denseProduct(operation, result, [dense], options, multiply, order);
}

export function multiplyMixed(
  operation: string,
  operands: MixedOperands,
  result: Result,
  options: MaskedOptions,
): Dense {
  const { sparse } = operands;
  if (options.ring !== PLUS_TIMES) checkSkippedFill(operation, sparse, options.ring);
  if (skipsFill(sparse, options.ring)) return multiplyStored(operation, operands, result, options);
  const shifted = lessFill(operation, sparse, result.dtype, options);
  const { stream, ring, allowed } = options;
  const working = { ...result, dtype: shifted.dtype };
  const stored = multiplyStored(operation, { ...operands, sparse: shifted }, working, { stream, ring, allowed });
  const { matrix, axes, order } = byRows(operation, operands);
  const rows: Body<Csr> = (job) => andThen(entriesIn(job, matrix, CSR), ({ csr }) => csr);
  const filled = { rows, fill: sparse.fill, x: transposed(operands.dense, axes), order };
  return plusFill(operation, stored, filled, result, options);
}

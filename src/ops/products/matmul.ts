/** The one product: checks the operands, and chooses by which of them are sparse. */
import type { Dense, Sparse, Tensor } from '../../arrays/array.js';
import { promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { isZero, toScalar } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import type { Semiring } from '../../kernels/semiring.js';
import { commonDevice } from '../checks.js';
import { astype } from '../elementwise/map.js';
import { reshape } from '../structure/reshape.js';
import { deliver } from './deliver.js';
import { multiplyDense } from './dense.js';
import { allowedBy, asPattern, checkMask } from './mask.js';
import { multiplyMixed } from './mixed.js';
import type { ProductOptions } from './output.js';
import { checkSkippedFill, checkUnscaled, resolveSemiring } from './semiring.js';
import { productShape } from './shape.js';
import { multiplySparse, type PatternOptions, type ValueOptions } from './sparse.js';

export interface MatmulRequest extends Omit<ProductOptions, 'ring'> {
  readonly semiring?: unknown;
  readonly mask?: Tensor;
  readonly complement?: boolean;
}

function checkRank(operation: string, { kind, shape }: Tensor): void {
  if (kind === 'dense' || shape.length <= 2) return;
  throw new ShapeError(
    `${operation}: a sparse operand is a matrix or a vector, not of shape ${show(shape)}. Use einsum().`,
  );
}

/** An operand as the semiring takes it: 'or-and' looks only at whether an element is 0. */
export function operandFor<T extends Tensor>(operation: string, array: T, { semiring, stream }: MatmulRequest): T {
  return semiring === 'or-and' && array.dtype !== 'bool' ? astype(operation, array, 'bool', { stream }) : array;
}

/** Sparse × sparse, with a vector as one row or one column. */
function multiplyAsMatrices(
  operation: string,
  a: Sparse,
  b: Sparse,
  options: PatternOptions & ValueOptions & { readonly ring: Semiring },
): Sparse {
  const { ring, mask } = options;
  for (const operand of [a, b]) checkSkippedFill(operation, operand, ring);
  const left = a.shape.length === 1 ? reshape(a, [1, ...a.shape], operation) : a;
  const right = b.shape.length === 1 ? reshape(b, [...b.shape, 1], operation) : b;
  const shaped = mask && { ...mask, pattern: reshape(mask.pattern, [left.shape[0], right.shape[1]], operation) };
  const product = multiplySparse(operation, left, right, { ...options, mask: shaped });
  // Where an operand spells "no entry" as the semiring's zero, such as an infinite distance, so does the result.
  if (isZero(a.fill) && isZero(b.fill)) return product;
  return { ...product, fill: toScalar(operation, ring.zero(product.dtype), product.dtype) };
}

export function matmul(left: Tensor, right: Tensor, options: MatmulRequest = {}, operation = 'matmul'): Tensor {
  const { alpha, beta, out, stream } = options;
  const device = commonDevice(operation, left, right);
  checkRank(operation, left);
  checkRank(operation, right);
  const shape = productShape(operation, left.shape, right.shape);
  const [a, b] = [operandFor(operation, left, options), operandFor(operation, right, options)];
  const result = { device, dtype: promote(a.dtype, b.dtype), shape };
  const ring = resolveSemiring(operation, options.semiring, result.dtype, device);
  checkUnscaled(operation, ring, alpha, beta);
  const mask = checkMask(operation, result, options.mask, options.complement);

  if (a.kind === 'sparse' && b.kind === 'sparse') {
    if (out || (beta ?? 0) !== 0)
      throw new ArgumentError(`${operation}: the result is sparse, so it takes no out or beta. Use add() or axpby().`);
    const pattern = mask && asPattern(operation, mask, options);
    return reshape(multiplyAsMatrices(operation, a, b, { alpha, stream, ring, mask: pattern }), shape, operation);
  }
  const masked = { alpha, beta, out, stream, ring, allowed: mask && allowedBy(operation, mask, options) };
  if (a.kind === 'sparse')
    return multiplyMixed(operation, { sparse: a, dense: b as Dense, sparseFirst: true }, result, masked);
  if (b.kind === 'sparse') return multiplyMixed(operation, { sparse: b, dense: a, sparseFirst: false }, result, masked);
  if (!mask) return multiplyDense(operation, a, b, masked);
  return deliver(operation, multiplyDense(operation, a, b, { ring, stream, unrounded: true }), result, masked);
}

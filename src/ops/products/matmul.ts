/** The one product: checks the operands, and chooses by which of them are sparse. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { commonDevice } from '../checks.js';
import { astype } from '../elementwise/map.js';
import { deliver } from './deliver.js';
import { multiplyDense } from './dense.js';
import { allowedBy, checkMask } from './mask.js';
import { multiplyMixed } from './mixed.js';
import type { ProductOptions } from './output.js';
import { checkUnscaled, resolveSemiring } from './semiring.js';
import { productShape } from './shape.js';

export interface MatmulOptions extends Omit<ProductOptions, 'ring'> {
  readonly semiring?: unknown;
  readonly mask?: Tensor;
  readonly complement?: unknown;
}

function checkRank(operation: string, { kind, shape }: Tensor): void {
  if (kind === 'dense' || shape.length <= 2) return;
  throw new ShapeError(
    `${operation}: a sparse operand is a matrix or a vector, not of shape ${show(shape)}. Use einsum().`,
  );
}

/** An operand as the semiring takes it: 'or-and' looks only at whether an element is 0. */
export function operandFor<T extends Tensor>(operation: string, array: T, { semiring, stream }: MatmulOptions): T {
  return semiring === 'or-and' && array.dtype !== 'bool' ? astype(operation, array, 'bool', { stream }) : array;
}

export function matmul(left: Tensor, right: Tensor, options: MatmulOptions = {}, operation = 'matmul'): Tensor {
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

  if (a.kind === 'sparse' && b.kind === 'sparse') throw new ArgumentError(`${operation}: one operand must be dense.`);
  const masked = { alpha, beta, out, stream, ring, allowed: mask && allowedBy(operation, mask, options) };
  if (a.kind === 'sparse')
    return multiplyMixed(operation, { sparse: a, dense: b as Dense, sparseFirst: true }, result, masked);
  if (b.kind === 'sparse') return multiplyMixed(operation, { sparse: b, dense: a, sparseFirst: false }, result, masked);
  if (!mask) return multiplyDense(operation, a, b, masked);
  return deliver(operation, multiplyDense(operation, a, b, { ring, stream }), result, masked);
}

/** A plan's product, with all of `matmul`'s options. */
import type { Dense } from '../../arrays/array.js';
import { promote } from '../../core/dtype.js';
import { ArgumentError, DTypeError } from '../../core/errors.js';
import { isZero, showScalar } from '../../core/scalar.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { PLUS_TIMES } from '../../kernels/semiring.js';
import { deliver, type MaskedOptions } from '../products/deliver.js';
import { plusFill } from '../products/fill.js';
import { allowedBy, checkMask } from '../products/mask.js';
import { type MatmulRequest, operandFor } from '../products/matmul.js';
import type { ProductOptions } from '../products/output.js';
import { checkUnscaled, resolveSemiring } from '../products/semiring.js';
import { multiplyVector, resultOf } from './multiply.js';
import type { Planned } from './plan.js';

/** The product of a plan's stored entries, and then the terms of its fill. */
function applyWithFill(planned: Planned, x: Dense, options: MaskedOptions): Dense {
  if (options.ring !== PLUS_TIMES) {
    throw new ArgumentError(
      `apply: a semiring needs a fill of 0, and this plan's is ${showScalar(planned.fill)}. Use matmul().`,
    );
  }
  // The fill was subtracted in the matrix's own precision, which a wider product would show.
  if (promote(planned.dtype, x.dtype) !== planned.dtype) {
    throw new DTypeError(
      `apply: a plan with a fill keeps to its dtype, ${planned.dtype}, and x is ${x.dtype}. Convert one with astype().`,
    );
  }
  const stored = applyStored({ ...planned, dtype: planned.packedDType }, x, { stream: options.stream });
  const result = { device: stored.device, dtype: planned.dtype, shape: stored.shape };
  const filled = { rows: () => planned.data.value.rows as Csr, fill: planned.fill, x, order: stored.order };
  return plusFill('apply', stored, filled, result, options);
}

function applyStored(planned: Planned, x: Dense, options: ProductOptions): Dense {
  return multiplyVector('apply', planned, x, options, () => planned.data.value.packed);
}

/** As `matmul` with a vector. A mask saves no work: every row is summed, and then some are dropped. */
export function applyPlan(planned: Planned, vector: Dense, options: MatmulRequest = {}): Dense {
  const { alpha, beta, out, stream, semiring } = options;
  const isPlain = semiring === undefined && !options.mask && !options.complement;
  if (isPlain && isZero(planned.fill)) return applyStored(planned, vector, options);
  if (semiring === 'or-and' && planned.dtype !== 'bool')
    throw new DTypeError(`apply: 'or-and' needs a plan of bools, not ${planned.dtype}. Use A.astype('bool').plan().`);
  const x = operandFor('apply', vector, options);
  const result = resultOf('apply', planned, x);
  const ring = resolveSemiring('apply', semiring, result.dtype, result.device);
  checkUnscaled('apply', ring, alpha, beta);
  const mask = checkMask('apply', result, options.mask, options.complement);
  const masked = { alpha, beta, out, stream, ring, allowed: mask && allowedBy('apply', mask, options) };
  if (!isZero(planned.fill)) return applyWithFill(planned, x, masked);
  if (!mask) return applyStored(planned, x, masked);
  return deliver('apply', applyStored(planned, x, { ring, stream, unrounded: true }), result, masked);
}

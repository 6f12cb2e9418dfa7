import { type Dense, makeDense } from '../arrays/array.js';
import { upload } from '../arrays/host.js';
import { type CreateOptions, deviceOf, dtypeOf, flatten, hostValues, naturalDType } from '../arrays/input.js';
import { partsOf } from '../core/dtype.js';
import { checkEntries } from '../core/limits.js';
import { toScalar } from '../core/scalar.js';
import { checkShape, sequence, type Shape, sizeOf } from '../core/shape.js';
import { filled } from '../kernels/dense/fill.js';

export function denseFrom(operation: string, data: unknown, options?: CreateOptions & { shape?: Shape }): Dense {
  const device = deviceOf(operation, options);
  const nested = flatten(operation, data);
  const dtype = dtypeOf(operation, options, naturalDType(nested.sample, device));
  const stated = options?.shape === undefined ? undefined : checkShape(operation, options.shape);
  // Only a flat list can be interleaved, so only its length is in doubt.
  const known = stated ?? (nested.shape.length === 1 ? undefined : nested.shape);
  const values = hostValues(
    operation,
    nested.values,
    dtype,
    known && checkEntries(operation, sizeOf(known), 'elements'),
  );
  const shape = known ?? [values.length / partsOf(dtype)];
  return upload(operation, { kind: 'dense', dtype, shape, order: sequence(shape.length), values }, device);
}

export function denseFull(operation: string, dimensions: unknown, value: unknown, options?: CreateOptions): Dense {
  const device = deviceOf(operation, options);
  const shape = checkShape(operation, dimensions);
  const dtype = dtypeOf(operation, options, naturalDType([value], device));
  const scalar = toScalar(operation, value, dtype);
  return makeDense(operation, { device, dtype, shape }, (job) => filled(job, dtype, sizeOf(shape), scalar));
}

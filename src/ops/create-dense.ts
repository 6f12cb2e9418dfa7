import { type Dense, makeDense } from '../arrays/array.js';
import { upload } from '../arrays/host.js';
import {
  type CreateOptions,
  deviceOf,
  dtypeOf,
  flatten,
  hostValues,
  holdsExactly,
  naturalDType,
} from '../arrays/input.js';
import { partsOf } from '../core/dtype.js';
import { checkEntries } from '../core/limits.js';
import { toScalar } from '../core/scalar.js';
import { checkShape, sequence, type Shape, sizeOf } from '../core/shape.js';
import { filled } from '../kernels/dense/fill.js';
import type { Backend } from '../runtime/backend.js';
import { currentContext } from '../runtime/context.js';

/** Whether a job has copied a caller's list by the time that it returns. It then goes straight to pooled memory. */
function isCopiedAtOnce({ capabilities }: Backend): boolean {
  return capabilities.schedule === 'cpu' && !capabilities.isAsync && !currentContext().turn;
}

export function denseFrom(operation: string, data: unknown, options?: CreateOptions & { shape?: Shape }): Dense {
  const device = deviceOf(operation, options);
  const nested = flatten(operation, data);
  const dtype = dtypeOf(operation, options, naturalDType(nested.sample, device));
  const stated = options?.shape === undefined ? undefined : checkShape(operation, options.shape);
  // Only a flat list can be interleaved, so only its length is in doubt.
  const known = stated ?? (nested.shape.length === 1 ? undefined : nested.shape);
  const count = known && checkEntries(operation, sizeOf(known), 'elements');
  const list = nested.values;
  if (isCopiedAtOnce(device) && holdsExactly(list, dtype) && list.length === (count ?? list.length)) {
    const described = { device, dtype, shape: known ?? [checkEntries(operation, list.length)] };
    return makeDense(operation, described, (job) => job.upload(dtype, list));
  }
  const values = hostValues(operation, list, dtype, count);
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

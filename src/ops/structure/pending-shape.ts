import type { Tensor } from '../../arrays/array.js';
import { DeviceError } from '../../core/errors.js';
import type { Shape } from '../../core/shape.js';

/**
 * An array whose shape depends on data, and is found by its job. `make` gives the record, and its job reports the
 * shape. Where that has yet to happen, the shape throws until the array is ready, as `nnz` does.
 */
export function withPendingShape<T extends Tensor>(make: (report: (shape: Shape) => void) => T): T {
  let found: Shape | undefined;
  const record = make((shape) => (found = shape));
  if (found) return { ...record, shape: found };
  return {
    ...record,
    get shape(): Shape {
      // A job that failed throws its own error here.
      if (!found && record.data.ready) void record.data.value;
      if (found) return found;
      throw new DeviceError(`The array's shape is still being found on ${record.device.name}. Await ready() first.`);
    },
  };
}

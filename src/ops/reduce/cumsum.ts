import { type Dense, makeDense } from '../../arrays/array.js';
import { runningSums } from '../../kernels/reduce/running.js';
import type { StreamOptions } from '../../runtime/device.js';
import { alongAxis, storedAround } from '../structure/take.js';
import { sumType } from './statistics.js';

export interface CumsumOptions extends StreamOptions {
  /** By default the sums run through the whole array in row-major order, and the result is a vector. */
  readonly axis?: number;
}

/** So many terms of i32 cannot pass 2⁵³. */
const SURE_TO_FIT = 2 ** 21;

/** Running sums, in the dtype that `sum` gives. They are stored in the array's own order of axes. */
export function cumsum(operation: string, source: Dense, options?: CumsumOptions): Dense {
  const [array, axis] = alongAxis(operation, source, options?.axis);
  const dtype = sumType(array.dtype, array.device.capabilities.f64);
  const isWhole = array.dtype === 'i32' && array.shape[axis] > SURE_TO_FIT;
  return makeDense(operation, { ...array, dtype }, (job) =>
    runningSums(job, array.data.value, storedAround(array, axis), dtype, isWhole),
  );
}

/** Stable sorts of a dense array along an axis. NaN comes last, and complex numbers go by their real parts first. */
import { type Dense, makeDense, rowMajor, transposed } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import { checkAxis } from '../../core/shape.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { gather, iota } from '../../kernels/primitives/move.js';
import { ranked } from '../../kernels/structure/order.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import { endingWith } from './top-k.js';

export interface SortOptions extends StreamOptions {
  /** By default the last. */
  readonly axis?: number;
}

/** The sorted elements, or for `argsort`, where each was on the axis. */
export function sortAlong(operation: 'sort' | 'argsort', array: Dense, options?: SortOptions): Dense {
  const { device, shape } = array;
  const axis = checkAxis(operation, options?.axis ?? -1, shape.length);
  const [order, dtype] = [endingWith(axis, shape.length), operation === 'sort' ? array.dtype : 'i32'];
  return makeDense(operation, { device, dtype, shape, order }, (job): DeviceBuffer<DType> => {
    const values = rowMajor(job, transposed(array, order));
    const [{ length }, size] = [values, shape[axis]];
    if (length === 0) return job.alloc(dtype, 0);
    const fibres = {
      words: compute<'i32'>(job, [length / size, size], [{ strides: [1, 0] }], (fibre) => fibre),
      size: length / size,
    };
    const places = ranked(job, values, iota(job, length), fibres, false);
    return operation === 'sort'
      ? gather(job, values, places)
      : compute(job, [length], [inOrder(places)], (place) => place.mod(size));
  });
}

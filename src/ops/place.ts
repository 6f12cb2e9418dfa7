import type { Tensor } from '../arrays/array.js';
import { type CreateOptions, deviceOf, dtypeOf } from '../arrays/input.js';
import { astype } from './elementwise/map.js';
import { moveTo } from './transfer.js';

/** A part of a new array, in the dtype and on the device that the options ask for. By default it keeps its own. */
export function placed<T extends Tensor>(operation: string, array: T, options: CreateOptions | undefined): T {
  const dtype = dtypeOf(operation, options, array.dtype);
  const cast = dtype === array.dtype ? array : astype(operation, array, dtype);
  return (options?.device === undefined ? cast : moveTo(cast, deviceOf(operation, options))) as T;
}

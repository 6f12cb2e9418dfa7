/**
 * Arrays as operations see them. All but `data` is known at once on every device; `data.value` is for a job's body.
 * These records own nothing: the public classes own their `data`, and `withResults` owns an intermediate's.
 */
import type { DType } from '../core/dtype.js';
import { checkEntries } from '../core/limits.js';
import type { Scalar } from '../core/scalar.js';
import { sequence, type Shape, sizeOf, stridesOf } from '../core/shape.js';
import { packStrided, type Strided } from '../kernels/dense/strided.js';
import type { Backend } from '../runtime/backend.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import type { StreamOptions } from '../runtime/device.js';
import { checkSupported, type Job } from '../runtime/job.js';
import { type Body, type Later, perform } from '../runtime/perform.js';
import type { Entries } from './entries.js';
import type { LevelFormat } from './format.js';

interface Described {
  readonly device: Backend;
  readonly dtype: DType;
  readonly shape: Shape;
}

/** Every element, with no gaps, in one buffer that views share. */
export interface Dense extends Described {
  readonly kind: 'dense';
  /** The axes as they are stored, outermost first. */
  readonly order: readonly number[];
  readonly data: Later<DeviceBuffer<DType>>;
}

/** Immutable and canonical. Every position that is not stored has the value `fill`. */
export interface Sparse extends Described, LevelFormat {
  readonly kind: 'sparse';
  readonly fill: Scalar;
  readonly data: Later<Entries>;
}

export type Tensor = Dense | Sparse;

/** A dense array whose buffer `body` makes: row-major, unless `order` says otherwise. */
export function makeDense(
  operation: string,
  { device, dtype, shape, order = sequence(shape.length) }: Described & { order?: readonly number[] },
  body: Body<DeviceBuffer<DType>>,
  options?: StreamOptions,
): Dense {
  checkSupported(operation, device, dtype);
  checkEntries(operation, sizeOf(shape), 'elements');
  return { kind: 'dense', device, dtype, shape, order, data: perform(operation, device, body, options) };
}

/** A sparse array whose entries `body` makes, in the format stated. */
export function makeSparse(
  operation: string,
  { device, dtype, shape, levels, order, fill }: Described & LevelFormat & { fill: Scalar },
  body: Body<Entries>,
  options?: StreamOptions,
): Sparse {
  checkSupported(operation, device, dtype);
  return { kind: 'sparse', device, dtype, shape, levels, order, fill, data: perform(operation, device, body, options) };
}

/** A view whose axis k is `array`'s axis `axes[k]`. */
export function transposed<T extends Tensor>(
  array: T,
  axes: readonly number[] = sequence(array.shape.length).reverse(),
): T {
  return {
    ...array,
    shape: axes.map((axis) => array.shape[axis]),
    order: array.order.map((axis) => axes.indexOf(axis)),
  };
}

export function isRowMajor({ shape, order }: Pick<Dense, 'shape' | 'order'>): boolean {
  let previous = -1;
  return order.every((axis) => shape[axis] === 1 || previous < (previous = axis));
}

/** For a job's body. */
export function stridedOf(array: Dense): Strided {
  return { buffer: array.data.value, shape: array.shape, strides: stridesOf(array.shape, array.order) };
}

/** The elements, row-major and in `dtype`: the array's own buffer, if that is how it has them. */
export function rowMajor(job: Job, array: Dense, dtype = array.dtype): DeviceBuffer<DType> {
  return isRowMajor(array) && dtype === array.dtype ? array.data.value : packStrided(job, stridedOf(array), dtype);
}

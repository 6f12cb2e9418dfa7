/** Making dense arrays. */
import type { CreateOptions, Nested } from '../arrays/input.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import * as generate from '../ops/elementwise/generate.js';
import { call, type DenseArray } from './arrays.js';

export { concat, stack } from './dense-join.js';
export { fromGpuBuffer, type GpuBuffer, type GpuBufferOptions } from './gpu-buffer.js';

/** A copy of nested lists, or of a flat list in row-major order with its `shape`. Flat complex data is interleaved. */
export function from(data: Nested, options?: CreateOptions & { readonly shape?: Shape }): DenseArray {
  return call('dense.from', ({ operation }) => denseFrom(operation, data, options));
}

export function full(shape: Shape, value: Scalar, options?: CreateOptions): DenseArray {
  return call('dense.full', ({ operation }) => denseFull(operation, shape, value, options));
}

export function zeros(shape: Shape, options?: CreateOptions): DenseArray {
  return call('dense.zeros', ({ operation }) => denseFull(operation, shape, 0, options));
}

export function ones(shape: Shape, options?: CreateOptions): DenseArray {
  return call('dense.ones', ({ operation }) => denseFull(operation, shape, 1, options));
}

/** Random numbers in [low, high), made on the device. A seed gives the same numbers on every device. */
export function uniform(shape: Shape, options?: generate.UniformOptions): DenseArray {
  return call('dense.uniform', ({ operation }) => generate.uniform(operation, shape, options));
}

/** Normally distributed random numbers, made on the device. Each part of a complex number is drawn by itself. */
export function normal(shape: Shape, options?: generate.NormalOptions): DenseArray {
  return call('dense.normal', ({ operation }) => generate.normal(operation, shape, options));
}

/** 0, 1, 2, … below `stop`. */
export function arange(stop: number, options?: CreateOptions): DenseArray;
/** start, start + step, … up to but not including `stop`. */
export function arange(start: number, stop: number, options?: CreateOptions): DenseArray;
export function arange(start: number, stop: number, step: number, options?: CreateOptions): DenseArray;
export function arange(...args: (number | CreateOptions | undefined)[]): DenseArray {
  const last = args.at(-1);
  const hasOptions = args.length > 1 && (typeof last === 'object' || last === undefined);
  const [first, ...rest] = hasOptions ? args.slice(0, -1) : args;
  const range = rest.length === 0 ? [0, first, 1] : [first, ...rest, 1];
  return call('dense.arange', ({ operation }) => generate.arange(operation, range, hasOptions ? last : undefined));
}

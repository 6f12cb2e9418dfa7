/** Making dense arrays. */
import type { CreateOptions, Nested } from '../arrays/input.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import * as generate from '../ops/elementwise/generate.js';
import type { NormalOptions, UniformOptions } from '../ops/elementwise/generate.js';
import { callWith, type DenseArray } from './arrays.js';
import { CREATE } from './option-names.js';

export { concat, stack } from './dense-join.js';
export { fromGpuBuffer, type GpuBuffer, type GpuBufferOptions } from './gpu-buffer.js';

/** A copy of nested lists, or of a flat list in row-major order with its `shape`. Flat complex data is interleaved. */
export function from(data: Nested, options?: CreateOptions & { readonly shape?: Shape }): DenseArray {
  return callWith('dense.from', options, ['shape', ...CREATE], ({ operation }) => denseFrom(operation, data, options));
}

export function full(shape: Shape, value: Scalar, options?: CreateOptions): DenseArray {
  return callWith('dense.full', options, CREATE, ({ operation }) => denseFull(operation, shape, value, options));
}

export function zeros(shape: Shape, options?: CreateOptions): DenseArray {
  return callWith('dense.zeros', options, CREATE, ({ operation }) => denseFull(operation, shape, 0, options));
}

export function ones(shape: Shape, options?: CreateOptions): DenseArray {
  return callWith('dense.ones', options, CREATE, ({ operation }) => denseFull(operation, shape, 1, options));
}

/** Random numbers in [low, high), made on the device. A seed gives the same numbers on every device. */
export function uniform(shape: Shape, options?: UniformOptions): DenseArray {
  return callWith('dense.uniform', options, ['low', 'high', ...CREATE], ({ operation }) =>
    generate.uniform(operation, shape, options),
  );
}

/** Normally distributed random numbers, made on the device. Each part of a complex number is drawn by itself. */
export function normal(shape: Shape, options?: NormalOptions): DenseArray {
  return callWith('dense.normal', options, ['mean', 'std', ...CREATE], ({ operation }) =>
    generate.normal(operation, shape, options),
  );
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
  const options = hasOptions ? last : undefined;
  const range = rest.length === 0 ? [0, first, 1] : [first, ...rest, 1];
  return callWith('dense.arange', options, CREATE, ({ operation }) => generate.arange(operation, range, options));
}

/** Making dense arrays. */
import type { CreateOptions, Nested } from '../arrays/input.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import { call, type DenseArray } from './arrays.js';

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

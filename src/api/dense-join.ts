/** Dense arrays made of other dense arrays. */
import { concatDense, withNewAxis } from '../ops/structure/join.js';
import { call, type DenseArray } from './arrays.js';
import { openAll } from './listed.js';

/** Arrays laid end to end along an axis: by default the first. */
export function concat(arrays: readonly DenseArray[], options?: { readonly axis?: number }): DenseArray {
  return call('dense.concat', (open) =>
    concatDense(
      open.operation,
      openAll(open, arrays, (one) => open.dense(one)),
      options,
    ),
  );
}

/** Arrays of one shape, along a new axis: by default the first. */
export function stack(arrays: readonly DenseArray[], options?: { readonly axis?: number }): DenseArray {
  return call('dense.stack', (open) => {
    const layers = withNewAxis(
      open.operation,
      openAll(open, arrays, (one) => open.dense(one)),
      options?.axis,
    );
    return concatDense(open.operation, layers, options);
  });
}

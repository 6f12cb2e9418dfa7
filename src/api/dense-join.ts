/** Dense arrays made of other dense arrays. */
import { placed } from '../ops/place.js';
import { concatDense, type JoinOptions, withNewAxis } from '../ops/structure/join.js';
import { callWith, type DenseArray } from './arrays.js';
import { openAll } from './listed.js';
import { CREATE } from './option-names.js';

/** Arrays laid end to end along an axis: by default the first. */
export function concat(arrays: readonly DenseArray[], options?: Omit<JoinOptions, 'format'>): DenseArray {
  return callWith('dense.concat', options, ['axis', ...CREATE], (open) =>
    concatDense(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.dense(one), options)),
      options,
    ),
  );
}

/** Arrays of one shape, along a new axis: by default the first. */
export function stack(arrays: readonly DenseArray[], options?: Omit<JoinOptions, 'format'>): DenseArray {
  return callWith('dense.stack', options, ['axis', ...CREATE], (open) => {
    const layers = withNewAxis(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.dense(one), options)),
      options?.axis,
    );
    return concatDense(open.operation, layers, options);
  });
}

import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import { merge as mergeAll, type MergeOptions } from '../ops/merge/merge.js';
import type { SparseArray } from './arrays.js';
import { call } from './call.js';
import { Handle } from './handle.js';

export type { MergeOptions };

/**
 * The sum (or minimum, maximum or disjunction) of sparse arrays of one shape. Values are combined in input order, and an
 * absent entry counts as its array's fill. The result has the first array's format.
 */
export function merge(arrays: readonly SparseArray[], options: MergeOptions = {}): SparseArray {
  return call('merge', (open) => {
    if (!Array.isArray(arrays) || typeof options !== 'object' || options === null || options instanceof Handle) {
      const given = Array.isArray(arrays) ? options : arrays;
      throw new ArgumentError(
        `merge: expected a list and options, as in merge([A, B], { op: 'max' }), not ${show(given)}.`,
      );
    }
    const records = Array.from(arrays, (array, k) => open.sparse(array, `array ${k}`));
    return mergeAll('merge', records, options);
  });
}

import { ArgumentError } from '../core/errors.js';
import { isPlain } from '../core/options.js';
import { show } from '../core/show.js';
import { einsum as contract } from '../ops/einsum/einsum.js';
import { type EinsumPlan, type EinsumStep, explain } from '../ops/einsum/explain.js';
import { merge as mergeAll, type MergeOptions } from '../ops/merge/merge.js';
import type { StreamOptions } from '../runtime/device.js';
import type { AnyArray, DenseArray, SparseArray } from './arrays.js';
import { call, takes } from './call.js';
import type { Contracted } from './einsum-types.js';

export type { Contracted, EinsumPlan, EinsumStep, MergeOptions };

/**
 * The sum (or minimum, maximum or disjunction) of sparse arrays of one shape. Values are combined in input order, and an
 * absent entry counts as its array's fill. The result has the first array's format.
 */
export function merge<Sparse extends SparseArray>(arrays: readonly Sparse[], options: MergeOptions = {}): Sparse {
  return call('merge', arguments, takes(1, ['op', 'algorithm', 'stream']), (open) => {
    if (!Array.isArray(arrays))
      throw new ArgumentError(`merge: expected a list, as in merge([A, B]), not ${show(arrays)}.`);
    const records = Array.from(arrays, (array, k) => open.sparse(array, `array ${k}`));
    return mergeAll('merge', records, options);
  }) as Sparse;
}

/** Operands, and perhaps options after them. */
export type EinsumArguments<T> = T[] | [...operands: T[], options: StreamOptions];

/** Einstein summation, in NumPy's notation. Of dense operands, the result is dense. */
export function einsum(subscripts: string, ...operands: EinsumArguments<DenseArray>): DenseArray;
/**
 * Einstein summation, in NumPy's notation: `einsum('ijk,jr,kr->ir', T, B, C)`. The result is sparse if two of its axes
 * come from sparse operands, or if it has an axis and every operand is sparse. Products skip implicit zeros.
 */
export function einsum<Subscripts extends string, Operands extends EinsumArguments<AnyArray>>(
  subscripts: Subscripts,
  ...operands: Operands
): Contracted<Subscripts, Operands>;
export function einsum(subscripts: string, ...operands: unknown[]): AnyArray {
  const options = isPlain(operands.at(-1)) ? (operands.pop() as StreamOptions) : undefined;
  return call('einsum', [options], takes(0, ['stream']), (open) => {
    const arrays = operands.map((operand, k) => open.array(operand, `operand ${k}`));
    return contract(subscripts, arrays);
  });
}

/** The steps that `einsum` would take, with their estimated costs. Nothing is computed. */
export function explainEinsum(subscripts: string, ...operands: AnyArray[]): EinsumPlan {
  return call('explainEinsum', [], takes(0), (open) => {
    const arrays = operands.map((operand, k) => open.array(operand, `operand ${k}`));
    return explain(subscripts, arrays);
  });
}

/** What elementwise operations take and give. */
import type { Scalar } from '../core/scalar.js';
import type { FunctionName } from '../kernels/map/functions.js';
import type { OutOptions } from '../ops/elementwise/dense.js';
import { applyNamed } from '../ops/elementwise/map.js';
import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import type { StreamOptions } from '../runtime/device.js';
import { call, type Opener } from './call.js';
import type { DenseArray } from './dense-array.js';
import { Handle } from './handle.js';
import type { SparseArray } from './sparse-array.js';

/** An array, which is broadcast, or a scalar. */
export type Operand = DenseArray | SparseArray | Scalar;

export interface ElementwiseOptions extends StreamOptions {
  /** Where a dense result is written, in place of a new array. It may be an operand, and it is returned. */
  readonly out?: DenseArray;
}

/** The array that most operations give for operands of these types: dense if any is. */
export type Combined<Operands> = [Extract<Operands, { toTypedArray: unknown }>] extends [never]
  ? SparseArray
  : DenseArray;

/** The array that `mul`, `div` and `and` give for operands of these types: sparse if any is. */
export type Multiplied<Operands> = [Extract<Operands, { nnz: unknown }>] extends [never] ? DenseArray : SparseArray;

export function openOptions(open: Opener, options: ElementwiseOptions | undefined): OutOptions | undefined {
  if (options === undefined) return undefined;
  if (typeof options === 'object' && !(options instanceof Handle))
    return { stream: options?.stream, out: open.out(options?.out) };
  throw new ArgumentError(`${open.operation}: the last argument is for options, as in { out }, not ${show(options)}.`);
}

/** Runs a named function. The caller's signature says what kind of array it gives. */
export function callNamed(name: FunctionName, operands: readonly unknown[], options?: ElementwiseOptions): never {
  return call(name, (open) =>
    applyNamed(
      name,
      operands.map((operand) => open.operand(operand)),
      openOptions(open, options),
    ),
  ) as never;
}

export function checkFunction<F>(operation: string, fn: F): F {
  if (typeof fn === 'function') return fn;
  throw new ArgumentError(`${operation}: expected a function of elements, as in (a) => a.mul(2), not ${show(fn)}.`);
}

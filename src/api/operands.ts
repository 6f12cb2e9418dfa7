/** What elementwise operations take and give. */
import type { Scalar } from '../core/scalar.js';
import type { FunctionName } from '../kernels/map/functions.js';
import type { OutOptions } from '../ops/elementwise/dense.js';
import { applyNamed } from '../ops/elementwise/map.js';
import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import type { StreamOptions } from '../runtime/device.js';
import { callWith, type Opener } from './call.js';
import type { DenseArray } from './dense-array.js';
import type { SparseArray } from './sparse-array.js';
import { OUT } from './option-names.js';

/** An array, which is broadcast, or a scalar. */
export type Operand = DenseArray | SparseArray | Scalar;

export interface ElementwiseOptions extends StreamOptions {
  /** Where a dense result is written, in place of a new array. It may be an operand, and it is returned. */
  readonly out?: DenseArray;
}

/** `Winner` if some operand is sure to have `Mark`, `Otherwise` if none can, and either if that is not known. */
type Prevailing<Operands extends readonly unknown[], Mark, Winner, Otherwise> = true extends {
  [K in keyof Operands]: [Operands[K]] extends [Mark] ? true : false;
}[number]
  ? Winner
  : [Extract<Operands[number], Mark>] extends [never]
    ? Otherwise
    : Winner | Otherwise;

/** The array that most operations give for a list of operands of these types: dense if any is. */
export type Combined<Operands extends readonly unknown[]> = Prevailing<
  Operands,
  { put: unknown },
  DenseArray,
  SparseArray
>;

/** The array that `mul`, `div` and `and` give for a list of operands of these types: sparse if any is. */
export type Multiplied<Operands extends readonly unknown[]> = Prevailing<
  Operands,
  { nnz: unknown },
  SparseArray,
  DenseArray
>;

export function openOptions(open: Opener, options: ElementwiseOptions | undefined): OutOptions | undefined {
  return options && { stream: options.stream, out: open.out(options.out) };
}

/** Runs a named function. The caller's signature says what kind of array it gives. */
export function callNamed(name: FunctionName, operands: readonly unknown[], options?: ElementwiseOptions): never {
  return callWith(name, options, OUT, (open) =>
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

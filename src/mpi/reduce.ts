/** Reductions over the whole of an array that the ranks hold in parts. Every rank gets the same bits. */
import { type AnyArray, type DenseArray, type SparseArray } from '../api/arrays.js';
import { dot as dotLocally } from '../api/elementwise.js';
import { isComplex } from '../core/dtype.js';
import { DTypeError, ShapeError } from '../core/errors.js';
import { checkArgumentCount, checkChoice, checkInteger, checkOptions } from '../core/options.js';
import { imaginaryPart, realPart, type Scalar } from '../core/scalar.js';
import { sizeOf } from '../core/shape.js';
import { DistributedMatrix } from './matrix.js';
import { factsOf, gatherParts, openPart } from './parts.js';
import { communicator } from './world.js';

/** This rank's part of a dense or sparse array, or a distributed matrix. */
export type Part = AnyArray | DistributedMatrix;

/** Runs `use` on the part as an array, and frees what that makes. */
function withArray<T>(operation: string, part: Part, use: (array: AnyArray) => T): T {
  if (part instanceof DistributedMatrix) return part.device.scope(() => use(part.part()));
  return openPart(operation, part, 'the array').device.scope(() => use(part));
}

/** The sum of the ranks' results, which have no axes. */
function total<T extends Scalar>(operation: string, part: Part, local: (array: AnyArray) => DenseArray): T {
  const sums = communicator().sum(operation, () =>
    withArray(operation, part, (array) => {
      const result = local(array);
      const value = result.item<Scalar>();
      const numbers = isComplex(result.dtype) ? [realPart(value), imaginaryPart(value)] : [realPart(value)];
      return { facts: `${factsOf(array, 'part')}, giving ${result.dtype}`, numbers };
    }),
  );
  return (sums.length === 2 ? { re: sums[0], im: sums[1] } : sums[0]) as T;
}

/** The sum of every element. */
export function sum<T extends Scalar = number>(part: Part): T {
  checkArgumentCount('sum', arguments, 1);
  return total('sum', part, (array) => array.sum());
}

/** As `dot` from 'lacuna', for two vectors that are cut alike. */
export function dot<T extends Scalar = number>(x: AnyArray, y: AnyArray): T {
  checkArgumentCount('dot', arguments, 2);
  return total('dot', x, () => dotLocally(x, y));
}

/** Each rank's result, but for ranks with no elements. */
function results(
  operation: string,
  part: Part,
  local: (array: AnyArray) => DenseArray,
  options?: { readonly ord?: unknown },
): number[] {
  const answers = communicator().gatherNumbers(operation, () => {
    checkOptions(operation, options, ['ord']);
    const detail = options?.ord === undefined ? '' : ` and ord ${options.ord}`;
    return withArray(operation, part, (array) => {
      const isEmpty = sizeOf(array.shape) === 0;
      return { facts: factsOf(array, 'part') + detail, numbers: isEmpty ? [0, 0] : [1, Number(local(array).item())] };
    });
  });
  return answers.filter(([isThere]) => isThere).map(([, value]) => value);
}

function extreme(operation: 'min' | 'max', part: Part): number {
  const values = results(operation, part, (array) => {
    if (!isComplex(array.dtype)) return array[operation]();
    throw new DTypeError(`${operation}: ${array.dtype} has no order. Use abs() first.`);
  });
  if (values.length === 0) throw new ShapeError(`${operation}: no rank has any elements.`);
  return values.reduce((a, b) => Math[operation](a, b));
}

/** The least element, or NaN if there is one. */
export function min(part: Part): number {
  checkArgumentCount('min', arguments, 1);
  return extreme('min', part);
}

/** The greatest element, or NaN if there is one. */
export function max(part: Part): number {
  checkArgumentCount('max', arguments, 1);
  return extreme('max', part);
}

/** A vector's norm, by default Euclidean. With more axes it is the Frobenius norm, and takes no other `ord`. */
export function norm(part: Part, options?: { readonly ord?: number | 'fro' }): number {
  checkArgumentCount('norm', arguments, 2);
  const ord = options?.ord;
  const local = (array: AnyArray): DenseArray => {
    if (ord !== undefined)
      checkChoice<number | string>('norm', 'ord', ord, array.shape.length === 1 ? [1, 2, Infinity] : ['fro']);
    return array.norm({ ord });
  };
  const join = ord === 1 ? (a: number, b: number) => a + b : ord === Infinity ? Math.max : euclidean;
  return results('norm', part, local, options).reduce((a, b) => join(a, b), 0);
}

/** `Math.hypot` would let an infinity hide a NaN. */
function euclidean(a: number, b: number): number {
  return Number.isNaN(a + b) ? NaN : Math.hypot(a, b);
}

/** The whole array, on every rank, on the device of that rank's part. It must fit there. */
export function gather(part: DenseArray): DenseArray;
export function gather(part: SparseArray | DistributedMatrix): SparseArray;
/** The whole array on rank `to`, and undefined on the others. */
export function gather(part: DenseArray, options: { readonly to: number }): DenseArray | undefined;
export function gather(
  part: SparseArray | DistributedMatrix,
  options: { readonly to: number },
): SparseArray | undefined;
export function gather(part: Part, options?: { readonly to: number }): AnyArray | undefined {
  checkArgumentCount('gather', arguments, 2);
  const [ranks, to] = [communicator(), options?.to];
  return gatherParts('gather', ranks, to, (use) => {
    checkOptions('gather', options, ['to']);
    if (to !== undefined) checkInteger('gather', 'to', to, 0, ranks.size - 1);
    return withArray('gather', part, use);
  });
}

/** Reductions over the whole of an array that the ranks hold in parts. Every rank gets the same bits. */
import { type AnyArray, type DenseArray, SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import { dot as dotLocally } from '../api/elementwise.js';
import { isComplex, partsOf } from '../core/dtype.js';
import { DTypeError, ShapeError } from '../core/errors.js';
import { checkEntries } from '../core/limits.js';
import { checkChoice, checkInteger, checkOptions } from '../core/options.js';
import { imaginaryPart, realPart, type Scalar } from '../core/scalar.js';
import { sizeOf } from '../core/shape.js';
import { DistributedMatrix } from './matrix.js';
import { assembling, factsOf, joined, openPart, shift, swapEntries } from './parts.js';
import { cutsOfLengths, type Range } from './ranges.js';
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
  return total('sum', part, (array) => array.sum());
}

/** As `dot` from 'lacuna', for two vectors that are cut alike. */
export function dot<T extends Scalar = number>(x: AnyArray, y: AnyArray): T {
  return total('dot', x, () => dotLocally(x, y));
}

/** Each rank's result, but for ranks with no elements. */
function results(operation: string, part: Part, local: (array: AnyArray) => DenseArray, detail = ''): number[] {
  const answers = communicator().gatherNumbers(operation, () =>
    withArray(operation, part, (array) => {
      const isEmpty = sizeOf(array.shape) === 0;
      return { facts: factsOf(array, 'part') + detail, numbers: isEmpty ? [0, 0] : [1, Number(local(array).item())] };
    }),
  );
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
  return extreme('min', part);
}

/** The greatest element, or NaN if there is one. */
export function max(part: Part): number {
  return extreme('max', part);
}

/** A vector's norm, by default Euclidean. With more axes it is the Frobenius norm, and takes no other `ord`. */
export function norm(part: Part, options?: { readonly ord?: number | 'fro' }): number {
  const ord = options?.ord;
  const local = (array: AnyArray): DenseArray => {
    checkOptions('norm', options, ['ord']);
    if (ord !== undefined)
      checkChoice<number | string>('norm', 'ord', ord, array.shape.length === 1 ? [1, 2, Infinity] : ['fro']);
    return array.norm({ ord });
  };
  const join = ord === 1 ? (a: number, b: number) => a + b : ord === Infinity ? Math.max : euclidean;
  return results('norm', part, local, ord === undefined ? '' : ` and ord ${ord}`).reduce((a, b) => join(a, b), 0);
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
  const [operation, ranks, to] = ['gather', communicator(), options?.to];
  const mine = ranks.together(
    operation,
    () => {
      checkOptions(operation, options, ['to']);
      if (to !== undefined) checkInteger(operation, 'to', to, 0, ranks.size - 1);
      return withArray(operation, part, (array) => ({
        facts: `${factsOf(array, 'part')} for ${to === undefined ? 'every rank' : `rank ${to}`}`,
        shape: array.shape,
        fill: array instanceof SparseArray ? array.fill : undefined,
        entries: array instanceof SparseArray ? array.toCoords() : { coords: [], values: array.toTypedArray() },
      }));
    },
    (answer) => answer,
  );
  const { dtype, device } = part;
  const count = mine.entries.values.length / partsOf(dtype);
  const cuts = cutsOfLengths(ranks.allNumbers(mine.shape[0]));
  const starts = cutsOfLengths(ranks.allNumbers(count));
  checkEntries(operation, starts[ranks.size]);
  const gets = (rank: number): boolean => (to ?? rank) === rank;
  const sent = ranks.ranks.map((rank): Range => [0, gets(rank) ? count : 0]);
  const pieces = swapEntries(operation, ranks, mine.entries, partsOf(dtype), sent);
  return ranks.together(operation, () => {
    if (!gets(ranks.rank)) return undefined;
    const shape = [cuts[ranks.size], ...mine.shape.slice(1)];
    if (mine.fill === undefined)
      return dense.from(joined(pieces.map(({ values }) => values)), { shape, dtype, device });
    pieces.forEach(({ coords }, rank) => shift(coords[0], cuts[rank]));
    return assembling('error')(
      pieces.map((piece) => ({ ...piece, shape })),
      { dtype, device, fill: mine.fill },
    );
  });
}

/** Elementwise operations as free functions, which can take a scalar on the left, and work on the terms of `map` too. */
import { ArgumentError } from '../core/errors.js';
import { checkArgumentCount } from '../core/options.js';
import type { Scalar } from '../core/scalar.js';
import { show } from '../core/show.js';
import { apply, type BinaryName, isTerm, type Piece, type Term, type UnaryName } from '../kernels/map/term.js';
import * as elementwise from '../ops/elementwise/map.js';
import * as compare from '../ops/reduce/compare.js';
import type { CloseOptions } from '../ops/reduce/compare.js';
import type { StreamOptions } from '../runtime/device.js';
import type { AnyArray, Combined, DenseArray, ElementwiseOptions, Multiplied, Operand } from './arrays.js';
import { call, takes } from './call.js';
import { callNamed, checkFunction, openOut } from './operands.js';
import { OUT, STREAM } from './option-names.js';

export type { Term } from '../kernels/map/term.js';
export type { NormalOptions, RandomOptions, UniformOptions } from '../ops/elementwise/generate.js';
export type { CloseOptions } from '../ops/reduce/compare.js';
export type { CumsumOptions } from '../ops/reduce/cumsum.js';
export type { AxisOptions, NormalizeOptions, NormOptions } from '../ops/reduce/norms.js';
export type { ReduceOptions } from '../ops/reduce/reduce.js';

/** A function of two arrays or scalars, or inside `map`, of two terms or scalars. */
export interface BinaryFunction {
  <A extends Operand, B extends Operand>(a: A, b: B, options?: ElementwiseOptions): Combined<[A, B]>;
  (a: Term | Scalar, b: Term | Scalar): Term;
}

/** As `BinaryFunction`, but sparse if either operand is. */
export interface ProductFunction {
  <A extends Operand, B extends Operand>(a: A, b: B, options?: ElementwiseOptions): Multiplied<[A, B]>;
  (a: Term | Scalar, b: Term | Scalar): Term;
}

/** A function of an array, or inside `map`, of a term. */
export interface UnaryFunction {
  <A extends AnyArray>(a: A, options?: ElementwiseOptions): A;
  (a: Term): Term;
}

function onEither(name: BinaryName | UnaryName | 'where', given: unknown[], count: number): never {
  if (!given.some(isTerm)) return callNamed(name, given, count);
  checkArgumentCount(name, given, count);
  return apply(name, ...(Array.from({ length: count }, (_, k) => given[k]) as Piece[])) as never;
}

function binary(name: BinaryName): BinaryFunction & ProductFunction {
  return (...given: unknown[]) => onEither(name, given, 2);
}

function unary(name: UnaryName): UnaryFunction {
  return (...given: unknown[]) => onEither(name, given, 1);
}

/** The sum. */
export const add: BinaryFunction = binary('add');
/** The difference. */
export const sub: BinaryFunction = binary('sub');
/** The product. With a sparse operand it is sparse. */
export const mul: ProductFunction = binary('mul');
/** The quotient, always in floats. With a sparse operand it is sparse. */
export const div: ProductFunction = binary('div');
/** The power. An integer array stays so unless the exponent is a fraction or a negative number. */
export const pow: BinaryFunction = binary('pow');
/** The floored remainder, which has the divisor's sign. A divisor of 0 gives NaN, or for integers 0. */
export const mod: BinaryFunction = binary('mod');
/** The quotient, rounded down. For integers, a divisor of 0 gives 0. */
export const floorDiv: BinaryFunction = binary('floorDiv');
/** The smaller, or NaN if either is. */
export const minimum: BinaryFunction = binary('minimum');
/** The larger, or NaN if either is. */
export const maximum: BinaryFunction = binary('maximum');
/** The root of the sum of the two squares, with no overflow on the way. */
export const hypot: BinaryFunction = binary('hypot');
/** The angle of the point whose y is the first operand and whose x is the second. */
export const atan2: BinaryFunction = binary('atan2');
/** Whether the operands are equal. */
export const eq: BinaryFunction = binary('eq');
/** Whether the operands differ. */
export const ne: BinaryFunction = binary('ne');
/** Whether the first operand is less. */
export const lt: BinaryFunction = binary('lt');
/** Whether the first operand is less or equal. */
export const le: BinaryFunction = binary('le');
/** Whether the first operand is greater. */
export const gt: BinaryFunction = binary('gt');
/** Whether the first operand is greater or equal. */
export const ge: BinaryFunction = binary('ge');
/** Whether neither operand is 0. With a sparse operand it is sparse. */
export const and: ProductFunction = binary('and');
/** Whether either operand is not 0. */
export const or: BinaryFunction = binary('or');
/** Whether just one operand is not 0. */
export const xor: BinaryFunction = binary('xor');

/** −x. */
export const neg: UnaryFunction = unary('neg');
/** |x|, which is real. */
export const abs: UnaryFunction = unary('abs');
/** The square root. */
export const sqrt: UnaryFunction = unary('sqrt');
/** eˣ. */
export const exp: UnaryFunction = unary('exp');
/** The natural logarithm. */
export const log: UnaryFunction = unary('log');
/** ln(1 + x), accurate near 0. */
export const log1p: UnaryFunction = unary('log1p');

/** `a` where `mask` is not 0, and `b` elsewhere. */
export function where<M extends Operand, A extends Operand, B extends Operand>(
  mask: M,
  a: A,
  b: B,
  options?: ElementwiseOptions,
): Combined<[M, A, B]>;
export function where(mask: Term | Scalar, a: Term | Scalar, b: Term | Scalar): Term;
export function where(...given: unknown[]): AnyArray | Term {
  return onEither('where', given, 3);
}

/**
 * Any expression of some arrays, as one kernel. `fn` is called once, with a term for each array. Numbers in it are
 * arguments of the kernel, so changing one compiles nothing.
 */
export function map<const Arrays extends readonly AnyArray[]>(
  arrays: Arrays,
  fn: (...elements: Term[]) => Term | Scalar,
  options?: ElementwiseOptions,
): Combined<Arrays> {
  return call('map', arguments, takes(2, OUT), (open) => {
    if (!Array.isArray(arrays))
      throw new ArgumentError(`map: expected a list of arrays, as in [A, B], not ${show(arrays)}.`);
    const inputs = Array.from(arrays, (array) => open.array(array));
    return elementwise.map('map', inputs, checkFunction('map', fn), openOut(open, options));
  }) as Combined<Arrays>;
}

/** y += alpha·x, in place. `alpha` may be an array of no axes, which is never read back from its device. Returns `y`. */
export function axpy(alpha: Scalar | DenseArray, x: AnyArray, y: DenseArray, options?: StreamOptions): DenseArray {
  return call('axpy', arguments, takes(3, STREAM), (open) =>
    elementwise.axpy(open.operand(alpha, 'alpha'), open.array(x, 'x'), open.out(y, 'y') ?? open.dense(y, 'y'), options),
  );
}

/** alpha·x + beta·y, in one pass. Either array may be sparse or a transposed view, and either factor an array of no axes. */
export function axpby<X extends AnyArray, Y extends AnyArray>(
  alpha: Scalar | DenseArray,
  x: X,
  beta: Scalar | DenseArray,
  y: Y,
  options?: ElementwiseOptions,
): Combined<[X, Y]> {
  return call('axpby', arguments, takes(4, OUT), (open) =>
    elementwise.axpby(
      open.operand(alpha, 'alpha'),
      open.array(x, 'x'),
      open.operand(beta, 'beta'),
      open.array(y, 'y'),
      openOut(open, options),
    ),
  ) as Combined<[X, Y]>;
}

/** Σ x·y of two vectors, as an array of no axes. Nothing is conjugated: see `vdot`. */
export function dot(x: AnyArray, y: AnyArray, options?: StreamOptions): DenseArray {
  return call('dot', arguments, takes(2, STREAM), (open) =>
    compare.dot(open.array(x, 'x'), open.array(y, 'y'), { stream: options?.stream }),
  );
}

/** Σ conj(x)·y over two arrays of one shape, as an array of no axes. */
export function vdot(x: AnyArray, y: AnyArray, options?: StreamOptions): DenseArray {
  return call('vdot', arguments, takes(2, STREAM), (open) =>
    compare.innerProduct('vdot', open.array(x, 'x'), open.array(y, 'y'), true, { stream: options?.stream }),
  );
}

/** Whether |a − b| ≤ atol + rtol·|b| everywhere. It waits for the answer, so on WebGPU, `read()` the arrays first. */
export function allclose(a: Operand, b: Operand, options?: CloseOptions): boolean {
  return call('allclose', arguments, takes(2, ['rtol', 'atol', 'equalNaN']), (open) =>
    compare.allclose(open.operand(a, 'a'), open.operand(b, 'b'), options),
  );
}

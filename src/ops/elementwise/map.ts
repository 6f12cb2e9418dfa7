/** Elementwise operations on any mix of dense arrays, sparse arrays and scalars. */
import type { Dense, Tensor } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import type { Scalar } from '../../core/scalar.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { FunctionName } from '../../kernels/map/functions.js';
import { apply, type Piece, type Term } from '../../kernels/map/term.js';
import type { StreamOptions } from '../../runtime/device.js';
import { evaluateDense, type OutOptions } from './dense.js';
import { type Build, express, type Input, isArray, valueAt } from './expression.js';
import { evaluateSparse, evaluateStored, type PatternRule } from './sparse.js';

const isDense = (array: Tensor): boolean => array.kind === 'dense';

/** Any function of the inputs, element by element, as one kernel. */
export function map<P extends Piece[]>(
  operation: string,
  inputs: readonly Input[],
  build: Build<P>,
  options?: OutOptions,
  rule: PatternRule = 'union',
): Tensor {
  const expression = express<Tensor, P>(operation, inputs, (...pieces) => [build(...pieces)]);
  const { arrays, shape } = expression;
  const dense = arrays.find(isDense);
  if (arrays.every(isDense)) return evaluateDense(expression, options);
  if (!dense || rule === 'product') {
    if (!options?.out) return evaluateSparse(expression, rule, options);
    throw new ArgumentError(`${operation}: the result is sparse, so it takes no out. Use toDense() on the operands.`);
  }
  if (arrays.some((array) => isDense(array) && sameList(array.shape, shape))) return evaluateDense(expression, options);
  throw new ShapeError(
    `${operation}: a sparse array and a dense one of shape ${show(dense.shape)} would give a dense result of shape ${show(shape)}. If that is wanted, use toDense() first; for a single value, pass its item().`,
  );
}

/** The functions of which a sparse operand's fill can absorb the other operand. */
const PRODUCTS: readonly FunctionName[] = ['mul', 'div', 'and'];

export function applyNamed(name: FunctionName, inputs: readonly Input[], options?: OutOptions): Tensor {
  const rule = PRODUCTS.includes(name) ? 'product' : 'union';
  return map(name, inputs, (...pieces: Piece[]) => apply(name, ...pieces), options, rule);
}

/** A new array in `dtype`, even if it is the array's own. */
export function astype<T extends Tensor>(operation: string, array: T, dtype: DType, options?: StreamOptions): T {
  if (array.kind === 'sparse' && array.dtype === dtype) return array;
  return map(operation, [array], (value: Term) => value.astype(dtype), options) as T;
}

/** A function of the stored entries of the first input, to whose shape the others broadcast. The fill stays. */
export function mapStored<T extends Tensor, P extends Piece[]>(
  operation: string,
  inputs: readonly [T, ...Input[]],
  build: Build<P>,
  options?: StreamOptions,
): T {
  const [array] = inputs;
  const expression = express<Tensor, P>(operation, inputs, (...pieces) => [build(...pieces)]);
  if (!sameList(expression.shape, array.shape)) {
    throw new ShapeError(
      `${operation}: the other arrays must broadcast to ${show(array.shape)}, and they stretch it to ${show(expression.shape)}.`,
    );
  }
  if (array.kind === 'dense') return evaluateDense(expression, options) as T;
  const [{ dtype }] = expression.formulas;
  const converted = (): Scalar =>
    valueAt(
      express(operation, [array], (value: Term) => [value.astype(dtype)]),
      [array.fill],
    );
  return evaluateStored(expression, dtype === array.dtype ? array.fill : converted(), options) as T;
}

/** min(max(x, low), high). One bound may be left out. */
export function clip(array: Tensor, low: Input | undefined, high: Input | undefined, options?: OutOptions): Tensor {
  if (low === undefined && high === undefined) throw new ArgumentError('clip: give low, high or both.');
  if (high === undefined) return map('clip', [array, low as Input], (x: Term, a: Piece) => x.maximum(a), options);
  if (low === undefined) return map('clip', [array, high], (x: Term, b: Piece) => x.minimum(b), options);
  return map('clip', [array, low, high], (x: Term, a: Piece, b: Piece) => x.maximum(a).minimum(b), options);
}

function checkFactor(operation: string, name: string, factor: Input): void {
  if (!isArray(factor) || (factor.kind === 'dense' && factor.shape.length === 0)) return;
  throw new ShapeError(
    `${operation}: ${name} must be a number or a dense array of no axes, not a ${factor.kind} array of shape ${show(factor.shape)}.`,
  );
}

/** y += alpha·x. */
export function axpy(alpha: Input, x: Tensor, y: Dense, options?: StreamOptions): Dense {
  checkFactor('axpy', 'alpha', alpha);
  const build = (factor: Piece, added: Term, sum: Term): Term => sum.add(added.mul(factor));
  return map('axpy', [alpha, x, y], build, { stream: options?.stream, out: y, outName: 'y' }) as Dense;
}

/** alpha·x + beta·y. */
export function axpby(alpha: Input, x: Tensor, beta: Input, y: Tensor, options?: OutOptions): Tensor {
  const operation = 'axpby';
  checkFactor(operation, 'alpha', alpha);
  checkFactor(operation, 'beta', beta);
  if (x.kind === 'sparse' && y.kind === 'sparse' && (isArray(alpha) || isArray(beta))) {
    // A factor on the device may be NaN or infinite, and only a product stays sparse whatever it is.
    const scaled = (array: Tensor, factor: Input): Tensor =>
      map(operation, [array, factor], (a: Term, b: Piece) => a.mul(b), { stream: options?.stream }, 'product');
    return map(operation, [scaled(x, alpha), scaled(y, beta)], (a: Term, b: Term) => a.add(b), options);
  }
  return map(operation, [alpha, x, beta, y], (a: Piece, u: Term, b: Piece, v: Term) => u.mul(a).add(v.mul(b)), options);
}

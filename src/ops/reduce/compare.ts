/** One number from two arrays: inner products, and whether they are close. */
import type { Dense, Tensor } from '../../arrays/array.js';
import { computeOf, type DType, isComplex, isFloat, promote } from '../../core/dtype.js';
import { DeviceError, ShapeError } from '../../core/errors.js';
import { checkFinite } from '../../core/options.js';
import { isZero } from '../../core/scalar.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { apply, isTerm, type Piece, type Term, where } from '../../kernels/map/term.js';
import type { StreamOptions } from '../../runtime/device.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { sumDense } from '../elementwise/dense.js';
import { express, type Input, isArray } from '../elementwise/expression.js';
import { astype, map, mapStored } from '../elementwise/map.js';
import { item } from '../inspect.js';
import { reduce } from './reduce.js';
import { ofSizes, sumIn, sumType } from './statistics.js';

/** Σ x·y, or Σ conj(x)·y, over arrays of one shape. As in every product, implicit zeros are skipped. */
export function innerProduct(
  operation: string,
  x: Tensor,
  y: Tensor,
  conjugate: boolean,
  options?: StreamOptions,
): Dense {
  const device = commonDevice(operation, x, y);
  if (!sameList(x.shape, y.shape))
    throw new ShapeError(`${operation}: shapes ${show(x.shape)} and ${show(y.shape)} differ.`);
  const dtype = sumType(promote(x.dtype, y.dtype), device.capabilities.f64);
  const working = computeOf(dtype);
  const mayOverflow = promote(x.dtype, y.dtype) === 'i32';
  const product = (a: Term, b: Term): Term => {
    const factors = [conjugate ? a.conj() : a, b].map((factor) => factor.astype(working));
    return apply(mayOverflow || working === 'i32' ? 'wholeMul' : 'mul', ...factors);
  };
  const total = (products: Tensor): Dense => {
    const summed = reduce(operation, products, () => sumIn(working, mayOverflow), { stream: options?.stream }) as Dense;
    return dtype === working ? summed : astype(operation, summed, dtype, options);
  };
  const skips = (array: Tensor): boolean => array.kind === 'sparse' && isZero(array.fill);
  if (x.kind === 'sparse' && y.kind === 'sparse') {
    checkZeroFill(operation, x);
    checkZeroFill(operation, y);
    const inY = mapStored(operation, [y], () => true, options);
    return total(
      mapStored(operation, [x, y, inY], (a: Term, b: Term, has: Term) => where(has, product(a, b), 0), options),
    );
  }
  if (skips(x)) return total(mapStored(operation, [x, y], product, options));
  if (skips(y)) return total(mapStored(operation, [y, x], (b: Term, a: Term) => product(a, b), options));
  return sumDense(
    express(operation, [x, y], (a: Term, b: Term) => [product(a, b)]),
    dtype,
    mayOverflow ? 'wholeSum' : 'sum',
    options,
  );
}

export function dot(x: Tensor, y: Tensor, options?: StreamOptions): Dense {
  if (x.shape.length === 1 && y.shape.length === 1) return innerProduct('dot', x, y, false, options);
  throw new ShapeError(
    `dot: expected two vectors, not shapes ${show(x.shape)} and ${show(y.shape)}. Use matmul for matrices, or vdot to sum over every element.`,
  );
}

export interface CloseOptions {
  /** By default 1e-5. */
  readonly rtol?: number;
  /** By default 1e-8. */
  readonly atol?: number;
  /** Whether NaN is close to NaN. */
  readonly equalNaN?: boolean;
}

/** |a − b| ≤ atol + rtol·|b| everywhere. An infinity is close only to itself. */
export function allclose(a: Input, b: Input, options?: CloseOptions): boolean {
  const operation = 'allclose';
  const [rtol, atol] = [
    checkFinite(operation, 'rtol', options?.rtol ?? 1e-5, 0),
    checkFinite(operation, 'atol', options?.atol ?? 1e-8, 0),
  ];
  const isFar = (...pieces: Piece[]): Term => {
    const terms = pieces.filter(isTerm);
    const common: DType = terms.map((term) => term.dtype).reduce(promote);
    const model = terms[0].astype(isFloat(common) || isComplex(common) ? computeOf(common) : 'f64');
    const [x, y] = pieces.map((piece) =>
      isTerm(piece) ? piece.astype(model.dtype) : apply('where', false, model, piece),
    );
    const near = x.sub(y).abs().le(y.abs().mul(rtol).add(atol)).and(y.isFinite()).or(x.eq(y));
    return (options?.equalNaN ? near.or(x.isNaN().and(y.isNaN())) : near).not();
  };
  const pending = [a, b].filter(isArray).find(({ device }) => device.capabilities.isAsync);
  if (pending)
    throw new DeviceError(
      `${operation}: ${pending.device.name} cannot return data at once. Use allclose(await a.read(), await b.read()).`,
    );
  return item(reduce(operation, map(operation, [a, b], isFar), ofSizes('max'))) === 0;
}

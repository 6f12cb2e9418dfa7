/** Expressions whose results are dense. */
import { type Dense, makeDense, type Tensor } from '../../arrays/array.js';
import { elementsOf } from '../../arrays/convert.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { DTypeError, ShapeError } from '../../core/errors.js';
import type { Scalar } from '../../core/scalar.js';
import { sameList, sequence, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { packStrided } from '../../kernels/dense/strided.js';
import { castTo, type Formula } from '../../kernels/map/formula.js';
import { commit, refuseMarked } from '../../kernels/map/overflow.js';
import { type RowTotals, type Store, sweep } from '../../kernels/map/sweep.js';
import type { Piece } from '../../kernels/map/term.js';
import { commonType, kindOf } from '../../kernels/map/typing.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import type { Monoid } from '../../kernels/reduce/totals.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job } from '../../runtime/job.js';
import { perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { type Build, express, type Expression } from './expression.js';

/** Consecutive elements of a dense array's buffer, as an array. Only `fuse` takes one. */
export interface Window extends Dense {
  readonly offset?: number;
}

/** `array[index]`, with no copy, for an array that is row-major: a row of a matrix, or an element of a vector. */
export function windowOf(array: Window, index: number): Window {
  const [length, ...shape] = array.shape;
  if (!(index >= 0 && index < length)) throw new TypeError(`Window ${index} is not in an axis of ${length}.`);
  return { ...array, shape, order: sequence(shape.length), offset: (array.offset ?? 0) + index * sizeOf(shape) };
}

/** An array's strides along each axis of a shape of `rank` axes that it broadcasts to. */
export function broadcastStrides({ shape, order }: Pick<Dense, 'shape' | 'order'>, rank: number): number[] {
  const strides = stridesOf(shape, order).map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  return shape.length === rank ? strides : [...Array<number>(rank - shape.length).fill(0), ...strides];
}

interface Placed extends WalkOperand {
  readonly buffer: DeviceBuffer<DType>;
  readonly offset: number;
  readonly size: number;
  /** What a target is given. */
  readonly formula: Formula | undefined;
}

/** Whether writing `target` would change elements of `source` that other positions have yet to read. */
function clobbers(target: Placed, source: Placed): boolean {
  if (target.buffer.allocation !== source.buffer.allocation) return false;
  if (target.offset === source.offset && sameList(target.strides, source.strides)) return false;
  return target.offset < source.offset + source.size && source.offset < target.offset + target.size;
}

/** From this size on, an operand whose neighbours are a cache line or more apart is first turned round, in tiles. */
const LEAST_TURNED = 2 ** 20;
const ELEMENTS_A_LINE = 16;

type Target = Pick<Window, 'shape' | 'order' | 'offset'> & { readonly buffer: DeviceBuffer<DType> };

const [ALONG, FIXED] = [[1], [0]];

/** Stores the first formulas in `targets`, going through the axes in `order`. */
function run(
  job: Job,
  { shape, arrays, formulas, scalars }: Expression,
  order: readonly number[],
  targets: readonly Target[],
  totals?: RowTotals,
): void {
  // Most often every array is one number, or is stored as the result is. Then the axes do not matter.
  const isPlain = (array: Omit<Target, 'buffer'>): boolean =>
    array.shape.length === 0 || (sameList(array.shape, shape) && sameList(array.order, order));
  const isFlat = targets.every(isPlain) && arrays.every((array) => array.kind === 'dense' && isPlain(array));
  const sizes = isFlat ? [sizeOf(shape)] : order.map((axis) => shape[axis]);
  const stepsOf = (array: Omit<Target, 'buffer'>): readonly number[] => {
    if (isFlat) return array.shape.length === 0 ? FIXED : ALONG;
    const strides = broadcastStrides(array, shape.length);
    return order.map((axis) => strides[axis]);
  };
  const place = (array: Omit<Target, 'buffer'>, buffer: DeviceBuffer<DType>, formula?: Formula): Placed => ({
    buffer,
    strides: stepsOf(array),
    offset: array.offset ?? 0,
    size: sizeOf(array.shape),
    formula,
  });
  const stores = targets.map((target, k) => place(target, target.buffer, formulas[k]) as Placed & Store);
  const operands = arrays.map((array): WalkOperand => {
    if (array.kind === 'sparse')
      return place({ shape: array.shape, order: sequence(array.shape.length) }, elementsOf(job, array));
    const placed = place(array, array.data.value);
    if (
      placed.size >= LEAST_TURNED &&
      placed.size === sizeOf(shape) &&
      (placed.strides.at(-1) as number) >= ELEMENTS_A_LINE
    ) {
      return { buffer: packStrided(job, { ...placed, shape: sizes }), strides: stridesOf(sizes) };
    }
    return stores.some((store) => clobbers(store, placed)) ? place(array, job.clone(placed.buffer)) : placed;
  });
  sweep(job, { shape: sizes, operands, scalars }, stores, totals);
}

/** The order of the first dense operand that has the result's shape, so that it at least is read straight through. */
function orderOf(arrays: readonly Tensor[], shape: Shape): readonly number[] {
  return (
    arrays.find((array) => array.kind === 'dense' && sameList(array.shape, shape))?.order ?? sequence(shape.length)
  );
}

/** The expression, broadcast to the shape of `out`, if `out` can take the formula's values. */
function into(expression: Expression, out: Dense, { dtype }: Formula, name: string): Expression {
  const { operation, shape } = expression;
  commonDevice(operation, expression, out);
  const extra = out.shape.length - shape.length;
  if (extra < 0 || shape.some((size, axis) => size !== 1 && size !== out.shape[extra + axis])) {
    throw new ShapeError(`${operation}: the result has shape ${show(shape)}, and ${name} has ${show(out.shape)}.`);
  }
  if (kindOf(out.dtype) < kindOf(dtype)) {
    throw new DTypeError(
      `${operation}: the result is ${dtype}, which ${name}, of ${out.dtype}, cannot hold. Convert with astype.`,
    );
  }
  return sameList(shape, out.shape) ? expression : { ...expression, shape: out.shape };
}

export interface OutOptions extends StreamOptions {
  readonly out?: Dense;
  /** What errors call `out`. */
  readonly outName?: string;
}

/** An expression of one formula, in a new array or in `out`, which may be an operand. */
export function evaluateDense(expression: Expression, options?: OutOptions): Dense {
  const { operation, device, shape, arrays, formulas } = expression;
  const out = options?.out;
  if (out) {
    const fitted = into(expression, out, formulas[0], options.outName ?? 'out');
    const update = (job: Job): void => {
      const target = targetOf(out);
      if (!formulas[0].isChecked) return run(job, fitted, out.order, [target]);
      const draft = job.alloc(out.dtype, target.buffer.length);
      run(job, fitted, out.order, [{ ...target, buffer: draft }]);
      commit(job, draft, target.buffer);
    };
    perform(operation, device, update, options);
    return out;
  }
  const { dtype } = formulas[0];
  const order = orderOf(arrays, shape);
  const body = (job: Job): DeviceBuffer<DType> => {
    const buffer = job.alloc(dtype, sizeOf(shape));
    run(job, expression, order, [{ shape, order, buffer }]);
    return buffer;
  };
  return makeDense(operation, { device, dtype, shape, order }, body, options);
}

/** The sum of an expression's formula, which is never stored, as an array of no axes. */
export function sumDense(expression: Expression, dtype: DType, monoid: Monoid, options?: StreamOptions): Dense {
  const { operation, device, shape, arrays, formulas } = expression;
  const body = (job: Job): DeviceBuffer<DType> => {
    const out = job.alloc(dtype, 1);
    run(job, expression, orderOf(arrays, shape), [], { monoid, formulas, rows: 1, out });
    return monoid === 'wholeSum' ? refuseMarked(job, out) : out;
  };
  return makeDense(operation, { device, dtype, shape: [] }, body, options);
}

function targetOf({ shape, order, offset, data }: Window): Target {
  return { shape, order, offset, buffer: data.value };
}

export interface Fusion extends StreamOptions {
  /** Where the first results go: distinct places of the operands' shape, which may be operands too. */
  readonly outs?: readonly Window[];
  /** Where the sums of the other results go, one after another. It may be an operand too. */
  readonly sums?: Window;
  readonly finish?: RowTotals['finish'];
}

/**
 * Several results of dense arrays in one pass, with nothing allocated but scratch and nothing read back: a step of a
 * solver. Every result is computed from the operands as they were. The sums have a fixed order.
 */
export function fuse<P extends Piece[]>(
  operation: string,
  inputs: readonly (Window | Scalar)[],
  build: Build<P, readonly Piece[]>,
  options: Fusion,
): void {
  const { outs = [], sums } = options;
  const traced: Expression = express(operation, inputs, build);
  const expression = outs.reduce((fitted, out, k) => into(fitted, out, traced.formulas[k], 'out'), traced);
  const { device, arrays, shape, formulas } = expression;
  const summed = formulas.slice(outs.length);
  if ((summed.length === 0) !== (sums === undefined) || outs.some((out) => !sameList(out.shape, shape))) {
    throw new TypeError(`${operation}: each result needs a place of the right shape`);
  }
  const type =
    sums && computeOf(commonType([sums.dtype, ...summed.map(({ dtype }) => dtype)], [], device.defaultDType));
  const body = (job: Job): void => {
    const totals = type && {
      monoid: 'sum' as const,
      formulas: summed.map((formula) => castTo(formula, type)),
      rows: 1,
      out: sums.data.value,
      offset: sums.offset,
      finish: options.finish,
    };
    if (totals && (totals.offset ?? 0) + summed.length > totals.out.length)
      throw new TypeError(`${operation}: too many sums`);
    run(job, expression, outs[0]?.order ?? orderOf(arrays, shape), outs.map(targetOf), totals);
  };
  perform(operation, device, body, options);
}

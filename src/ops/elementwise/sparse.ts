/**
 * Expressions whose results are sparse. The fill is the formula of the fills. The pattern is the union of the
 * operands', or for a product, where both are stored and wherever else the value is not the fill, as at 0 × NaN.
 */
import { makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { defaultFormat, type StorageScheme } from '../../arrays/convert.js';
import { Entries, type Pattern } from '../../arrays/entries.js';
import type { Scalar } from '../../core/scalar.js';
import { sameList, sizeOf } from '../../core/shape.js';
import { filled } from '../../kernels/dense/fill.js';
import { unravel } from '../../kernels/levels/coordinates.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { applied, leaf } from '../../kernels/map/formula.js';
import { tabulate } from '../../kernels/map/sweep.js';
import { positionsOf, selectNonzero } from '../../kernels/primitives/select.js';
import type { Indices } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { broadcastStrides } from './dense.js';
import { type Expression, valueAt } from './expression.js';
import {
  distinct,
  isStoredAs,
  operandsOn,
  patternOf,
  placesIn,
  type Points,
  pointsOf,
  selectPoints,
  spread,
  stretchedAxes,
} from './points.js';
import { mergedByRows } from './rows.js';

/** `product` is for a formula of two arrays, of which one may be dense. */
export type PatternRule = 'union' | 'product';

const isSparse = (array: Tensor): array is Sparse => array.kind === 'sparse';

function entriesOn(
  job: Job,
  { arrays, formulas, scalars }: Expression,
  pattern: Pattern,
  layout: StorageScheme,
): Entries {
  const operands = operandsOn(job, arrays, pattern, layout);
  return Entries.of(job, pattern, tabulate(job, { shape: [pattern.nnz], operands, scalars }, formulas[0]));
}

/** The points of one of two arrays at which the formula is not the fill, if the other array has its own fill there. */
function* exceptions(job: Job, expression: Expression, slot: number, fill: Scalar): Steps<Points> {
  const {
    arrays,
    formulas: [formula],
    scalars,
  } = expression;
  const [array, other] = [arrays[slot], arrays[1 - slot] as Sparse];
  const shape = isSparse(array) ? [array.data.value.pattern.nnz] : array.shape;
  const own = isSparse(array)
    ? inOrder(array.data.value.values)
    : { buffer: array.data.value, strides: broadcastStrides(array, shape.length) };
  const absent = { buffer: filled(job, other.dtype, 1, other.fill), strides: shape.map(() => 0) };
  const isFill = applied('same', 'bool', [formula, leaf('scalar', scalars.length, formula.dtype)]);
  const domain = {
    shape,
    operands: slot === 0 ? [own, absent] : [absent, own],
    scalars: [...scalars, { dtype: formula.dtype, value: fill }],
  };
  const flags = tabulate(job, domain, applied('not', 'bool', [isFill]));
  const kept = yield* selectNonzero(job, flags);
  job.free(flags);
  if (kept.count === 0) return { shape: array.shape, coords: array.shape.map(() => job.alloc('i32', 0)), count: 0 };
  if (isSparse(array)) return selectPoints(job, pointsOf(job, array), kept);
  return { shape, coords: unravel(job, positionsOf(job, kept), shape), count: kept.count };
}

/** The points that both arrays store. One is spread only over the coordinates that the other uses, and looked up in it. */
function* meet(job: Job, pair: readonly Sparse[], { shape }: StorageScheme): Steps<Points> {
  const reach = pair.map((array, k) => {
    const sizes = stretchedAxes(array.shape, shape).map((axis) =>
      Math.min(shape[axis], pair[1 - k].data.value.pattern.nnz),
    );
    return array.data.value.pattern.nnz * sizeOf(sizes);
  });
  const [base, other] = reach[0] <= reach[1] ? pair : [pair[1], pair[0]];
  const used = new Map<number, Indices>();
  for (const axis of stretchedAxes(base.shape, shape)) {
    const list = pointsOf(job, other).coords[axis - shape.length + other.shape.length];
    used.set(axis, yield* distinct(job, list, shape[axis]));
  }
  const candidates = spread(job, pointsOf(job, base), shape, used);
  const found = compute(job, [candidates.count], [inOrder(placesIn(job, other, candidates))], (place) => place.ge(0));
  return selectPoints(job, candidates, yield* selectNonzero(job, found));
}

/** The pattern of these arrays, if they are all sparse and stored alike. */
function sharedPattern(arrays: readonly Tensor[], layout: StorageScheme): Pattern | undefined {
  const pattern = isSparse(arrays[0]) ? arrays[0].data.value.pattern : undefined;
  return pattern && arrays.every((array) => isSparse(array) && isStoredAs(array, pattern, layout))
    ? pattern
    : undefined;
}

/** For operands that are not all stored alike. */
function* evaluate(job: Job, expression: Expression, layout: StorageScheme, rule: PatternRule): Steps<Entries> {
  const { arrays, shape } = expression;
  const sparse = arrays.filter(isSparse);
  const denseSlot = arrays.findIndex((array) => !isSparse(array));
  const unusual = denseSlot >= 0 ? [yield* exceptions(job, expression, denseSlot, layout.fill)] : [];
  const shared = unusual[0]?.count === 0 && sharedPattern(sparse, layout);
  if (shared) return entriesOn(job, expression, shared, layout);
  const byRows = yield* mergedByRows(job, expression, layout, rule === 'product');
  if (byRows) return byRows;
  const lists =
    rule === 'product' && sparse.length === 2
      ? [
          yield* meet(job, sparse, layout),
          yield* exceptions(job, expression, 0, layout.fill),
          yield* exceptions(job, expression, 1, layout.fill),
        ]
      : [...sparse.map((array) => pointsOf(job, array)), ...unusual];
  const everywhere = lists.map((points) => spread(job, points, shape));
  return entriesOn(job, expression, yield* patternOf(job, everywhere, layout), layout);
}

/** The result has the format of the first sparse operand that has its shape. A dense operand counts as 1 in the fill. */
export function evaluateSparse(expression: Expression, rule: PatternRule, options?: StreamOptions): Sparse {
  const { operation, device, shape, arrays, formulas } = expression;
  const model = arrays.find((array): array is Sparse => isSparse(array) && sameList(array.shape, shape));
  const { levels, order } = model ?? defaultFormat(shape, 0);
  const fill = valueAt(
    expression,
    arrays.map((array) => (isSparse(array) ? array.fill : 1)),
  );
  const layout = { device, dtype: formulas[0].dtype, shape, levels, order, fill };
  const body = (job: Job): Entries | Steps<Entries> => {
    const shared = sharedPattern(arrays, layout);
    return shared ? entriesOn(job, expression, shared, layout) : evaluate(job, expression, layout, rule);
  };
  return makeSparse(operation, layout, body, options);
}

/** The formula at the stored entries of the first array, which has the expression's shape. */
export function evaluateStored(expression: Expression, fill: Scalar, options?: StreamOptions): Sparse {
  const array = expression.arrays[0] as Sparse;
  const layout = { ...array, dtype: expression.formulas[0].dtype, fill };
  const body = (job: Job): Entries => entriesOn(job, expression, array.data.value.pattern, layout);
  return makeSparse(expression.operation, layout, body, options);
}

/** An array with a name for each axis, and what an einsum does to one alone. */
import {
  type Dense,
  makeDense,
  makeSparse,
  type Sparse,
  stridedOf,
  type Tensor,
  transposed,
} from '../../arrays/array.js';
import {
  type Coo,
  cooOf,
  defaultFormat,
  densePositions,
  entriesOfSorted,
  type StorageScheme,
} from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { sequence, type Shape } from '../../core/shape.js';
import { packStrided } from '../../kernels/dense/strided.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { selectNonzero } from '../../kernels/primitives/select.js';
import { compactEntries } from '../../kernels/structure/ranges.js';
import type { Job, Steps } from '../../runtime/job.js';
import { reduce } from '../reduce/reduce.js';
import { type Statistic, sumIn } from '../reduce/statistics.js';
import { distinct, type Indexes, within } from './subscripts.js';

export const OPERATION = 'einsum';

export interface Indexed<T extends Tensor = Tensor> {
  readonly array: T;
  readonly indexes: Indexes;
}

export function shapeOf({ array, indexes }: Indexed, some: Indexes): Shape {
  return some.map((index) => array.shape[indexes.indexOf(index)]);
}

/** A view with its axes in the order of `wanted`. */
export function arranged<T extends Tensor>({ array, indexes }: Indexed<T>, wanted: Indexes): T {
  const axes = wanted.map((index) => indexes.indexOf(index));
  return transposed(array, axes);
}

/** The indexes in the order that their axes are stored. */
export function asStored({ array, indexes }: Indexed): Indexes {
  return array.order.map((axis) => indexes[axis]);
}

/** What a sparse result of this shape is like, given the array that it comes from. */
export function layoutAfter(source: Sparse, shape: Shape): Sparse {
  return { ...source, shape, ...defaultFormat(shape, densePositions(source)) };
}

function denseDiagonal({ array, indexes }: Indexed<Dense>): Indexed {
  const kept = distinct(indexes);
  const shape = shapeOf({ array, indexes }, kept);
  const body = (job: Job): ReturnType<typeof packStrided> => {
    const { buffer, strides } = stridedOf(array);
    const joint = kept.map((index) =>
      strides.reduce((sum, stride, axis) => sum + (indexes[axis] === index ? stride : 0), 0),
    );
    return packStrided(job, { buffer, shape, strides: joint });
  };
  return {
    array: makeDense(OPERATION, { ...array, shape, order: sequence(shape.length) }, body),
    indexes: kept,
  };
}

function* diagonalEntries(
  job: Job,
  { array, indexes }: Indexed<Sparse>,
  kept: Indexes,
  layout: StorageScheme,
): Steps<Entries> {
  let coo: Coo = cooOf(job, array);
  for (const [axis, index] of indexes.entries()) {
    const first = indexes.indexOf(index);
    if (first === axis) continue;
    const pair = [coo.coords[first], coo.coords[axis]].map(inOrder);
    const equal = yield* selectNonzero(
      job,
      compute(job, [coo.values.length], pair, (a, b) => a.eq(b)),
    );
    coo = compactEntries(job, equal, coo);
  }
  const coords = kept.map((index) => coo.coords[indexes.indexOf(index)]);
  return yield* entriesOfSorted(job, { coords, values: coo.values }, layout);
}

/** The elements whose coordinates agree wherever an index is repeated. */
export function diagonalOf(term: Indexed): Indexed {
  const { array, indexes } = term;
  if (array.kind === 'dense') return denseDiagonal({ array, indexes });
  const kept = distinct(asStored(term));
  const layout = layoutAfter(array, shapeOf(term, kept));
  const body = (job: Job): Steps<Entries> => diagonalEntries(job, { array, indexes }, kept, layout);
  return { array: makeSparse(OPERATION, layout, body), indexes: kept };
}

/** Unlike `sum`, it keeps the dtype, as a product does. */
const total: Statistic = ({ dtype }) => sumIn(dtype, dtype === 'i32');

/** The sum over every index that is not in `kept`. A sparse array stays so while it has an axis. */
export function sumTo(term: Indexed, kept: Indexes): Indexed {
  const stored = asStored(term);
  const axis = sequence(stored.length).filter((k) => !kept.includes(stored[k]));
  if (axis.length === 0) return term;
  return {
    array: reduce(OPERATION, arranged(term, stored), total, { axis }, true),
    indexes: within(stored, kept),
  };
}

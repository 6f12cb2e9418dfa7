import {
  type Dense,
  isRowMajor,
  makeDense,
  makeSparse,
  rowMajor,
  type Sparse,
  type Tensor,
} from '../../arrays/array.js';
import { cooOf, defaultFormat, densePositions, entriesOfSorted, reordered } from '../../arrays/convert.js';
import { checkFormat, type LevelFormat, nameOf } from '../../arrays/format.js';
import { ShapeError } from '../../core/errors.js';
import { checkShape, sameList, sequence, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { exactSize, reshapedCoordinates } from '../../kernels/structure/reshape.js';

/** The format for what `array` becomes with other axes: coo stays coo, and anything else takes the default. */
export function formatAfter(array: Sparse, shape: Shape): LevelFormat {
  const isCoo = array.shape.length > 1 && nameOf(array) === 'coo';
  return isCoo ? checkFormat('format', 'coo', shape.length) : defaultFormat(shape, densePositions(array));
}

/** The caller's shape, with a size of −1 worked out. */
function targetShape(operation: string, from: Shape, dimensions: unknown): Shape {
  const open = Array.isArray(dimensions) ? dimensions.indexOf(-1) : -1;
  const stated = checkShape(
    operation,
    open < 0 ? dimensions : (dimensions as number[]).map((size, k) => (k === open ? 1 : size)),
  );
  const [size, known] = [exactSize(from), exactSize(stated)];
  if (open < 0 && size === known) return stated;
  if (open >= 0 && known > 0n && size % known === 0n) {
    return checkShape(
      operation,
      stated.map((length, k) => (k === open ? Number(size / known) : length)),
    );
  }
  throw new ShapeError(
    `${operation}: shape ${show(from)} has ${size} elements, which do not make shape ${show(dimensions)}.`,
  );
}

/** The elements in row-major order, in another shape. A row-major dense array gives a view. */
export function reshape<T extends Tensor>(array: T, dimensions: unknown, operation?: string): T;
export function reshape(array: Tensor, dimensions: unknown, operation = 'reshape'): Tensor {
  const shape = targetShape(operation, array.shape, dimensions);
  if (sameList(shape, array.shape)) return { ...array };
  const order = sequence(shape.length);
  if (array.kind === 'dense') {
    const view: Dense = { ...array, shape, order };
    return isRowMajor(array) ? view : makeDense(operation, view, (job) => rowMajor(job, array));
  }
  const layout = { ...array, ...formatAfter(array, shape), shape };
  return makeSparse(operation, layout, (job) => {
    const { coords, values } = reordered(
      job,
      cooOf(job, array),
      array.shape,
      array.order,
      sequence(array.shape.length),
    );
    return entriesOfSorted(
      job,
      { coords: reshapedCoordinates(job, coords, array.shape, shape, values.length), values },
      layout,
    );
  });
}

import { type Dense, makeDense, rowMajor, type Tensor } from '../../arrays/array.js';
import { ShapeError } from '../../core/errors.js';
import { checkShape, sameList, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { compute } from '../../kernels/map/compute.js';
import { scatter } from '../../kernels/primitives/move.js';
import { join } from './join.js';
import { slice } from './slice.js';

function paddedWithZeros(array: Dense, shape: Shape): Dense {
  const { device, dtype } = array;
  return makeDense('resize', { device, dtype, shape }, (job) => {
    const out = job.zeros(dtype, sizeOf(shape));
    if (sizeOf(array.shape) === 0) return out;
    const places = compute<'i32'>(job, array.shape, [{ strides: stridesOf(shape) }], (place) => place);
    return scatter(job, rowMajor(job, array), places, out);
  });
}

/** Each element at the position that it had. Axes are cut at their ends, or padded there with the fill. */
export function resize(array: Tensor, dimensions: unknown): Tensor {
  const shape = checkShape('resize', dimensions);
  if (shape.length !== array.shape.length) {
    throw new ShapeError(
      `resize: shape ${show(shape)} needs a size for each axis of ${show(array.shape)}. To regroup the elements, use reshape().`,
    );
  }
  const cut = slice(
    array,
    shape.map((size) => [0, size]),
  );
  if (sameList(cut.shape, shape)) return cut;
  if (cut.kind === 'dense') return paddedWithZeros(cut, shape);
  return join('resize', [{ array: cut, corner: shape.map(() => 0) }], shape, undefined);
}

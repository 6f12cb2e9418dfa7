import { type AnyArray, Opener, SparseArray } from '../api/arrays.js';
import * as sparse from '../api/sparse.js';
import type { Sparse } from '../arrays/array.js';
import { ShapeError } from '../core/errors.js';
import { show } from '../core/show.js';
import type { Job, Steps } from '../runtime/job.js';
import { fetchFrom } from '../runtime/perform.js';

/** Runs `body` on a matrix's own device. A dense matrix stands for its elements that are not zero. */
export async function fromMatrix<T>(
  operation: string,
  array: AnyArray,
  body: (job: Job, matrix: Sparse) => Steps<T>,
): Promise<T> {
  const open = new Opener(operation);
  const { shape, device } = open.array(array, 'the matrix');
  if (shape.length !== 2) {
    throw new ShapeError(
      `${operation}: expected a matrix, not shape ${show(shape)}. Reshape it, or sum over its other axes.`,
    );
  }
  using converted = array instanceof SparseArray ? undefined : sparse.fromDense(array);
  const matrix = open.sparse(converted ?? array);
  return await fetchFrom(operation, device, (job) => body(job, matrix));
}

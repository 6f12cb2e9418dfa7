/** From an array to a record for a writer. What can change is copied, so it may do so while it is being written. */
import { rowMajor, type Sparse, type Tensor } from '../arrays/array.js';
import { cooOf, cooOfDense, elementsOf, reordered } from '../arrays/convert.js';
import { nameOf } from '../arrays/format.js';
import { hostData, type Tenure } from '../arrays/host.js';
import { ShapeError } from '../core/errors.js';
import { checkEntries } from '../core/limits.js';
import { sequence, sizeOf } from '../core/shape.js';
import { checkZeroFill } from '../ops/checks.js';
import { fetchNow } from '../runtime/perform.js';
import type { ArrayRecord, CompressedRecord, CoordsRecord, DenseRecord } from './record.js';

/** Every element, row-major. */
export function denseOf(operation: string, array: Tensor): DenseRecord {
  const { device, shape, dtype } = array;
  checkEntries(operation, sizeOf(shape), 'elements');
  const values = fetchNow(operation, device, (job) =>
    job.read(array.kind === 'dense' ? rowMajor(job, array) : elementsOf(job, array)),
  );
  return { kind: 'dense', shape, dtype, values };
}

/** The stored entries of a sparse array, or the non-zero elements of a dense one, row-major. */
function entriesOf(operation: string, array: Tensor): CoordsRecord {
  const { device, shape, dtype, order } = array;
  return fetchNow<CoordsRecord>(operation, device, function* (job) {
    const coo =
      array.kind === 'dense'
        ? yield* cooOfDense(job, array, 0)
        : reordered(job, cooOf(job, array), shape, order, sequence(shape.length));
    const coords: Int32Array[] = [];
    for (const axis of coo.coords) coords.push(yield* job.read(axis));
    return { kind: 'coords', shape, dtype, coords, values: yield* job.read(coo.values) };
  });
}

/** For a text format, which has no place for a fill. */
export function coordsOf(operation: string, array: Tensor): CoordsRecord {
  if (array.kind === 'sparse') checkZeroFill(operation, array);
  if (array.shape.length === 0)
    throw new ShapeError(`${operation}: this format needs at least one axis. Use npz or npy.`);
  return entriesOf(operation, array);
}

function compressedOf(operation: string, array: Sparse, kind: 'csr' | 'csc', tenure: Tenure): CompressedRecord {
  const { device, shape, dtype } = array;
  return fetchNow<CompressedRecord>(operation, device, function* (job) {
    const { ptr, idx, values } = array.data.value.csr;
    return {
      kind,
      shape,
      dtype,
      indptr: yield* hostData(job, ptr, tenure),
      indices: yield* hostData(job, idx, tenure),
      values: yield* hostData(job, values, tenure),
    };
  });
}

/** All that there is to know of an array. Entries and a format determine the levels, since those are canonical. */
export function savedFormOf(operation: string, array: Tensor, tenure: Tenure): ArrayRecord {
  if (array.kind === 'dense') return denseOf(operation, array);
  const { levels, order, fill } = array;
  const name = nameOf(array);
  const record =
    name === 'csr' || name === 'csc' ? compressedOf(operation, array, name, tenure) : entriesOf(operation, array);
  return { ...record, fill, layout: { levels, order } };
}

/** Checks for the index arrays of binary formats. */
import { partsOf } from '../../core/dtype.js';
import { show } from '../../core/show.js';
import type { Origin } from '../origin.js';
import type { CompressedRecord } from '../record.js';

export function checkIndices(origin: Origin, indices: Int32Array, length: number): void {
  for (let k = 0; k < indices.length; k++) {
    if (indices[k] >= 0 && indices[k] < length) continue;
    throw origin.error(`index ${indices[k]}, of entry ${k}, is out of range for an axis of length ${length}.`);
  }
}

export function checkPointers(origin: Origin, indptr: Int32Array, lines: number, count: number): void {
  if (indptr.length !== lines + 1)
    throw origin.error(`indptr has ${indptr.length} elements, and should have ${lines + 1}.`);
  const rises = indptr.every((start, line) => line === 0 || start >= indptr[line - 1]);
  if (!rises || indptr[0] !== 0 || indptr[lines] !== count)
    throw origin.error(`indptr should rise from 0 to ${count}.`);
}

export function checkCompressed(origin: Origin, record: CompressedRecord): CompressedRecord {
  const { kind, shape, dtype, values, indptr, indices } = record;
  if (shape.length !== 2) throw origin.error(`a ${kind} matrix cannot have shape ${show(shape)}.`);
  const count = values.length / partsOf(dtype);
  if (indices.length !== count) throw origin.error(`it has ${indices.length} indices for ${count} values.`);
  const [outer, inner] = kind === 'csr' ? shape : shape.toReversed();
  checkPointers(origin, indptr, outer, count);
  checkIndices(origin, indices, inner);
  return record;
}

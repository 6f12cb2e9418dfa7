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
  let signs = 0;
  for (let line = 0; line < lines; line++) signs |= indptr[line + 1] | (indptr[line + 1] - indptr[line]);
  if (signs < 0 || indptr[0] !== 0 || indptr[lines] !== count)
    throw origin.error(`indptr should rise from 0 to ${count}.`);
}

/** Whether every index is in [0, length), and each fall or repeat is at the start of a line. Short lines cost no branches. */
function risesWithin(indptr: Int32Array, indices: Int32Array, length: number): boolean {
  let signs = 0;
  let falls = 0;
  for (let k = 0, previous = -1; k < indices.length; k++) {
    const index = indices[k];
    signs |= index | (length - 1 - index);
    falls += (index - previous - 1) >>> 31;
    previous = index;
  }
  for (let line = 1; line + 1 < indptr.length; line++) {
    const start = indptr[line];
    if (start > 0 && start < indptr[line + 1]) falls -= (indices[start] - indices[start - 1] - 1) >>> 31;
  }
  return signs >= 0 && falls === 0;
}

export function checkCompressed(origin: Origin, record: CompressedRecord): CompressedRecord {
  const { kind, shape, dtype, values, indptr, indices } = record;
  if (shape.length !== 2) throw origin.error(`a ${kind} matrix cannot have shape ${show(shape)}.`);
  const count = values.length / partsOf(dtype);
  if (indices.length !== count) throw origin.error(`it has ${indices.length} indices for ${count} values.`);
  const [outer, inner] = kind === 'csr' ? shape : shape.toReversed();
  checkPointers(origin, indptr, outer, count);
  const isCanonical = risesWithin(indptr, indices, inner);
  if (!isCanonical) checkIndices(origin, indices, inner);
  return { ...record, isCanonical };
}

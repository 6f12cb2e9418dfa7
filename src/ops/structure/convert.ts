/** The same elements, stored another way; and the same pattern with other values. */
import { type Dense, makeDense, makeSparse, rowMajor, type Sparse } from '../../arrays/array.js';
import { convertedEntries, cooOf, elementsOf, entriesOfSorted } from '../../arrays/convert.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import { type LevelFormat, sameFormat } from '../../arrays/format.js';
import { ShapeError } from '../../core/errors.js';
import { toScalar } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import { selectUnlike } from '../../kernels/levels/stored.js';
import { compact, ranksOf, type Selection } from '../../kernels/primitives/select.js';
import type { Job, Steps } from '../../runtime/job.js';
import { commonDevice } from '../checks.js';

export function asFormat(array: Sparse, format: LevelFormat, operation = 'asFormat'): Sparse {
  if (sameFormat(array, format)) return array;
  const { levels, order } = format;
  return makeSparse(operation, { ...array, levels, order }, (job) => convertedEntries(job, array, format));
}

export function toDense(array: Sparse, operation = 'toDense'): Dense {
  const { device, dtype, shape } = array;
  return makeDense(operation, { device, dtype, shape }, (job) => elementsOf(job, array));
}

/** The selected entries, in the array's own format. Where its last level is dense, the others become the fill. */
export function* selectedEntries(job: Job, array: Sparse, kept: Selection): Steps<Entries> {
  const own = array.data.value;
  if (kept.count === kept.length) return own;
  const values = compact(job, kept, own.values);
  const [upper, last] = [own.pattern.levels.slice(0, -1), own.pattern.levels.at(-1)];
  if (last?.kind === 'compressed' && upper.every(({ kind }) => kind === 'dense')) {
    const level = { ...last, ptr: ranksOf(job, kept, last.ptr), idx: compact(job, kept, last.idx) };
    return Entries.of(job, Pattern.of(job, [...upper, level]), values);
  }
  const coords = cooOf(job, array).coords.map((list) => compact(job, kept, list));
  return yield* entriesOfSorted(job, { coords, values }, array);
}

export function prune(array: Sparse, operation = 'prune'): Sparse {
  return makeSparse(operation, array, function* (job) {
    return yield* selectedEntries(job, array, yield* selectUnlike(job, array.data.value.values, array.fill));
  });
}

/** `values` is in storage order, and gives the result its dtype. It is copied unless `isPrivate`. */
export function withValues(array: Sparse, values: Dense, isPrivate = false): Sparse {
  const operation = 'withValues';
  const { dtype, shape } = values;
  commonDevice(operation, array, values);
  return makeSparse(operation, { ...array, dtype, fill: toScalar(operation, array.fill, dtype) }, (job) => {
    const { pattern } = array.data.value;
    if (shape.length !== 1 || shape[0] !== pattern.nnz) {
      throw new ShapeError(
        `${operation}: expected one value for each of the ${pattern.nnz} stored entries, not shape ${show(shape)}.`,
      );
    }
    const buffer = rowMajor(job, values);
    return Entries.of(job, pattern, isPrivate ? buffer : job.clone(buffer));
  });
}

/** The same stored entries, with another value everywhere else. */
export function withFill(array: Sparse, fill: unknown): Sparse {
  return { ...array, fill: toScalar('withFill', fill, array.dtype) };
}

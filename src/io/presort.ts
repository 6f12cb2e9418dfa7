/**
 * Most files list a matrix column by column, or list one triangle in order. Each row's entries are then in order
 * already, so a stable sort by row alone, half the work of a full sort, finishes the job. Assembly checks the order
 * and sorts again if it must, so a wrong guess costs only time.
 */
import type { DType, HostArray } from '../core/dtype.js';
import { sortEntries } from '../kernels/levels/canonical.js';
import type { Backend } from '../runtime/backend.js';
import { fetchNow } from '../runtime/perform.js';
import type { CoordsRecord } from './record.js';

/** Entries at each end of the list that the guess is made from. */
const SAMPLE = 4096;

function neverFalls(indices: Int32Array): boolean {
  return indices.every((index, k) => k === 0 || index >= indices[k - 1]);
}

/** Sorts a matrix's entries by row, in place, if that is likely to be enough. */
export function presort(operation: string, { coords, shape, dtype, values }: CoordsRecord, cpu: Backend): void {
  if (coords.length !== 2) return;
  const [rows, cols] = coords;
  // A triangle's mirror image follows it, and is at most half of the entries.
  const length = Math.min(rows.length >>> 1, SAMPLE);
  const startsByRow = neverFalls(rows.subarray(0, length));
  const isLikely = startsByRow ? !neverFalls(rows.subarray(-SAMPLE)) : neverFalls(cols.subarray(0, length));
  if (!isLikely) return;
  fetchNow(operation, cpu, (job) => {
    const own = {
      coords: coords.map((axis) => job.adopt('i32', axis)),
      values: job.adopt(dtype, values as HostArray<DType>),
    };
    const sorted = sortEntries(job, own, shape, [0], { overwrite: true });
    if (sorted.values === own.values) return;
    sorted.coords.forEach((axis, k) => job.copy(axis, job.adopt('i32', coords[k])));
    job.copy(sorted.values, job.adopt(dtype, values as HostArray<DType>));
  });
}

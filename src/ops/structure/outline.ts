/** Where a matrix's entries are, counted on its own device. A dense matrix stands for its elements that are not zero. */
import type { Sparse, Tensor } from '../../arrays/array.js';
import { convertedEntries, cooOf } from '../../arrays/convert.js';
import { checkFormat, CSR, sameFormat } from '../../arrays/format.js';
import { ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { binEntries } from '../../kernels/levels/bins.js';
import type { Level } from '../../kernels/levels/level.js';
import type { Task } from '../../runtime/task.js';
import { fromDense } from './create.js';

export function outlined(task: Task, array: Tensor): Sparse {
  const { operation } = task;
  if (array.shape.length === 2) return array.kind === 'sparse' ? array : task.run(() => fromDense(operation, array));
  throw new ShapeError(
    `${operation}: expected a matrix, not shape ${show(array.shape)}. Reshape it, or sum over its other axes.`,
  );
}

/** The entries in each cell of a grid, row by row. A cell spans `cell` rows and columns. */
export function countByCell(task: Task, A: Sparse, cell: number[], grid: number[]): Promise<Int32Array> {
  return task.fetch(A.device, (job) => job.read(binEntries(job, cooOf(job, A).coords, cell, grid)));
}

/** How many rows have each length that occurs, shortest first. */
export async function countByLength(task: Task, A: Sparse): Promise<{ length: number; rows: number }[]> {
  const ptr = await task.fetch(A.device, function* (job) {
    const byRows = sameFormat(A, CSR)
      ? A.data.value
      : yield* convertedEntries(job, A, checkFormat(job.operation, 'dcsr', 2));
    const columns = byRows.pattern.levels[1] as Extract<Level, { kind: 'compressed' }>;
    return yield* job.read(columns.ptr);
  });
  const counts = new Map([[0, A.shape[0] - (ptr.length - 1)]]);
  for (let row = 1; row < ptr.length; row++) {
    const length = ptr[row] - ptr[row - 1];
    counts.set(length, (counts.get(length) ?? 0) + 1);
  }
  return Array.from(counts, ([length, rows]) => ({ length, rows }))
    .filter(({ rows }) => rows > 0)
    .sort((a, b) => a.length - b.length);
}

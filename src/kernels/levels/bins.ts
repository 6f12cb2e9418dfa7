import { forRange, input, int, kernel, output, variable, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Entries an item. Longer runs need fewer atomics, and on a GPU make neighbouring threads' loads lie further apart. */
const RUN = { gpu: 8, cpu: 4096 };

/** Neighbours in storage mostly share a cell, so an item adds to a count only when it leaves that cell. */
const countCells = kernel(
  'countCells',
  {
    rows: input('i32'),
    cols: input('i32'),
    nnz: int,
    run: int,
    height: int,
    width: int,
    across: int,
    counts: output('i32'),
  },
  ({ rows, cols, nnz, run, height, width, across, counts }, item) => {
    const [current, held] = [variable(0), variable(0)];
    const flush = (): void => when(held.gt(0), () => counts.atomic('add', current, held));
    const first = item.mul(run);
    forRange(first, first.add(nnz.sub(first).min(run)), (at) => {
      const cell = rows.at(at).div(height).mul(across).add(cols.at(at).div(width));
      when(cell.ne(current), () => {
        flush();
        current.set(cell);
        held.set(0);
      });
      held.set(held.add(1));
    });
    flush();
  },
);

/** How many entries lie in each cell of a grid, row by row. A cell spans `height` rows and `width` columns. */
export function binEntries(
  job: Job,
  [rows, cols]: readonly Indices[],
  [height, width]: readonly number[],
  [down, across]: readonly number[],
): Indices {
  const [counts, nnz, run] = [job.zeros('i32', down * across), rows.length, RUN[job.capabilities.schedule]];
  job.run(countCells, Math.ceil(nnz / run), { rows, cols, nnz, run, height, width, across, counts }, nnz);
  return counts;
}

/** One list of entries from several. */
import { input, int, kernel, memo, output } from '../../compiler/language.js';
import type { DType, ElementType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { converted } from '../dense/strided.js';
import type { Coo } from '../levels/canonical.js';
import type { Csr } from '../levels/csr.js';
import { carried } from '../primitives/move.js';
import { scan } from '../primitives/scan.js';

const shiftKernel = kernel(
  'shift',
  { list: input('i32'), offset: int, start: int, out: output('i32') },
  ({ list, offset, start, out }, at) => out.store(start.add(at), list.at(at).add(offset)),
);

/** Matrices one above another, in `dtype`, and then empty rows up to `rows`. Their entries are copied as they lie. */
export function stackedRows(job: Job, parts: readonly Csr[], [rows, cols]: Shape, dtype: DType): Omit<Csr, 'nnz'> {
  const nnz = checkEntries(
    job.operation,
    parts.reduce((sum, part) => sum + part.nnz, 0),
  );
  const isPadded = parts.reduce((sum, part) => sum + part.rows, 0) < rows;
  const ptr = isPadded ? filled(job, 'i32', rows + 1, nnz) : job.alloc('i32', rows + 1);
  const [idx, values] = [job.alloc('i32', nnz), job.alloc(dtype, nnz)];
  let [top, to] = [0, 0];
  for (const part of parts) {
    job.run(shiftKernel, part.rows + 1, { list: part.ptr, offset: to, start: top, out: ptr });
    job.copy(part.idx, idx, { to });
    const cast = converted(job, part.values, dtype);
    job.copy(cast, values, { to });
    if (cast !== part.values) job.free(cast);
    [top, to] = [top + part.rows, to + part.nnz];
  }
  return { rows, cols, ptr, idx, values };
}

/** `count` entries of a diagonal that starts at (`row`, `col`): those at `steps` along it, or else the first. */
export interface Diagonal {
  readonly row: number;
  readonly col: number;
  readonly count: number;
  readonly steps?: Indices;
  /** One for each entry, or one for all. */
  readonly values: DeviceBuffer<DType>;
}

/** Takes the next place in each entry's row. With no `type`, that only counts the entries. */
const diagonalKernel = memo((isListed: boolean, type: ElementType | undefined) => {
  const from = { row: int, col: int, steps: input('i32'), values: input(type ?? 'i32'), stride: int };
  const to = { next: output('i32'), idx: output('i32'), out: output(type ?? 'i32') };
  return kernel('placeDiagonal', { ...from, ...to }, ({ row, col, steps, values, stride, next, idx, out }, at) => {
    const step = isListed ? steps.at(at) : at;
    const place = next.at(row.add(step));
    next.store(row.add(step), place.add(1));
    if (!type) return;
    idx.store(place, col.add(step));
    out.store(place, values.at(at.mul(stride)));
  });
});

/** A matrix of diagonals, which are listed from the left. */
export function diagonalRows(
  job: Job,
  parts: readonly Diagonal[],
  [rows, cols]: Shape,
  dtype: DType,
): Omit<Csr, 'nnz'> {
  const nnz = parts.reduce((sum, { count }) => sum + count, 0);
  const [ptr, idx, out] = [job.zeros('i32', rows + 1), job.alloc('i32', nnz), job.alloc(dtype, nnz)];
  const counting = { values: undefined, stride: 0, next: ptr, idx: undefined, out: undefined };
  for (const { row, col, count, steps } of parts)
    job.run(diagonalKernel(steps !== undefined, undefined), count, { row, col, steps, ...counting });
  scan(job, ptr);
  const next = job.clone(ptr);
  for (const { row, col, count, steps, values: given } of parts) {
    const values = carried(converted(job, given, dtype));
    const args = { row, col, steps, values, stride: values.length > 1 ? 1 : 0, next, idx, out: carried(out) };
    job.run(diagonalKernel(steps !== undefined, values.type), count, args);
  }
  return { rows, cols, ptr, idx, values: out };
}

/** A list of entries that is filled one part after another. */
export class JoinedEntries {
  readonly coo: Coo;
  private start = 0;

  constructor(
    private readonly job: Job,
    shape: Shape,
    dtype: DType,
    count: number,
  ) {
    checkEntries(job.operation, count);
    this.coo = { coords: shape.map(() => job.alloc('i32', count)), values: job.alloc(dtype, count) };
  }

  /** Adds a part, with its origin at `corner`. */
  append({ coords, values }: Coo, corner: readonly number[]): void {
    const { job, coo, start } = this;
    coords.forEach((list, axis) =>
      job.run(shiftKernel, values.length, { list, offset: corner[axis], start, out: coo.coords[axis] }),
    );
    const cast = converted(job, values, coo.values.type);
    job.copy(cast, coo.values, { to: start });
    if (cast !== values) job.free(cast);
    this.start += values.length;
  }
}

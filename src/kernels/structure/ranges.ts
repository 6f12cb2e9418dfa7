/** Keeping the entries in a range of one axis, or between two diagonals. */
import { bisect, forRange, input, int, kernel, memo, output, struct } from '../../compiler/language.js';
import type { DType, ElementType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Coo } from '../levels/canonical.js';
import type { Csr } from '../levels/csr.js';
import { carried, carrierOf } from '../primitives/move.js';
import { scanToTotal } from '../primitives/scan.js';
import { compact, type Selection, selector } from '../primitives/select.js';

/** The coordinates start + k·step, for k from 0 to count − 1. */
export interface Range {
  readonly start: number;
  readonly step: number;
  readonly count: number;
}

/** The positions (i, j) with lowest ≤ j − i ≤ highest. */
export interface Band {
  readonly lowest: number;
  readonly highest: number;
}

const range = struct({ start: int, step: int, count: int });
const band = struct({ lowest: int, highest: int });

const rangeSelector = memo((isUnit: boolean) =>
  selector('selectRange', { list: input('i32'), range }, ({ list, range: { start, step, count } }, at) => {
    const distance = list.at(at).sub(start);
    const k = isUnit ? distance : distance.div(step);
    return k.ge(0).and(k.lt(count)).and(k.mul(step).eq(distance));
  }),
);

const renumberKernel = kernel(
  'renumber',
  { list: input('i32'), range, out: output('i32') },
  ({ list, range, out }, at) => out.store(at, list.at(at).sub(range.start).div(range.step)),
);

export function compactEntries(job: Job, kept: Selection, { coords, values }: Coo): Coo {
  return { coords: coords.map((list) => compact(job, kept, list)), values: compact(job, kept, values) };
}

/** The entries whose coordinate on `axis` is in the range, numbered by their place in it. */
export function* entriesInRange(job: Job, coo: Coo, axis: number, range: Range): Steps<Coo> {
  const kept = yield* rangeSelector(range.step === 1)(job, coo.values.length, { list: coo.coords[axis], range });
  const { coords, values } = compactEntries(job, kept, coo);
  if (range.start === 0 && range.step === 1) return { coords, values };
  const out = job.alloc('i32', kept.count);
  job.run(renumberKernel, kept.count, { list: coords[axis], range, out });
  return { coords: coords.map((list, k) => (k === axis ? out : list)), values };
}

const findRunsKernel = kernel(
  'findRuns',
  { ptr: input('i32'), idx: input('i32'), range, starts: output('i32'), lengths: output('i32') },
  ({ ptr, idx, range: { start, count }, starts, lengths }, row) => {
    const end = ptr.at(row.add(1));
    const first = bisect(ptr.at(row), end, (at) => idx.at(at).ge(start));
    starts.store(row, first);
    lengths.store(row, bisect(first, end, (at) => idx.at(at).ge(start.add(count))).sub(first));
  },
);

const copyRunsKernel = memo((type: ElementType) =>
  kernel(
    'copyRuns',
    {
      source: struct({ starts: input('i32'), idx: input('i32'), values: input(type) }),
      firstColumn: int,
      ptr: input('i32'),
      idx: output('i32'),
      values: output(type),
    },
    ({ source, firstColumn, ptr, idx, values }, row) => {
      const shift = source.starts.at(row).sub(ptr.at(row));
      forRange(ptr.at(row), ptr.at(row.add(1)), (at) => {
        idx.store(at, source.idx.at(at.add(shift)).sub(firstColumn));
        values.store(at, source.values.at(at.add(shift)));
      });
    },
  ),
);

/** Adjacent columns are one run of each row, which needs no scratch for the entries. An item takes a whole row. */
export function* adjacentColumns(job: Job, csr: Csr, range: Range): Steps<Omit<Csr, 'nnz'>> {
  const { rows } = csr;
  const [starts, ptr] = [job.alloc('i32', rows), job.alloc('i32', rows + 1)];
  job.run(findRunsKernel, rows, { ptr: csr.ptr, idx: csr.idx, range, starts, lengths: ptr }, rows + csr.nnz);
  const nnz = yield* scanToTotal(job, ptr);
  const [idx, values] = [job.alloc('i32', nnz), job.alloc(csr.values.type, nnz)];
  const source = { starts, idx: csr.idx, values: carried(csr.values) };
  const args = { source, firstColumn: range.start, ptr, idx, values: carried(values) };
  job.run(copyRunsKernel(carrierOf(values.type)), rows, args, rows + nnz);
  return { rows, cols: range.count, ptr, idx, values };
}

const bandSelector = selector(
  'selectBand',
  { rows: input('i32'), cols: input('i32'), band },
  ({ rows, cols, band }, at) => {
    const diagonal = cols.at(at).sub(rows.at(at));
    return diagonal.ge(band.lowest).and(diagonal.le(band.highest));
  },
);

export function selectBand(job: Job, rows: Indices, cols: Indices, band: Band): Steps<Selection> {
  return bandSelector(job, rows.length, { rows, cols, band });
}

const bandKernel = memo((type: ElementType) =>
  kernel(
    'keepBand',
    { source: input(type), rows: int, cols: int, band, out: output(type) },
    ({ source, rows, cols, band, out }, at) => {
      const diagonal = at.rem(cols).sub(at.div(cols).rem(rows));
      out.store(at, diagonal.ge(band.lowest).and(diagonal.le(band.highest)).select(source.at(at), 0));
    },
  ),
);

/** A copy of a stack of row-major matrices, with zeros outside the band. */
export function keepBand(
  job: Job,
  source: DeviceBuffer<DType>,
  rows: number,
  cols: number,
  band: Band,
): DeviceBuffer<DType> {
  const out = job.alloc(source.type, source.length);
  job.run(bandKernel(out.type), out.length, { source, rows, cols, band, out });
  return out;
}

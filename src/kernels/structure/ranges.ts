/** Keeping the entries in a range of one axis, or between two diagonals. */
import { bisect, choose, input, int, kernel, memo, output, scalar, struct } from '../../compiler/language.js';
import type { DType, ElementType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Coo } from '../levels/canonical.js';
import type { Csr } from '../levels/csr.js';
import { compact, type Selection, selector } from '../primitives/select.js';

/** The coordinates start + k·step, for k from 0 to count − 1. */
export interface AxisRange {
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
export function* entriesInRange(job: Job, coo: Coo, axis: number, range: AxisRange): Steps<Coo> {
  const kept = yield* rangeSelector(range.step === 1)(job, coo.values.length, { list: coo.coords[axis], range });
  const { coords, values } = compactEntries(job, kept, coo);
  if (range.start === 0 && range.step === 1) return { coords, values };
  const out = job.alloc('i32', kept.count);
  job.run(renumberKernel, kept.count, { list: coords[axis], range, out });
  return { coords: coords.map((list, k) => (k === axis ? out : list)), values };
}

const diagonalKernel = memo((type: DType) => {
  const params = { ptr: input('i32'), idx: input('i32'), values: input(type), row: int, col: int, fill: scalar(type) };
  return kernel('diagonal', { ...params, out: output(type) }, ({ ptr, idx, values, row, col, fill, out }, k) => {
    const [column, end] = [col.add(k), ptr.at(row.add(k).add(1))];
    const at = bisect(ptr.at(row.add(k)), end, (place) => idx.at(place).ge(column));
    const isStored = choose(at.lt(end), () => idx.at(at), -1).eq(column);
    out.store(
      k,
      choose(isStored, () => values.at(at), fill),
    );
  });
});

/** The elements (row + k, col + k), each found by a search of its row. */
export function diagonalOf(
  job: Job,
  { ptr, idx, values }: Csr,
  { row, col, length }: { row: number; col: number; length: number },
  fill: Scalar,
): DeviceBuffer<DType> {
  const out = job.alloc(values.type, length);
  job.run(diagonalKernel(out.type), length, { ptr, idx, values, row, col, fill, out }, 4 * length);
  return out;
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

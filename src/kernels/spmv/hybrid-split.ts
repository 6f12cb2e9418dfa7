/** CSR → hybrid ELL+COO (Bell and Garland, 2009): a row's first `width` entries go to ELL, and the rest to COO. */
import {
  bisect,
  choose,
  constant,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr, CsrIndex } from '../levels/csr.js';
import { scanToTotal } from '../primitives/scan.js';
import type { CooLayout } from './coo.js';

/** The column of an ELL slot that holds no entry. */
export const PADDING = -1;

export interface Hybrid {
  readonly rows: number;
  readonly width: number;
  /** Column-major: entry k of row r is at k·rows + r. */
  readonly ell: { readonly indices: Indices; readonly values: DeviceBuffer<DType> };
  readonly coo: CooLayout;
}

/** Row lengths are counted exactly up to here. An ELL any wider has too few rows to be worth having. */
const WIDEST_AUTOMATIC = 4096;
const ROWS_AN_ITEM = 256;

/** histogram[n] counts the rows of n entries, and the element after the last bin is the longest row. */
const lengthsKernel = kernel(
  'rowLengths',
  { ptr: input('i32'), rows: int, histogram: output('i32') },
  ({ ptr, rows, histogram }, item) => {
    // Neighbours often have one length, so counting runs saves most of the atomics.
    const [bin, run, longest] = [variable(0), variable(0), variable(0)];
    forRange(
      item.mul(ROWS_AN_ITEM),
      item.mul(ROWS_AN_ITEM).add(rows.sub(item.mul(ROWS_AN_ITEM)).min(ROWS_AN_ITEM)),
      (row) => {
        const length = ptr.at(row.add(1)).sub(ptr.at(row));
        when(length.min(WIDEST_AUTOMATIC).ne(bin), () => {
          histogram.atomic('add', bin, run);
          bin.set(length.min(WIDEST_AUTOMATIC));
          run.set(0);
        });
        run.set(run.add(1));
        longest.set(longest.max(length));
      },
    );
    histogram.atomic('add', bin, run);
    histogram.atomic('max', WIDEST_AUTOMATIC + 1, longest);
  },
);

/**
 * The longest row, and the width that moves the fewest bytes: an ELL slot costs about two thirds of a COO entry, so a
 * column of ELL pays while two thirds of the rows reach it.
 */
export function* hybridWidths(job: Job, { rows, ptr }: CsrIndex): Steps<{ longest: number; best: number }> {
  const histogram = job.zeros('i32', WIDEST_AUTOMATIC + 2);
  job.run(lengthsKernel, Math.ceil(rows / ROWS_AN_ITEM), { ptr, rows, histogram }, rows);
  const counts = yield* job.read(histogram);
  let [best, reaching] = [0, rows - counts[0]];
  while (reaching > 0 && 3 * reaching >= 2 * rows) reaching -= counts[++best];
  return { longest: counts[WIDEST_AUTOMATIC + 1], best };
}

const ellKernel = memo((type: DType) => {
  const params = {
    ptr: input('i32'),
    idx: input('i32'),
    values: input(type),
    rows: int,
    indices: output('i32'),
    packed: output(type),
  };
  return kernel('packEll', params, ({ ptr, idx, values, rows, indices, packed }, slot) => {
    const [row, k] = [slot.rem(rows), slot.div(rows)];
    const [begin, end] = [ptr.at(row), ptr.at(row.add(1))];
    const stored = k.lt(end.sub(begin));
    indices.store(
      slot,
      choose(stored, () => idx.at(begin.add(k)), PADDING),
    );
    packed.store(
      slot,
      choose(stored, () => values.at(begin.add(k)), constant(type, 0)),
    );
  });
});

const excessKernel = kernel(
  'countExcess',
  { ptr: input('i32'), width: int, excess: output('i32') },
  ({ ptr, width, excess }, row) => excess.store(row, ptr.at(row.add(1)).sub(ptr.at(row)).sub(width).max(0)),
);

/** Each item finds the row of its first entry by bisection, and walks on from there. */
const cooKernel = memo((type: DType, perItem: number) => {
  const source = {
    ptr: input('i32'),
    idx: input('i32'),
    values: input(type),
    starts: input('i32'),
    rowCount: int,
    width: int,
  };
  const params = { ...source, count: int, rows: output('i32'), cols: output('i32'), packed: output(type) };
  return kernel('packCoo', params, ({ ptr, idx, values, starts, rowCount, width, count, rows, cols, packed }, item) => {
    const first = item.mul(perItem);
    const row = variable(bisect(0, rowCount, (candidate) => starts.at(candidate.add(1)).gt(first)));
    forRange(first, first.add(perItem).min(count), (at) => {
      whileLoop(
        () => starts.at(row.add(1)).le(at),
        () => row.set(row.add(1)),
      );
      const entry = ptr
        .at(row)
        .add(width)
        .add(at.sub(starts.at(row)));
      rows.store(at, row);
      cols.store(at, idx.at(entry));
      packed.store(at, values.at(entry));
    });
  });
});

export function* splitHybrid(job: Job, { rows, ptr, idx, values }: Csr, width: number): Steps<Hybrid> {
  const { type } = values;
  const slots = checkEntries(job.operation, rows * width, `ELL slots (${rows} rows of width ${width})`);
  const ell = { indices: job.alloc('i32', slots), values: job.alloc(type, slots) };
  job.run(ellKernel(type), slots, { ptr, idx, values, rows, indices: ell.indices, packed: ell.values });

  const starts = job.alloc('i32', rows + 1);
  job.run(excessKernel, rows, { ptr, width, excess: starts });
  const count = yield* scanToTotal(job, starts);
  const coo = { rows: job.alloc('i32', count), cols: job.alloc('i32', count), values: job.alloc(type, count) };
  const perItem = job.onGpu ? 1 : 4096;
  const args = {
    ptr,
    idx,
    values,
    starts,
    rowCount: rows,
    width,
    count,
    rows: coo.rows,
    cols: coo.cols,
    packed: coo.values,
  };
  job.run(cooKernel(type, perItem), Math.ceil(count / perItem), args, count);
  return { rows, width, ell, coo };
}

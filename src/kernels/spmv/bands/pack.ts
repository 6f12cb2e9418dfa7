/**
 * Bands: the CPU's layout for columns that are scattered over more of x than a core's cache holds, after compressed
 * sparse blocks (Buluç et al., 2009). A band is as many rows as the cache holds sums for. Its entries are sorted by
 * panel of columns, so that it sweeps x once, in order, where rows would fetch a line for every entry.
 *
 * An entry's index is two halves: its column within a stretch of 2¹⁶, and its row within the band. Each row is summed
 * from left to right wherever the bands are cut, so the cuts may suit the number of threads.
 */
import {
  bisect,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  variable,
  workerIndex,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { Csr } from '../../levels/csr.js';
import { narrowest } from '../coding/choose.js';
import type { CodedValues } from '../coding/codings.js';
import { parcelsInOrder } from '../coding/parcels.js';

export const STRETCH_BITS = 16;
export const STRETCH = 2 ** STRETCH_BITS;

/** The most rows in a band. */
export const HEIGHT = 2 ** 16;

/** Bands are cut by a cost of which rows make this share, and entries the rest. */
const ROW_SHARE = 1 / 4;

/** The most rows that bands may have on average, if none is to pass HEIGHT. Two are spared for the rounding of cuts. */
export const MEAN_HEIGHT = (HEIGHT - 2) * ROW_SHARE;

/** Narrow panels keep a long row's entries apart, which would wait for each other. Too many are slow to sort into. */
const MOST_PANELS = 2 ** 12;

/** Entries to a parcel of values. */
export const PARCEL = 1024;

export interface Bands {
  /** Band b has the rows from cuts[b] up to cuts[b + 1]. */
  readonly cuts: Indices;
  readonly stretches: number;
  /** Where each stretch of each band ends. */
  readonly ends: Indices;
  readonly index: DeviceBuffer<'u16'>;
  readonly values: CodedValues;
}

const cutKernel = kernel(
  'cutBands',
  { ptr: input('i32'), rows: int, perRow: scalar('f64'), perEntry: scalar('f64'), cuts: output('i32') },
  ({ ptr, rows, perRow, perEntry, cuts }, band) => {
    const bandsBefore = (row: Expr): Expr => ptr.at(row).to('f64').mul(perEntry).add(row.to('f64').mul(perRow));
    cuts.store(
      band,
      bisect(0, rows, (row) => bandsBefore(row).ge(band.to('f64'))),
    );
  },
);

/** A counting sort of each band by panel. `places` has each worker's counts. */
const packKernel = memo((type: DType) => {
  const matrix = { ptr: input('i32'), idx: input('i32'), values: input(type), cuts: input('i32') };
  const made = { places: output('i32'), ends: output('i32'), words: output('i32'), packed: output(type) };
  return kernel('packBands', { ...matrix, stretches: int, panelBits: int, ...made }, (args, band) => {
    const { ptr, idx, values, cuts, stretches, panelBits, places, ends, words, packed } = args;
    const [top, bottom] = [cuts.at(band), cuts.at(band.add(1))];
    const panelsEach = panelBits.like(STRETCH).shr(panelBits);
    const firstPanelOf = (stretch: Expr | number): Expr => workerIndex().mul(stretches).add(stretch).mul(panelsEach);
    const own = firstPanelOf(0);
    const panelOf = (column: Expr): Expr => own.add(column.shr(panelBits));

    forRange(own, firstPanelOf(stretches), (panel) => places.store(panel, 0));
    forRange(ptr.at(top), ptr.at(bottom), (at) => places.update(panelOf(idx.at(at)), (count) => count.add(1)));
    const next = variable(ptr.at(top));
    forRange(0, stretches, (stretch) => {
      forRange(firstPanelOf(stretch), firstPanelOf(stretch.add(1)), (panel) => {
        const count = places.at(panel);
        places.store(panel, next);
        next.set(next.add(count));
      });
      ends.store(band.mul(stretches).add(stretch), next);
    });
    forRange(top, bottom, (row) =>
      forRange(ptr.at(row), ptr.at(row.add(1)), (at) => {
        const column = idx.at(at);
        const place = places.at(panelOf(column));
        places.store(panelOf(column), place.add(1));
        words.store(
          place,
          row
            .sub(top)
            .shl(STRETCH_BITS)
            .or(column.and(STRETCH - 1)),
        );
        packed.store(place, values.at(at));
      }),
    );
  });
});

export function* toBands(job: Job, { rows, cols, nnz, ptr, idx, values }: Csr): Steps<Bands> {
  const { workers } = job.capabilities;
  const count = workers * Math.ceil(rows / MEAN_HEIGHT / workers);
  const stretches = Math.ceil(cols / STRETCH);
  const panelBits = Math.min(Math.max(Math.ceil(Math.log2(cols / MOST_PANELS)), 0), STRETCH_BITS);
  const [cuts, ends] = [job.alloc('i32', count + 1), job.alloc('i32', count * stretches)];
  const [words, packed] = [job.alloc('i32', nnz), job.alloc(values.type, nnz)];
  const places = job.alloc('i32', workers * stretches * (STRETCH >> panelBits));
  const [perRow, perEntry] = [(count * ROW_SHARE) / (rows + 0.5), (count * (1 - ROW_SHARE)) / nnz];
  job.run(cutKernel, count + 1, { ptr, rows, perRow, perEntry, cuts });
  const args = { ptr, idx, values, cuts, stretches, panelBits, places, ends, words, packed };
  job.run(packKernel(values.type), count, args, rows + nnz);
  return {
    cuts,
    stretches,
    ends,
    index: words.as('u16'),
    values: yield* narrowest(job, parcelsInOrder(job, packed, PARCEL)),
  };
}

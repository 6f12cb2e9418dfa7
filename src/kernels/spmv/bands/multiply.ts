/** y = alpha·A·x + beta·y from bands. An item is a band. */
import {
  choose,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  variable,
  whileLoop,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Job } from '../../../runtime/job.js';
import { AHEAD } from '../../prefetch.js';
import { headerAt } from '../coding/parcels.js';
import { codedValues, type ParcelReader } from '../coding/read.js';
import { type ProductKind, type Vectors, vectors } from '../product.js';
import { type Bands, HEIGHT, PARCEL, STRETCH_BITS } from './pack.js';

/** Entries that share a turn of the loop, and its prefetches. */
const BATCH = 8;

/** Elements of x asked for ahead of the sweep. */
const COLUMNS_AHEAD = 2048;

const multiplyKernel = memo((product: ProductKind, codings: number) => {
  const bands = { cuts: input('i32'), stretches: int, ends: input('i32'), index: input('u16') };
  const params = {
    ...bands,
    headers: input('i32'),
    values: codedValues(product.matrix, codings),
    terms: vectors(product),
  };
  return kernel('bandSpmv', params, ({ cuts, stretches, ends, index, headers, values, terms }, band) => {
    const sums = localArray(product.sum, HEIGHT);
    const [top, first] = [cuts.at(band), band.mul(stretches)];
    const rows = cuts.at(band.add(1)).sub(top);
    const next = variable(choose(band.gt(0), () => ends.at(first.sub(1)), 0));

    function addEntries(parcel: ParcelReader, left: Expr, at: Expr, count: number): void {
      const [pairs, slot] = [at.mul(2), at.and(PARCEL - 1)];
      const valueAt = parcel.from(slot, slot);
      const half = (entry: number, which: number): Expr => index.at(pairs.add(2 * entry + which));
      parcel.prefetch(slot, slot, count);
      index.prefetch(pairs.add(2 * AHEAD));
      terms.x.prefetch(left.add(COLUMNS_AHEAD).add(half(0, 0)));
      for (const entry of sequence(count)) {
        const term = terms.times(valueAt(0, entry), terms.x.at(left.add(half(entry, 0))));
        sums.update(half(entry, 1), (sum) => terms.add(sum, term));
      }
    }

    forRange(0, rows, (row) => sums.store(row, terms.zero));
    forRange(0, stretches, (stretch) => {
      const [left, end] = [stretch.shl(STRETCH_BITS), ends.at(first.add(stretch))];
      const addParcel = (): void => {
        const last = next
          .or(PARCEL - 1)
          .add(1)
          .min(end);
        const stop = last.sub(last.sub(next).and(BATCH - 1));
        values.open(headerAt(headers, next.div(PARCEL)), (parcel) => {
          forRange(next, stop, (at) => addEntries(parcel, left, at, BATCH), BATCH);
          forRange(stop, last, (at) => addEntries(parcel, left, at, 1));
        });
        next.set(last);
      };
      whileLoop(() => next.lt(end), addParcel);
    });
    terms.finishRange(top, top.add(rows), (row) => sums.at(row.sub(top)));
  });
});

export function bandSpmv(job: Job, product: ProductKind, bands: Bands, terms: Vectors): void {
  const { cuts, stretches, ends, index, values } = bands;
  const args = { cuts, stretches, ends, index, headers: values.headers, values: values.views, terms };
  job.run(multiplyKernel(product, values.codings), cuts.length - 1, args, index.length / 2 + terms.y.length);
}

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
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Job } from '../../../runtime/job.js';
import { AHEAD } from '../../prefetch.js';
import { type ProductKind, type Vectors, vectors } from '../product.js';
import { type Bands, HEIGHT, STRETCH_BITS } from './pack.js';

/** Entries that share a turn of the loop, and its prefetches. */
const BATCH = 8;

/** Elements of x asked for ahead of the sweep. */
const COLUMNS_AHEAD = 2048;

const multiplyKernel = memo((product: ProductKind) => {
  const bands = { cuts: input('i32'), stretches: int, ends: input('i32'), index: input('u16') };
  const params = { ...bands, values: input(product.matrix), terms: vectors(product) };
  return kernel('bandSpmv', params, ({ cuts, stretches, ends, index, values, terms }, band) => {
    const sums = localArray(product.sum, HEIGHT);
    const [top, first] = [cuts.at(band), band.mul(stretches)];
    const rows = cuts.at(band.add(1)).sub(top);
    const next = variable(choose(band.gt(0), () => ends.at(first.sub(1)), 0));

    function addEntries(left: Expr, at: Expr, count: number): void {
      const pairs = at.mul(2);
      const half = (entry: number, which: number): Expr => index.at(pairs.add(2 * entry + which));
      values.prefetch(at.add(AHEAD));
      index.prefetch(pairs.add(2 * AHEAD));
      terms.x.prefetch(left.add(COLUMNS_AHEAD).add(half(0, 0)));
      for (const entry of sequence(count)) {
        const term = terms.times(values.at(at.add(entry)), terms.x.at(left.add(half(entry, 0))));
        sums.update(half(entry, 1), (sum) => terms.add(sum, term));
      }
    }

    forRange(0, rows, (row) => sums.store(row, terms.zero));
    forRange(0, stretches, (stretch) => {
      const [left, end] = [stretch.shl(STRETCH_BITS), ends.at(first.add(stretch))];
      const stop = end.sub(end.sub(next).and(BATCH - 1));
      forRange(next, stop, (at) => addEntries(left, at, BATCH), BATCH);
      forRange(stop, end, (at) => addEntries(left, at, 1));
      next.set(end);
    });
    terms.finishRange(top, top.add(rows), (row) => sums.at(row.sub(top)));
  });
});

export function bandSpmv(job: Job, product: ProductKind, bands: Bands, terms: Vectors): void {
  const { cuts, stretches, ends, index, values } = bands;
  const args = { cuts, stretches, ends, index, values, terms };
  job.run(multiplyKernel(product), cuts.length - 1, args, values.length + terms.y.length);
}

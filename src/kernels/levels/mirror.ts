/** Finding an entry's mirror image in a square pattern with sorted rows: where (j, i) is, given (i, j). */
import {
  type BoundOf,
  choose,
  type Expr,
  input,
  int,
  kernel,
  output,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { parentsOf } from '../primitives/search.js';
import type { CsrIndex } from './csr.js';

/** In a longer range than this, every other probe is placed as if the columns were evenly spread. */
const LEAST_INTERPOLATED = 64;

export const squarePattern = { rows: int, ptr: input('i32'), idx: input('i32') };

interface Entry {
  readonly at: Expr;
  readonly row: Expr;
  readonly column: Expr;
  readonly wanted: Expr;
}

/** The place of each wanted entry's image, or −1. The searches go in step, so that their loads overlap. */
export function mirrorsOf({ rows, ptr, idx }: BoundOf<typeof squarePattern>, entries: readonly Entry[]): Expr[] {
  const searches = entries.map(({ at, row, column, wanted }) => {
    const [low, high] = [0, 1].map((side) => variable(choose(wanted, () => ptr.at(column.add(side)), 0)));
    // On a grid, the k-th entry from the end of its row has the k-th from the start of another for its image.
    const [guess, length] = [ptr.at(row.add(1)).sub(1).sub(at), high.sub(low)];
    // Only so many columns can come before the image, and after it, which in a full row leaves it one place.
    const probe = variable(low.add(guess.max(length.sub(rows.sub(row))).min(row.min(length.sub(1)))));
    return { row, low, high, probe, below: variable(-1), above: variable(rows), image: variable(-1) };
  });
  const step = variable(0);
  whileLoop(
    () => searches.map(({ low, high }) => low.lt(high)).reduce((a, b) => a.or(b)),
    () => {
      const found = searches.map(({ low, high, probe }) => choose(low.lt(high), () => idx.at(probe), -1));
      searches.forEach(({ row, low, high, probe, below, above, image }, k) =>
        when(low.lt(high), () => {
          const [column, isBelow] = [found[k], found[k].lt(row)];
          // Columns are distinct, so the image is no further away than its column is.
          const furthest = probe.add(row.sub(column).min(high.sub(probe)));
          image.set(column.eq(row).select(probe, -1));
          low.set(isBelow.select(probe.add(1), low.max(furthest)));
          high.set(isBelow.select(high.min(furthest.add(1)), probe));
          below.set(isBelow.select(column, below));
          above.set(isBelow.select(above, column));
          const width = high.sub(low);
          probe.set(low.add(width.shr(1)));
          when(width.gt(LEAST_INTERPOLATED).and(step.and(3).ne(3)), () => {
            const fraction = row.sub(below).to('f32').div(above.sub(below).to('f32'));
            probe.set(low.add(fraction.mul(width.to('f32')).to('i32').min(width.sub(1))));
          });
        }),
      );
      step.set(step.add(1));
    },
  );
  return searches.map(({ image }) => image);
}

const placesKernel = kernel(
  'findMirrors',
  { A: struct(squarePattern), rows: input('i32'), places: output('i32') },
  ({ A, rows, places }, at) => {
    const [row, column] = [rows.at(at), A.idx.at(at)];
    const [image] = mirrorsOf(A, [{ at, row, column, wanted: row.ne(column) }]);
    places.store(at, row.eq(column).select(at, image));
  },
);

/** For each entry (i, j), whose i is in `rows`, the place of (j, i), or −1. */
export function mirrorPlaces(job: Job, A: CsrIndex, rows = parentsOf(job, A.ptr, A.nnz)): Indices {
  const places = job.alloc('i32', A.nnz);
  job.run(placesKernel, A.nnz, { A, rows, places }, 4 * A.nnz);
  return places;
}

/**
 * Aᵀ on a GPU when the pattern is symmetric, as that of most meshes and many graphs is. The pattern is then its own
 * transpose, and each value only changes places with its mirror image. Entries above the diagonal search for theirs,
 * and the pattern is symmetric if that leaves no entry unmatched.
 */
import {
  type BoundOf,
  choose,
  type Expr,
  groupKernel,
  input,
  int,
  memo,
  output,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job, Steps } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import { carried } from '../primitives/move.js';
import { parentFinder, parentFinderOf } from '../primitives/search.js';
import type { Csr } from './csr.js';

const GROUP = 256;
/** Entries a thread. More keep more loads in flight, but each waits for the longest search. */
const PER_THREAD = 2;
/** In a longer range than this, every other probe is placed as if the columns were evenly spread. */
const LEAST_INTERPOLATED = 64;

const pattern = { rows: int, ptr: input('i32'), idx: input('i32') };

interface Entry {
  readonly at: Expr;
  readonly row: Expr;
  readonly column: Expr;
  readonly wanted: Expr;
}

/** Each wanted entry's image, or −1. The searches go in step, so that their loads overlap. */
function imagesOf({ rows, ptr, idx }: BoundOf<typeof pattern>, entries: readonly Entry[]): Expr[] {
  const searches = entries.map(({ at, row, column, wanted }) => {
    const [low, high] = [0, 1].map((side) => variable(choose(wanted, () => ptr.at(column.add(side)), 0)));
    // On a grid, the k-th entry from the end of its row has the k-th from the start of another for its image.
    const probe = variable(low.add(ptr.at(row.add(1)).sub(1).sub(at)).min(high.sub(1)));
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

const mirrorKernel = memo((type: ElementType, capabilities: Capabilities) => {
  const params = { A: struct(pattern), nnz: int, rowOf: parentFinder, values: input(type), out: output(type) };
  return groupKernel('mirrorValues', GROUP, { ...params, unmatched: output('i32') }, (args, group) => {
    const { A, nnz, rowOf, values, out, unmatched } = args;
    const places = sequence(PER_THREAD).map((k) => group.index.mul(PER_THREAD).add(k).mul(GROUP).add(group.thread));
    const clamped = places.map((at) => at.min(nnz.sub(1)));
    const columns = clamped.map((at) => A.idx.at(at));
    const entries = clamped.map((at, k) => {
      const [row, column, isReal] = [rowOf(at), columns[k], places[k].lt(nnz)];
      return { at, row, column, isReal, wanted: isReal.and(column.ge(row)) };
    });
    const images = imagesOf(A, entries);
    const theirs = images.map((image, k) => values.at(image.ge(0).select(image, entries[k].at)));
    const own = entries.map(({ at }) => values.at(at));
    const balance = variable(0);
    entries.forEach(({ at, isReal }, k) => {
      balance.set(balance.add(isReal.to('i32')));
      when(images[k].ge(0), () => {
        out.store(at, theirs[k]);
        out.store(images[k], own[k]);
        balance.set(balance.sub(images[k].eq(at).select(1, 2)));
      });
    });
    const { total } = groupSum(group, capabilities, balance.get());
    when(group.thread.eq(0).and(total.ne(0)), () => unmatched.atomic('add', 0, total));
  });
});

/** The transpose, which shares the matrix's pattern, or undefined if that is not symmetric. */
export function* transposeByMirroring(job: Job, A: Csr): Steps<Omit<Csr, 'nnz'> | undefined> {
  const { nnz } = A;
  const [out, unmatched] = [job.alloc(A.values.type, nnz), job.zeros('i32', 1)];
  const args = { A, nnz, rowOf: parentFinderOf(job, A.ptr, nnz), values: carried(A.values), out: carried(out) };
  job.run(mirrorKernel(args.out.type, job.capabilities), Math.ceil(nnz / (GROUP * PER_THREAD)), { ...args, unmatched });
  if ((yield* job.readInt(unmatched, 0)) === 0) return { ...A, values: out };
  job.free(out);
  return undefined;
}

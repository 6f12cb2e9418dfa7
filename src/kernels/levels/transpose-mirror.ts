/**
 * Aᵀ on a GPU when the pattern is symmetric, as that of most meshes and many graphs is. The pattern is then its own
 * transpose, and each value only changes places with its mirror image. Entries above the diagonal search for theirs,
 * and the pattern is symmetric if that leaves no entry unmatched.
 */
import { groupKernel, input, int, memo, output, struct, variable, when } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job, Steps } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import { carried } from '../primitives/move.js';
import { parentFinder, parentFinderOf } from '../primitives/search.js';
import type { Csr } from './csr.js';
import { mirrorsOf, squarePattern } from './mirror.js';

const GROUP = 256;
/** Entries a thread. More keep more loads in flight, but each waits for the longest search. */
const PER_THREAD = 2;

const mirrorKernel = memo((type: ElementType, capabilities: Capabilities) => {
  const params = { A: struct(squarePattern), nnz: int, rowOf: parentFinder, values: input(type), out: output(type) };
  return groupKernel('mirrorValues', GROUP, { ...params, unmatched: output('i32') }, (args, group) => {
    const { A, nnz, rowOf, values, out, unmatched } = args;
    const places = sequence(PER_THREAD).map((k) => group.index.mul(PER_THREAD).add(k).mul(GROUP).add(group.thread));
    const clamped = places.map((at) => at.min(nnz.sub(1)));
    const columns = clamped.map((at) => A.idx.at(at));
    const entries = clamped.map((at, k) => {
      const [row, column, isReal] = [rowOf(at), columns[k], places[k].lt(nnz)];
      return { at, row, column, isReal, wanted: isReal.and(column.ge(row)) };
    });
    const images = mirrorsOf(A, entries);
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

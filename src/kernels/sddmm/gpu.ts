/**
 * A sampled product on a GPU. A team of threads lies along the depth, so that it reads whole lines, and works on a
 * batch of entries at once, so that many loads are in flight. At the end its threads trade their partial sums through
 * workgroup memory, and each finishes an entry.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  memo,
  type Memory,
  reduceTree,
  type Source,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { gpuWidth, powerAbove } from '../spmm/widths.js';
import type { Product } from '../spmv/product.js';
import { type Sampling, samplingOf } from './problem.js';

export const sddmmTuning = {
  team: 8,
  batch: 8,
  size: 128,
  resident: 1024,
  skip: true,
  tile: 1024,
  aspect: 1,
  tiledSize: 1024,
};

/** Elements between the rows of partial sums, which puts a team's rows in different banks. */
const PADDING = 4;

const gpuKernel = memo(
  (
    product: Product,
    outerIsLeft: boolean,
    permuted: boolean,
    subgroups: boolean,
    width: number,
    team: number,
    batch: number,
    size: number,
    resident: number,
    skip: boolean,
  ) => {
    const params = { sampling: samplingOf(product, outerIsLeft, true) };
    return groupKernel('sddmm', { size, residents: resident / size }, params, ({ sampling }, group) => {
      const { outer, inner, places, count, outerLines, innerLines, depth, addTerm, finish } = sampling;
      const { ring, sum: type } = product;
      const { thread } = group;
      const member = thread.and(team - 1);
      const first = group.index
        .mul(size / team)
        .add(thread.shr(Math.log2(team)))
        .mul(batch);

      // Past the end of the list, a batch repeats the last entry.
      const linesIn = (list: Source): Expr[] => {
        const lines = sequence(batch).map(() => variable(0));
        const take = (found: Expr[]): void => lines.forEach((line, k) => line.set(found[k].mul(depth)));
        when(
          first.add(batch).le(count),
          () => take(unpack(list.vectorAt(first, batch, { aligned: true }))),
          () => take(sequence(batch).map((k) => list.at(first.add(k).min(count.sub(1))))),
        );
        return lines;
      };
      const [outers, inners] = [linesIn(outer), linesIn(inner)];

      const sums = sequence(batch).map(() => variable<Value>(constant(type, ring.zero(type))));
      const addTerms = (at: Expr): void => {
        const load = (lines: Source<Value>, line: Expr): Value =>
          lines.vectorAt(line.add(at), width, { aligned: true });
        const rights = inners.map((line) => load(innerLines, line));
        let left = load(outerLines, outers[0]);
        sums.forEach((sum, k) => {
          if (k > 0)
            left = skip
              ? choose(outers[k].ne(outers[k - 1]), () => load(outerLines, outers[k]), left)
              : load(outerLines, outers[k]);
          const elements = unpack(rights[k]);
          sum.set(unpack(left).reduce((partial, element, j) => addTerm(partial, element, elements[j]), sum));
        });
      };
      forRange(member.mul(width), depth, addTerms, team * width);

      const partials: Memory<Value> = group.shared(type, batch * (size + PADDING));
      sums.forEach((sum, k) => partials.store(thread.add(k * (size + PADDING)), sum));
      if (subgroups) group.subgroupBarrier();
      else group.barrier();
      for (const turn of sequence(Math.ceil(batch / team))) {
        const own = member.add(turn * team);
        const entry = first.add(own);
        when(own.lt(batch).and(entry.lt(count)), () => {
          const start = own.mul(size + PADDING).add(thread.sub(member));
          const run = Math.min(team, PADDING);
          const shares = sequence(team / run).map((k) => partials.vectorAt(start.add(k * run), run, { aligned: true }));
          finish(permuted ? places.at(entry) : entry, reduceTree(shares.flatMap(unpack), ring.add));
        });
      }
    });
  },
);

export function gpuSddmm(job: Job, product: Product, outerIsLeft: boolean, sampling: Sampling): void {
  const { count, depth, places } = sampling;
  const { subgroups, groupSize, groupBytes } = job.capabilities;
  const { batch, resident, skip } = sddmmTuning;
  const width = gpuWidth(product, depth);
  const team = Math.min(powerAbove(depth / width), sddmmTuning.team);
  let size = Math.min(places ? sddmmTuning.tiledSize : sddmmTuning.size, groupSize);
  while (batch * (size + PADDING) * bytesOf(product.sum) > groupBytes) size /= 2;
  const chosen = gpuKernel(
    product,
    outerIsLeft,
    places !== undefined,
    subgroups,
    width,
    team,
    batch,
    size,
    resident,
    skip,
  );
  job.run(chosen, Math.ceil(count / ((size / team) * batch)), { sampling });
}

/**
 * A sampled product on a GPU. A team of threads takes a batch of entries, and lies along the depth, so that it reads
 * whole lines. At the end its threads trade their partial sums through workgroup memory, and each finishes an entry.
 */
import {
  type Expr,
  groupKernel,
  input,
  memo,
  type Memory,
  reduceTree,
  type Source,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { LONGEST_PLAIN_SUM } from '../../compiler/math/sum.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { powerAbove } from '../powers.js';
import { gpuWidth } from '../spmm/widths.js';
import type { ProductKind } from '../spmv/product.js';
import { forTermsIn, zeroOf } from '../semiring.js';
import { type Batches, PADDING } from './batches.js';
import { type Sampling, samplingOf } from './problem.js';

/** Elements between the rows of partial sums, which puts a team's rows in different banks. */
const SKEW = 4;
/** Threads a team. Eight read a whole cache line at once; where that is all a line has, fewer have less to trade. */
const TEAM = { shortLines: 4, longLines: 8, alone: 16 };
/** Threads a workgroup. Batches of a tile share lines, so more of them should run together. */
const GROUP = { byRows: 64, byTiles: 256, alone: 1024 };
/** A tile has a multiprocessor alone from this many vectors a line, if there are batches enough for so many rounds. */
const ALONE = { vectors: 128, rounds: 4 };
/** Threads that should fit on a multiprocessor, which leaves each 64 registers. */
const RESIDENT_THREADS = 1024;

const gpuKernel = memo(
  (
    product: ProductKind,
    outerIsLeft: boolean,
    subgroups: boolean,
    width: number,
    team: number,
    slots: number,
    size: number,
    isDeep: boolean,
  ) => {
    const params = { sampling: samplingOf(product, outerIsLeft, true), places: input('i32') };
    return groupKernel('sddmm', { size, residents: RESIDENT_THREADS / size }, params, ({ sampling, places }, group) => {
      const { outer, inner, count, outerLines, innerLines, depth, addTerm, valueAt, finish } = sampling;
      const { ring, sum: type } = product;
      const { thread } = group;
      const member = thread.and(team - 1);
      // Teams past the last batch repeat it, and store nothing.
      const number = group.index.mul(size / team).add(thread.shr(Math.log2(team)));
      const batch = number.min(count.sub(1));
      const outerLine = outer.at(batch).mul(depth);
      const innerLine = unpack(inner.vectorAt(batch.mul(slots), slots, { aligned: true, streaming: true })).map(
        (line) => line.mul(depth),
      );
      // Asked for now, the values arrive while the lines do.
      const own = sequence(Math.ceil(slots / team)).map((turn) => {
        const slot = member.add(turn * team);
        const place = places.at(batch.mul(slots).add(slot.min(slots - 1)), { streaming: true });
        return { slot, place, value: valueAt(place.max(0)) };
      });

      const sums = sequence(slots).map(() => variable<Value>(zeroOf(ring, type)));
      const addTerms = (at: Expr): void => {
        const load = (lines: Source<Value>, line: Expr): Value[] =>
          unpack(lines.vectorAt(line.add(at), width, { aligned: true }));
        const [shared, others] = [load(outerLines, outerLine), innerLine.map((line) => load(innerLines, line))];
        sums.forEach((sum, k) => sum.set(shared.reduce((partial, one, j) => addTerm(partial, one, others[k][j]), sum)));
      };
      forTermsIn(ring, isDeep ? sums : [], member.mul(width), depth, addTerms, team * width);

      const partials: Memory<Value> = group.shared(type, slots * (size + SKEW));
      sums.forEach((sum, k) => partials.store(thread.add(k * (size + SKEW)), sum));
      if (subgroups) group.subgroupBarrier();
      else group.barrier();
      for (const { slot, place, value } of own) {
        when(number.lt(count).and(slot.lt(slots)).and(place.ne(PADDING)), () => {
          const [start, run] = [slot.mul(size + SKEW).add(thread.sub(member)), Math.min(team, SKEW)];
          const shares = sequence(team / run).map((k) => partials.vectorAt(start.add(k * run), run, { aligned: true }));
          finish(place, value, reduceTree(shares.flatMap(unpack), ring.add));
        });
      }
    });
  },
);

export function gpuSddmm(job: Job, product: ProductKind, outerIsLeft: boolean, sampling: Sampling & Batches): void {
  const { count, depth, places, slots, tiled } = sampling;
  const { subgroups, groupBytes, groupSize, workers } = job.capabilities;
  const width = gpuWidth(product, depth);
  const vectors = powerAbove(depth / width);
  const fits = (size: number): boolean =>
    size <= groupSize && slots * (size + SKEW) * bytesOf(product.sum) <= groupBytes;
  const isLarge = vectors >= ALONE.vectors && count * TEAM.alone >= ALONE.rounds * workers * GROUP.alone;
  const alone = tiled && isLarge && fits(GROUP.alone);
  const usualTeam = vectors > TEAM.longLines ? TEAM.longLines : Math.min(vectors, TEAM.shortLines);
  const usualSize = tiled && fits(GROUP.byTiles) ? GROUP.byTiles : GROUP.byRows;
  const [team, size] = alone ? [TEAM.alone, GROUP.alone] : [usualTeam, usualSize];
  const chosen = gpuKernel(product, outerIsLeft, subgroups, width, team, slots, size, depth > team * LONGEST_PLAIN_SUM);
  job.run(chosen, Math.ceil((count * team) / size), { sampling, places });
}

/**
 * Sparse × dense on a GPU. A team of threads takes one segment and one slab of columns. Its threads lie side by side
 * across the slab, so that they read whole lines of X; where X is too narrow to keep them busy, several such ranks
 * share the segment's entries, and add up at the end. Slabs run one after another, which keeps less of X in the cache.
 */
import {
  type Expr,
  groupKernel,
  int,
  memo,
  type Memory,
  pack,
  reduceTree,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { accumulate } from '../semiring.js';
import type { Product } from '../spmv/product.js';
import { type Problem, workOn } from './problem.js';
import { gpuWidth, powerAbove, powerBelow } from './widths.js';

export interface Teams {
  /** Elements a vector, and vectors a thread. */
  readonly width: number;
  readonly vectors: number;
  /** Threads across a slab, and ranks of them in a team. */
  readonly across: number;
  readonly ranks: number;
  /** Entries whose loads a thread has in flight at once. */
  readonly unroll: number;
  /** Threads a workgroup, and threads that should fit on a multiprocessor. */
  readonly size: number;
  readonly resident: number;
}

export const gpuTuning: { teams: Partial<Teams> } = { teams: {} };

/** The sum of a vector over the ranks of a team, in its first rank. */
function totalOverRanks(group: Workgroup, product: Product, teams: Teams, shuffles: boolean, own: Value): Value {
  const { width, across, ranks, size } = teams;
  const { add } = product.ring;
  if (shuffles) {
    const swap = (value: Value, step: number): Value =>
      pack(unpack(value).map((one) => group.shuffle('xor', one, across << step)));
    return sequence(Math.log2(ranks)).reduce((total, step) => add(total, swap(total, step)), own);
  }
  const shares: Memory<Value> = group.shared(product.sum, size * width);
  shares.store(group.thread.mul(width), own, { aligned: true });
  group.barrier();
  const shareOf = (rank: number): Value =>
    shares.vectorAt(group.thread.xor(rank * across).mul(width), width, { aligned: true });
  return reduceTree(sequence(ranks).map(shareOf), add);
}

const teamsOf = memo(
  (width: number, vectors: number, across: number, ranks: number, unroll: number, size: number, resident: number) => ({
    ...{ width, vectors, across, ranks },
    ...{ unroll, size, resident },
  }),
);

const gpuKernel = memo((product: Product, masked: boolean, teams: Teams, shuffles: boolean) => {
  const { width, vectors, across, ranks, unroll, size, resident } = teams;
  const params = { work: workOn({ product, masked, width, aligned: true }), groups: int };
  return groupKernel('spmm', { size, residents: resident / size }, params, ({ work, groups }, group) => {
    const { matrix, segments, columns } = work.args;
    const { thread } = group;
    const slab = group.index.div(groups);
    const team = thread.shr(Math.log2(across * ranks));
    const number = group.index
      .sub(slab.mul(groups))
      .mul(size / (across * ranks))
      .add(team);
    const rank = thread.shr(Math.log2(across)).and(ranks - 1);
    // Threads past the last segment or column repeat it, and store nothing.
    const first = slab
      .mul(vectors * across)
      .add(thread.and(across - 1))
      .mul(width);
    const starts = sequence(vectors).map((k) => first.add(k * across * width).min(columns.sub(width)));
    const segment = work.segment(number.min(segments.count.sub(1)), starts);
    const { end } = segment;

    const sums = starts.map(() => variable(work.zeros));
    const next = variable(segment.begin.add(rank));
    const addEntries = (mayOverrun: boolean): void => {
      const start = next.get();
      const wanted = sequence(unroll).map((k) => start.add(k * ranks));
      const entries = wanted.map((entry): Expr => (mayOverrun ? entry.min(end.sub(1)) : entry));
      const lines = entries.map((entry) => matrix.idx.at(entry).mul(columns));
      const values = entries.map((entry) => work.valueAt(entry));
      const elements = lines.map((line) => starts.map((column) => work.elementsAt(line.add(column))));
      wanted.forEach((entry, k) =>
        sums.forEach((sum, v) => {
          const added = accumulate(product.ring, sum, values[k], elements[k][v], true);
          sum.set(mayOverrun && k > 0 ? entry.lt(end).select(added, sum) : added);
        }),
      );
      next.set(start.add(unroll * ranks));
    };
    whileLoop(
      () => next.add((unroll - 1) * ranks).lt(end),
      () => addEntries(false),
    );
    when(next.lt(end), () => addEntries(true));

    const totals = sums.map((sum) => (ranks > 1 ? totalOverRanks(group, product, teams, shuffles, sum) : sum));
    when(number.lt(segments.count).and(rank.eq(0)).and(first.lt(columns)), () => work.emit(segment, starts, totals));
  });
});

function teamsFor(job: Job, product: Product, { matrix, segments, columns }: Problem): Teams {
  const width = gpuWidth(product, columns);
  const across = Math.min(powerAbove(columns / width), 16);
  const ranks = powerBelow(Math.max(1, Math.min(SUBGROUP / 2 / across, matrix.nnz / segments.count / 4)));
  const t = { width, vectors: 1, across, ranks, unroll: 4, size: 128, resident: 1024, ...gpuTuning.teams };
  return teamsOf(t.width, t.vectors, t.across, t.ranks, t.unroll, t.size, t.resident);
}

export function gpuSpmm(job: Job, product: Product, problem: Problem): void {
  const teams = teamsFor(job, product, problem);
  const { width, vectors, across, ranks, size } = teams;
  const groups = Math.ceil((problem.segments.count * across * ranks) / size);
  const slabs = Math.ceil(problem.columns / (width * vectors * across));
  const chosen = gpuKernel(product, problem.allowed !== undefined, teams, job.capabilities.subgroups);
  job.run(chosen, groups * slabs, { work: problem, groups });
}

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
import type { ProductKind } from '../spmv/product.js';
import { type SpmmProblem, type Segment, type Work, workOn } from './problem.js';
import { SEGMENT_WORDS } from './segments.js';
import { BANK_THREADS, type Teams, teamsFor } from './teams.js';

/** Entries whose loads a thread has in flight at once. More waste loads at the end of each short row. */
const UNROLL = 4;
/** A wide product asks for the entries, and the segments, that lie so far on. Each is a wait for memory saved. */
const AHEAD = { entries: 2 ** 16, segments: 2 ** 11 };
/** Threads that should fit on a multiprocessor, which leaves each 64 registers. */
const RESIDENT_THREADS = 1024;

/** The sum of a vector over the ranks of a team, in its first rank. */
function totalOverRanks(group: Workgroup, product: ProductKind, teams: Teams, shuffles: boolean, own: Value): Value {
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

/** The first members of a team each start to bring in one thing that a later team will need. */
function askAhead({ args: { matrix, segments } }: Work, { begin, end }: Segment, number: Expr, member: Expr): void {
  const entry = begin.add(matrix.nnz.sub(1).sub(begin).min(AHEAD.entries));
  const segment = number.add(AHEAD.segments).min(segments.count.sub(1));
  when(begin.lt(end), () =>
    [matrix.idx, matrix.values].forEach((list, k) => when(member.eq(k), () => list.prefetch(entry))),
  );
  when(member.eq(2), () => segments.words.prefetch(segment.mul(SEGMENT_WORDS)));
}

const gpuKernel = memo((product: ProductKind, masked: boolean, teams: Teams, shuffles: boolean) => {
  const { width, vectors, across, ranks, exact, alignsEntries, size } = teams;
  const params = { work: workOn({ product, masked, width, aligned: true }), groups: int };
  return groupKernel('spmm', { size, residents: RESIDENT_THREADS / size }, params, ({ work, groups }, group) => {
    const { matrix, segments, columns } = work.args;
    const { thread } = group;
    const slab = group.index.div(groups);
    const team = thread.shr(Math.log2(across * ranks));
    const number = group.index
      .rem(groups)
      .mul(size / (across * ranks))
      .add(team);
    const rank = thread.shr(Math.log2(across)).and(ranks - 1);
    // Threads past the last segment or column repeat it, and store nothing.
    const first = slab
      .mul(vectors * across)
      .add(thread.and(across - 1))
      .mul(width);
    // Two teams that load at once take opposite halves of their lines, so that they meet different banks.
    const alternates = vectors === 2 && 2 * across === BANK_THREADS;
    const steps = sequence(vectors).map((k) =>
      alternates
        ? team
            .add(k)
            .and(1)
            .mul(across * width)
        : k * across * width,
    );
    const starts = steps.map((step) => first.add(step).min(columns.sub(width)));
    const segment = work.segment(number.min(segments.count.sub(1)), starts);

    if (vectors === 2) askAhead(work, segment, number, thread.and(across * ranks - 1));

    const sums = starts.map(() => variable(work.zeros));
    /** Adds some entries' terms, loading all of them first. Those that are not `wanted` are dropped. */
    const addTerms = (lines: Expr[], values: Value[], wanted: (Expr | undefined)[] = []): void => {
      const elements = lines.map((line) => {
        const place = work.placeOf(line, starts[0]);
        return steps.map((step, v) =>
          work.elementsAt(exact && !alternates ? place.add(step) : work.placeOf(line, starts[v])),
        );
      });
      values.forEach((value, k) =>
        sums.forEach((sum, v) => {
          const added = accumulate(product.ring, sum, value, elements[k][v], true);
          sum.set(wanted[k]?.select(added, sum) ?? added);
        }),
      );
    };
    const next = variable(segment.begin.add(rank));
    /** One step's entries, or with `end` those of them that are before it. */
    const addStep = (end?: Expr): void => {
      const start = next.get();
      if (alignsEntries && !end) {
        const lines = matrix.idx.vectorAt(start, UNROLL, { aligned: true });
        return addTerms(unpack(lines), unpack(work.valueAt(start, UNROLL)));
      }
      const step = sequence(UNROLL).map((k) => start.add(k * ranks));
      const entries = end ? step.map((entry) => entry.min(end.sub(1))) : step;
      addTerms(
        entries.map((entry) => matrix.idx.at(entry)),
        entries.map((entry) => work.valueAt(entry)),
        end && step.map((entry, k) => (k > 0 ? entry.lt(end) : undefined)),
      );
    };

    if (alignsEntries) {
      const boundary = next
        .add(UNROLL - 1)
        .and(-UNROLL)
        .min(segment.end);
      when(next.lt(boundary), () => addStep(boundary));
      next.set(boundary);
    }
    whileLoop(
      () => next.add((UNROLL - 1) * ranks).lt(segment.end),
      () => {
        addStep();
        next.set(next.add(UNROLL * ranks));
      },
    );
    when(next.lt(segment.end), () => addStep(segment.end));

    sums.forEach((sum, v) => {
      const total = ranks > 1 ? totalOverRanks(group, product, teams, shuffles, sum) : sum;
      const isOwn = number.lt(segments.count).and(rank.eq(0)).and(first.add(steps[v]).lt(columns));
      when(isOwn, () => work.emit(segment, [starts[v]], [total]));
    });
  });
});

export function gpuSpmm(job: Job, product: ProductKind, problem: SpmmProblem): void {
  const teams = teamsFor(job.capabilities, product, problem);
  const { width, vectors, across, ranks, size } = teams;
  const groups = Math.ceil((problem.segments.count * across * ranks) / size);
  const slabs = Math.ceil(problem.columns / (width * vectors * across));
  const chosen = gpuKernel(product, problem.allowed !== undefined, teams, job.capabilities.subgroups);
  job.run(chosen, groups * slabs, { work: problem, groups });
}

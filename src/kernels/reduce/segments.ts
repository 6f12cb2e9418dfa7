/**
 * Totals of the segments that a `ptr` cuts a list into, balanced as in Merrill and Garland's merge-based SpMV. Taking
 * an entry and ending a segment are one step each, and a tile is a fixed number of steps. The tile in which a segment
 * ends writes its total, and what earlier tiles carry for it is added afterwards, in order.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  constant,
  type Expr,
  foldLanes,
  forRange,
  groupKernel,
  input,
  int,
  type Kernel,
  kernel,
  memo,
  type Memory,
  output,
  type Param,
  pack,
  type Source,
  splat,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { bytesOf, type DType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { walkWithin } from '../map/bindings.js';
import type { Formula } from '../map/formula.js';
import { type Domain, kernelFor, type WalkParam } from '../map/walk.js';
import { AHEAD } from '../prefetch.js';
import { groupScan } from '../primitives/collective.js';
import { cutRows } from '../primitives/merge-path.js';
import { Accumulator, type Monoid, ofPartials, type Totals, typeOfTotals } from './totals.js';

/** Each tile costs a search and a carry. Longer ones would leave cores idle on a mid-sized matrix. */
const CPU_TILE = 16384;
/** Halved for wide types. More lanes spare more rows a branch that cannot be foreseen, and take longer to add up. */
const CPU_LANES = 8;

const GROUP = 128;
/** Bytes a GPU thread stages. Its steps are odd in number, so that threads read different banks. */
const BYTES_A_THREAD = 96;
const MOST_STEPS = 15;

type Written = Param<Memory<Value>, DeviceBuffer>;
type Read = Param<Source, Indices | undefined>;
type SegmentParams = { walker: WalkParam; ptr: Read; starts: Read; steps: typeof int; out: Written; carries: Written };
type SegmentKernel = Kernel<ArgumentsOf<SegmentParams>>;

const startsKernel = kernel(
  'segmentStarts',
  { ptr: input('i32'), segments: int, tile: int, starts: output('i32') },
  ({ ptr, segments, tile, starts }, item) =>
    starts.store(
      item,
      cutRows((row) => ptr.at(row), 0, segments, item.mul(tile)),
    ),
);

/** A tile's segments and entries. It ends those before `last`, and carries what it has of that one. */
function boundsOf(
  { starts, steps }: BoundOf<SegmentParams>,
  index: Expr,
  tile: number,
): Record<'first' | 'last' | 'begin' | 'end', Expr> {
  const [first, last] = [starts.at(index), starts.at(index.add(1))];
  return { first, last, begin: index.mul(tile).sub(first), end: index.add(1).mul(tile).min(steps).sub(last) };
}

function cpuKernel(params: SegmentParams, sum: Accumulator, lanes: number): SegmentKernel {
  return kernel('totalSegments', params, (args, index) => {
    const { walker, ptr, out, carries } = args;
    const { first, last, begin, end } = boundsOf(args, index, CPU_TILE);
    const next = variable(begin);
    const [nothing, ranks] = [
      sum.identity.map((none) => splat(none, lanes)),
      pack(sequence(lanes).map((k) => constant('i32', k))),
    ];
    const termsAt = (at: Expr): Value[] => {
      walker.prefetch(walker.seek(at.add(AHEAD)));
      return walker.evaluate(walker.seek(at), lanes);
    };
    const totalUpTo = (stop: Expr): Value[] => {
      const [wide, rest] = [sum.start(nothing), stop.sub(next).and(lanes - 1)];
      const whole = stop.sub(rest);
      const addFirst = (count: Expr | number, terms: readonly Value[]): void =>
        sum.add(
          wide,
          terms.map((term, k) => ranks.lt(count).select(term, nothing[k])),
        );
      sum.forTerms(wide, next, whole, (at) => sum.add(wide, termsAt(at)), lanes);
      // The rest is one more vector, less the lanes that belong to later segments: short rows then take no branch.
      when(
        end.sub(whole).ge(lanes),
        () => addFirst(rest, termsAt(whole)),
        () => forRange(whole, stop, (at) => addFirst(1, walker.evaluate(walker.seek(at)))),
      );
      next.set(stop);
      return wide.map((total) => foldLanes(total.get(), (a, b) => sum.combine([a], [b])[0]));
    };
    forRange(first, last, (segment) => sum.store(out, segment, totalUpTo(ptr.at(segment.add(1)))));
    sum.store(carries, index, totalUpTo(end));
  });
}

function gpuKernel(params: SegmentParams, sum: Accumulator, each: number, subgroups: boolean): SegmentKernel {
  const tile = GROUP * each;
  return groupKernel('totalSegments', GROUP, params, (args, group) => {
    const { walker, ptr, steps, out, carries } = args;
    const { first, last, begin, end } = boundsOf(args, group.index, tile);
    const staged = group.shared(sum.type, tile * sum.count) as Memory<Value>;
    // Clamping in place of a test for each load lets them all be in flight at once.
    when(begin.lt(end), () => {
      const slots = sequence(each).map((k) => group.thread.add(k * GROUP));
      const loaded = slots.map((slot) => walker.evaluate(walker.seek(begin.add(slot).min(end.sub(1)))));
      slots.forEach((slot, k) => sum.store(staged, slot, loaded[k]));
    });
    group.barrier();

    const from = group.index.mul(GROUP).add(group.thread).mul(each).min(steps);
    const to = from.add(each).min(steps);
    const [ownFirst, ownLast] = [from, to].map((step) => cutRows((row) => ptr.at(row), first, last, step));
    const totalOf = (start: Expr, stop: Expr): Value[] => {
      const running = sum.start();
      forRange(start.sub(begin), stop.sub(begin), (slot) => sum.add(running, sum.load(staged, slot)));
      return running;
    };
    const endsOne = ownFirst.lt(ownLast);
    const tail = totalOf(ptr.at(ownLast).max(from.sub(ownFirst)), to.sub(ownLast));
    const { before, total } = groupScan<Value[]>(
      group,
      { subgroups },
      [endsOne.to('i32'), ...tail],
      [constant('i32', 0), ...sum.identity],
      ([endedEarlier, ...earlier], [endedLater, ...later]) => [
        endedEarlier.add(endedLater),
        ...sum.combine(earlier, later).map((joined, k) => endedLater.ne(0).select(later[k], joined)),
      ],
    );
    when(endsOne, () => {
      sum.store(out, ownFirst, sum.combine(before.slice(1), totalOf(from.sub(ownFirst), ptr.at(ownFirst.add(1)))));
      forRange(ownFirst.add(1), ownLast, (segment) =>
        sum.store(out, segment, totalOf(ptr.at(segment), ptr.at(segment.add(1)))),
      );
    });
    when(group.thread.eq(0), () => sum.store(carries, group.index, total.slice(1)));
  });
}

const carryKernel = memo((monoid: Monoid, ...formulas: Formula[]) => {
  const sum = new Accumulator({ monoid, formulas });
  const params = {
    ptr: input('i32'),
    starts: input('i32'),
    tile: int,
    carries: input(sum.type),
    out: output(sum.type),
  };
  return kernel('segmentCarries', params, ({ ptr, starts, tile, carries, out }, index) => {
    const segment = starts.at(index);
    when(segment.lt(starts.at(index.add(1))), () => {
      const running = sum.start();
      sum.forTerms(running, ptr.at(segment).add(segment).div(tile), index, (earlier) =>
        sum.add(running, sum.load(carries, earlier)),
      );
      sum.store(out as Memory<Value>, segment, sum.combine(running, sum.load(out, segment)));
    });
  });
});

/** Steps a tile, for totals of so many bytes a segment. Where one workgroup has a thread for each of the `steps`, none waits for a loop. */
export function tileFor(job: Job, bytes: number, steps: number): number {
  if (!job.onGpu) return CPU_TILE;
  return steps <= GROUP ? GROUP : GROUP * Math.min(MOST_STEPS, (Math.floor(BYTES_A_THREAD / bytes) - 1) | 1);
}

/** The segment in which each tile starts, and one more for the end. They depend on `ptr` alone, and may be kept with it. */
export interface SegmentCuts {
  readonly tile: number;
  readonly steps: number;
  readonly starts: Indices;
}

export function cutSegments(job: Job, ptr: Indices, entries: number, tile: number): SegmentCuts {
  const segments = ptr.length - 1;
  const steps = checkEntries(job.operation, entries + segments, 'entries and rows');
  const starts = job.alloc('i32', Math.ceil(steps / tile) + 1);
  job.run(startsKernel, starts.length, { ptr, segments, tile, starts }, starts.length * Math.log2(segments + 1));
  return { tile, steps, starts };
}

/** The totals of each segment of a domain of one axis. `known` is used if its tiles suit these totals. */
export function totalSegments(
  job: Job,
  domain: Domain,
  ptr: Indices,
  totals: Totals,
  known?: SegmentCuts,
): DeviceBuffer<DType> {
  const { monoid, formulas } = totals;
  const [type, segments] = [typeOfTotals(totals), ptr.length - 1];
  const tile = tileFor(job, bytesOf(type) * formulas.length, domain.shape[0] + segments);
  const { steps, starts } = known?.tile === tile ? known : cutSegments(job, ptr, domain.shape[0], tile);
  const tiles = starts.length - 1;
  const out = job.alloc(type, segments * formulas.length);
  const carries = job.alloc(type, tiles * formulas.length);

  const walk = walkWithin(job, domain, formulas, [], 4);
  const { schedule, subgroups } = job.capabilities;
  const program = kernelFor(['segments', schedule, subgroups, monoid, tile], walk, formulas, () => {
    const indices = input('i32');
    const params = {
      walker: walk.param(formulas),
      ptr: indices,
      starts: indices,
      steps: int,
      out: output(type),
      carries: output(type),
    } as SegmentParams;
    const sum = new Accumulator({ monoid, formulas });
    const lanes = formulas.some((formula) => formula.branches) ? 1 : bytesOf(type) > 4 ? CPU_LANES / 2 : CPU_LANES;
    return job.onGpu ? gpuKernel(params, sum, tile / GROUP, subgroups) : cpuKernel(params, sum, lanes);
  });
  job.run(program, tiles, { walker: walk.args, ptr, starts, steps, out, carries }, steps);
  if (tiles > 1)
    job.run(carryKernel(monoid, ...ofPartials(totals).formulas), tiles, { ptr, starts, tile, carries, out });
  job.free(carries);
  return out;
}
